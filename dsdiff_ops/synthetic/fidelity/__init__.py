"""Do the synthetic rows look like the real ones? A gate's checks of columns, relations and kinds of row."""

from pydantic import Field

from dsdiff_ops.model import Finding, Result, Schema
from dsdiff_ops.model.wording import names
from dsdiff_ops.products.base import Context
from dsdiff_ops.stats.deduplicate import distinct
from dsdiff_ops.synthetic.check import GateCheck
from dsdiff_ops.synthetic.closeness import Closeness

_EXCUSED = "The synthetic rows differ from the real ones in {}. That passed only because the holdout differs too."


class Fidelity(GateCheck):
    name = "fidelity"
    question = "Do the synthetic rows look real?"
    needs = (Closeness,)

    sample_rows: int = Field(50_000, ge=100)

    def check(self, context: Context) -> Result:
        from dsdiff_ops.synthetic.fidelity.causes import given_the_worst_column, relations_or_modes
        from dsdiff_ops.synthetic.fidelity.columns import column_findings
        from dsdiff_ops.synthetic.fidelity.modes import Modes
        from dsdiff_ops.synthetic.fidelity.relations import broken_rules, relation_findings
        from dsdiff_ops.synthetic.fidelity.samples import Samples

        samples = Samples.of(context, self.sample_rows)
        columns, chart, excused = column_findings(samples)
        modes = Modes.of(samples)
        marginal, missing, invented = modes.told_from(columns)
        relations, largest_change = relation_findings(samples)
        relations, missing = relations_or_modes(samples, relations, missing)
        broken = broken_rules(samples)
        findings = given_the_worst_column(samples, [*marginal, *relations, *broken, *missing, *invented])
        findings = [one for one in findings if not _restates(one, broken, samples.described.schema)]
        findings = distinct(findings, lambda one, earlier: _of_one_text(one, earlier, samples.described.schema))
        separation, unexplained = modes.separation()
        given = context.rules.intended
        kept = f"At an equal mix of {names(given)}, {len(samples.synthetic):,} synthetic rows were compared."
        return Result(
            findings=[one.saying(given=given) if given else one for one in findings or unexplained],
            metrics={
                "auc": separation,
                "worst_column": max(filter(None, chart.series["synthetic"]), default=0.0),
                "worst_relation": largest_change,
            },
            evidence=[chart],
            caveat=_EXCUSED.format(names(excused)) if excused else None,
            notes=context.sampling_notes(self.sample_rows) + [kept] * bool(given),
            **samples.ledger.entries,
        )


def _of_one_text(finding: Finding, earlier: Finding, schema: Schema) -> bool:
    """Another way of writing moves many of a free text's properties."""
    texts = {schema.columns[name].property_of for one in (finding, earlier) for name in one.columns}
    return (
        bool(schema.modality == "table" and finding.columns and earlier.columns)
        and len(texts) == 1
        and texts <= {*schema.contents}
    )


def _restates(finding: Finding, broken: list[Finding], schema: Schema) -> bool:
    """Where two dates are out of order, the delay between them is out of range too."""
    delays = [{*schema.derived[name].sources} for name in finding.columns if name in schema.derived]
    return any({*rule.columns} in delays for rule in broken)
