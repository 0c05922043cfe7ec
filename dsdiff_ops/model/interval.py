"""The stretch of time that a run is of. Templates, queries, the history and alerts all take it from here."""

from datetime import UTC, date, datetime, time
from typing import Self
from zoneinfo import ZoneInfo

from dsdiff_ops.model.base import Data

_NEARLY_A_DAY, _LONGEST_DAY = 72_000, 90_000
Order = tuple[float, float, int]


def as_moment(when: date, zone: str = "UTC") -> datetime:
    """In the zone, which is also that of a date or a time without one."""
    moment = when if isinstance(when, datetime) else datetime.combine(when, time())
    return local(moment.timestamp(), zone) if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(zone))


def local(seconds: float, zone: str) -> datetime:
    return datetime.fromtimestamp(seconds, ZoneInfo(zone))


def to_wall_clock(seconds: float, zone: str) -> float:
    """What the zone's clocks show, read as UTC. Dates without a time are held that way."""
    return local(seconds, zone).replace(tzinfo=UTC).timestamp()


def from_wall_clock(seconds: float, zone: str) -> float:
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=ZoneInfo(zone)).timestamp()


class Interval(Data):
    """In seconds since 1970, or in the time column's own numbers."""

    start: float
    end: float
    label: str
    revision: int = 0  # counts the times that the same stretch was audited again, on other data or with another result

    @classmethod
    def of(cls, start: float, end: float, zone: str = "UTC") -> Self:
        """A lone date has no width. The hour after midnight has, and is no day."""
        moment = local(start, zone)
        whole_days = end - start > _NEARLY_A_DAY or (end == start and moment.time() == time())
        return cls(start=start, end=end, label=f"{moment:%Y-%m-%d}" if whole_days else f"{moment:%Y-%m-%d %H:%M}")

    @classmethod
    def of_rows(cls, first: float, last: float, zone: str) -> Self:
        """From the first row's time to the last's. A day's load that starts at midnight may end at any hour."""
        own, start = cls.of(first, last, zone), cls.of(first, first, zone)
        return own if " " in start.label else own.but(label=start.label)

    @classmethod
    def between(cls, start: date, end: date | None = None, zone: str = "UTC") -> Self:
        return cls.of(as_moment(start, zone).timestamp(), as_moment(end or start, zone).timestamp(), zone)

    @classmethod
    def of_numbers(cls, start: float, end: float, zone: str) -> Self:
        """Of a time column that holds no dates. It goes by the time of its run."""
        return cls(start=start, end=end, label=f"{datetime.now(ZoneInfo(zone)):%Y-%m-%d %H:%M}")

    def is_same_day(self, other: "Interval") -> bool:
        """A lone date, which has no width, also stands for a week or a month that starts on it."""
        shorter, longer = sorted(one.end - one.start for one in (self, other))
        is_one_date = self.label == other.label and " " not in self.label
        return is_one_date and (not shorter or _NEARLY_A_DAY < shorter <= longer <= _LONGEST_DAY)

    def on_wall_clock(self, zone: str) -> Self:
        return self.but(start=to_wall_clock(self.start, zone), end=to_wall_clock(self.end, zone))

    @property
    def labelled(self) -> datetime:
        """The label read as UTC. It names a date also where the time column holds other numbers."""
        return datetime.fromisoformat(self.label).replace(tzinfo=UTC)

    @property
    def span(self) -> tuple[float, float]:
        """The end comes first, so that a run started by hand falls between the scheduled runs around it."""
        return self.end, self.start

    @property
    def order(self) -> Order:
        return *self.span, self.revision


class Trigger(Data):
    """What the caller knows of a run beyond its monitor."""

    interval: Interval | None = None  # by default that of the time column, or else the moment of the run
    moment: datetime | None = None  # of the run, where a retry must find the same one
    zone: str = "UTC"
    since_last_run: bool = False  # the interval is what arrived up to the moment, and goes by that moment's date
    backfill: bool = False
    dag_id: str | None = None

    @property
    def interval_or_moment(self) -> Interval:
        return self.interval or Interval.between(self.moment or datetime.now(UTC), zone=self.zone)

    @property
    def dates(self) -> tuple[datetime, datetime, datetime]:
        """The interval's start and end, and the moment that names it."""
        interval = self.interval_or_moment
        start, end = local(interval.start, self.zone), local(interval.end, self.zone)
        return start, end, end if self.since_last_run else start
