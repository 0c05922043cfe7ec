"""What a named monitor remembers: its runs, what they found, and what people decided."""

import re
from datetime import UTC, date, datetime
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from dsdiff_ops.model.base import Data, Settings
from dsdiff_ops.model.findings import Finding
from dsdiff_ops.model.performance import Health, ScoredWindow
from dsdiff_ops.model.redact import Redact
from dsdiff_ops.model.series import DAY, HOUR, MONTH, WEEK, Memory
from dsdiff_ops.model.source import Source

UNNAMED = "adhoc"
_UNITS = {"min": 60, "h": HOUR, "d": DAY, "w": WEEK, "mo": MONTH, "y": 365 * DAY}
_DATES = (5e8, 4e9)  # as seconds since 1970; a time column outside them holds numbers of its own


def seconds_in(length: str) -> float:
    if not (parts := re.fullmatch(rf"([1-9]\d{{0,5}}) ?({'|'.join(_UNITS)})", length.strip().lower())):
        raise ValueError("give a length such as 15min, 24h, 7d, 52w, 1mo or 1y.")
    return float(int(parts[1]) * _UNITS[parts[2]])


def as_moment(when: date) -> datetime:
    moment = when if isinstance(when, datetime) else datetime(when.year, when.month, when.day)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


class Interval(Data):
    """The stretch of time that a run's current data covers, in seconds since 1970 or in the time column's numbers."""

    start: float
    end: float
    label: str
    revision: int = 0  # counts the times that other data arrived for the same stretch

    @classmethod
    def of(cls, start: float, end: float) -> Self:
        moment = datetime.fromtimestamp(start, UTC) if _DATES[0] < start < _DATES[1] else datetime.now(UTC)
        whole_days = end - start > 72_000 or moment.time() == moment.min.time()
        return cls(start=start, end=end, label=f"{moment:%Y-%m-%d}" if whole_days else f"{moment:%Y-%m-%d %H:%M}")

    @classmethod
    def between(cls, start: date, end: date | None = None) -> Self:
        return cls.of(as_moment(start).timestamp(), as_moment(end or start).timestamp())

    @property
    def span(self) -> tuple[float, float]:
        """The end comes first, so that a run started by hand falls between the scheduled runs around it."""
        return self.end, self.start

    @property
    def order(self) -> tuple[float, float, int]:
        return *self.span, self.revision


class Trigger(Data):
    """What the caller knows of a run beyond its monitor."""

    interval: Interval | None = None  # by default that of the time column, or else the moment of the run
    moment: datetime | None = None  # of the run, where a retry must find the same one
    backfill: bool = False
    dag_id: str | None = None


class DynamicReference(Settings):
    """A reference that follows the monitor's history, or a model."""

    rolling: int | None = Field(None, ge=1, le=1000)
    season: str | None = None
    approved: bool = False
    model: str | None = Field(None, pattern=r"^models:/[^@/]+(@[^/]+|/\d+)$")
    start: Source | None = None  # stands in until the history has a window to offer

    @field_validator("season")
    @classmethod
    def _a_length(cls, season: str | None) -> str | None:
        if season is not None:
            seconds_in(season)
        return season

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(map(bool, (self.rolling, self.season, self.approved, self.model))) != 1:
            raise ValueError("give exactly one of `uri`, `rolling`, `season`, `approved` and `model`.")
        return self

    @property
    def season_seconds(self) -> float:
        assert self.season is not None
        return seconds_in(self.season)

    @classmethod
    def is_meant_by(cls, value: Any) -> bool:
        return isinstance(value, cls) or (isinstance(value, dict) and bool({*value} & {*cls.model_fields}))


class Observation(Data):
    """A finding that set a verdict. `finding` has its values and stays in the store; see `report.past`."""

    finding: Finding
    text: str = ""
    masked: Finding | None = None  # as it was published, where something was withheld
    continues: Finding | None = None  # an earlier finding that has the same rows under another rule
    returns: bool = False  # it takes up again an incident that was resolved a moment ago


class Retest(Data):
    """An open finding that this run did not report, and so tested by itself."""

    finding: Finding
    holds: bool
    share: float | None = None
    settles: bool = True  # false while an incident that came back has not been gone for long enough


class Entry(Data):
    """One run in a monitor's history. A later run on the same data and interval replaces it."""

    monitor: str
    run: str  # its folder, below runs/
    at: datetime
    interval: Interval
    backfill: bool = False
    dag_id: str | None = None
    verdict: str
    lead: str = ""
    trouble: Literal["failed", "late"] | None = None
    rows: int | None = None
    digest: str | None = None
    reference: str | None = None  # the monitor's own reference, which an accepted snapshot replaces
    past: DynamicReference | None = None
    redact: Redact | None = None  # what the run withheld
    sightings: list[Observation] = []
    retests: list[Retest] = []
    memory: Memory | None = None
    health: Health | None = None
    scored: list[ScoredWindow] = []  # its own window, and earlier ones whose labels had arrived
    anchor: str | None = None  # where labels come late: the snapshot of a reference that is not made of runs
    awaited: list[str] = []  # and the snapshots whose labels the next run looks up
    learning: bool = False  # it is inconclusive only because the monitor's past is still short


class Decision(Data):
    """Decisions are only ever added. One is taken back by a later one that `undoes` it."""

    id: str
    action: Literal["acknowledge", "mute", "accept", "keep", "undo"]
    who: str
    at: datetime
    run: str
    interval: Interval
    reason: str = ""
    sighting: Observation | None = None
    until: datetime | None = None
    digest: str | None = None  # the accepted snapshot
    reference: str | None = None
    undoes: str | None = None

    def __str__(self) -> str:
        done = {
            "acknowledge": "Acknowledged",
            "mute": f"Muted until {self.until:%Y-%m-%d}" if self.until else "",
            "accept": "Accepted as the new reference",
            "keep": "Kept the old reference",
            "undo": f"Undid {self.undoes}",
        }[self.action]
        return f"{done} by {self.who} on {self.at:%Y-%m-%d %H:%M} UTC" + (f": {self.reason}" if self.reason else "")
