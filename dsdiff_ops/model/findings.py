"""What an engine returns. A finding is structured values; the report words it."""

from typing import Any, Literal

from pydantic import Field

from dsdiff_ops.model.base import Data, Side
from dsdiff_ops.model.evidence import Evidence, Gallery, Grid

EXAMPLE_ROWS = 20
Severity = Literal["low", "medium", "high"]


class Condition(Data):
    """One test on a column, in the user's names and units. A missing value matches only `missing`."""

    column: str
    op: Literal["<=", ">", "in", "not in", "missing", "present"]
    value: Any = None


class Moment(Data):
    """One run on a finding's timeline."""

    date: str
    state: Literal["seen", "absent", "untested"]
    share: float | None = None


def _no_rows() -> dict[Side, list[int]]:
    return {"reference": [], "current": []}


class Finding(Data):
    engine: str = ""
    kind: str
    text: str = ""
    columns: list[str] = Field(default_factory=list)
    where: list[Condition] = Field(default_factory=list)
    reference: float | None = None
    current: float | None = None
    p_value: float | None = None
    rows: dict[Side, list[int]] = Field(default_factory=_no_rows)
    status: Literal["new", "recurring", "resolved"] = "new"
    decides: bool = False  # whether it sets the verdict, or only describes
    detail: dict[str, Any] = Field(default_factory=dict)
    picture: Evidence | None = None
    examples: Grid | Gallery | None = None  # by default the report looks up `rows`
    severity: Severity | None = None  # of one that decides

    # From a named monitor's history.
    id: str | None = None
    first_seen: str | None = None
    timeline: list[Moment] = Field(default_factory=list)
    review: list[str] = Field(default_factory=list)


class Result(Data):
    findings: list[Finding] = Field(default_factory=list)  # most important first
    metrics: dict[str, float | None] = Field(default_factory=dict)  # the runner adds the engine's name to each key
    evidence: list[Evidence] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
    rows_needed: int | None = None  # set when a side has too few rows for finding nothing to mean anything
    groups_needed: int | None = None  # the same, for groups of rows
    smallest_change: float | None = None  # the share of rows that a change must touch to be seen
    caveat: str | None = None  # a sentence that belongs beside the verdict, if this engine sets it
