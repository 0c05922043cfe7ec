"""The third call: turn whatever the steps left into the report, and into an entry of the monitor's history."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from dsdiff_ops.config import policy_of
from dsdiff_ops.engines.base import Engine
from dsdiff_ops.model import TITLES, UNNAMED, Entry, Interval, Report, StepStatus, Trigger
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.policy import Outcome
from dsdiff_ops.products.base import Step
from dsdiff_ops.report.assemble import failure_report
from dsdiff_ops.report.redaction import Mask
from dsdiff_ops.report.render import render
from dsdiff_ops.runner.concluding import Conclusion, entry_of
from dsdiff_ops.runner.counting import Reopen, counted_on_all_rows
from dsdiff_ops.runner.run import Plan, Run, RunStart
from dsdiff_ops.runner.stepping import blocked, done_without

_NO_RECORD = "it left no record: it was killed or never ran"
_NEVER_READ = "Its sources were never read: `prepare` did not run to its end."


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


def _failed(run: Run, beginning: RunStart, journal: Journal) -> tuple[Report, Entry]:
    reason = beginning.failure or _NEVER_READ
    report = failure_report(beginning.monitor, run.folder.uri, reason, policy_of(beginning.is_gate).name)
    report = report.but(late=beginning.late, is_gate=beginning.is_gate)
    if beginning.idle:
        report = report.but(verdict="no_drift", error=None, summary=f"{TITLES['no_drift']}. {reason}")
    interval = journal.placed(
        beginning.occasion.interval or Interval.between(beginning.occasion.moment or datetime.now(UTC)), None
    )
    return report, entry_of(run.identity, report, beginning.occasion, interval, lead=reason, redact=beginning.redact)


def _concluded(run: Run, plan: Plan, journal: Journal, reopen: Reopen | None) -> tuple[Report, Entry]:
    context, lacking = run.context(plan), done_without(run, plan)
    mask = Mask(plan.redact, context, plan.policy.harmless_rows(context))
    outcomes = {name: mask.outcome(one) for name, one in _outcomes(run, plan).items()}
    outcomes, notes = counted_on_all_rows(context, outcomes, reopen)
    notes += plan.notes + lacking + [f"The history's record {name} cannot be read." for name in journal.unread[:5]]
    report, entry = Conclusion(run.identity, plan, context, journal, outcomes, mask, not lacking).reached()
    notes = [mask.redact.message(note, context.schema.columns) for note in notes]
    return report.but(run_uri=run.folder.uri, notes=notes + report.notes), entry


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
