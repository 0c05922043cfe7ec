"""The third call: turn whatever the steps left into the report, and into an entry of the monitor's history."""

from dataclasses import replace

from dsdiff_ops.config import policy_of
from dsdiff_ops.model import TITLES, UNNAMED, Entry, Report, Trigger
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.report.assemble import failure_report
from dsdiff_ops.report.outline import Outline, outline_of
from dsdiff_ops.report.redaction import Mask
from dsdiff_ops.report.render import Dated, render
from dsdiff_ops.runner.concluding import Conclusion, entry_of
from dsdiff_ops.runner.counting import Reopen, counted_on_all_rows
from dsdiff_ops.runner.rechecking import recheck
from dsdiff_ops.runner.run import Plan, Run, RunStart
from dsdiff_ops.runner.status import renew_status
from dsdiff_ops.runner.stepping import done_without, outcomes_of

_NEVER_READ = "Its sources were never read: `prepare` did not run to its end."


def finish(
    run_uri: str, monitor: str = UNNAMED, occasion: Trigger | None = None, reopen: Reopen | None = None
) -> Report:
    """Write report.html, report.json and summary.md.

    `monitor` and `occasion` are for a run that never even began. `reopen` gives a database's rows again, for counts.
    """
    run = Run(run_uri)
    plan, beginning = run.find_plan(), run.beginning() or RunStart(monitor=monitor, occasion=occasion or Trigger())
    run.check_can_finish_again(plan)
    run.set_report_aside()
    journal = run.journal(beginning.monitor)
    try:
        report, entry, outline = (
            _concluded(run, plan, beginning, journal, reopen)
            if plan
            else (*_failed(run, beginning, journal), Outline())
        )
    finally:
        run.release_tables()
    dated = _dated(entry, beginning, plan)._replace(zone=beginning.occasion.zone)
    files = render(report, policy_of(report.is_gate), dated, outline)
    for name, content in files.items():
        run.folder.write(name, content)
    journal.record(entry)
    run.save_report(report, entry)  # last, so that a finished run is in the history
    if report.monitor != UNNAMED and not report.is_gate:
        run.clear_scratch()
        recheck(run.home, report.monitor)
    if report.monitor != UNNAMED:
        renew_status(run.journal(report.monitor))
    return report.but(page=files["report.html"].decode())


def _dated(entry: Entry, beginning: RunStart, plan: Plan | None) -> Dated:
    interval, series = entry.interval, plan.series if plan else None
    if beginning.occasion.interval:
        return Dated(interval.label, True)
    if series and series.time and not series.period.is_dated:
        return Dated(interval.label, False)
    if interval.start < interval.end or " " not in interval.label:
        return Dated(interval.label, True)
    if series and series.time:  # an unnamed run goes by its moment, whatever its rows' dates
        return Dated(series.period.label(series.period.start), True)
    return Dated(interval.label, False)


def _failed(run: Run, beginning: RunStart, journal: Journal) -> tuple[Report, Entry]:
    reason = beginning.failure or _NEVER_READ
    report = failure_report(beginning.monitor, run.folder.uri, reason, policy_of(beginning.is_gate).name)
    report = report.but(late=beginning.late, is_gate=beginning.is_gate)
    if beginning.idle:
        report = report.but(verdict="no_drift", error=None, summary=f"{TITLES['no_drift']}. {reason}")
    entry = entry_of(run.identity, beginning, report, lead=reason, redact=beginning.redact)
    return report, entry.but(interval=journal.placed(entry))


def _concluded(
    run: Run, plan: Plan, beginning: RunStart, journal: Journal, reopen: Reopen | None
) -> tuple[Report, Entry, Outline]:
    context, lacking = run.context(plan), done_without(run, plan)
    outcomes = outcomes_of(run, plan)
    mask, *others = (Mask(plan.redact, one, plan.policy.harmless_rows(one, outcomes)) for one in context.family)
    mask = replace(mask, related=others)
    outcomes = {name: mask.outcome(one) for name, one in outcomes.items()}
    outcomes, notes = counted_on_all_rows(context, outcomes, reopen)
    report, entry = Conclusion(plan, context, journal, outcomes, not lacking).reached(run.identity, beginning.at, mask)
    notes += plan.notes + lacking + [f"The history's record {name} cannot be read." for name in journal.unread[:5]]
    notes = [
        mask.redact.message(note, [name for one in context.family for name in one.schema.columns]) for note in notes
    ]
    report = report.but(run_uri=run.folder.uri, notes=notes + report.notes)
    export = [plan.monitor, "--run", run.identity.partition("/")[2]] if plan.monitor != UNNAMED else []
    return report, entry, outline_of(report, context, mask, outcomes, export)
