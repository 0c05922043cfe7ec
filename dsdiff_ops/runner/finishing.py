"""The third call: turn whatever the steps left into the report, and into an entry of the monitor's history."""

from datetime import UTC, datetime
from typing import Any

from dsdiff_ops.engines.base import Engine
from dsdiff_ops.model import UNNAMED, Entry, Interval, Report, Result, StepStatus, Trigger
from dsdiff_ops.monitor.incidents import replay
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.monitor.recall import with_history
from dsdiff_ops.monitor.retesting import Comparison
from dsdiff_ops.monitor.volume import row_count_finding
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.content.registry import PROPERTIES
from dsdiff_ops.products.content.views import described, properties_of
from dsdiff_ops.products.media.embeddings import MediaEmbeddings
from dsdiff_ops.report.assemble import assemble, failure_report
from dsdiff_ops.report.presenting import present
from dsdiff_ops.report.redaction import Mask
from dsdiff_ops.report.render import render
from dsdiff_ops.report.verdict import Outcome, is_conclusive
from dsdiff_ops.runner.counting import Reopen, counted_on_all_rows
from dsdiff_ops.runner.run import Plan, Run, RunStart
from dsdiff_ops.runner.stepping import blocked, done_without
from dsdiff_ops.synthetic.closeness import Originals

_NO_RECORD = "it left no record: it was killed or never ran"
_NEVER_READ = "Its sources were never read: `prepare` did not run to its end."
_NO_REFERENCE = "The monitor has no reference yet. This data was recorded, so that later runs can be compared with it."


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
    files = render(report)
    for name, content in files.items():
        run.folder.write(name, content)
    journal.record(entry)
    run.save_report(report, entry)  # last, so that a finished run is in the history
    return report.model_copy(update={"page": files["report.html"].decode()})


def _entry(run: Run, report: Report, occasion: Trigger, interval: Interval, **fields: Any) -> Entry:
    trouble = ("late" if report.late else "failed") if report.error and not report.deciding else None
    known = {"monitor": report.monitor, "run": run.identity, "verdict": report.verdict, "trouble": trouble}
    return Entry(at=datetime.now(UTC), **known, **dict(occasion) | {"interval": interval}, **fields)


def _failed(run: Run, beginning: RunStart, journal: Journal) -> tuple[Report, Entry]:
    reason = beginning.failure or _NEVER_READ
    report = failure_report(beginning.monitor, run.folder.uri, reason, beginning.late, beginning.is_gate)
    interval = journal.placed(beginning.occasion.interval or Interval.between(datetime.now(UTC)), None)
    return report, _entry(run, report, beginning.occasion, interval, lead=reason)


def _concluded(run: Run, plan: Plan, journal: Journal, reopen: Reopen | None) -> tuple[Report, Entry]:
    context, data, lacking = run.context(plan), plan.datasets["current"], done_without(run, plan)
    assert plan.occasion.interval is not None
    interval = journal.placed(plan.occasion.interval, data.digest)
    earlier, is_tracked = journal.before(interval), plan.monitor != UNNAMED and plan.gate is None
    still_open = [incident for incident in replay(earlier) if incident.resolved is None]
    count = row_count_finding(data.rows, journal, interval, still_open) if is_tracked else None
    outcomes = {name: _outcome(run, plan, step) for name, step in plan.steps().items() if isinstance(step, Engine)}
    outcomes, counting_notes = counted_on_all_rows(context, outcomes | _blind_spots(run, plan), reopen)
    unread = [f"The history's record {name} cannot be read." for name in journal.unread[:5]]
    report = assemble(
        monitor=plan.monitor,
        run_uri=run.folder.uri,
        datasets=plan.datasets,
        schema=plan.columns,
        breaks=plan.breaks + ([count] if count else []),
        notes=counting_notes + plan.notes + lacking + unread,
        outcomes=outcomes,
        tables=context.tables,
    ).model_copy(update={"reference": plan.reference.words})
    if plan.reference.absent and not report.deciding:
        report = report.model_copy(update={"lead": _NO_REFERENCE, "datasets": {"current": data}})

    measured = still_open and _has_properties(context, plan)
    conclusive = is_conclusive(outcomes)
    comparison = Comparison(described(context) if measured else context, report, still_open, conclusive, not lacking)
    sightings = [] if plan.gate else [comparison.sighting(finding) for finding in report.deciding]
    own = {"rows": data.rows, "digest": data.digest, "reference": plan.reference.own, "past": plan.reference.past}
    entry = _entry(
        run, report, plan.occasion, interval, sightings=sightings, retests=comparison.retests(sightings), **own
    )
    if is_tracked:
        report = with_history(report, [*earlier, entry], journal.standing)

    is_original = Originals(context).include if plan.gate else None
    mask = Mask(plan.redact, plan.columns, context.tables, is_original) if plan.redact else None
    report = present(report, plan.columns, context.tables, mask)
    worded = [one.model_copy(update={"text": said.text}) for one, said in zip(sightings, report.deciding, strict=False)]
    return report, entry.model_copy(update={"sightings": worded, "lead": report.lead})


def _has_properties(context: Context, plan: Plan) -> bool:
    was_planned = any(kind.name in plan.settings for kind in PROPERTIES)
    return was_planned and (product := properties_of(context)) is not None and bool(context.built(type(product)))


def _blind_spots(run: Run, plan: Plan) -> dict[str, Outcome]:
    """Properties alone can show that media changed, but not that they did not, so the verdict rests on this too."""
    name, steps = MediaEmbeddings.name, plan.steps()
    if name not in steps or blocked(run, plan, steps[name]):
        return {}
    record = run.step(name, plan)
    state = record.state if record else StepStatus(status="failed", reason=_NO_RECORD)
    return {name: Outcome(state, Result(), guards_verdict=True)} if state.status == "failed" else {}


def _outcome(run: Run, plan: Plan, engine: Engine) -> Outcome:
    if record := run.step(engine.name, plan):
        return Outcome(record.state, record.result, engine.question, engine.guards_verdict)
    cause = blocked(run, plan, engine)
    if cause and plan.columns.modality not in engine.modalities:  # a DAG has no task for it
        return Outcome(cause, Result(), engine.question, engine.guards_verdict)
    reason = cause.reason if cause and cause.status == "failed" else _NO_RECORD
    return Outcome(StepStatus(status="failed", reason=reason), Result(), engine.question, engine.guards_verdict)
