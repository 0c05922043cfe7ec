"""The third call: turn whatever the steps left into the report."""

from dsdiff_ops.engines.base import Engine
from dsdiff_ops.model import MEDIA, Report, Result, StepStatus
from dsdiff_ops.products.media.embeddings import MediaEmbeddings
from dsdiff_ops.report.assemble import assemble, failure_report
from dsdiff_ops.report.render import render
from dsdiff_ops.report.verdict import Outcome
from dsdiff_ops.runner.run import Plan, Run
from dsdiff_ops.runner.stepping import blocked, done_without

_NO_RECORD = "it left no record: it was killed or never ran"


def finish(run_uri: str, monitor: str = "adhoc") -> Report:
    """Write report.html, report.json and summary.md. `monitor` names a run that never even began."""
    run = Run(run_uri)
    run.folder.remove("outcome.json")
    try:
        if (plan := run.find_plan()) is None:
            beginning = run.beginning()
            reason = beginning.get("failure") or "Its sources were never read: `prepare` did not run to its end."
            report = failure_report(beginning.get("monitor", monitor), run.folder.uri, reason)
        else:
            report = _report(run, plan)
    finally:
        run.release_tables()
    for name, content in render(report).items():
        run.folder.write(name, content)
    run.save_report(report)
    return report


def _report(run: Run, plan: Plan) -> Report:
    return assemble(
        monitor=plan.monitor,
        run_uri=run.folder.uri,
        datasets=plan.datasets,
        schema=plan.columns,
        breaks=plan.breaks,
        notes=plan.notes + done_without(run, plan),
        outcomes={name: _outcome(run, plan, step) for name, step in plan.steps().items() if isinstance(step, Engine)}
        | _blind_spots(run, plan),
        tables=run.context(plan).tables,
    )


def _blind_spots(run: Run, plan: Plan) -> dict[str, Outcome]:
    """Properties alone can show that media changed, but not that they did not, so the verdict rests on this too."""
    name = MediaEmbeddings.name
    if plan.columns.modality not in MEDIA or name not in plan.steps() or blocked(run, plan, plan.steps()[name]):
        return {}
    record = run.step(name, plan)
    state = record.state if record else StepStatus(status="failed", reason=_NO_RECORD)
    return {name: Outcome(state, Result(), guards_verdict=True)} if state.status == "failed" else {}


def _outcome(run: Run, plan: Plan, engine: Engine) -> Outcome:
    if record := run.step(engine.name, plan):
        return Outcome(record.state, record.result, engine.question, engine.guards_verdict)
    cause = blocked(run, plan, engine)
    reason = cause.reason if cause and cause.status == "failed" else _NO_RECORD
    return Outcome(StepStatus(status="failed", reason=reason), Result(), engine.question, engine.guards_verdict)
