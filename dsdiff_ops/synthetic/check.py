"""What the checks of a gate have in common."""

from abc import abstractmethod
from typing import ClassVar

from dsdiff_ops.engines.base import Engine
from dsdiff_ops.model import Result
from dsdiff_ops.products.base import Context

_FEWEST_CHECKED_ROWS = 20


class GateCheck(Engine):
    role = "guards"
    policy = "gate"
    marks_values = True
    always_applies: ClassVar[bool] = True  # no gate passes without it

    @abstractmethod
    def check(self, context: Context) -> Result: ...

    def explain(self, context: Context) -> Result:
        rules, fewest = context.rules, min(table.rows for table in context.tables.values())
        result = self.check(context) if fewest >= _FEWEST_CHECKED_ROWS else Result()
        findings = [
            one.but(decides=False).saying(warning=True) if one.kind in rules.warn else one for one in result.findings
        ]
        return result.but(findings=findings, rows_needed=rules.min_rows if fewest < rules.min_rows else None)
