"""Can an outsider learn of a real person? A gate's `memorised`, `identifier`, `membership` and `inference` checks."""

from pydantic import Field

from dsdiff_ops.model import Result
from dsdiff_ops.products.base import Context
from dsdiff_ops.synthetic.check import GateCheck
from dsdiff_ops.synthetic.closeness import Closeness


class Privacy(GateCheck):
    name = "privacy"
    question = "Can an outsider learn of a real person?"
    needs = (Closeness,)
    effort = 6

    sample_rows: int = Field(1_000_000, ge=1_000)  # of all three sets together

    def applies_to(self, table: Context) -> bool:
        """A few rows can expose a few people, and keys alone can be real."""
        return not (table.keys and table.keys.public)

    def check(self, context: Context) -> Result:
        from dsdiff_ops.synthetic.privacy.suite import attack

        return attack(context, self.sample_rows)
