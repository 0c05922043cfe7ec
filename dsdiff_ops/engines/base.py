"""The contract of an engine: settings as fields, the products that it needs, and one method."""

from abc import abstractmethod
from typing import ClassVar

from dsdiff_ops.model import Result
from dsdiff_ops.products.base import Context, Step

_FEWEST_CHECKED_ROWS = 20


class Engine(Step):
    question: ClassVar[str] = ""  # what it answers, in plain words; the heading of its part of the report

    @abstractmethod
    def explain(self, context: Context) -> Result:
        """Raise `NotApplicableError` where the data gives the engine nothing to do."""

    @property
    def guards_verdict(self) -> bool:
        """Whether `no_drift` would be a false claim had this engine not finished."""
        return False


class GateCheck(Engine):
    """An engine that only a gate runs, and always does."""

    @abstractmethod
    def check(self, context: Context) -> Result: ...

    def explain(self, context: Context) -> Result:
        rules = context.rules
        real, synthetic = (table.rows for table in context.tables.values())
        if min(real, synthetic) < _FEWEST_CHECKED_ROWS:
            return Result(rows_needed=rules.min_rows)
        result = self.check(context)
        findings = [
            finding.model_copy(update={"decides": False, "detail": finding.detail | {"warning": True}})
            if finding.kind in rules.warn
            else finding
            for finding in result.findings
        ]
        needed = rules.min_rows if min(real, synthetic) < rules.min_rows else None
        return result.model_copy(update={"findings": findings, "rows_needed": needed})

    @property
    def guards_verdict(self) -> bool:
        return True
