"""A monitor's `source`: one dated table, of which a run reads its own period and, at first, the past before that."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import numpy as np

from dsdiff_ops.errors import InputError, SourceAbsentError
from dsdiff_ops.model import Interval, Period, Source
from dsdiff_ops.model.interval import from_wall_clock, to_wall_clock
from dsdiff_ops.model.series import DAY, HOUR, MONTH, MOST_WINDOWS, WEEK
from dsdiff_ops.model.source import Stretch
from dsdiff_ops.monitor.series import as_period

if TYPE_CHECKING:
    from dsdiff_ops.data.clock import Clock
    from dsdiff_ops.runner.dating import Dating
    from dsdiff_ops.runner.reading import Reading
    from dsdiff_ops.sources.loaded import Loaded

_LONGEST_PAST = 400 * DAY  # a year, and some weeks to either side of this one's place in it
_FEWEST_PAST = 16  # windows, however long they are
_WEEKS_ASKED = 4


def is_usually_empty(period: Period, times: np.ndarray) -> bool:
    """Whether the same stretch had no rows in most of the last weeks either, as a shop's Sundays have not."""
    if not period.is_dated or period.length >= WEEK or not len(times):
        return False

    def has_rows(start: float, end: float) -> bool:
        return bool(((times >= start) & (times < end)).any())

    # A stretch counts only between rows: those after a feed died are no days off.
    starts = [period.start - weeks * WEEK for weeks in range(1, _WEEKS_ASKED + 1)]
    in_use = [one for one in starts if has_rows(one - WEEK, one + period.length) and has_rows(one, one + WEEK)]
    empty = [one for one in in_use if not has_rows(one, one + period.length)]
    return len(empty) > len(in_use) / 2


