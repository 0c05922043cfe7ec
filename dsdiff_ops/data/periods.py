"""Which stretch of time a window covers, and the windows like it."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from dsdiff_ops.data.clock import Clock
from dsdiff_ops.model.interval import Interval, from_wall_clock, to_wall_clock
from dsdiff_ops.model.series import DAY, FEWEST_WINDOWS, HOUR, MONTH, WEEK, Period

_MONDAY = 4 * DAY  # 1970 began on a Thursday
_WITHIN_A_DAY = (1, 10, 60, 300, 600, 900, 1800, HOUR, 2 * HOUR, 3 * HOUR, 4 * HOUR, 6 * HOUR)
_FEWEST_ROWS_IN_A_PIECE = 5
_MOST_PIECES = 60


def period_of(clock: Clock, reference: Clock | None = None, earlier: Sequence[Period] = ()) -> Period:
    """The period that the rows most likely stand for: one of the monitor's usual ones, or whole hours or days."""
    low, high = clock.span
    if len(earlier) > 1 and (usual := earlier[-1]).noun == earlier[-2].noun:
        is_regular = usual.is_month or usual.length == earlier[-2].length
        if is_regular and (own := holding(usual, float(np.median(clock.known)))).start <= low and high < own.end:
            return own
    tick = (reference or clock).tick
    if not clock.is_dated:
        return Period(start=low, length=high - low + (tick or 1), is_dated=False)
    is_date_only = not (clock.known % HOUR).any() and high == low and (tick >= 0.9 * DAY or not tick)
    for length in () if is_date_only else _WITHIN_A_DAY:
        if high - low < length >= tick:
            if high - low + tick < 0.8 * max(length, HOUR) and reference and _opens_the_next_day(low, reference):
                break  # a day's load that broke off
            return Period(start=low // length * length if low // length == high // length else low, length=length)
    days = max(math.floor((high - low) / DAY) + 1, round(tick / DAY))
    for count, share in ((1, 0.1), (7, 0.03)):  # a few late rows do not add a day
        start = np.quantile(clock.known[clock.known >= low], share) // DAY * DAY
        if days > count and np.mean((clock.known >= start) & (clock.known < start + count * DAY)) >= 1 - share:
            return Period(start=start, length=count * DAY)
    start = low // DAY * DAY
    if high >= start + days * DAY:
        start = low // HOUR * HOUR if high < low // HOUR * HOUR + days * DAY else low
    if 27 < days < 32 and (month := Period(start=start, length=days * DAY)).is_month:
        return holding(month, low)
    if 4 <= days < 7 and reference and np.mean((reference.known - start) % WEEK >= days * DAY) < 0.02:
        days = 7  # the other weekdays never have rows
    return Period(start=start, length=days * DAY)


def _opens_the_next_day(time: float, reference: Clock) -> bool:
    """Whether it is where a day's rows usually begin, and the reference ends with the day before."""
    firsts = pd.Series(reference.known % DAY).groupby(reference.known // DAY).min()
    is_next = time // DAY == reference.span[1] // DAY + 1
    return is_next and len(firsts) > 1 and time % DAY <= firsts.quantile(0.9) + 300


def first_period(time: float, length: float, is_dated: bool = True) -> Period:
    """The one that holds the time. Months start on their first, weeks on a Monday, and shorter periods at midnight."""
    if not is_dated:
        return Period(start=time, length=length, is_dated=False)
    if length == MONTH:
        return holding(Period(start=0, length=31 * DAY), time)
    grid = WEEK if length % WEEK == 0 else min(length, DAY)
    return Period(start=(time - _MONDAY) // grid * grid + _MONDAY, length=length)


def window_holding(time: float, length: float, zone: str, steps: int = 0) -> Interval:
    """Like `first_period`, by the zone's clocks; or the one that many steps later."""
    wall = to_wall_clock(time, zone)
    period = shifted(first_period(wall, length), steps)
    if length <= HOUR:  # the hour that comes twice in autumn is two windows
        return Interval.of(period.start + time - wall, period.end + time - wall, zone)
    return Interval.of(from_wall_clock(period.start, zone), from_wall_clock(period.end, zone), zone)


def shifted(period: Period, steps: int) -> Period:
    if not period.is_month:
        return period.but(start=period.start + steps * period.length)
    first = pd.Timestamp(period.noon(period.start), unit="s").normalize()
    start, end = ((first + pd.DateOffset(months=steps + more)).timestamp() for more in (0, 1))
    return period.but(start=start + period.start - first.timestamp(), length=end - start)


def steps_to(period: Period, time: float) -> int:
    """How many periods after this one the time falls."""
    steps = math.floor((time - period.start) / (MONTH if period.is_month else period.length))
    near = (steps, steps - 1, steps + 1)
    return next((one for one in near if (own := shifted(period, one)).start <= time < own.end), steps)


def holding(period: Period, time: float) -> Period:
    return shifted(period, steps_to(period, time))


def cut(times: np.ndarray, like: Period, most: int) -> Iterator[tuple[Period, np.ndarray]]:
    """The `most` periods with rows that are nearest to `like`, in order, each with the places of its rows."""
    places = np.flatnonzero(np.isfinite(times))
    if like.is_month:
        offset = like.start - pd.Timestamp(like.noon(like.start), unit="s").normalize().timestamp()
        months = (np.append(times[places], like.start) - offset).astype("datetime64[s]").astype("datetime64[M]")
        steps = (months[:-1] - months[-1]).astype(int)
    else:
        steps = np.floor((times[places] - like.start) / like.length + 1e-9).astype(np.int64)
    order = np.argsort(steps, kind="stable")
    found, firsts = np.unique(steps[order], return_index=True)
    parts = np.split(places[order], firsts[1:])
    for place in np.sort(np.argsort(np.abs(found), kind="stable")[:most]):
        yield shifted(like, int(found[place])), parts[place]


def whole_windows(clock: Clock, like: Period, most: int) -> list[tuple[Period, np.ndarray]]:
    """Without the first and the last, where the data begins or ends within them."""
    windows = list(cut(clock.times, like, most))
    covered = [np.ptp(clock.times[places]) / period.length for period, places in windows]
    usual = float(np.median(covered)) if len(windows) > 3 else 0.0
    sizes = [len(places) for _, places in windows]

    def is_whole(place: int) -> bool:
        if len(windows) <= 3:
            return sizes[place] >= max(sizes) / 2
        return 0 < place < len(windows) - 1 or covered[place] >= 0.8 * usual

    return [window for place, window in enumerate(windows) if is_whole(place)]


def pieces(clock: Clock, like: Period) -> list[tuple[Period, np.ndarray]]:
    """Shorter windows, for a reference that has too few like this one. None where even those are too few."""
    low, high = clock.span
    lengths = [4 * WEEK, WEEK, DAY, *_WITHIN_A_DAY[::-1]] if like.is_dated else [(high - low) / 16 * 1.0001]
    best: list[tuple[Period, np.ndarray]] = []
    for length in (length for length in lengths if 0 < length < like.length):
        found = list(cut(clock.times, first_period(like.start, length, like.is_dated), _MOST_PIECES))
        found = [(period, places) for period, places in found if len(places) >= _FEWEST_ROWS_IN_A_PIECE]
        best = max(best, found, key=len)
        if len(best) >= (FEWEST_WINDOWS if length >= DAY else 2 * FEWEST_WINDOWS):
            break
    return best if len(best) >= FEWEST_WINDOWS else []
