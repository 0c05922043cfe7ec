"""The third call: turn whatever the steps left into the report, and into an entry of the monitor's history."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from dsdiff_ops.config import policy_of
from dsdiff_ops.engines.base import Engine
from dsdiff_ops.model import UNNAMED, Entry, Interval, Observation, Report, StepStatus, Trigger
from dsdiff_ops.monitor.incidents import replay
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.monitor.recall import with_history
from dsdiff_ops.monitor.retesting import Comparison
from dsdiff_ops.monitor.volume import row_count_finding
from dsdiff_ops.policy import Outcome
from dsdiff_ops.products.base import Context, Step
from dsdiff_ops.products.content.registry import PROPERTIES
from dsdiff_ops.products.content.views import described, properties_of
from dsdiff_ops.report.assemble import assemble, failure_report
from dsdiff_ops.report.presenting import present, republished
from dsdiff_ops.report.redaction import Mask
from dsdiff_ops.report.render import render
from dsdiff_ops.runner.counting import Reopen, counted_on_all_rows
from dsdiff_ops.runner.run import Plan, Run, RunStart
from dsdiff_ops.runner.stepping import blocked, done_without

_NO_RECORD = "it left no record: it was killed or never ran"
_NEVER_READ = "Its sources were never read: `prepare` did not run to its end."
_NO_REFERENCE = (
    "The monitor has no reference yet. This data was recorded, so that later runs can be compared with it. "
    "`fail_on_drift` lets it pass."
)


def finish(
    run_uri: str, monitor: str = UNNAMED, occasion: Trigger | None = None, reopen: Reopen | None = None
) -> Report:
    """Write report.html, report.json and summary.md.

    `monitor` and `occasion` are for a run that never even began. `reopen` gives a database's rows again, for counts.
    """
    run = Run(run_uri)
    plan, beginning = run.find_plan(), run.beginning() or RunStart(monitor=monitor, occasion=occasion or Trigger())
    run.folder.remove("outcome.json")
    journal = run.journal(beginning.monitor)
    try:
        report, entry = _concluded(run, plan, journal, reopen) if plan else _failed(run, beginning, journal)
    finally:
        run.release_tables()
    files = render(report, policy_of(report.is_gate))
    for name, content in files.items():
        run.folder.write(name, content)
    journal.record(entry)
    run.save_report(report, entry)  # last, so that a finished run is in the history
    return report.but(page=files["report.html"].decode())


def _entry(run: Run, report: Report, occasion: Trigger, interval: Interval, **fields: Any) -> Entry:
    trouble = ("late" if report.late else "failed") if report.error and not report.deciding else None
    known = {"monitor": report.monitor, "run": run.identity, "verdict": report.verdict, "trouble": trouble}
    return Entry(at=datetime.now(UTC), **known, **dict(occasion) | {"interval": interval}, **fields)


def _failed(run: Run, beginning: RunStart, journal: Journal) -> tuple[Report, Entry]:
    reason = beginning.failure or _NEVER_READ
    report = failure_report(beginning.monitor, run.folder.uri, reason, policy_of(beginning.is_gate).name)
    report = report.but(late=beginning.late, is_gate=beginning.is_gate)
    interval = journal.placed(beginning.occasion.interval or Interval.between(datetime.now(UTC)), None)
    return report, _entry(run, report, beginning.occasion, interval, lead=reason, redact=beginning.redact)


def _concluded(run: Run, plan: Plan, journal: Journal, reopen: Reopen | None) -> tuple[Report, Entry]:
    context, policy, data, lacking = run.context(plan), plan.policy, plan.datasets["current"], done_without(run, plan)
    assert plan.occasion.interval is not None
    interval = journal.placed(plan.occasion.interval, data.digest)
    mask = Mask(plan.redact, context, policy.harmless_rows(context))
    earlier, is_tracked = journal.before(interval), plan.monitor != UNNAMED and policy.remembers
    still_open = [incident for incident in replay(earlier) if incident.resolved is None]
    count = row_count_finding(data.rows, journal, interval, still_open) if is_tracked else None

    outcomes = {name: mask.outcome(one) for name, one in _outcomes(run, plan).items()}
    outcomes, notes = counted_on_all_rows(context, outcomes, reopen)
    notes += plan.notes + lacking + [f"The history's record {name} cannot be read." for name in journal.unread[:5]]
    report = assemble(context, policy, plan.datasets, plan.breaks + ([count] if count else []), outcomes)
    report = report.but(
        run_uri=run.folder.uri,
        is_gate=plan.gate is not None,
        reference=plan.reference.words,
        notes=notes + report.notes,
    )
    if plan.reference.absent and not report.deciding:
        report = report.but(lead=_NO_REFERENCE, datasets={"current": data}, gathering=True)

    measured = described(context) if still_open and _has_properties(context, plan) else context
    comparison = Comparison(
        measured, report, still_open, not policy.doubt(outcomes), policy.deciders(outcomes), not lacking
    )
    observations = [comparison.observation(finding) for finding in report.deciding] if policy.remembers else []
    own = {"rows": data.rows, "digest": data.digest, "reference": plan.reference.own, "past": plan.reference.past}
    entry = _entry(
        run, report, plan.occasion, interval, sightings=observations, retests=comparison.retests(observations), **own
    )
    if is_tracked:
        report = with_history(report, [*earlier, entry], journal.standing, partial(republished, now=plan.redact))
    report = present(report, context, mask, policy)
    published = [_as_published(one, said.text, mask) for one, said in zip(observations, report.deciding, strict=False)]
    return report, entry.but(sightings=published, lead=report.lead, redact=plan.redact)


def _as_published(seen: Observation, text: str, mask: Mask) -> Observation:
    masked = mask.finding(seen.finding)
    return seen.but(text=text, masked=None if masked is seen.finding else masked)


def _has_properties(context: Context, plan: Plan) -> bool:
    was_planned = any(kind.name in plan.settings for kind in PROPERTIES)
    return was_planned and (product := properties_of(context)) is not None and bool(context.built(type(product)))


def _outcomes(run: Run, plan: Plan) -> dict[str, Outcome]:
    """Of the engines, and of any product that one which decides had to do without: it may have missed a change."""
    steps = plan.steps()
    outcomes = {name: _outcome(run, plan, step) for name, step in steps.items() if isinstance(step, Engine)}
    for kind in [kind for name in plan.policy.deciders(outcomes) for kind in steps[name].wants]:
        outcome = _outcome(run, plan, steps[kind.name])
        if outcome.status.status == "failed" and not run.context(plan).built(kind):
            outcomes[kind.name] = replace(outcome, role="guards")
    return outcomes


def _outcome(run: Run, plan: Plan, step: Step) -> Outcome:
    own: dict[str, Any] = {"role": step.role, "question": step.question} if isinstance(step, Engine) else {}
    if record := run.step(step.name, plan):
        return Outcome(
            record.state, record.result, marks_values=record.marks_values or record.state.status != "ok", **own
        )
    # A DAG has no task for a step of another modality.
    return Outcome(blocked(run, plan, step) or StepStatus(status="failed", reason=_NO_RECORD), **own)
