"""Is the model still good, why not, and what would help?"""

from pydantic import Field

from dsdiff_ops.engines.base import Engine
from dsdiff_ops.model import Result, Schema
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.predictions.scoring import Predictions


class Performance(Engine):
    name = "performance"
    role = "decides"
    policy = "audit"
    judges_a_model = marks_values = True
    question = "How is the model doing?"
    wants = (Predictions,)

    alpha: float = Field(0.01, gt=0, lt=1)
    threshold: float = Field(0.5, ge=0, le=1)
    min_drop: float = Field(0.02, ge=0)
    min_rise: float = Field(0.1, ge=0)
    min_labels: int = Field(30, ge=2)
    sample_rows: int = Field(30_000, ge=100)

    def idle(self, schema: Schema) -> str | None:
        return None if schema.predictions or schema.model else "there is no `prediction` or `model`"

    def explain(self, context: Context) -> Result:
        from dsdiff_ops.engines.performance.procedure import judge_model
        from dsdiff_ops.engines.performance.study import Options

        return judge_model(context, Options(**self.model_dump()))
