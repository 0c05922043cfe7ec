"""The policy of a gate: may the synthetic rows stand in for the real ones?"""

from collections.abc import Callable, Mapping
from typing import Any, get_args

from dsdiff_ops.data.payloads import SchemaBreak
from dsdiff_ops.engines.registry import engine_classes
from dsdiff_ops.model import SIDES, Dataset, Finding, Redact, Report, Schema, Terms, Verdict
from dsdiff_ops.model.wording import name
from dsdiff_ops.policy import Outcomes, Policy
from dsdiff_ops.products.base import Context
from dsdiff_ops.synthetic.closeness import Originals
from dsdiff_ops.synthetic.failure import OverLimit
from dsdiff_ops.synthetic.record import record_of
from dsdiff_ops.synthetic.rules import Failure

_DESCRIBING = ["neighbourhoods", "map", "summary", "attributes"]


class GatePolicy(Policy):
    name = "gate"
    terms = Terms("real", "synthetic")
    heading = "What to fix"
    redaction = Redact()
    remembers = samples = False

    def engines(self, chosen: list[str] | None, settings: Mapping[str, Any]) -> list[str]:
        """Its own checks always run, and so does an engine that the user set up to guard, as with a suite."""
        own = [
            name
            for name, engine in engine_classes().items()
            if engine.policy == self.name
            or (name in settings and engine.model_validate(settings[name]).role == "guards")
        ]
        return own + (chosen or _DESCRIBING)

    def judges(self, outcomes: Outcomes) -> list[str]:
        """Those for an audit ask whether two samples differ at all, and here they only describe."""
        return [name for name in outcomes if getattr(engine_classes().get(name), "always_applies", False)]

    def decide(
        self, findings: list[Finding], outcomes: Outcomes, datasets: Mapping[str, Dataset]
    ) -> tuple[Verdict, str]:
        sizes = f"the {datasets['current'].rows:,} synthetic rows against {datasets['reference'].rows:,} real ones"
        if len(tables := [key for key in datasets if key.endswith("current")]) > 1:
            rows = [sum(one.rows for key, one in datasets.items() if key.endswith(side)) for side in SIDES]
            sizes = f"the {rows[1]:,} synthetic rows of {len(tables)} tables against {rows[0]:,} real ones"
        if count := sum(finding.decides for finding in findings):
            lead, failure = f"{count} check{'s' * (count != 1)} failed for {sizes}.", self.failure(outcomes)
            return "fail", f"{lead} There may be more. {failure}" if failure else lead
        states = {name: outcomes[name].status for name in self.judges(outcomes)}
        skipped = (
            f"The {name} check was skipped, as {state.reason}."
            for name, state in states.items()
            if state.status != "ok"
        )
        if doubt := self.doubt(outcomes, sizes) or next(skipped, None):
            return "inconclusive", doubt
        warnings = sum(finding.payload.warning for finding in findings)
        return "pass", f"No check failed for {sizes}" + (f"; {warnings} only warned." if warnings else ".")

    def stops(self, report: Report, fail_on_drift: bool) -> bool:
        return report.verdict != "pass"

    def metrics(self, report: Report) -> dict[str, float]:
        """Every kind each time, so that generator versions line up."""
        kinds = [finding.kind for finding in report.deciding + report.warnings]
        counts = {f"gate/{kind}": float(kinds.count(kind)) for kind in get_args(Failure) if not report.error}
        waivers = {"gate/waivers": float(len(report.record.waivers))} if report.record else {}
        return counts | {"gate/passed": float(report.verdict == "pass")} | waivers

    def params(self, rules: Any, datasets: Mapping[str, Dataset]) -> dict[str, Any]:
        limits = {f"gate.limit.{key}": value for key, value in rules.tolerances}
        return {"gate.preset": rules.preset, "synthetic.source": datasets["current"].source} | limits

    def breaks(self, found: list[Finding], schema: Schema) -> list[Finding]:
        """A generator may make up its own ids, or none, but it must make the labels."""
        kept = [one for one in found if getattr(schema.columns.get(one.columns[0]), "kind", None) != "id"]
        lacks_labels = schema.target is not None and "current" not in schema.columns[schema.target].names
        return kept + [SchemaBreak(change="removed").of(schema.target or "")] * lacks_labels

    def recorded(self, report: Report, rules: Any, context: Context, outcomes: Outcomes) -> Report:
        record = record_of(rules, context, report.datasets, outcomes)
        count = len(record.waivers)
        waived = f" {count} waiver{' applies' if count == 1 else 's apply'}." * bool(count)
        return report.but(record=record, lead=report.lead + waived)

    def harmless_rows(self, context: Context, outcomes: Outcomes) -> Callable[[int], bool]:
        """Where rows hold parts of real ones, some escape the attacks, so none is shown."""
        table, results = context.keys.name if context.keys else "", [one.result for one in outcomes.values()]
        private = next((one.private_rows[table] for one in results if table in one.private_rows), None)
        leaks = [one for result in results for one in result.findings if one.kind in ("membership", "inference")]
        return (lambda row: False) if private is None or leaks else Originals(context, {*private}).include

    def published(self, finding: Finding) -> Finding:
        """Whatever fails a gate has a limit and a remedy."""
        finding = finding.but(text=f"In {name(finding.table)}: {finding.text}") if finding.table else finding
        if not finding.decides or isinstance(finding.payload, OverLimit):
            return finding
        is_break = isinstance(finding.payload, SchemaBreak)
        remedy = (
            "Generate the real data's columns, with their types."
            if is_break
            else "Reject generated rows that break it."
        )
        figures = {"value": finding.current or 1.0, "limit": 0.0, "remedy": remedy}
        return finding.but(text=f"{finding.text} {remedy}", detail=finding.detail | figures)
