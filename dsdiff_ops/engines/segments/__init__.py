"""Is there a real difference, in which rows, and how much of it is explained? This engine sets the verdict."""

from pydantic import Field

from dsdiff_ops.engines.base import Engine
from dsdiff_ops.model import Result, Schema
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.content.registry import CONTENT, FOR_GROUPS


class Segments(Engine):
    name = "segments"
    effort = 3
    role = "decides"
    marks_values = True
    question = "What else did the search for changes see?"
    wants = CONTENT + FOR_GROUPS

    alpha: float = Field(0.01, gt=0, lt=1)
    min_change: float = Field(0.005, ge=0, le=1)
    min_ratio: float = Field(1.3, ge=1)
    min_outcome_change: float = Field(0.2, ge=0)
    min_auc: float = Field(0.57, ge=0.5, le=1)
    conditions: int = Field(3, ge=1, le=3)
    max_findings: int = Field(10, ge=1)
    min_rows: int = Field(100, ge=1)
    sample_rows: int = Field(50_000, ge=100)

    def explain(self, context: Context) -> Result:
        from dsdiff_ops.engines.segments.procedure import Search, compare
        from dsdiff_ops.engines.segments.series.limits import broken_limits
        from dsdiff_ops.stats.subgroups.sample import Limits

        limits = Limits(**self.model_dump(exclude={"min_rows", "sample_rows"}))
        search = Search(limits, self.min_rows, self.sample_rows, context.schema.group)
        if context.series:
            from dsdiff_ops.engines.segments.series.procedure import judge

            result = judge(context, context.series, search)
        else:
            result = compare(context, search)
        return result.but(findings=[*broken_limits(context), *result.findings])

    def repeat_keys(self, schema: Schema) -> list[list[str]]:
        return schema.row_identities
