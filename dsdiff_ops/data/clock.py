"""Find the column that says when each row happened, and read it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from dsdiff_ops.data.conform import to_clock
from dsdiff_ops.data.kinds import holds_numbers, tells_time
from dsdiff_ops.errors import InputError
from dsdiff_ops.model import Column, Kind, Side
from dsdiff_ops.model.series import DAY
from dsdiff_ops.sources.date_numbers import seconds_in
from dsdiff_ops.sources.dates import from_seconds, is_placeholder, read_as, readings, shared_format, to_seconds
from dsdiff_ops.sources.types import match_names, stored_type

PROBED_ROWS = 5_000
_PLAIN_NUMBERS = "numbers"  # in place of a date format
_OF_THE_ROW = re.compile(r"(?i)event|time|creat|occur|placed|order|trans|^(date|day|ds|dt|ts)$")
_OF_SOMETHING_ELSE = re.compile(r"(?i)birth|born|dob|expir|due|since|sign_?up|until|valid|ship|deliver|updat|modif")
_OF_A_BIRTH = re.compile(r"(?i)birth|born|dob")
_NEVER_THE_ROWS = re.compile(rf"{_OF_A_BIRTH.pattern}|expir|until|valid_?to")
_OF_THE_LOAD = re.compile(r"(?i)load|ingest|export|snapshot|etl|batch")
_YEAR_1901, _YEAR_2099 = -2_177_452_800, 4_070_908_800
_MOST_PLACEHOLDERS = 0.2
_LONGEST_LONE_WINDOW = 35 * DAY


def event_rank(name: str) -> tuple[bool, bool, bool]:
    """The lowest is the likeliest name for the time at which a row happened."""
    return bool(_OF_SOMETHING_ELSE.search(name)), bool(_OF_THE_LOAD.search(name)), not _OF_THE_ROW.search(name)


@dataclass(frozen=True)
class Clock:
    times: np.ndarray  # NaN where a row has none
    is_dated: bool  # whether they are seconds since 1970
    is_ambiguous: bool = False  # the day and the month could be the other way round

    @classmethod
    def of(cls, cells: pd.Series, name: str, date_format: str | None) -> "Clock":
        times = to_clock(cells, name, date_format).to_numpy(dtype=float, na_value=np.nan)
        if not np.isfinite(times).any() or not _are_numbers(cells):
            return cls(times, True)
        seconds = None if date_format == _PLAIN_NUMBERS else seconds_in(times, name, is_time=True)
        return cls(times if seconds is None else seconds, seconds is not None)

    @classmethod
    def of_any(cls, cells: pd.Series, column: Column) -> "Clock":
        """Of a column that no run depends on, and which is therefore never refused."""
        if stored_type(cells) != "text" or _are_numbers(cells):
            return cls.of(cells, column.name, None)
        found = (column.date_format and readings(cells, column.date_format)) or readings(cells)
        first, *others = [*found.values()] or [read_as(cells, column.date_format or "ISO8601")]
        is_ambiguous = any(not other.equals(first) for other in others)
        if _OF_A_BIRTH.search(column.name) and "%y" in next(iter(found), ""):  # 14-MAR-45 is not still to come
            first = first.mask(first.dt.year > datetime.now(UTC).year, first - pd.DateOffset(years=100))
        return cls(to_seconds(first).to_numpy(), True, is_ambiguous)

    @property
    def real_times(self) -> np.ndarray:
        return np.where(is_placeholder(self.times) & self.is_dated, np.nan, self.times)

    @property
    def known(self) -> np.ndarray:
        return self.times[np.isfinite(self.times)]

    @property
    def holds_plain_dates(self) -> bool:
        """Without a time of day, and so the same days in any zone."""
        return self.is_dated and not (self.known % DAY).any()

    def on_wall_clock(self, zone: str) -> "Clock":
        """As the zone's clocks show them."""
        if zone == "UTC" or not self.is_dated or self.holds_plain_dates:
            return self
        wall = from_seconds(self.real_times).dt.tz_convert(ZoneInfo(zone)).dt.tz_localize(None).dt.tz_localize("UTC")
        return Clock(to_seconds(wall).to_numpy(), True)

    @property
    def span(self) -> tuple[float, float]:
        """A few stray or late rows must not stretch it."""
        known = self.known
        is_real = (np.abs(known) > DAY) & (known > _YEAR_1901) & (known < _YEAR_2099)  # else a placeholder
        known = known[is_real] if self.is_dated and is_real.any() else known
        low, high = np.quantile(known, [0.02, 0.98], method="nearest")
        reach = (high - low) / 4
        near = known[(known >= low - reach) & (known <= high + reach)]
        return float(near.min()), float(near.max())

    @property
    def tick(self) -> float:
        """The usual step from one of its instants to the next."""
        times = np.unique(self.known)
        return float(np.median(np.diff(times))) if len(times) > 1 else 0.0

    def overlap(self, reference: "Clock") -> float:
        """The share of the reference's rows that lie in this one's span."""
        low, high = self.span
        return float(np.mean((reference.known >= low) & (reference.known <= high)))

    def covers(self, reference: "Clock") -> bool:
        return not len(self.known) or not len(reference.known) or self.overlap(reference) > 0.5


