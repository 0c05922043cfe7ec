"""What an engine returns. A finding is structured values; its payload words it, after masking."""

from typing import Any, Literal, Self

from pydantic import Field, field_serializer, model_validator

from dsdiff_ops.model.base import Data, Side, optional
from dsdiff_ops.model.evidence import Evidence, Gallery, Grid
from dsdiff_ops.model.payload import Payload, Severity, payload_class
from dsdiff_ops.model.performance import Health, Impact, ScoredWindow
from dsdiff_ops.model.predicate import Condition
from dsdiff_ops.model.record import Check
from dsdiff_ops.model.series import Memory, Statistic
from dsdiff_ops.model.trends import Trends
from dsdiff_ops.model.wording import moved

EXAMPLE_ROWS = 20


class Moment(Data):
    """One run on a finding's timeline."""

    date: str
    state: Literal["seen", "absent", "untested"]
    share: float | None = None
    start: float | None = Field(None, exclude=True)  # of its interval, for the run that draws it


def _no_rows() -> dict[Side, list[int]]:
    return {"reference": [], "current": []}


class Finding(Data):
    """Give it a `payload`, or else a `kind` with free-form `text` and `detail`."""

    engine: str = ""
    kind: str = ""
    text: str = ""
    table: str | None = optional()  # in a gate over related tables
    columns: list[str] = []
    where: list[Condition] = []
    reference: float | None = None
    current: float | None = None
    p_value: float | None = None
    rows: dict[Side, list[int]] = Field(default_factory=_no_rows)
    status: Literal["new", "recurring", "resolved"] = "new"
    decides: bool = False  # whether it sets the verdict; unless it is given, the engine's role says
    detail: dict[str, Any] = {}
    payload: Payload = Payload()
    picture: Evidence | None = None
    more_pictures: list[Evidence] = optional([])
    members: dict[Side, list[int]] = optional({})  # where no rule gives its rows: all that the engine knows of
    examples: Grid | Gallery | None = None  # by default the report looks up `rows`
    severity: Severity | None = None  # of one that decides
    impact: Impact | None = optional()  # where a model is watched

    # From a named monitor's history.
    id: str | None = None
    first_seen: str | None = None
    timeline: list[Moment] = []
    review: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _typed(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if isinstance(payload := fields.get("payload"), dict):
            payload = payload_class(payload.get("tag", "")).model_validate(payload)
        return fields if payload is None else {"kind": payload.kind} | fields | {"payload": payload}

    @field_serializer("payload")
    def _tagged(self, payload: Payload) -> dict[str, Any]:
        return {"tag": payload.tag} | payload.model_dump(mode="json", exclude_unset=True)

    def with_payload(self, payload: Payload) -> Self:
        return self.but(kind=payload.kind, payload=payload)

    def saying(self, **fields: Any) -> Self:
        """With these fields of its payload replaced."""
        return self.but(payload=self.payload.but(**fields))

    def means(self, other: "Finding") -> bool:
        """Whether the two are one finding, seen in two runs."""
        same_sort = self.payload.identity(self) == other.payload.identity(other)
        return same_sort and self.payload.resembles(self, other)

    @property
    def pictures(self) -> list[Evidence]:
        return [*filter(None, [self.picture]), *self.more_pictures]

    def without_evidence(self) -> Self:
        return self.but(picture=None, more_pictures=[], examples=None)

    def bare(self) -> Self:
        """Without its rows and all that shows them."""
        return self.without_evidence().but(members={}, rows=_no_rows())

    @property
    def key(self) -> str:
        """Tells it from the others of its run."""
        return repr((self.kind, self.columns, [(test.column, test.op, test.value) for test in self.where]))

    @property
    def change(self) -> float:
        return (self.current or 0.0) - (self.reference or 0.0)

    @property
    def moved(self) -> str:
        return moved(self.reference, self.current)


class Result(Data):
    findings: list[Finding] = []  # most important first
    metrics: dict[str, float | None] = {}  # the runner adds the engine's name to each key
    evidence: list[Evidence] = []
    notes: list[str] = []
    rows_needed: int | None = None  # set when a side has too few rows for finding nothing to mean anything
    groups_needed: int | None = None  # the same, for groups of rows
    smallest_change: float | None = None  # the share of rows that a change must touch to be seen
    windows_needed: int | None = None  # set when something moved, and the past is too short to call it unusual
    basis: str | None = None  # what the current data was judged against, where that is not simply the reference
    sensitivity: str | None = None  # a sentence on what it could have seen, in place of `smallest_change`
    sound: list[Statistic] = []  # those of open incidents that were measured again, and are as they should be
    memory: Memory | None = None
    trends: Trends | None = optional()
    caveat: str | None = None  # a sentence that belongs beside the verdict, if this engine sets it

    # From a gate's checks.
    checks: list[Check] = optional([])
    not_checked: list[str] = optional([])
    private_rows: dict[str, list[int]] = optional({})  # by table: the synthetic rows that may tell of a real person

    # From the engine that judges a model.
    health: Health | None = None
    scored: list[ScoredWindow] = []  # the windows that it measured, or measured again
    impacts: dict[str, Impact | None] = {}  # by `Finding.key`; None for a finding that only late labels brought about
