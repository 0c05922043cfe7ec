"""A policy turns what the engines returned into a verdict. It knows them by their roles alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from dsdiff_ops.engines.base import Role
from dsdiff_ops.model import NO_REDACTION, Dataset, Finding, Redact, Report, Result, Schema, StepStatus, Terms, Verdict
from dsdiff_ops.products.base import Context


@dataclass(frozen=True)
class Outcome:
    """What one step left behind."""

    status: StepStatus
    result: Result = field(default_factory=Result)
    role: Role = "describes"
    question: str = ""
    adds: str = ""
    marks_values: bool = True


Outcomes = Mapping[str, Outcome]


class Policy(ABC):
    name: ClassVar[str]
    terms: ClassVar[Terms] = Terms()
    heading: ClassVar[str]  # above the findings that decide
    redaction: ClassVar[Redact] = NO_REDACTION  # where the user sets none
    remembers: ClassVar[bool]  # whether a finding has a life across runs
    samples: ClassVar[bool]  # whether a sample of a large source will do

    @abstractmethod
    def engines(self, chosen: list[str] | None, settings: Mapping[str, Any]) -> list[str]: ...

    @abstractmethod
    def judges(self, outcomes: Outcomes) -> list[str]:
        """The engines whose finding nothing is a result. Those that guard set the verdict beside them."""

    @abstractmethod
    def decide(
        self, findings: list[Finding], outcomes: Outcomes, datasets: Mapping[str, Dataset]
    ) -> tuple[Verdict, str]:
        """The verdict, and the sentences that follow it."""

    @abstractmethod
    def stops(self, report: Report, fail_on_drift: bool) -> bool:
        """Whether what comes next in the pipeline must not run."""

    @abstractmethod
    def metrics(self, report: Report) -> dict[str, float]: ...

    def params(self, rules: Any, datasets: Mapping[str, Dataset]) -> dict[str, Any]:
        return {}

    def breaks(self, found: list[Finding], schema: Schema) -> list[Finding]:
        """The schema breaks that count."""
        return found

    def recorded(self, report: Report, rules: Any, context: Context, outcomes: Outcomes) -> Report:
        """With a record of what was checked, where the verdict is one to sign."""
        return report

    def harmless_rows(self, context: Context, outcomes: Outcomes) -> Callable[[int], bool] | None:
        """Where only some of the current rows may be shown by default: a test for those."""
        return None

    def published(self, finding: Finding) -> Finding:
        return finding

    def deciders(self, outcomes: Outcomes) -> list[str]:
        return [name for name, one in outcomes.items() if one.role == "guards"] + self.judges(outcomes)

    def failure(self, outcomes: Outcomes) -> str | None:
        """Why the run could not finish, if a step on which the verdict rests has failed."""
        failed = (name for name in self.deciders(outcomes) if outcomes[name].status.status == "failed")
        return next(
            (f"The {name} engine failed: {(outcomes[name].status.reason or '').rstrip('.')}." for name in failed), None
        )

    def doubt(self, outcomes: Outcomes, sizes: str = "the rows") -> str | None:
        """Why finding nothing would mean nothing."""
        if failure := self.failure(outcomes):
            return failure
        results = [outcomes[name].result for name in self.deciders(outcomes)]
        if needed := max((one.rows_needed or 0 for one in results), default=0):
            return f"There is too little to tell from {sizes}. Each side needs {needed:,} rows."
        if needed := max((one.groups_needed or 0 for one in results), default=0):
            return f"There are too few groups of rows to tell. Each side needs {needed} groups."
        if needed := max((one.windows_needed or 0 for one in results), default=0):
            return (
                "Some things moved, but the past is too short to tell whether that is ordinary. "
                f"It takes {needed} windows like this one."
            )
        if not (judges := self.judges(outcomes)):
            return "No engine that can confirm a change was run. Add one, or leave `engines` out."
        if all(outcomes[name].status.status != "ok" for name in judges):
            return f"The {judges[0]} engine was skipped, as {outcomes[judges[0]].status.reason}."
        return None
