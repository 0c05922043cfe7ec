"""Find the column that says when each row happened, and read it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dsdiff_ops.data.conform import to_clock
from dsdiff_ops.data.kinds import epoch_unit, spans_days, tells_time
from dsdiff_ops.errors import InputError
from dsdiff_ops.model import Kind, Side
from dsdiff_ops.model.series import DAY
from dsdiff_ops.sources.dates import shared_format
from dsdiff_ops.sources.types import match_names, stored_type

_PROBED_ROWS = 5_000
_OF_THE_ROW = re.compile(r"(?i)event|time|creat|occur|placed|order|trans|^(date|day|ds|dt|ts)$")
_OF_SOMETHING_ELSE = re.compile(r"(?i)birth|born|dob|expir|due|since|sign_?up|until|valid|ship|deliver|updat|modif")
_OF_THE_LOAD = re.compile(r"(?i)load|ingest|export|snapshot|etl|batch")
_YEAR_1901, _YEAR_2099 = -2_177_452_800, 4_070_908_800
_LONGEST_LONE_WINDOW = 35 * DAY


@dataclass(frozen=True)
class Clock:
    times: np.ndarray  # NaN where a row has none
    is_dated: bool  # whether they are seconds since 1970

    @classmethod
    def of(cls, cells: pd.Series, name: str, date_format: str | None) -> "Clock":
        times = to_clock(cells, name, date_format).to_numpy(dtype=float, na_value=np.nan)
        known = times[np.isfinite(times)]
        if not len(known) or stored_type(cells) == "timestamp":
            return cls(times, True)
        low, high = np.quantile(known, [0.005, 0.995])
        if unit := epoch_unit(low, high):
            return cls(times / unit, True)
        if spans_days(low, high) and not (known % 1).any():
            days = pd.to_datetime(pd.Series(times), format="%Y%m%d", errors="coerce")
            return cls((days - pd.Timestamp(0)).dt.total_seconds().to_numpy(), True)
        return cls(times, stored_type(cells) == "text" and pd.isna(pd.to_numeric(cells.dropna().iloc[0], "coerce")))

    @property
    def known(self) -> np.ndarray:
        return self.times[np.isfinite(self.times)]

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

    `is_window` is false for a table that holds many windows.
    """
    current = frames["current"]
    spelled = match_names(current.columns, frames["reference"].columns) if "reference" in frames else None
    wished = {own: kinds[name] for name, own in match_names(kinds, current.columns).items()}
    skipped, ranked, note = match_names(taken, current.columns).values(), [], None
    for name in (name for name in spelled or current.columns if name not in skipped):
        sides = [current[name], *([frames["reference"][spelled[name]]] if spelled else [])]
        sides = [cells.iloc[:: len(cells) // _PROBED_ROWS + 1] for cells in sides]
        is_time = wished[name] == "time" if name in wished else tells_time(name, sides[-1])
        if not is_time or min(one.count() / len(one) for one in sides) < 0.5:
            continue
        try:
            spelling = date_format or shared_format(sides)
            now, *before = (Clock.of(cells, name, spelling) for cells in sides)
        except InputError:
            note = f"The dates in {name} could not be read, or told day from month. Set `date_format` to use them."
            continue
        if not len(now.known) or (before and now.covers(before[0])):
            continue
        if not before and is_window and (_OF_SOMETHING_ELSE.search(name) or np.ptp(now.span) > _LONGEST_LONE_WINDOW):
            continue
        is_blurred = bool(before) and now.overlap(before[0]) > 0.25
        hints = [bool(_OF_THE_LOAD.search(name)), bool(_OF_SOMETHING_ELSE.search(name)), not _OF_THE_ROW.search(name)]
        rank = (is_blurred, not now.is_dated, *hints, sides[0].hasnans, -sides[0].nunique(), name)
        ranked.append((rank, EventTime(name, spelling)))
    return min(ranked, key=lambda pair: pair[0])[1] if ranked else EventTime(note=note)
