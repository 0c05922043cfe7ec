"""Which readable properties of the texts differ? Section 3.6 and Appendix E of the paper."""

from pydantic import Field

from dsdiff_ops.engines.base import Engine
from dsdiff_ops.errors import NotApplicableError
from dsdiff_ops.model import Result
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.text.embeddings import TextEmbeddings
from dsdiff_ops.products.text.judge import Judge
from dsdiff_ops.products.text.properties import TextProperties


class Attributes(Engine):
    name = "attributes"
    marks_values = True
    question = "Which readable properties of the texts differ?"
    adds = "A property of the writing shows what else sets these texts apart."
    modalities = ("text", "table")
    needs = (TextProperties,)
    wants = (TextEmbeddings, Judge)

    alpha: float = Field(0.01, gt=0, lt=1)
    min_change: float = Field(0.02, ge=0, le=1)
    min_ratio: float = Field(1.3, ge=1)
    max_findings: int = Field(8, ge=0)
    sample_rows: int = Field(5_000, ge=100)

    def explain(self, context: Context) -> Result:
        if not context.schema.contents:
            raise NotApplicableError("no column holds free text")
        from dsdiff_ops.engines.attributes.result import run
        from dsdiff_ops.stats.subgroups.sample import Limits

        limits = Limits(self.alpha, self.min_change, self.min_ratio, max_findings=self.max_findings)
        return run(context, limits, self.sample_rows)
