"""Is a column that shifted broken, or did other rows arrive? Labels can tell."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dsdiff_ops.engines.performance.assessment import Assessment
from dsdiff_ops.engines.performance.simple_model import SimpleModel, row_losses

_CLEAR = 3.0  # standard errors
_LEAST_GAIN = 0.02  # of the loss
_MANY_VALUES = 10


@dataclass
class Repairs:
    window: Assessment

    def __post_init__(self) -> None:
        self.pair, self.task = self.window.pair, self.window.study.task

    def has_collapsed(self, column: int, others_moved: bool) -> bool:
        """A slice of the rows can have one category too, but then other columns move with it."""
        before, after = self.pair.sample.column_counts(column)
        is_number = self.pair.sample.axes[column].ordered and np.count_nonzero(before) > _MANY_VALUES
        return bool(np.count_nonzero(after) == 1 < np.count_nonzero(before) and (is_number or not others_moved))

    @cached_property
    def _model(self) -> SimpleModel:
        return SimpleModel.fit(self.task, self.pair.sample, self.pair.truth, ~self.pair.current & self.pair.labelled)

    def _mapped_back(self, column: int) -> np.ndarray:
        """Each number to the reference's of the same rank, and each category to the one that was as common."""
        sample, current = self.pair.sample, self.pair.current
        before, after = (counts[:-1] for counts in sample.column_counts(column))
        if sample.axes[column].ordered:
            middles = (after.cumsum() - after / 2) / max(after.sum(), 1)
            mapping = np.searchsorted(before.cumsum() / max(before.sum(), 1), middles).clip(max=len(before) - 1)
        else:
            mapping = np.argsort(-before, kind="stable")[np.argsort(np.argsort(-after, kind="stable"))]
        return np.append(mapping, len(before))[sample.codes[current, column]]

    def is_undone_by_mapping(self, column: int) -> bool:
        """Whether the labels follow the column as it would be without its shift, rather than as it is."""
        if not self.window.is_judged or not self.window.study.has_labels:
            return False
        pair, rows = self.pair, self.pair.drawn.labelled
        codes = pair.sample.codes[pair.current]
        repaired = codes.copy()
        repaired[:, column] = self._mapped_back(column)
        as_it_is, mapped = (
            row_losses(self.task, self._model(one[rows]), pair.drawn.truth[rows]) for one in (codes, repaired)
        )
        gains = as_it_is - mapped
        sums = np.bincount(pair.blocks[rows], gains - gains.mean())
        old = ~pair.current & pair.labelled
        fall = as_it_is.mean() - row_losses(self.task, self._model(pair.sample.codes[old]), pair.truth[old]).mean()
        return bool(
            gains.sum() > _CLEAR * np.sqrt(sums @ sums) and gains.mean() >= max(_LEAST_GAIN * as_it_is.mean(), fall / 3)
        )
