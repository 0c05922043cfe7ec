"""Is there a real difference, in which rows, and how much of it is explained? This engine sets the verdict."""

from typing import ClassVar

from pydantic import Field

from dsdiff_ops.engines.base import Engine
from dsdiff_ops.model import Result
from dsdiff_ops.products.base import Context, Product
from dsdiff_ops.products.content.registry import CONTENT, FOR_GROUPS


class Segments(Engine):
    name: ClassVar[str] = "segments"
    question: ClassVar[str] = "How much of the difference do the findings explain?"
    wants: ClassVar[tuple[type[Product], ...]] = CONTENT + FOR_GROUPS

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
        from threadpoolctl import threadpool_limits

        from dsdiff_ops.engines.segments.procedure import run
        from dsdiff_ops.stats.subgroups.sample import Limits

        sizes = self.model_dump(exclude={"min_rows", "sample_rows"})
        with threadpool_limits(1, "blas"):  # the two halves run side by side
            return run(context, Limits(**sizes), self.min_rows, self.sample_rows)
