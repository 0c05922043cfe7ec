"""A column's lines over the windows: from a series' stored statistics, or from the rows at hand."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dsdiff_ops.model import Period, Trends
from dsdiff_ops.model.wording import value
from dsdiff_ops.report.lookup.pool import Coded, Pool

_MOST_LINES = 3
_STORED, _MEASURED = 0, 1  # the places of their axes


@dataclass
class Lines:
    pool: Pool
    stored: Trends | None

    @property
    def axes(self) -> list[dict[str, Any] | None]:
        return [_axis(one.periods) if one else None for one in (self.stored, self.pool.windows)]

    def of_all_rows(self, column: str, coded: Coded) -> dict[str, Any] | None:
        if self.stored is None or (own := self.stored.columns.get(column)) is None:
            return self.within(np.arange(len(coded.codes)), coded)
        shares = [own.shares.get(str(level)) for level in coded.levels[:_MOST_LINES]]
        return self._shown(_STORED, coded, np.array(self.stored.rows), own.gaps, own.mean, shares)

    def within(self, places: np.ndarray, coded: Coded) -> dict[str, Any] | None:
        if (windows := self.pool.windows) is None:
            return None
        window, codes, mean = self.pool.window[places], coded.codes[places], None
        if coded.numbers is not None:
            numbers, is_now = coded.numbers[places], self.pool.side[places] == 1
            mean = windows.means(window, np.where(is_now, _clipped(numbers, is_now), _clipped(numbers, ~is_now)))
        gaps, *shares = (
            windows.means(window, (codes == code) * 1.0)
            for code in (coded.size - 1, *range(len(coded.levels[:_MOST_LINES])))
        )
        rows = np.bincount(window[window >= 0], minlength=len(windows.periods))
        return self._shown(_MEASURED, coded, rows, gaps, mean, shares)

    def _shown(self, axis: int, coded: Coded, rows: np.ndarray, gaps: Any, mean: Any, shares: Any) -> dict[str, Any]:
        """Without the points that too few rows stand behind."""
        least = self.pool.mask.redact.min_rows

        def line(figures: Any, digits: int, behind: np.ndarray) -> list[float | None]:
            figures = np.array(figures, dtype=float)
            is_shown = np.isfinite(figures) & (rows >= least) & ~((behind.round() > 0) & (behind.round() < least))
            return [_short(one, digits) if shown else None for one, shown in zip(figures, is_shown, strict=True)]

        lines: dict[str, Any] = {"axis": axis, "shares": []}
        if any(own := line(gaps, 3, rows)):
            lines["gaps"] = own
        if coded.numbers is None:
            named = zip(coded.levels, shares, strict=False)
            lines["shares"] = [
                [value(level), line(own, 3, rows * np.array(own, dtype=float))]
                for level, own in named
                if own is not None
            ]
        elif not self.pool.mask.hides_rows:
            lines["mean"] = line(mean, 5, np.fmax(rows * (1 - np.array(gaps, dtype=float)), 1))
        return lines


def _axis(periods: list[Period]) -> dict[str, Any]:
    now, starts = periods[-1], [one.start for one in periods]
    return {"x": [*map(now.on_axis, starts)], "x_labels": [*map(now.label, starts)], "is_dated": now.is_dated}


def _clipped(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """As in the statistics of a series, one absurd value must not move a mean."""
    own = values[among & np.isfinite(values)]
    return values.clip(*np.quantile(own, [0.01, 0.99], method="nearest")) if len(own) else values


def _short(figure: float, digits: int) -> float:
    rounded = float(f"{figure:.{digits}g}")
    return int(rounded) if rounded.is_integer() and abs(rounded) < 1e15 else rounded
