"""Do the rows hang together as real ones do? A gate's checks of keys, groups and related tables."""

from dsdiff_ops.model import Result
from dsdiff_ops.products.base import Context
from dsdiff_ops.synthetic.check import GateCheck
from dsdiff_ops.synthetic.ledger import Ledger


class Structure(GateCheck):
    name = "structure"
    question = "Do the rows hang together as real ones do?"
    always_applies = False

    def applies_to(self, table: Context) -> bool:
        return True

    def lacks(self, table: Context) -> str | None:
        is_flat = table.keys is None and table.schema.group is None
        return "each row counts as one person without `group` or `tables`" if is_flat else None

    def check(self, context: Context) -> Result:
        from dsdiff_ops.synthetic.structure.cardinality import cardinality_findings
        from dsdiff_ops.synthetic.structure.keys import key_findings
        from dsdiff_ops.synthetic.structure.parents import parent_findings
        from dsdiff_ops.synthetic.structure.sequences import sequence_findings

        ledger = Ledger()
        findings = key_findings(context, ledger)
        for check in (
            () if context.keys and context.keys.public else (cardinality_findings, sequence_findings, parent_findings)
        ):
            findings += check(context, ledger)
        return Result(findings=findings, **ledger.entries)
