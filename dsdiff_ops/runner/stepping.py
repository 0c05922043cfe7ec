"""The second call: run one product or engine, and record how it went."""

import logging
import time
import traceback
from dataclasses import replace
from importlib.util import find_spec

from dsdiff_ops.engines.base import Engine
from dsdiff_ops.engines.registry import step_classes, weighed_by
from dsdiff_ops.errors import DsdiffError, InputError, NotApplicableError, missing_extra, suggestion, without_secrets
from dsdiff_ops.model import WITHHELD, Finding, Result, StepStatus
from dsdiff_ops.policy import Outcome
from dsdiff_ops.products.base import Context, Product, Step
from dsdiff_ops.runner.order import StepGraph
from dsdiff_ops.runner.run import Plan, Run, StepRecord

log = logging.getLogger(__name__)
_NO_RECORD = "it left no record: it was killed or never ran"


def run_step(run_uri: str, name: str) -> StepRecord:
    """A step's failure is recorded and not raised, so that the others go on."""
    run = Run(run_uri)
    plan = run.plan()
    steps = plan.steps()
    if name not in steps:
        raise InputError(f"The run has no step {name!r}. {suggestion(name, steps)}")
    run.forget_step(name)
    started = time.perf_counter()
    state, result, retryable = blocked(run, plan, steps[name]), Result(), False
    if state is None:
        try:
            records = filter(None, (run.step(other, plan) for other in weighed_by(steps[name], steps)))
            context = knowing(run.context(plan), plan.breaks, [record.result for record in records])
            result, state = execute(context, steps[name]), StepStatus(status="ok")
        except NotApplicableError as reason:
            state = StepStatus(status="skipped", reason=_reason(reason, plan, steps[name]))
        except Exception as error:
            state, retryable = (
                StepStatus(status="failed", reason=_reason(error, plan, steps[name])),
                not isinstance(error, InputError),
            )
            trace = without_secrets(traceback.format_exc())
            (run.folder / "steps").write(f"{name}.log", trace.encode(errors="replace"))
            log.debug("%s failed\n%s", name, "" if plan.redact else trace)
    marks_values = getattr(steps[name], "marks_values", True)
    timed = state.but(seconds=round(time.perf_counter() - started, 2))
    record = StepRecord(
        plan=plan.fingerprint, state=timed, retryable=retryable, result=result, marks_values=marks_values
    )
    run.save_step(name, record)
    return record


def _reason(error: Exception, plan: Plan, step: Step) -> str:
    is_trusted = isinstance(error, DsdiffError) and getattr(step, "marks_values", True)
    if is_trusted or not plan.redact:
        return plan.redact.error(error, plan.columns.columns)
    return (
        WITHHELD
        if isinstance(error, NotApplicableError)
        else f"{type(error).__name__}; see steps/{step.name}.log in the run folder"
    )


def not_applicable(run: Run, plan: Plan, step: Step) -> str | None:
    """Why a step has nothing to do, on whichever machine it would run."""
    if plan.reference.absent:
        return "the monitor has no reference yet"
    context = run.context(plan)
    for_a_need = (not_applicable(run, plan, context.steps[needed.name]) for needed in step.needs)
    if reason := step.reason_to_skip(context) or next(filter(None, for_a_need), None):
        return reason
    graph = StepGraph(context.steps, plan.policy, plan.describes_on_findings)
    if graph.waits_for_findings(step.name) and _found_nothing(run, plan, graph.deciders):
        return "there was nothing to explain"
    return None


def _found_nothing(run: Run, plan: Plan, deciders: list[str]) -> bool:
    """Not before each has finished, and not where one has failed."""
    steps = run.context(plan).steps
    records = [run.step(name, plan) for name in deciders if not not_applicable(run, plan, steps[name])]
    return not plan.breaks and all(
        one and one.state.status != "failed" and not any(finding.decides for finding in one.result.findings)
        for one in records
    )


def blocked(run: Run, plan: Plan, step: Step) -> StepStatus | None:
    """Why a step cannot start: it has nothing to do, a product that it needs is missing, or so is its extra."""
    if reason := not_applicable(run, plan, step):
        return StepStatus(status="skipped", reason=reason)
    for needed in step.needs:
        if (record := run.step(needed.name, plan)) and record.state.status != "ok":
            return StepStatus(status=record.state.status, reason=record.state.reason)
        if record is None and (state := blocked(run, plan, plan.steps()[needed.name])):
            return state
    if step.extra and not find_spec(step.extra[1]):
        asked_for = step.name in (*plan.asked_for, *step_classes(plan.asked_for, wanted=False))
        return StepStatus(status="failed" if asked_for else "skipped", reason=missing_extra("it", step.extra[0]))
    return None


def done_without(run: Run, plan: Plan) -> list[str]:
    """A note for each product that failed, where the steps that wanted it went on."""
    wanted = dict.fromkeys(product.name for step in plan.steps().values() for product in step.wants)
    states = {name: record.state for name in wanted if (record := run.step(name, plan))}
    return [f"The {name} step failed: {state.reason}" for name, state in states.items() if state.status == "failed"]


def outcomes_of(run: Run, plan: Plan) -> dict[str, Outcome]:
    """Of the engines, and of any product that one which decides had to do without: it may have missed a change."""
    steps = plan.steps()
    outcomes = {name: _outcome(run, plan, step) for name, step in steps.items() if isinstance(step, Engine)}
    for kind in [kind for name in plan.policy.deciders(outcomes) for kind in steps[name].wants]:
        outcome = _outcome(run, plan, steps[kind.name])
        if outcome.status.status == "failed" and not run.context(plan).built(kind):
            outcomes[kind.name] = replace(outcome, role="guards")
    return outcomes


def _outcome(run: Run, plan: Plan, step: Step) -> Outcome:
    own = {key: getattr(step, key) for key in ("role", "question", "adds")} if isinstance(step, Engine) else {}
    if record := run.step(step.name, plan):
        return Outcome(
            record.state, record.result, marks_values=record.marks_values or record.state.status != "ok", **own
        )
    # Airflow starts no task for a step that does not apply.
    return Outcome(blocked(run, plan, step) or StepStatus(status="failed", reason=_NO_RECORD), **own)


def knowing(context: Context, breaks: list[Finding], results: list[Result]) -> Context:
    found = [*breaks, *(finding for result in results for finding in result.findings)]
    return replace(context, findings=[finding for finding in found if finding.decides])


def execute(context: Context, step: Step) -> Result:
    if isinstance(step, Product):
        others = [one for one in context.related if one.has_values and not step.reason_to_skip(one)]
        for table in (context, *others):
            table.product(type(step))
            if step.on_holdout and table.holdout:
                table.holdout.product(type(step))
        return Result()
    assert isinstance(step, Engine)
    result = Result.model_validate(step.explain(context))
    decide = step.role != "describes"
    return result.but(
        findings=[one if "decides" in one.model_fields_set else one.but(decides=decide) for one in result.findings]
    )
