"""The windows that the current one is judged against: the reference's own, and the monitor's earlier runs."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from dsdiff_ops.data.clock import Clock
from dsdiff_ops.data.periods import pieces, whole_windows
from dsdiff_ops.engines.segments.series.cells import Cells
from dsdiff_ops.engines.segments.series.layout import Layout, choose_layout
from dsdiff_ops.engines.segments.series.measuring import Measuring
from dsdiff_ops.engines.segments.series.summary import Summary, load_summaries, save_summaries
from dsdiff_ops.model import Memory, Period, Series
from dsdiff_ops.model.series import DAY, FEWEST_WINDOWS, MOST_WINDOWS, WEEK
from dsdiff_ops.products.base import Context
from dsdiff_ops.store.home import statistics_folder

YEAR = 365.25 * DAY
_NEAREST = 120
_MOST_CELLS = 60_000_000  # of a large reference that are read for its windows
_KEPT_IN_MIND = 40  # windows whose rows and values count as seen before


def _nearest(period: Period, others: list[Summary]) -> list[Summary]:
    return sorted(others, key=lambda one: abs(one.period.start - period.start))[:_KEPT_IN_MIND]


def _deliveries(period: Period, others: list[Summary]) -> list[Summary]:
    """Windows that overlap, such as the last seven days each day, rightly share rows."""
    near = (one for one in _nearest(period, others) if len(one.sketch))
    has_later = any(one.period.start >= period.end for one in others)  # so the reference may hold this very window
    apart = ((one, abs(one.period.start - period.start) / period.length) for one in near)
    return [one for one, windows in apart if windows >= 0.9 or (windows <= 0.1 and not has_later)]


@dataclass
class Baseline:
    context: Context  # with the properties of texts and media as columns
    series: Series

    @cached_property
    def now(self) -> Cells:
        return self._cells("current")

    @cached_property
    def before(self) -> Cells:
        return self._cells("reference")

    def _cells(self, side: str) -> Cells:
        table = self.context.tables["current" if side == "current" else "reference"].in_full(_MOST_CELLS)
        return Cells.of(table, self.context.schema, self.series.time, self.context.watch)

    @cached_property
    def clock(self) -> Clock | None:
        """A row without a real date goes with its neighbour, so that each window has its usual share of those."""
        if self.before.times is None:
            return None
        times = pd.Series(Clock(self.before.times, self.series.period.is_dated).real_times).ffill().bfill()
        return None if times.hasnans else Clock(times.to_numpy(), self.series.period.is_dated)

    @cached_property
    def at_hand(self) -> list[tuple[Period, np.ndarray]]:
        """The reference's windows, each with the places of its rows."""
        return [] if self.clock is None else whole_windows(self.clock, self.series.period, MOST_WINDOWS)

    @cached_property
    def shorter(self) -> list[tuple[Period, np.ndarray]]:
        is_short = self.clock is not None and len(self.at_hand) < FEWEST_WINDOWS
        return pieces(self.clock, self.series.period) if self.clock and is_short else []

    @cached_property
    def _stored(self) -> list[Summary]:
        """Those of earlier runs, and then those of the reference that the monitor started from."""
        folder, stored = statistics_folder(self.context.home, self.context.monitor), []
        for run in self.series.runs:
            own = load_summaries(folder, run.window) if run.window else []
            stored.append(own[0] if own else Summary.of_count(run.period, run.rows))
        return stored + (load_summaries(folder, self.series.past) if self.series.past else [])

    @cached_property
    def layout(self) -> Layout:
        schema, by = self.context.schema, self.context.watch.by
        windows = [places for _, places in self.at_hand if len(self.at_hand) > 2]
        runs = self._stored[: len(self.series.runs)]
        count = len(windows) if self.series.time else min(len(runs), FEWEST_WINDOWS)
        kept = next((one.layout for one in reversed(runs) if one.layout), None)
        if kept and kept.fits(self.now, count, by, schema.group):
            return kept
        stretches = windows or [places for _, places in self.shorter]
        return choose_layout(self.before, stretches, count, schema, by)

    def _summary(self, cells: Cells, period: Period, others: list[Summary]) -> Summary:
        measuring = Measuring(cells, period, self.layout, self.context.schema)
        return measuring.summary(_deliveries(period, others), self._known_values(period, others))

    def _known_values(self, period: Period, others: list[Summary]) -> dict[str, set[str]]:
        """A new value stays new for as long as its incident is open."""
        known: dict[str, set[str]] = defaultdict(set)
        episodes = [one for one in self.series.episodes if one.is_open]
        since = {s.column: one.first for one in episodes for s in one.statistics if s.measure == "novel"}
        for name, summary in ((name, one) for one in _nearest(period, others) for name in one.labels):
            if summary.period.start < since.get(name, np.inf):
                known[name].update(summary.labels[name])
        return known

    @property
    def known_values(self) -> dict[str, set[str]]:
        return self._known_values(self.series.period, self._every_window)

    @property
    def deliveries(self) -> list[Summary]:
        return _deliveries(self.series.period, self._every_window)

    @cached_property
    def _of_reference(self) -> list[Summary]:
        """One that is too short or has no dates still shows what cannot be ordinary."""
        period = self.series.period
        if not self.series.cuts_reference:
            return []
        if not self.series.time or not self.at_hand or (len(self.at_hand) == 1 and self._is_short(self.at_hand[0][1])):
            whole = period.but(
                start=min([period.start, *(run.period.start for run in self.series.runs)]) - period.length
            )
            summary = self._summary(self.before, whole, [])
            blocks = {name: block for name, block in summary.blocks.items() if name != "astray"}
            return [replace(summary, period=whole.but(length=0.0), blocks=blocks)]
        made: list[Summary] = []
        for own, places in self.at_hand:
            made.append(self._summary(self.before.take(places), own, made[-_KEPT_IN_MIND:]))
        return made

    def _is_short(self, places: np.ndarray) -> bool:
        assert self.before.times is not None and self.now.times is not None
        return bool(np.ptp(self.before.times[places]) < np.ptp(Clock(self.now.times, True).span) / 2)

    @cached_property
    def _every_window(self) -> list[Summary]:
        """A run's own statistics come before the reference's of the same period."""
        period, by_start = self.series.period, dict[int, Summary]()
        for one in [*self._stored[: len(self.series.runs)][::-1], *self._of_reference, *self._stored]:
            if not self.series.time or not one.period.length or 0.8 < one.period.length / period.length < 1.25:
                step = period.length / 8 if self.series.time else 1e-6
                slot = round((one.period.start - period.start) / step)
                by_start[slot] = by_start[slot] if slot in by_start and by_start[slot].layout else one
        return [by_start[slot] for slot in sorted(by_start)]

    @cached_property
    def past(self) -> list[Summary]:
        """The nearest windows, and those of a year ago."""
        period = self.series.period
        others = [
            one
            for one in self._every_window
            if abs(one.period.start - period.start) > period.length / 16 * bool(self.series.time)
        ]
        most = max(_NEAREST, round(2.3 * WEEK / period.length)) if period.is_dated and self.series.time else _NEAREST
        reach = sorted(abs(one.period.start - period.start) for one in others)[:most][-1:]
        return [
            one
            for one in others
            if abs(one.period.start - period.start) <= reach[0]
            or abs(one.period.start - period.start + YEAR) <= 8 * period.length
        ]

    @cached_property
    def current(self) -> Summary:
        return self._summary(self.now, self.series.period, self._every_window)

    @cached_property
    def pieces(self) -> list[Summary]:
        """Shorter windows, which stand in while there are too few like this one."""
        if self.count >= FEWEST_WINDOWS:
            return []
        return [self._summary(self.before.take(places), period, []) for period, places in self.shorter]

    @property
    def count(self) -> int:
        """Of the measured windows like this one."""
        return sum(bool(one.layout and one.period.length) for one in self.past)

    def remembered(self) -> Memory:
        series, window, past = self.series, None, self.series.past
        if series.is_kept:
            folder, tables = statistics_folder(self.context.home, self.context.monitor), self.context.tables
            window = save_summaries(folder, [self.current], tables["current"].digest)
            if series.time and self._of_reference and not past:
                past = save_summaries(folder, self._of_reference, tables["reference"].digest)
        return series.memory.but(window=window, past=past, by=self.layout.by)
