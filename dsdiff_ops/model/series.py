"""A run's place in a series of windows, and what the user wants watched in each."""

from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

from pydantic import Field, StrictBool, StrictFloat, StrictInt, StrictStr, model_validator

from dsdiff_ops.model.base import Data, Settings
from dsdiff_ops.model.dataset import Dataset
from dsdiff_ops.model.performance import ScoredWindow, WatchedModel
from dsdiff_ops.model.predicate import Condition
from dsdiff_ops.model.wording import number

HOUR, DAY, WEEK = 3600, 86_400, 604_800
MONTH = 30.44 * DAY
MOST_WINDOWS = 400  # a year of days and a month to spare; over two weeks of hours
FEWEST_WINDOWS = 7  # daily ones have then shown every weekday
Cell = StrictBool | StrictInt | StrictFloat | StrictStr


class Period(Data):
    """A window's stretch of time, without its end: in seconds since 1970, or in the time column's own numbers."""

    start: float
    length: float
    is_dated: bool = True
    east: float = 0.0  # seconds by which its zone is ahead of UTC, where that is known

    @property
    def end(self) -> float:
        return self.start + self.length

    @property
    def is_month(self) -> bool:
        return self.is_dated and 27.9 * DAY < self.length < 31.1 * DAY and _moment(self.noon(self.start)).day == 1

    @property
    def noun(self) -> str:
        names = {HOUR: "hour", DAY: "day", WEEK: "week"} if self.is_dated else {}
        return "month" if self.is_month else names.get(round(self.length), "window")

    def label(self, time: float) -> str:
        if not self.is_dated:
            return number(time, 15)
        return f"{_moment(self.noon(time)):%Y-%m-%d}" if self.length >= 0.9 * DAY else self.clock(time)

    def on_axis(self, start: float) -> float:
        """Where a chart, whose dates are in UTC, puts the window that starts then."""
        return self.noon(start) // DAY * DAY if self.is_dated and self.length >= 0.9 * DAY else start

    def noon(self, midnight: float) -> float:
        """A time that has the day's date in UTC too. Half a day covers a zone that is not known."""
        return midnight + self.east + DAY / 2

    def clock(self, time: float) -> str:
        return f"{_moment(time):%Y-%m-%d %H:%M}{' UTC' * bool(self.east)}" if self.is_dated else number(time, 15)


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


class Scope(NamedTuple):
    """The rows that a statistic is taken on: all, those of one source, or those of a watched segment."""

    by: str = ""
    value: Any = None


class Statistic(NamedTuple):
    scope: Scope
    measure: str
    column: str = ""
    other: Any = None  # a second column, or a category

    @property
    def site(self) -> Scope:
        """The rows that it is about. A source's share is taken on all rows, and is about that source."""
        return Scope(self.column, self.other) if self.measure in ("share", "segment") else self.scope


class Episode(Data):
    """The windows in which some statistics were part of an incident, and so must not be learned from."""

    statistics: list[Statistic]
    first: float
    last: float
    is_open: bool = False
    accepted: bool = False  # a person made it the new normal, so it is the windows before it that are not learned from


class Memory(Data):
    """What a run leaves for later ones."""

    period: Period
    time: str | None = None
    lag: int = 0  # how many windows its rows lay after the run's interval
    by: list[str] = []  # the columns whose values were its sources
    window: str | None = None  # the stored statistics of its current data
    past: str | None = None  # those of the dated reference that the monitor started from
    start: str | None = None  # for a `source`, the snapshot of the table's past


class EarlierRun(Data):
    period: Period
    rows: int
    window: str | None = None


class EarlierData(Data):
    """Rows of the monitor's past whose labels a run looks up again."""

    dataset: Dataset
    run: str | None = None  # None, like the rest, for the past that a `source` started from
    period: Period | None = None
    label: str = ""


class Series(Data):
    period: Period  # of the current window
    time: str | None = None  # None where the runs are the windows
    is_plain: bool = False  # the user wants two samples compared
    is_kept: bool = False  # whether later runs will ask for this one's statistics
    cuts_reference: bool = False  # the reference is dated, and not made of earlier runs
    lag: int = 0
    is_misdated: bool = False  # the rows lie off the run's interval, and not as they usually do
    past: str | None = None
    start: str | None = None
    runs: list[EarlierRun] = []
    episodes: list[Episode] = []
    follows_history: bool = False  # the reference is the monitor's own past
    scored: list[ScoredWindow] = []  # the latest word on each earlier window

    @property
    def memory(self) -> Memory:
        return Memory(period=self.period, time=self.time, lag=self.lag, past=self.past, start=self.start)


class Bounds(Settings):
    above: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if self.above is None and self.max is None:
            raise ValueError("give `above`, `max` or both.")
        return self


class Limit(Settings):
    """The user's own bounds on a column. Breaking one is drift, whatever the past was like."""

    min: float | None = None
    max: float | None = None
    values: list[Cell] | None = Field(None, min_length=1)
    missing: float | None = Field(None, ge=0, le=1)  # the largest share of gaps
    tolerance: float = Field(0, ge=0, lt=1)  # the share of rows that may lie outside `min`, `max` or `values`

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if (self.min, self.max, self.values, self.missing) == (None,) * 4:
            raise ValueError("give `min`, `max`, `values` or `missing`.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`. Swap them.")
        return self


WatchedSegment = dict[str, Bounds | list[Cell] | Cell]


class Watch(Data):
    """`by`, `watch` and `limits`, in the reference's spelling, and the model."""

    by: list[str] | None = None  # None: they are found
    segments: dict[str, list[Condition]] = {}
    limits: dict[str, Limit] = {}
    model: WatchedModel = WatchedModel()
