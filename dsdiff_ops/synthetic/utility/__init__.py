"""Does a model learn the same from the synthetic rows? A gate's `utility` check."""

from typing import ClassVar

from pydantic import Field

from dsdiff_ops.engines.base import GateCheck
from dsdiff_ops.errors import NotApplicableError
from dsdiff_ops.model import Result
from dsdiff_ops.products.base import Context, Product
from dsdiff_ops.products.features import Features


class Utility(GateCheck):
    name: ClassVar[str] = "utility"
    question: ClassVar[str] = "Does a model learn the same from them?"
    needs: ClassVar[tuple[type[Product], ...]] = (Features,)

    sample_rows: int = Field(20_000, ge=100)

    def check(self, context: Context) -> Result:
        if context.schema.target is None:
            raise NotApplicableError("no target was given")
        from dsdiff_ops.synthetic.utility.comparison import compare_models

        return compare_models(context, self.sample_rows)
