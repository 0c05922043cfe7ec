"""The outcome of one audit or gate."""

from html import escape
from typing import Any, Literal

from pydantic import Field

from dsdiff_ops.model.base import Data, optional
from dsdiff_ops.model.dataset import Dataset
from dsdiff_ops.model.evidence import Evidence
from dsdiff_ops.model.findings import Finding
from dsdiff_ops.model.performance import Health
from dsdiff_ops.model.record import Record

Verdict = Literal["no_drift", "drift", "inconclusive", "pass", "fail"]
TITLES = {"drift": "Drift", "no_drift": "No drift", "inconclusive": "Inconclusive", "pass": "Passed", "fail": "Failed"}
_NOT_IN_JSON = (
    "lead",
    "caveat",
    "questions",
    "evidence",
    "run_uri",
    "is_gate",
    "late",
    "gathering",
    "unweighed",
    "accepted",
    "adds",
)


class StepStatus(Data):
    status: Literal["ok", "skipped", "failed"]
    reason: str | None = None
    seconds: float = 0.0


class Report(Data):
    format_version: int = 1
    monitor: str
    verdict: Verdict
    summary: str
    error: str | None = None  # why the audit could not finish, if it could not
    datasets: dict[str, Dataset] = {}  # the two sides, a gate's holdout, and those of further tables as TABLE.SIDE
    reference: str = ""  # which reference it used, in words
    model: Health | None = optional()
    record: Record | None = optional()  # of a gate
    findings: list[Finding] = []
    resolved: list[Finding] = []
    still_open: list[Finding] = []  # earlier findings, neither reported nor resolved now
    metrics: dict[str, float] = {}
    engines: dict[str, StepStatus] = {}
    compared: dict[str, str] = {}  # column: kind
    left_out: dict[str, str] = {}  # column: reason
    notes: list[str] = []

    # For the page and for MLflow; report.json leaves them out.
    lead: str = ""  # the summary's opening, without the findings
    caveat: str = ""
    questions: dict[str, str] = {}
    adds: dict[str, str] = {}  # by engine that sets no verdict: what its findings add to one that does
    evidence: dict[str, list[Evidence]] = {}
    run_uri: str = ""
    is_gate: bool = False
    unweighed: list[str] = []  # in a series, the engines that do not know how much its windows ordinarily differ
    accepted: list[str] = []  # the ids of those resolved findings that ended by becoming the reference
    late: bool = False  # it could not finish because the current data is absent or empty
    gathering: bool = False  # the monitor has no reference yet, and only recorded this data
    page: str = Field("", exclude=True)

    @property
    def deciding(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.decides]

    @property
    def warnings(self) -> list[Finding]:
        """A gate's failures of the kinds that are set to warn only."""
        return [finding for finding in self.findings if finding.payload.warning]

    @property
    def aside(self) -> list[Finding]:
        """Describing findings that passed a test of their own. They join the summary, but few beside `no_drift`."""
        tested = [one for one in self.findings if not one.decides and one.payload.beyond_chance]
        tested = [one for one in tested if not self.is_gate and one.engine not in self.unweighed]
        return [one for one in tested if self.verdict != "no_drift" or one.payload.is_mentioned][:1]

    @property
    def plain_notes(self) -> list[str]:
        """Without the notes on the methods of engines that only describe."""
        return [note for note in self.notes if not {*note.partition(": ")[0].split(", ")} <= {*self.adds}]

    @property
    def descriptions(self) -> list[Finding]:
        """The findings that neither decide nor warn."""
        return [one for one in self.findings if not one.decides and not one.payload.warning]

    def describing(self, illustrates: int | None = None) -> list[Finding]:
        """The descriptions that stand alone, or those that illustrate the finding of that rank."""
        return [one for one in self.descriptions if one.payload.illustrates == illustrates]

    def to_dict(self) -> dict[str, Any]:
        """The content of report.json."""
        drawings = {"__all__": {"picture", "more_pictures", "members", "examples", "payload"}}
        left_out: dict[str, Any] = dict.fromkeys(_NOT_IN_JSON, True)
        left_out |= dict.fromkeys(("findings", "resolved", "still_open"), drawings)
        return self.model_dump(mode="json", exclude=left_out)

    def _repr_html_(self) -> str | None:
        """In a notebook. The frame keeps the page's styles to itself."""
        frame = '<iframe sandbox="allow-scripts" srcdoc="{}" style="width: 100%; height: 720px; border: 0"></iframe>'
        return frame.format(escape(self.page)) if self.page else None

    def __repr__(self) -> str:
        return f"Report(verdict={self.verdict!r}, summary={self.summary!r})"

    def __str__(self) -> str:
        return self.summary
