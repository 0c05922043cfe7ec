"""Build the Report from what the engines left: its verdict and its ranked findings, not yet worded or masked."""

from collections.abc import Mapping

from dsdiff_ops.model import Dataset, Finding, Report
from dsdiff_ops.model.wording import printable
from dsdiff_ops.policy import Outcome, Outcomes, Policy
from dsdiff_ops.products.base import Context
from dsdiff_ops.stats.deduplicate import distinct


def assemble(
    context: Context, policy: Policy, datasets: dict[str, Dataset], breaks: list[Finding], outcomes: Outcomes
) -> Report:
    schema, ranked = context.schema, _ranked(breaks, outcomes, policy)
    findings = [one.payload.placed(one, ranked, context.tables) for one in ranked]
    verdict, lead = policy.decide(findings, outcomes, datasets)
    left_out = {column.name: column.left_out for column in schema.columns.values() if column.left_out}
    of_series = [engine for engine, outcome in outcomes.items() if outcome.result.basis]
    return Report(
        monitor=context.monitor,
        verdict=verdict,
        lead=lead,
        caveat=printable(
            " ".join(filter(None, (outcomes[name].result.caveat for name in dict.fromkeys(policy.deciders(outcomes)))))
        ),
        summary="",
        model=next((one.result.health for one in outcomes.values() if one.result.health), None),
        unweighed=[engine for engine in outcomes if of_series and engine not in of_series],
        error=policy.failure(outcomes),
        datasets=datasets,
        findings=[one.but(severity=one.payload.severity(one)) if one.decides else one for one in findings],
        metrics={
            f"{engine}/{key}": figure
            for engine, outcome in outcomes.items()
            for key, figure in outcome.result.metrics.items()
            if figure is not None
        },
        engines={engine: outcome.status for engine, outcome in outcomes.items()},
        compared={column.name: column.kind for column in schema.columns.values() if not column.left_out},
        left_out={column: reason for column, reason in left_out.items() if column not in schema.contents},
        notes=_notes_of(outcomes),
        questions={engine: outcome.question for engine, outcome in outcomes.items()},
        adds={engine: one.adds for engine, one in outcomes.items() if engine not in policy.deciders(outcomes)},
        evidence={engine: outcome.result.evidence for engine, outcome in outcomes.items()},
    )


def _ranked(breaks: list[Finding], outcomes: Outcomes, policy: Policy) -> list[Finding]:
    """Schema breaks, the findings of the engines that guard, of those that judge, and of those that only describe."""
    deciders = policy.deciders(outcomes)
    findings = breaks + [
        finding.but(engine=engine, decides=finding.decides and engine in deciders)
        for engine in dict.fromkeys([*deciders, *outcomes])
        for finding in outcomes[engine].result.findings
    ]
    impacts = {key: impact for one in outcomes.values() for key, impact in one.result.impacts.items()}
    findings = [one.but(impact=impacts.get(one.key)) if one.decides and one.key in impacts else one for one in findings]
    findings = [one for one in findings if one.impact or not one.decides or one.key not in impacts]
    findings = [one.but(decides=False) if one.impact and one.impact.is_restated else one for one in findings]
    findings.sort(key=lambda one: (not one.decides, not one.payload.warning, one.payload.precedence))
    findings = distinct(findings, lambda one, earlier: one.payload.restates(one, earlier))
    return sorted(findings, key=_by_cost) if impacts else findings


def _by_cost(finding: Finding) -> tuple[bool, bool, bool, bool, float]:
    """What is said of the model itself comes first. Costs in another metric than its first do not compare."""
    impact, is_of_data = finding.impact, finding.payload.nature(finding) != "model"
    if impact is None or not impact.touches or not finding.decides:
        return not finding.decides, is_of_data, True, True, 0
    return False, is_of_data, False, not impact.is_of_first_metric, -(impact.cost or 0)


def _notes_of(outcomes: Mapping[str, Outcome]) -> list[str]:
    """A note that several engines make is given once."""
    makers: dict[str, list[str]] = {}
    for engine, outcome in outcomes.items():
        for note in dict.fromkeys(outcome.result.notes):
            makers.setdefault(note, []).append(engine)
    return [f"{', '.join(engines)}: {note}" for note, engines in makers.items()]


def failure_report(monitor: str, run_uri: str, reason: str, what: str = "audit") -> Report:
    summary = f"The {what} could not finish. {reason}"
    return Report(monitor=monitor, run_uri=run_uri, verdict="inconclusive", lead=reason, summary=summary, error=reason)
