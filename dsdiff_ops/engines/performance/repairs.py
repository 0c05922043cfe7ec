"""Is a column that shifted broken, or did other rows arrive? The other columns can tell, and so can the labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dsdiff_ops.engines.performance.assessment import Assessment
from dsdiff_ops.engines.performance.simple_model import SimpleModel, row_losses

_CLEAR = 3.0  # standard errors
_LEAST_GAIN = 0.02  # of the loss
_MANY_VALUES = 10
_FAR = 0.4  # of the rows have moved
_STAYED = 0.25  # of the move that it implies for them
_MOST_PARTNERS = 150
_FEWEST_IN_A_BIN = 10


@dataclass
class Repairs:
    window: Assessment

    def __post_init__(self) -> None:
        self.pair, self.task = self.window.pair, self.window.study.task

    def is_broken(self, column: int, others_moved: bool, is_worse: bool) -> bool:
        if self._has_collapsed(column, others_moved) or self._is_swapped(column):
            return True
        moved_alone = self._moved_alone(column)
        by_labels = self._gain_of_mapping(column) if moved_alone or is_worse else 0
        return by_labels > 0 or (moved_alone and by_labels == 0)

    def _has_collapsed(self, column: int, others_moved: bool) -> bool:
        """A slice of the rows can have one category too, but then other columns move with it."""
        before, after = (counts[:-1] for counts in self.pair.sample.column_counts(column))
        is_number = self.pair.sample.axes[column].ordered and np.count_nonzero(before) > _MANY_VALUES
        return bool(np.count_nonzero(after) == 1 < np.count_nonzero(before) and (is_number or not others_moved))

    @cached_property
    def _quantiles(self) -> dict[int, np.ndarray]:
        """Per numeric column, on each side."""
        sides, shares = (~self.pair.current, self.pair.current), np.linspace(0.05, 0.95, 10)
        values = self.pair.sample.values.items()
        return {column: np.array([pd.Series(own[side]).quantile(shares) for side in sides]) for column, own in values}

    def _is_swapped(self, column: int) -> bool:
        """It has another column's values, and that one has its own."""
        if (own := self._quantiles.get(column)) is None:
            return False
        pairs = (np.array([own, other]) for place, other in self._quantiles.items() if place != column)
        return any(
            np.abs(one[:, 1] - one[::-1, 0]).sum() < _STAYED * np.abs(one[:, 1] - one[:, 0]).sum() for one in pairs
        )

    def _moved_alone(self, column: int) -> bool:
        """It moved far, and the columns that go with it stayed where they were."""
        sample, current = self.pair.sample, self.pair.current
        axis, others = sample.axes[column], [one for one in sample.columns if one != column][:_MOST_PARTNERS]
        codes = sample.codes[:, column]
        cuts = np.unique(np.quantile(codes[~current], np.arange(1, 10) / 10, method="lower"))
        bins = np.searchsorted(cuts[cuts < codes[~current].max()], codes) if axis.ordered else axis.coarse[codes]
        counts = sample.counts(bins)
        moved = np.diff(counts / counts.sum(axis=1, keepdims=True), axis=0)[0]
        if not others or np.abs(moved).sum() / 2 < _FAR:
            return False
        table = np.column_stack(
            [sample.codes[:, one] if sample.axes[one].ordered else sample.codes[:, one] == 0 for one in others]
        )
        table = (table - table[~current].mean(axis=0)) / (table[~current].std(axis=0) + 1e-9)
        sums = np.array([np.bincount(bins[~current], own, len(moved)) for own in table[~current].T])
        implied, seen = sums / (counts[0] + _FEWEST_IN_A_BIN) @ moved, table[current].mean(axis=0)
        noise = np.sqrt(1 / current.sum() + np.sum(moved**2 / (counts[0] + _FEWEST_IN_A_BIN)))
        implied = implied * (np.abs(implied) > 2 * _CLEAR * noise)
        return bool(implied.any() and abs(seen @ implied) < _STAYED * implied @ implied)

    @cached_property
    def _model(self) -> SimpleModel:
        return SimpleModel.fit(self.task, self.pair.sample, self.pair.truth, ~self.pair.current & self.pair.labelled)

    def mapped_back(self, column: int) -> np.ndarray:
        """Each number to the reference's of the same rank, and each category to the one that was as common."""
        sample, current = self.pair.sample, self.pair.current
        before, after = (counts[:-1] for counts in sample.column_counts(column))
        if sample.axes[column].ordered:
            middles = (after.cumsum() - after / 2) / max(after.sum(), 1)
            mapping = np.searchsorted(before.cumsum() / max(before.sum(), 1), middles).clip(max=len(before) - 1)
        else:
            mapping = np.argsort(-before, kind="stable")[np.argsort(np.argsort(-after, kind="stable"))]
        return np.append(mapping, len(before))[sample.codes[current, column]]

    def _gain_of_mapping(self, column: int) -> int:
        """1 if the labels follow the column as it would be without its shift; -1 if as it is; 0 if they cannot tell."""
        if not self.window.is_judged or not self.window.study.has_labels:
            return 0
        pair, rows, old = self.pair, self.pair.drawn.labelled, ~self.pair.current & self.pair.labelled
        codes = pair.sample.codes[pair.current]
        repaired = codes.copy()
        repaired[:, column] = self.mapped_back(column)
        as_it_is, mapped = (
            row_losses(self.task, self._model(one[rows]), pair.drawn.truth[rows]) for one in (codes, repaired)
        )
        gains = as_it_is - mapped
        sums = np.bincount(pair.blocks[rows], gains - gains.mean())
        if abs(gains.sum()) <= _CLEAR * np.sqrt(sums @ sums) or abs(gains.mean()) < _LEAST_GAIN * as_it_is.mean():
            return 0
        fall = as_it_is.mean() - row_losses(self.task, self._model(pair.sample.codes[old]), pair.truth[old]).mean()
        return -1 if gains.mean() < 0 else int(gains.mean() >= fall / 3)
