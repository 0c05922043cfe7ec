"""Which column says when the rows happened, and so which interval and which period a run is of."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from dsdiff_ops.config import Monitor
from dsdiff_ops.model import SIDES, UNNAMED, Entry, Interval, Series, Side, Trigger
from dsdiff_ops.model.series import DAY
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.monitor.series import dated_series, memories, undated_series, with_past

if TYPE_CHECKING:
    import pandas as pd

    from dsdiff_ops.data.clock import Clock, EventTime
    from dsdiff_ops.products.base import Context
    from dsdiff_ops.sources.loaded import Loaded


@dataclass
class Dating:
    monitor: Monitor
    journal: Journal
    trigger: Trigger
    column: str | None = None  # that was found, where the monitor names none
    date_format: str | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def is_tracked(self) -> bool:
        return self.monitor.name != UNNAMED and self.monitor.policy.remembers

    @cached_property
    def _runs(self) -> list[Entry]:
        return [entry for entry in self.journal.entries if entry.digest]

    @property
    def usual_column(self) -> str | None:
        """The one by which the monitor has seen two periods or more. A stale delivery must not unsettle it."""
        time = self._runs[-1].memory.time if self._runs and self._runs[-1].memory else None
        return time if len({one.period.start for one in memories(self._runs, time)}) > 1 else None

    def find(self, frames: dict[Side, pd.DataFrame], date_format: str | None, is_window: bool = True) -> None:
        from dsdiff_ops.data.clock import PROBED_ROWS, find_event_time, settled_format
        from dsdiff_ops.data.fields import opened
        from dsdiff_ops.sources.types import clean_name, match_names

        monitor = self.monitor
        if monitor.time is False or not monitor.policy.remembers:
            return
        frames = {side: opened(frame.iloc[:: len(frame) // PROBED_ROWS + 1]) for side, frame in frames.items()}
        wanted = [clean_name(name) for name in [monitor.time or self.usual_column] if name]
        taken = [*map(clean_name, [*monitor.with_a_role, *monitor.ignore, *(monitor.by or ())])]
        spelled = [match_names(wanted, frame.columns) for frame in frames.values()]
        if wanted and all(spelled) and (monitor.time or not match_names(taken, wanted)):
            sides = [frame[own[wanted[0]]] for frame, own in zip(frames.values(), spelled, strict=True)]
            self.column = wanted[0]
            self.date_format = date_format or settled_format(sides, wanted[0])
        elif not monitor.time:
            found: EventTime = find_event_time(frames, taken, monitor.kinds, date_format, is_window)
            self.column, self.date_format = found.column, found.date_format
            self.notes = [found.note] if found.note else []

    def interval(self, current: pd.DataFrame, date_format: str | None) -> Interval:
        """The caller's, or that of the time column, or else the moment of the run."""
        from dsdiff_ops.data.clock import Clock
        from dsdiff_ops.data.conform import to_clock
        from dsdiff_ops.data.fields import with_column
        from dsdiff_ops.sources.types import match_names

        if self.trigger.interval:
            return self.trigger.interval
        wanted, spelling = [self.column] if self.column and self.is_tracked else [], self.date_format or date_format
        frame = with_column(current, wanted[0]) if wanted else current
        for name in match_names(wanted, frame.columns).values():
            if not len((clock := Clock.of(frame[name], name, spelling)).known):
                continue
            low, high = clock.span
            same = [one for one in self._runs if _is_of(one, low, high)]
            if self.monitor.time:
                times = to_clock(frame[name], name, spelling)
                times = times[real] if (real := np.isfinite(clock.real_times)).any() else times
                are_seconds = clock.is_dated and times.min() in clock.known
                make = self._spanning if are_seconds else Interval.of_numbers
                return same[-1].interval if same else make(times.min(), times.max(), self._zone_of(clock))
            if clock.is_dated and self._dates_runs(current, same):
                return same[-1].interval if same else self._spanning(low, high, self._zone_of(clock))
        return self.trigger.interval_or_moment

    def _spanning(self, first: float, last: float, zone: str) -> Interval:
        """Rows from midnight on are a day's, unless the load before them began only hours earlier."""
        is_frequent = any(0 < first - one.interval.start <= DAY / 4 for one in self._runs)
        return (Interval.of if is_frequent else Interval.of_rows)(first, last, zone)

    def _zone_of(self, clock: Clock) -> str:
        """Rows that make up a day of UTC, as plain dates and times saved without their zone do, go by that day."""
        low, high = clock.span
        return (
            "UTC" if clock.holds_plain_dates or (low % DAY < DAY / 12 and high - low > DAY / 2) else self.trigger.zone
        )

    def placed(self, interval: Interval, current: Loaded) -> Interval:
        """As a correction, if the interval was audited on other data."""
        from dsdiff_ops.data.snapshots import content_digest

        interval = self.journal.as_known(interval)
        if not any(one.interval.span == interval.span for one in self._runs):
            return interval.but(revision=0)
        digest = current.sampled.digest if current.sampled else content_digest(current.frame)
        entry = Entry(monitor="", run="", at=datetime.now(UTC), interval=interval, verdict="", digest=digest)
        return self.journal.placed(entry, by_data_alone=True)

    def earlier(self, interval: Interval) -> list[Entry]:
        return [one for one in self.journal.entries if one.interval.span < interval.span]

    def _dates_runs(self, current: pd.DataFrame, same: list[Entry]) -> bool:
        """A column that was only found must have dated the earlier runs too, and must move on from run to run."""
        from dsdiff_ops.data.snapshots import content_digest

        if not self._runs:
            return True
        last = self._runs[-1]
        was_dated = last.memory and last.memory.time and _is_of(last, last.interval.start, last.interval.start)
        return bool(was_dated and (not same or self.usual_column or same[-1].digest == content_digest(current)))

    def series(self, context: Context, interval: Interval, has_reference: bool) -> Series | None:
        """None for two plain samples that no run came before or will come after."""
        if not self.monitor.policy.remembers:
            return None
        earlier = self.earlier(interval)
        series = self._dated(context, earlier, has_reference)
        if series is None and self.is_tracked:
            series = undated_series(interval, earlier).but(is_plain=self.monitor.time is False)
        return series and (with_past(series, self.journal, interval) if self.is_tracked else series)

    def _dated(self, context: Context, earlier: list[Entry], has_reference: bool) -> Series | None:
        if (time := context.schema.time) is None:
            return None
        reference, clock = (context.tables[side].clock(time) for side in SIDES)
        is_settled = self.usual_column == time or self.monitor.source is not None or not has_reference
        if not len(clock.known) or (clock.covers(reference) and not is_settled):
            return None
        return dated_series(time, clock, reference if len(reference.known) else None, self.trigger, earlier)


def _is_of(entry: Entry, low: float, high: float) -> bool:
    """Whether rows of this span are another version of that run's."""
    if entry.memory is None or entry.memory.time is None:
        return False
    period = entry.memory.period
    return period.start <= low and high < period.end and low <= entry.interval.end and entry.interval.start <= high
