"""Does a model learn the same from the synthetic rows? A gate's `utility` check."""

from pydantic import Field

from dsdiff_ops.model import Result
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.features import Features
from dsdiff_ops.synthetic.check import GateCheck


class Utility(GateCheck):
    name = "utility"
    always_applies = False  # it needs a target
    question = "Does a model learn the same from them?"
    needs = (Features,)

    sample_rows: int = Field(20_000, ge=100)

    def lacks(self, table: Context) -> str | None:
        return "no target was given" if table.schema.target is None else None

    def check(self, context: Context) -> Result:
        from dsdiff_ops.synthetic.utility.comparison import compare_models

        return compare_models(context, self.sample_rows)
