"""Ordinary variation over time: how much stretches of the reference differ from the rest of it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import chi2

from dsdiff_ops.stats.subgroups.bins import Rule, Term, far_limits
from dsdiff_ops.stats.subgroups.discovery import PENALTY
from dsdiff_ops.stats.subgroups.objectives import ScoreChange
from dsdiff_ops.stats.subgroups.sample import Limits, Sample, table_gain
from dsdiff_ops.stats.subgroups.search import Search

FEWEST_WINDOWS = 5
_MOST_WINDOWS = 400
_MOST_SEARCHED_WINDOWS = 30
_MOST_PAIRED_COLUMNS = 100
_MOST_CODES = 32  # a numeric column with so few values holds codes


@dataclass(frozen=True)
class TimeWindows:
    window: np.ndarray  # per row; -1 for current rows, and for reference rows in no full window
    count: int
    in_order: np.ndarray  # the dated rows, by time
    shortened: bool  # the reference is too short for windows as long as the current side

    @property
    def margin(self) -> float:
        """The most extreme of a few windows understates what is ordinary more than that of many does.

        Its two figures were set by hand and have no derivation; `benchmarks.segments time` measures them.
        """
        return 1.15 + 2.5 / np.sqrt(self.count)

    def _counts(self, sample: Sample, cells: np.ndarray) -> np.ndarray:
        size, rows = int(cells.max()) + 1, self.window >= 0
        return np.bincount(self.window[rows] * size + cells[rows], sample.weights[rows], self.count * size).reshape(
            -1, size
        )

    def variation(self, sample: Sample, columns: list[int]) -> tuple[float, float]:
        """How far the current side is from the reference in these columns, and the most that a window is.

        The second is zero where the windows differ no more than random samples would.
        """
        cells = np.zeros(len(sample.current), dtype=int)
        for column in columns:
            axis, codes = sample.axes[column], sample.codes[:, column]
            cells = np.unique(cells * axis.size + axis.coarse[codes], return_inverse=True)[1]
        reference, current = sample.counts(cells)
        per_window = self._counts(sample, cells)
        freedom = max(int(np.count_nonzero(reference)) - 1, 1)
        gains = np.array([table_gain(np.array([counts, np.maximum(reference - counts, 0)])) for counts in per_window])

        def per_row(gain: float, rows: float) -> float:
            return max(0.0, gain - freedom / 2) / (rows + 1e-9)

        # The current side is compared with as many reference rows, per row of its own, as a window is.
        rest = reference * min(1.0, (self.count - 1) * current.sum() / max(reference.sum(), 1e-9))
        now = per_row(table_gain(np.array([current, rest])), current.sum())
        if 2 * gains.max() <= sample.design_effect * chi2.isf(0.01 / self.count, freedom):
            return now, 0.0
        return now, max(per_row(gain, counts.sum()) for gain, counts in zip(gains, per_window, strict=True))

    def is_ordinary(self, sample: Sample, columns: list[int]) -> bool:
        now, most = self.variation(sample, columns)
        return most > 0 and now <= self.margin * most

    def is_transient(self, values: pd.Series) -> bool:
        """Whether most of the reference's rows hold a value that no other window has, as with invoice numbers."""
        rows = pd.DataFrame({"value": pd.factorize(values)[0], "window": self.window}).query(
            "value >= 0 and window >= 0"
        )
        return bool(rows.groupby("value")["window"].transform("nunique").eq(1).mean() > 0.5)

    def calendar_columns(self, sample: Sample) -> list[int]:
        """Those that change only now and then, as the month does. Each new period makes new combinations of them."""
        calendar = []
        for column in sample.columns:
            codes, current = sample.codes[self.in_order, column], sample.current[self.in_order]
            before, now = (np.count_nonzero(np.diff(codes[side])) for side in (~current, current))
            rare = 0 < before <= min(1.5 * self.count, len(codes) / 20) and now <= (before if self.shortened else 3)
            if rare and np.bincount(codes).max() < 0.9 * len(codes):
                calendar.append(column)
        return calendar

    def faults(self, sample: Sample, calendar: list[int]) -> list[Rule]:
        """Conditions that seasons do not bring about: values that are missing, unseen, stuck or far out of range.

        They are listed where their current share is past that of every window, however much else varies.
        """
        rules: list[Rule] = []
        for column in sample.columns:
            axis = sample.axes[column]
            per_window = self._counts(sample, sample.codes[:, column])
            per_window = np.pad(per_window, [(0, 0), (0, axis.size - per_window.shape[1])])
            shares = per_window / per_window.sum(axis=1, keepdims=True).clip(1e-9)
            candidates = [(Term(column, (axis.missing,)), shares[:, -1].max())]
            values = sample.values.get(column)
            before = None if values is None else values[~sample.current & np.isfinite(values)]
            if column not in calendar:
                candidates += self._stuck(sample, column)
            if column not in calendar and (before is None or len(np.unique(before)) <= _MOST_CODES):
                in_one_window = (per_window[:, :-1] > 0).sum(axis=0) == 1
                usual = shares[:, :-1][:, in_one_window].sum(axis=1).max()
                unseen = np.flatnonzero(sample.column_counts(column)[0, :-1] == 0)
                runs = np.split(unseen, np.flatnonzero(np.diff(unseen) > 1) + 1) if axis.ordered else [unseen]
                candidates += [(Term(column, tuple(run.tolist())), usual) for run in runs]
            elif column not in calendar and before is not None and len(before):
                candidates += self._out_of_range(sample, column, before)
            for term, usual in candidates:
                if term.bins and sample.shares((term,))[1] > self.margin * usual:
                    rules.append((term,))
        return rules

    def _stuck(self, sample: Sample, column: int) -> list[tuple[Term, float]]:
        codes = sample.codes[:, column]
        values = sample.values.get(column, codes)

        def commonest(rows: np.ndarray) -> tuple[int, float]:
            _, first, counts = np.unique(values[rows], return_index=True, return_counts=True, equal_nan=False)
            return int(codes[rows][first[counts.argmax()]]), counts.max() / counts.sum()

        code, share = commonest(sample.current)
        usual = max(commonest(self.window == number)[1] for number in range(self.count))
        is_stuck = share > min(self.margin * usual, 1 - (1 - usual) / 4) and code != sample.axes[column].missing
        return [(Term(column, (code,)), 0.0)] if is_stuck else []

    def _out_of_range(self, sample: Sample, column: int, before: np.ndarray) -> list[tuple[Term, float]]:
        axis, values = sample.axes[column], sample.values[column]
        inside = [values[(self.window == number) & np.isfinite(values)] for number in range(self.count)]
        inside = [part for part in inside if len(part)]
        if len(inside) < 2:
            return []
        ends = np.array([[part.min(), part.max()] for part in inside])
        candidates = []
        for limits_of in (far_limits, lambda seen: (seen.min(), seen.max())):
            usual = np.zeros(2)
            for place in {ends[:, 0].argmin(), ends[:, 1].argmax()}:  # only the record holders ever left the range
                low, high = limits_of(np.delete(ends, place, axis=0))
                usual = np.maximum(usual, [np.mean(inside[place] < low), np.mean(inside[place] > high)])
            low, high = limits_of(before)
            for beyond, share in zip((values < low, values > high), usual, strict=True):
                # Any window may set a record by a little, so a near miss of the range must touch many rows.
                is_clear = limits_of is far_limits or _is_sentinel(values[beyond], low, high)
                floor = share if is_clear else max(share, 0.3)
                if beyond.any():
                    bins = axis.code(values[beyond])
                    first, last = (0, bins.max()) if values[beyond][0] < low else (bins.min(), axis.missing - 1)
                    candidates.append((Term(column, tuple(range(first, last + 1))), floor))
        return candidates

    def broken_pairs(self, sample: Sample) -> list[tuple[int, int]]:
        """Numeric columns that went together in every window, and no longer do."""
        columns = [column for column in sample.columns if sample.axes[column].ordered][:_MOST_PAIRED_COLUMNS]
        if len(columns) < 2:
            return []
        codes = sample.codes[:, columns]
        complete = (codes != [sample.axes[column].missing for column in columns]).mean(axis=0) > 0.99

        def strengths(rows: np.ndarray) -> np.ndarray:
            with np.errstate(invalid="ignore", divide="ignore"):
                return np.abs(np.corrcoef(codes[rows].T))  # NaN for a constant, which then fails every comparison

        weakest = np.min([strengths(self.window == number) for number in range(self.count)], axis=0)
        broken = (weakest > 0.4) & (strengths(sample.current) < weakest / 2) & np.outer(complete, complete)
        return [(columns[a], columns[b]) for a, b in np.argwhere(np.triu(broken, 1))]

    def usual_outcome_gain(self, sample: Sample, score: np.ndarray, limits: Limits) -> float:
        """The best gain per row that the same search finds in a window of the reference."""
        gains = []
        for number in np.unique(np.linspace(0, self.count - 1, _MOST_SEARCHED_WINDOWS).astype(int)):
            inside = self.window == number
            others = np.flatnonzero(~sample.current & ~inside)
            rows = inside.copy()
            rows[others[:: max(1, len(others) // (8 * inside.sum()))]] = True
            as_current = replace(sample, current=inside)
            search = Search(as_current, rows, ScoreChange.of(as_current, score, limits), limits.conditions, PENALTY)
            gains.append(max((abs(search.gain(rule)) for rule in search.best_rules()), default=0.0) / inside.sum())
        return max(gains)

    def share_range(self, sample: Sample, inside: np.ndarray) -> tuple[float, float]:
        counts = self._counts(sample, inside + 1)[:, 1:]
        shares = 1 - counts[:, 0] / counts.sum(axis=1).clip(1e-9)
        return float(shares.min()), float(shares.max())


def _is_sentinel(beyond: np.ndarray, low: float, high: float) -> bool:
    """One value well apart from the range, such as -1 for "unknown". A trend passes through the values between."""
    return len(np.unique(beyond)) == 1 and max(low - beyond[0], beyond[0] - high) > (high - low) / 4


def cut_windows(times: np.ndarray, current: np.ndarray) -> TimeWindows | None:
    """Stretches of the reference as long as the current side. None where time cannot set the sides apart."""
    before, now = (times[side & np.isfinite(times)] for side in (~current, current))
    steps = np.diff(np.unique(before))
    if len(steps) < FEWEST_WINDOWS - 1 or not len(now):
        return None
    start, end = np.quantile(now, [0.005, 0.995], method="nearest")  # one stray date must not stretch the window
    if np.mean((before >= start) & (before <= end)) > 0.8:
        return None
    step = float(np.median(steps))
    whole = float(np.ptp(np.quantile(before, [0.001, 0.999], method="nearest"))) + step
    length = max(round((end - start) / 0.99 / step + 1) * step, whole / _MOST_WINDOWS)
    shortened = length > whole / FEWEST_WINDOWS
    length = min(length, whole / FEWEST_WINDOWS)
    dated = ~current & np.isfinite(times)
    _, places, sizes = np.unique(
        (times[dated] - before.min() + step / 2) // length, return_inverse=True, return_counts=True
    )
    full = sizes >= max(np.median(sizes) / 2, 2)
    if full.sum() < 3:
        return None
    window = np.full(len(times), -1)
    window[dated] = np.where(full, np.cumsum(full) - 1, -1)[places]
    return TimeWindows(window, int(full.sum()), np.argsort(times, kind="stable")[: np.isfinite(times).sum()], shortened)
