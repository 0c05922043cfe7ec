"""Place a run in the series of its monitor's windows: its period, the runs before it, and their incidents."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from dsdiff_ops.model import Entry, Episode, Interval, Memory, Period, Series, Trigger
from dsdiff_ops.model.interval import to_wall_clock
from dsdiff_ops.model.series import DAY, HOUR, MOST_WINDOWS, EarlierRun
from dsdiff_ops.monitor.incidents import Incident, replay
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.monitor.scores import scored_windows

if TYPE_CHECKING:
    from dsdiff_ops.data.clock import Clock

_LAGS_KEPT_IN_MIND = 10


def memories(entries: Sequence[Entry], time: str | None) -> list[Memory]:
    return [entry.memory for entry in entries if entry.memory and entry.memory.time == time]


def as_period(interval: Interval, zone: str = "UTC") -> Period:
    """A day in which the clocks change is still a day."""
    east = to_wall_clock(interval.start, zone) - interval.start
    period, days = Period(start=interval.start, length=interval.end - interval.start, east=east), 0
    if not period.is_month:
        days = round(period.length / DAY)
    return period.but(length=days * DAY) if days and abs(period.length - days * DAY) <= HOUR else period


def dated_series(
    time: str, clock: "Clock", reference: "Clock | None", trigger: Trigger, earlier: Sequence[Entry]
) -> Series:
    """The rows may lie in the interval that the caller named, or usually some windows off it."""
    import numpy as np

    from dsdiff_ops.data.periods import period_of, shifted, steps_to

    known = memories(earlier, time)
    period, lag = period_of(clock, reference, [one.period for one in known]), 0
    if (given := trigger.interval) and clock.is_dated and not trigger.since_last_run:
        (low, high), middle, zone = clock.span, float(np.median(clock.known)), trigger.zone
        if _is_on_wall_clock(clock, given, zone):
            given, zone = given.on_wall_clock(zone), "UTC"
        if given.end == given.start:
            lag = -steps_to(period, given.start + min(period.length, DAY) / 2)
        elif high - low < 1.5 * (own := as_period(given, zone)).length:
            own = shifted(own, lag := steps_to(own, middle))
            period = own if own.start <= low and high < own.end + HOUR else period
    lags = Counter(one.lag for one in known[-_LAGS_KEPT_IN_MIND:])
    usual = max(lags, key=lambda one: (lags[one], -abs(one)), default=-1)  # at first, yesterday's rows are no news
    return Series(period=period, time=time, lag=lag, is_misdated=lag not in (0, usual))


def _is_on_wall_clock(clock: "Clock", given: Interval, zone: str) -> bool:
    """Plain dates are. So are times that were saved without their zone, which shows where they fill a day of UTC."""
    (low, high), wall = clock.span, given.on_wall_clock(zone)
    if given.end == given.start:
        return low // DAY == high // DAY
    return clock.holds_plain_dates or (
        wall.start <= low and high < wall.end and not given.start <= low <= high < given.end
    )


def undated_series(interval: Interval, earlier: Sequence[Entry]) -> Series:
    since_last = interval.start - earlier[-1].interval.start if earlier else 0
    return Series(period=Period(start=interval.start, length=interval.end - interval.start or since_last or DAY))


def with_past(series: Series, journal: Journal, interval: Interval) -> Series:
    """Of an interval that was corrected, only the last version counts."""
    entries = journal.before(interval)
    latest = {one.interval.span: one for one in entries if one.rows and one.interval.span != interval.span}
    runs = [
        EarlierRun(period=period_of_run(one, series), rows=one.rows or 0, window=_window_of(one, series))
        for one in [*latest.values()][-MOST_WINDOWS:]
    ]
    episodes = [
        one for incident in replay(entries, journal.standing) for one in _episodes(incident, journal, interval, series)
    ]
    scored = scored_windows([one for one in entries if one.interval.span != interval.span])[-MOST_WINDOWS:]
    return series.but(runs=runs, episodes=episodes, is_kept=True, scored=scored)


def _window_of(entry: Entry, series: Series) -> str | None:
    return entry.memory.window if entry.memory and entry.memory.time == series.time else None


def period_of_run(entry: Entry, series: Series) -> Period:
    """A run of an earlier release, or of another time column, has only its interval to go by."""
    from dsdiff_ops.data.periods import holding, shifted

    if entry.memory and entry.memory.time == series.time:
        return entry.memory.period
    if series.time is None:
        return series.period.but(start=entry.interval.start)
    return shifted(holding(series.period, (entry.interval.start + entry.interval.end) / 2), series.lag)


def _episodes(incident: Incident, journal: Journal, interval: Interval, series: Series) -> Iterator[Episode]:
    payloads = [observation.finding.payload for _, observation in incident.seen]
    moved = list(dict.fromkeys(one for payload in payloads for one in payload.unsound()))
    starts = [period_of_run(entry, series).start for entry, _ in (*incident.seen, *incident.held)]
    first, last = min([*starts, *filter(None, (payload.began() for payload in payloads))]), max(starts)
    is_open = incident.resolved is None
    if incident.accepted_by(journal.standing, interval):
        yield Episode(statistics=moved, first=min(starts), last=last, accepted=True)
        return
    yield Episode(statistics=moved, first=first, last=last)
    if is_open:
        yield Episode(statistics=incident.own_statistics, first=first, last=last, is_open=True)
