"""A kind of row as a reader takes it: all rows with such values in the named columns, whatever the forest says."""

import numpy as np

from dsdiff_ops.engines.cases.forest.casebook import Casebook
from dsdiff_ops.engines.cases.forest.encoding import CategoryColumn

_TRIMMED = 0.05  # of a kind's values at either end
_MOST_OF_THEM = 0.8  # this and the next: set by hand; see benchmarks.cases_engine
_WORTH_A_COLUMN = 1.15


class Outline:
    """`own` and `examples` are masks of the side's rows and of the kind's surest ones."""

    def __init__(self, book: Casebook, own: np.ndarray, examples: np.ndarray, prototype: int) -> None:
        self._book, self._own, self._examples, self._prototype = book, own, examples, prototype
        self._masks: dict[int, np.ndarray] = {}

    def rows(self, columns: list[int]) -> np.ndarray:
        for column in set(columns) - set(self._masks):
            self._masks[column] = self._alike(column)
        return np.all([self._masks[column] for column in columns], axis=0)

    def ratio_reaches(self, columns: list[int], ratio: float) -> bool:
        share, other_share = self._shares(columns)
        return share > other_share and share >= ratio * other_share

    def settled(self, columns: list[int], candidates: list[int], most: int) -> list[int]:
        """Add the columns without which such rows are about as common on the other side, and drop idle ones.

        Edits alone miss a column in which most values keep a row unusual: where a group's label changed from one of
        many values to a new one, any of the old labels marks a row as gone.
        """
        columns = list(columns)
        while others := [column for column in candidates if column not in columns]:
            best = max(others, key=lambda column: self._contrast([*columns, column]))
            if len(columns) > most or self._contrast([*columns, best]) <= _WORTH_A_COLUMN * self._contrast(columns):
                break
            columns.append(best)
        while len(columns) > 1:
            fewer = max(([kept for kept in columns if kept != idle] for idle in columns[::-1]), key=self._contrast)
            if len(columns) <= most and self._contrast(fewer) < max(self._contrast(columns), 1e-12):
                break
            columns = fewer
        return columns

    def _shares(self, columns: list[int]) -> tuple[float, float]:
        rows = self.rows(columns)
        return float(rows[self._own].mean()), float(rows[~self._own].mean())

    def _contrast(self, columns: list[int]) -> float:
        """In proportion to the z-score of the two shares."""
        share, other_share = self._shares(columns)
        pooled = self.rows(columns).mean()
        return float((share - other_share) / np.sqrt(pooled * (1 - pooled))) if share > other_share else 0.0

    def _alike(self, column: int) -> np.ndarray:
        cells, coding = self._book.train.cells[:, column], self._book.encoder.columns[column]
        missing = np.isnan(cells)
        if missing[self._prototype] or missing[self._examples].all():
            return missing
        gaps = missing & (missing[self._examples].mean() > 2 * _TRIMMED)
        seen = cells[self._examples & ~missing]
        low, high = np.quantile(seen, [_TRIMMED, 1 - _TRIMMED], method="nearest")
        ranged = gaps | (low <= cells) & (cells <= high)
        if not isinstance(coding, CategoryColumn):
            return ranged
        levels, times = np.unique(seen, return_counts=True)
        # Rows that got in by noise bring the side's commonest value along, though the kind shuns it.
        usual = np.bincount(cells[self._own & ~missing].astype(int))[levels.astype(int)] / self._own.sum()
        held = (times >= 2 * _TRIMMED * times.max()) & (times / len(seen) >= usual / 2)
        named = gaps | np.isin(cells, levels[held])
        if len(coding.levels) == len(coding.flagged):
            return named
        # An example must not vouch for itself, or any column of many categories would part the sides.
        named &= ~(self._examples & np.isin(cells, levels[times == 1]))
        return named if named[self._examples].mean() >= _MOST_OF_THEM and named.sum() <= ranged.sum() else ranged
