"""What the model would have predicted with other cells in some columns, as its surrogate tells."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from dsdiff_ops.engines.performance.metrics import Predicted
from dsdiff_ops.engines.performance.study import Pair, Study
from dsdiff_ops.model import Finding

_USED = 0.04  # deviations by which the predictions move when a column is replaced


@dataclass
class WhatIf:
    study: Study
    pair: Pair
    _shifts: dict[str, np.ndarray] = field(default_factory=dict)

    def columns(self, finding: Finding) -> list[int]:
        names = self.study.coding.names
        return [names.index(name) for name in finding.columns if name in names] if self.study.surrogate.trees else []

    def is_used(self, finding: Finding, rows: np.ndarray) -> bool:
        """What the surrogate cannot see, such as a text or a column that is gone, may be."""
        columns = (self.study.context.schema.columns.get(name) for name in finding.columns)
        is_unseen = any(one is None or (one.left_out and one.kind not in ("id", "time")) for one in columns)
        if is_unseen or not finding.columns or not self.study.surrogate.trees:
            return True
        return bool(self.columns(finding)) and float(np.sqrt(np.mean(self._shift(finding, rows) ** 2))) >= _USED

    def broken_alike(self, finding: Finding, rows: np.ndarray) -> Predicted:
        """The reference's predictions, had as many of its rows the cells of these."""
        shift = self._shift(finding, rows)
        return self._moved(self.pair.before, shift * (np.random.default_rng(0).random(len(shift)) < rows.mean()))

    def with_cells(self, cells: dict[int, np.ndarray]) -> Predicted:
        """The window's predictions, with these codes in these columns."""
        pair, surrogate = self.pair, self.study.surrogate
        codes, fold = pair.sample.codes[pair.current], pair.fold[pair.current]
        changed = codes.copy()
        for column, own in cells.items():
            changed[:, column] = own
        return self._moved(pair.after, surrogate(changed, fold) - surrogate(codes, fold))

    def imitated_without(self, findings: list[Finding]) -> np.ndarray:
        """The surrogate's ranks on both sides, with one usual value in every cell of their columns."""
        codes = self.pair.sample.codes.copy()
        for column in (column for finding in findings for column in self.columns(finding)):
            codes[:, column] = self._usual_code(column)
        return self.study.surrogate(codes, self.pair.fold)

    def _usual_code(self, column: int) -> int:
        codes = self.study.past.codes[:, column]
        return int(np.median(codes) if self.study.past.axes[column].ordered else np.bincount(codes).argmax())

    def _moved(self, predicted: Predicted, shift: np.ndarray) -> Predicted:
        moved = self.study.surrogate.scores_at(self.study.surrogate.ranks(predicted.scores) + shift)
        return replace(predicted, scores=np.where(np.abs(shift[:, None]) > _USED, moved, predicted.scores))

    @cached_property
    def _intact(self) -> np.ndarray:
        return self.study.surrogate(self.study.past.codes, self.study.past_fold)

    def _shift(self, finding: Finding, rows: np.ndarray) -> np.ndarray:
        """How the reference's predictions would move with these rows' cells, with gaps filled by something usual."""
        if finding.key not in self._shifts:
            past, random = self.study.past, np.random.default_rng(0)
            codes, donors = past.codes.copy(), random.choice(np.flatnonzero(self.pair.current)[rows], len(past.codes))
            for column in self.columns(finding):
                cells = self.pair.sample.codes[donors, column]
                codes[:, column] = np.where(cells == past.axes[column].missing, self._usual_code(column), cells)
            self._shifts[finding.key] = self.study.surrogate(codes, self.study.past_fold) - self._intact
        return self._shifts[finding.key]