def _are_numbers(cells: pd.Series) -> bool:
    return stored_type(cells) == "number" or (stored_type(cells) == "text" and holds_numbers(cells.dropna()))


def settled_format(sides: list[pd.Series], name: str) -> str | None:
    """What only the sides together tell. A count that passes through Excel's days on one side is no date there."""
    if not all(map(_are_numbers, sides)):
        return shared_format(sides)
    return _PLAIN_NUMBERS if len({Clock.of(cells, name, None).is_dated for cells in sides}) > 1 else None


@dataclass(frozen=True)
class EventTime:
    column: str | None = None  # as the current side spells it
    date_format: str | None = None  # where only both sides together tell day from month
    note: str | None = None


def find_event_time(
    frames: Mapping[Side, pd.DataFrame],
    taken: Collection[str],
    kinds: Mapping[str, Kind],
    date_format: str | None,
    is_window: bool = True,
) -> EventTime:
    """Of the date columns, the one that sets the current rows apart in time. `frames` may lack the reference.

    Some `PROBED_ROWS` of each are enough. `is_window` is false for a table that holds many windows.
    """
    current = frames["current"]
    spelled = match_names(current.columns, frames["reference"].columns) if "reference" in frames else None
    wished = {own: kinds[name] for name, own in match_names(kinds, current.columns).items()}
    skipped, ranked, note = match_names(taken, current.columns).values(), [], None
    for name in (name for name in spelled or current.columns if name not in skipped):
        sides = [current[name], *([frames["reference"][spelled[name]]] if spelled else [])]
        is_time = wished[name] == "time" if name in wished else tells_time(name, sides[-1])
        if not is_time or min(one.count() / len(one) for one in sides) < 0.5:
            continue
        try:
            spelling = date_format or settled_format(sides, name)
            now, *before = (Clock.of(cells, name, spelling) for cells in sides)
        except InputError:
            note = f"The dates in {name} could not be read, or told day from month. Set `date_format` to use them."
            continue
        if not len(now.known) or (before and now.covers(before[0])):
            continue
        usual = (before or [now])[0]
        is_open_ended = usual.is_dated and is_placeholder(usual.known).mean() > _MOST_PLACEHOLDERS
        is_undated = np.isnan(now.real_times)
        if _NEVER_THE_ROWS.search(name) or is_open_ended or is_undated.all():
            continue
        if not before and is_window and (_OF_SOMETHING_ELSE.search(name) or np.ptp(now.span) > _LONGEST_LONE_WINDOW):
            continue
        is_blurred = bool(before) and now.overlap(before[0]) > 0.25
        rank = (is_blurred, not now.is_dated, *event_rank(name), is_undated.any(), -sides[0].nunique(), name)
        ranked.append((rank, EventTime(name, spelling)))
    return min(ranked, key=lambda pair: pair[0])[1] if ranked else EventTime(note=note)
