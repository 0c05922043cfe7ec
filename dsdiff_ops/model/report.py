"""The outcome of one audit."""

from typing import Any, Literal

from pydantic import Field

from dsdiff_ops.model.base import Data, Side
from dsdiff_ops.model.evidence import Evidence
from dsdiff_ops.model.findings import Finding

Verdict = Literal["no_drift", "drift", "inconclusive"]


class Dataset(Data):
    rows: int
    digest: str
    source: str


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
    datasets: dict[Side, Dataset] = Field(default_factory=dict)
    findings: list[Finding] = Field(default_factory=list)
    resolved: list[Finding] = Field(default_factory=list)
    metrics: dict[str, float] = Field(default_factory=dict)
    engines: dict[str, StepStatus] = Field(default_factory=dict)
    compared: dict[str, str] = Field(default_factory=dict)  # column: kind
    left_out: dict[str, str] = Field(default_factory=dict)  # column: reason
    notes: list[str] = Field(default_factory=list)

    # For the page and for MLflow; report.json leaves them out.
    lead: str = ""  # the summary's opening, without the findings
    caveat: str = ""
    questions: dict[str, str] = Field(default_factory=dict)
    evidence: dict[str, list[Evidence]] = Field(default_factory=dict)
    run_uri: str = ""

    @property
    def deciding(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.decides]

    @property
    def aside(self) -> list[Finding]:
        """Describing findings that passed a test of their own. They join the summary, but never beside `no_drift`."""
        tested = [one for one in self.findings if not one.decides and one.detail.get("beyond_chance")]
        return [] if self.verdict == "no_drift" else tested[:1]

    def describing(self, illustrates: int | None = None) -> list[Finding]:
        """The other findings: those that stand alone, or those that illustrate the finding of that rank."""
        return [one for one in self.findings if not one.decides and one.detail.get("illustrates") == illustrates]

    def to_dict(self) -> dict[str, Any]:
        """The content of report.json."""
        drawings = {"__all__": {"picture", "examples"}}
        left_out: dict[str, Any] = dict.fromkeys(("lead", "caveat", "questions", "evidence", "run_uri"), True)
        return self.model_dump(mode="json", exclude=left_out | {"findings": drawings, "resolved": drawings})

    def __repr__(self) -> str:
        return f"Report(verdict={self.verdict!r}, summary={self.summary!r})"

    def __str__(self) -> str:
        return self.summary