@dataclass
class OneTable:
    reading: Reading
    dating: Dating
    source: Source | None  # None for a frame
    _whole: Loaded | None = None
    _latest: Loaded | None = None
    _late: float = 0.0  # seconds by which rows were seen to lie in a later partition than their time's
    _early: float = 0.0

    def whole(self) -> Loaded:
        """Of a large table in a database, a sample."""
        if self._whole is None:
            self._whole = self.reading.load("current", self.source, samples=bool(self.source and self.source.is_live))
        return self._whole

    def latest(self) -> Loaded:
        """Rows enough to tell the time column and its last date: of dated partitions, only the last one."""
        if self._latest is None and self._whole is None and self.source and not self.source.is_live:
            now = datetime.now(UTC).timestamp()
            with suppress(SourceAbsentError):
                self._latest = self.reading.load("current", self.source, stretch=Stretch("", now, now))
                if self._latest.covered is None and not self._latest.sampled:
                    self._whole = self._latest
        return self._latest or self.whole()

    @property
    def time(self) -> str:
        dating = self.dating
        if not (column := dating.column or dating.monitor.time or dating.usual_column):
            dating.find({"current": self.latest().frame}, self.reading.date_formats["current"], is_window=False)
            if not (column := dating.column):
                raise InputError(
                    " ".join(dating.notes)
                    or f"The source ({self.reading.origins['current']}) has no column of dates. Set `time` to one."
                )
        dating.column = column
        return column

    def clock(self, loaded: Loaded) -> Clock:
        from dsdiff_ops.data.clock import Clock
        from dsdiff_ops.data.fields import with_column
        from dsdiff_ops.data.schema import find_column

        label = f"the source ({self.reading.origins['current']})"
        frame = with_column(loaded.frame, self.time)
        name = find_column(self.time, [*frame.columns], "time", label)
        clock = Clock.of(frame[name], name, self.reading.date_formats["current"])
        if not len(clock.known):
            raise InputError(f"The time column {name!r} of {label} holds no dates. Set `time` to another.")
        return clock

    def interval(self) -> Interval:
        """The run's own. Without one: for a live monitor the last that has ended, and else the table's last."""
        from dsdiff_ops.data.periods import window_holding

        given, monitor, now = self.dating.trigger.interval, self.dating.monitor, datetime.now(UTC).timestamp()
        length, zone = monitor.period_seconds, monitor.timezone
        if given and given.end > given.start and not monitor.every:
            return given
        last = next((entry for entry in reversed(self.dating.journal.entries) if entry.memory), None)
        if given and last and given.end == given.start and length >= DAY and not monitor.every:
            return self._like(last.interval, given.start + (DAY - 2 * HOUR) * (" " not in given.label))
        if given:
            return window_holding(given.end - min(length, given.end - given.start) / 2, length, zone)
        ended = window_holding(now, length, zone, -1)
        if last and last.at.timestamp() - last.interval.end < 2 * length:
            return self._like(last.interval, (ended.start + ended.end) / 2)
        clock = self.clock(self.latest())
        if not clock.is_dated:
            raise InputError(f"The time column {self.time!r} holds no dates, which a `source` needs. Set `time`.")
        latest = from_wall_clock(clock.span[1], zone) if clock.holds_plain_dates else clock.span[1]
        return window_holding(min(latest, ended.start), length, zone)

    def _like(self, earlier: Interval, time: float) -> Interval:
        """The window that holds the time. The monitor's own days may start at six, and its weeks on Sundays."""
        from dsdiff_ops.data.periods import holding, window_holding

        length, zone = self.dating.monitor.period_seconds, self.dating.monitor.timezone
        clocks = zone if length > HOUR else "UTC"
        usual = as_period(earlier.on_wall_clock(clocks))
        if usual.length != length and not (usual.is_month and length == MONTH):
            return window_holding(time, length, zone)
        own = holding(usual, to_wall_clock(time, clocks))
        return Interval.of(from_wall_clock(own.start, clocks), from_wall_clock(own.end, clocks), zone)

    def past(self, interval: Interval) -> Loaded | None:
        length = as_period(interval).length
        reach = max(min(MOST_WINDOWS * length, _LONGEST_PAST), _FEWEST_PAST * length)
        return self.between(interval.start - reach // length * length, interval.start)

    def is_due(self, interval: Interval) -> bool:
        if (before := self.between(interval.start - (_WEEKS_ASKED + 0.5) * WEEK, interval.start)) is None:
            return True
        clock, zone = self.clock(before), self.dating.monitor.timezone
        return not is_usually_empty(as_period(interval.on_wall_clock(zone)), clock.on_wall_clock(zone).known)

    def between(self, start: float, end: float) -> Loaded | None:
        """Plain dates are held as midnight in UTC, and mean the zone's own days."""
        rows, zone = self._read(start, end), self.dating.monitor.timezone
        wall = to_wall_clock(start, zone), to_wall_clock(end, zone)
        if wall == (start, end) or end - start < DAY - HOUR or (rows and not self.clock(rows).holds_plain_dates):
            return rows
        dated = self._read(wall[0] // DAY * DAY, wall[1] // DAY * DAY)
        return dated if dated is None or self.clock(dated).holds_plain_dates else rows

    def _read(self, start: float, end: float) -> Loaded | None:
        """A database leaves out the other rows itself, and of a partitioned table only some partitions are read."""
        stretch, is_live = self._stretch(start, end), self.source is not None and self.source.is_live
        if self.source is None or (self._whole is not None and not is_live):
            return self._within(self.whole(), start, end)
        try:
            loaded = self.reading.load("current", self.source, stretch=stretch)
            if not is_live and loaded.covered is None:
                self._whole = loaded
            self._learn_lags(loaded)
            while stretch != (stretch := self._stretch(start, end)) or (
                loaded.sampled and self._within(loaded, start, end) is not loaded
            ):
                self._learn_lags(loaded := self.reading.load("current", self.source, samples=False, stretch=stretch))
        except SourceAbsentError:
            return None
        return self._within(loaded, start, end)

    def _stretch(self, start: float, end: float) -> Stretch:
        return Stretch(self.time, start - self._early, end + self._late)

    def _learn_lags(self, loaded: Loaded) -> None:
        """If these partitions hold rows from before or after their dates, others hold rows of theirs."""
        if loaded.covered is None or not np.isfinite(loaded.covered).all():
            return
        times, (first, last) = self.clock(loaded).real_times, loaded.covered
        times = times[np.isfinite(times)]
        self._late = max(self._late, float(first - times.min(initial=first)))
        self._early = max(self._early, float(np.floor(times.max(initial=last - 1)) + 1 - last))

    def _within(self, loaded: Loaded, start: float, end: float) -> Loaded | None:
        from dsdiff_ops.data.clock import Clock

        times = self.clock(loaded).real_times
        if loaded.load_date and np.isnan(times).any():  # a row without a time of its own goes by its partition's
            times = np.where(np.isnan(times), Clock.of(loaded.frame[loaded.load_date], "date", None).times, times)
        inside = (times >= start) & (times < end)
        if inside.all() or not inside.any():
            return loaded if inside.any() else None
        return replace(loaded, frame=loaded.frame[inside].reset_index(drop=True), sampled=None)
