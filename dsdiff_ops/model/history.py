"""What a named monitor remembers: its runs, what they found, and what people decided."""

import re
from datetime import datetime, timedelta
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from dsdiff_ops.model.base import Data, Settings
from dsdiff_ops.model.findings import Finding
from dsdiff_ops.model.interval import Interval
from dsdiff_ops.model.performance import Health, ScoredWindow
from dsdiff_ops.model.redact import Redact
from dsdiff_ops.model.series import DAY, HOUR, MONTH, WEEK, Memory
from dsdiff_ops.model.source import Source

UNNAMED = "adhoc"
UNFINISHED = "unfinished"  # in place of a verdict
_UNITS = {"min": 60, "h": HOUR, "d": DAY, "w": WEEK, "mo": MONTH, "y": 365 * DAY}


def seconds_in(length: str) -> float:
    if not (parts := re.fullmatch(rf"([1-9]\d{{0,5}}) ?({'|'.join(_UNITS)})", length.strip().lower())):
        raise ValueError("give a length such as 15min, 24h, 7d, 52w, 1mo or 1y.")
    return float(int(parts[1]) * _UNITS[parts[2]])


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
    leads_to: Finding | None = None  # the same, of a later date that was audited first
    id: str = ""  # of its incident, as it was reported


class Retest(Data):
    """An open finding that this run did not report, and so tested by itself."""

    finding: Finding
    holds: bool
    share: float | None = None
    by_acceptance: bool = False  # it was tested against accepted data, and says nothing once that is undone


class Recheck(Data):
    """Tests on a run's data of findings that it could not know, as they were recorded after it began."""

    attempt: str
    at: datetime  # when the history was read
    retests: list[Retest] = []


class Entry(Data):
    """One run in a monitor's history. It is never rewritten."""

    monitor: str
    run: str  # its folder, below runs/
    at: datetime  # when it ended
    began: datetime | None = None  # format 1 did not record it
    rechecked_at: datetime | None = None  # from a `Recheck`, on reading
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

    @property
    def started(self) -> datetime:
        return self.began or self.at

    @property
    def attempt(self) -> str:
        """The folder that keeps its report once the run is done again."""
        return f"{self.run}.{self.at:%Y%m%dT%H%M%S%f}"

    @property
    def is_undated(self) -> bool:
        """It never got as far as its data's date."""
        return (bool(self.trouble) or self.verdict == UNFINISHED) and self.goes_by_its_moment

    @property
    def goes_by_its_moment(self) -> bool:
        own = self.interval
        is_now = (self.started - timedelta(hours=1)).timestamp() <= own.start <= self.at.timestamp() + 1
        return is_now and own.start == own.end and " " in own.label

    @property
    def volume(self) -> int | None:
        """Its rows, which are 0 where none came for its date, whether or not any were due."""
        is_empty = self.trouble == "late" or (self.verdict == "no_drift" and self.digest is None)
        return 0 if self.rows is None and is_empty and not self.is_undated else self.rows

    def follows(self, other: "Entry") -> bool:
        return other.at <= self.started or other.run == self.run

    def repeats(self, other: "Entry") -> bool:
        """Whether it read the same data, and says all that the other said."""
        alike = (self.digest, self.verdict) == (other.digest, other.verdict) and not (self.trouble or other.trouble)
        return alike and all(any(old.finding.means(new.finding) for new in self.sightings) for old in other.sightings)

    def rechecked(self, recheck: Recheck) -> "Entry":
        at = max(recheck.at, self.rechecked_at or recheck.at)
        return self.but(retests=self.retests + recheck.retests, rechecked_at=at)


class Decision(Data):
    """Decisions are only ever added. One is taken back by a later one that `undoes` it."""

    id: str
    action: Literal["acknowledge", "mute", "accept", "keep", "withdraw", "undo"]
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
            "withdraw": "Withdrawn",
            "undo": f"Undid {self.undoes}",
        }[self.action]
        return f"{done} by {self.who} on {self.at:%Y-%m-%d %H:%M} UTC" + (f": {self.reason}" if self.reason else "")
