"""Which examples sum up each side? Section 3.5 of "What is Different Between These Datasets?"."""

from pydantic import Field

from dsdiff_ops.engines.base import Engine
from dsdiff_ops.model import MEDIA, Result
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.media.embeddings import MediaEmbeddings


class Summary(Engine):
    name = "summary"
    marks_values = uses_gpu = True
    question = "Which examples sum up each side?"
    adds = "A typical example that a network picked shows what these look or sound like."
    needs = (MediaEmbeddings,)
    modalities = MEDIA

    prototypes: int | None = Field(None, ge=1, le=200)  # per side
    most: int = Field(16, ge=2, le=200)
    steps: int = Field(300, ge=1)
    fine_tune: bool = False
    batch_size: int = Field(32, ge=2)  # in fine-tuning
    bootstraps: int = Field(0, ge=0, le=50)
    checkpoint_seconds: float = Field(30, ge=0)

    def explain(self, context: Context) -> Result:
        from dsdiff_ops.engines.summary.fitting import fit_summary
        from dsdiff_ops.engines.summary.result import describe

        return describe(context, fit_summary(context, **self.model_dump()))
