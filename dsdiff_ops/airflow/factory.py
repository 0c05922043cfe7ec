"""Turn monitors into DAGs and task groups. Nothing here reads data or opens a connection."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, timedelta
from pathlib import Path
from typing import Any

import pendulum
from airflow.sdk import DAG, Asset, Context, CronDataIntervalTimetable, TaskGroup, get_parsing_context
from jinja2.meta import find_undeclared_variables

from dsdiff_ops.airflow import operators
from dsdiff_ops.airflow.intervals import scheduling
from dsdiff_ops.config import Assets, Monitor, load_monitor, make_monitor, monitor_files
from dsdiff_ops.errors import InputError, describe, suggestion
from dsdiff_ops.model import SIDES
from dsdiff_ops.model.interval import as_moment
from dsdiff_ops.model.related import SOURCE_KEYS
from dsdiff_ops.model.source import TEMPLATED
from dsdiff_ops.runner.order import StepGraph
from dsdiff_ops.runner.ownership import owners_among

TAG = "dsdiff"
DESCRIPTIONS = {"gate": "Gates synthetic data.", "audit": "Explains how the data differs from its reference."}
_RETRY_DELAY = timedelta(seconds=30)
_RUNS_THAT_MAY_WAIT = 256


def _add_tasks(monitor: Monitor) -> None:
    for side in SIDES:
        if getattr(monitor, side) is None and monitor.source is None:
            raise InputError(f"The monitor {monitor.name!r} has no `{side}`. Name it, or one dated `source`.")
    common: dict[str, Any] = {"monitor": monitor, "retries": monitor.retries, "retry_delay": _RETRY_DELAY}
    first = operators.PrepareOperator(task_id="prepare", **common)
    last = operators.FinishOperator(task_id="finish", **common)
    tasks = _step_tasks(monitor, first.task_id, common)
    # Airflow skips only a task's own children, and a skipped task does not wait for its parents.
    first >> tasks
    last.set_upstream([first, *tasks])
    last >> (logged := operators.LogToMlflowOperator(task_id="log_to_mlflow", **common))
    logged >> (told := operators.AlertOperator(task_id="alert", **common))
    approved = monitor.gate and (monitor.gate.approved_asset or f"{monitor.name}.approved")
    outlets = [_asset(approved, "gate.approved_asset")] if approved else []
    gate = operators.GateOperator(task_id="gate", monitor=monitor, retries=0, outlets=outlets)
    if monitor.has_a_model and monitor.gate is None:
        asset = _asset(monitor.retrain_asset or f"{monitor.name}.retrain", "retrain_asset")
        last >> operators.RetrainOperator(task_id="retrain", outlets=[asset], **common) >> gate
    if monitor.approval:
        from dsdiff_ops.airflow.approval import ApprovalOperator

        told >> ApprovalOperator(task_id="approval", **common) >> gate
    else:
        told >> gate


def _step_tasks(monitor: Monitor, prepare_id: str, common: dict[str, Any]) -> list[Any]:
    """A task for each engine and for each product, but one for all the light products of the describing engines."""
    graph, cluster = StepGraph(monitor.steps(), monitor.policy, monitor.describe == "on_findings"), monitor.kubernetes
    steps = {
        name: step
        for name, step in graph.steps.items()
        if monitor.modality in (None, *step.modalities) and not (step.loads_a_model and monitor.model is None)
    }
    in_pods = (cluster.steps or [name for name, step in steps.items() if step.uses_gpu]) if cluster else []
    apart = [name for name, step in graph.steps.items() if name in in_pods or step.uses_gpu or step.loads_a_model]
    shared = [name for name in graph.shared_products(apart) if name in steps]
    tasks: dict[str, Any] = {}
    for name in (name for name in graph.in_turn if name in steps):
        if name in in_pods:
            from dsdiff_ops.airflow.pods import pod_task

            tasks[name] = pod_task(name, prepare_id, trigger_rule="none_failed_min_one_success", **common)
        elif name in shared[1:]:
            tasks[name] = tasks[shared[0]]
        else:
            task_id, own = (operators.PRODUCTS, shared) if name in shared else (name, [name])
            before = {one for step in own for one in graph.upstream[step]}
            needed = {one.name for step in own for one in steps[step].needs}
            rule = "all_success" if before <= needed - {*shared} else "all_done"
            tasks[name] = operators.StepOperator(task_id=task_id, steps=own, trigger_rule=rule, **common)
    for name, task in tasks.items():
        for before in (tasks[one] for one in graph.upstream[name] if one in tasks):
            if before is not task and before.task_id not in task.upstream_task_ids:
                before >> task
    return list({task.task_id: task for task in tasks.values()}.values())


def audit_tasks(
    monitor_file: str | os.PathLike[str] | None = None, *, group_id: str | None = None, **keys: Any
) -> TaskGroup:
    """An audit inside your own DAG, from a monitor file, from its keys as arguments, or from both."""
    monitor = make_monitor(keys) if monitor_file is None else load_monitor(Path(monitor_file), keys)
    with TaskGroup(group_id or re.sub(r"[^\w-]", "_", monitor.name)) as group:
        _add_tasks(monitor)
    return group


def monitor_dag(monitor_file: str | os.PathLike[str]) -> DAG:
    """The DAG of one monitor file. Its id is the monitor's name."""
    monitor = load_monitor(Path(monitor_file))
    schedule = _schedule(monitor, monitor_file)
    with _naming(monitor_file, "start_date"):
        start = as_moment(monitor.start_date, monitor.timezone).astimezone(UTC) if monitor.start_date else None
    with _naming(monitor_file, "name"):
        dag = DAG(
            monitor.name,
            description=DESCRIPTIONS["gate" if monitor.gate else "audit"],
            schedule=schedule,
            start_date=start and as_moment(start, monitor.timezone),
            catchup=monitor.catchup,
            tags={TAG},
            auto_register=False,  # else a monitor that fails halfway would leave half a DAG
        )
    if monitor.approval:  # a run that waits for a person is still active, and must not hold up the next ones
        dag.max_active_runs = max(dag.max_active_runs, _RUNS_THAT_MAY_WAIT)
    with _naming(monitor_file), dag:
        _add_tasks(monitor)
        dag.validate()
    return dag


def check_templates(monitor: Monitor, dag: DAG) -> None:
    """For `dsdiff validate`. In Airflow the DAG stays, so that its run can say what is wrong."""
    jinja = dag.get_template_env(force_sandboxed=True)
    known = [*Context.__annotations__, *jinja.globals]
    sources = {key: getattr(monitor, key) for key in (*SIDES, "source", "holdout")}
    sources |= {
        "labels": monitor.labels and monitor.labels.source,
        "reference.start": getattr(monitor.reference, "start", None),
    }
    for name, table in monitor.tables.items():
        sources |= {f"tables.{name}.{key}": getattr(table, key) for key in SOURCE_KEYS.values()}
    for key, source in sources.items():
        for template in filter(None, (getattr(source, part, None) for part in TEMPLATED)):
            with _naming(monitor.file, key):
                for name in sorted(find_undeclared_variables(jinja.parse(template)) - {*known}):
                    raise InputError(f"the template has no {name!r}. {suggestion(name, known)}")


@contextmanager
def _naming(file: object, key: str = "") -> Iterator[None]:
    try:
        yield
    except Exception as error:
        reason = f"{key}: " * bool(key) + describe(error)
        raise InputError(reason if file is None else f"The monitor file {file}: {reason}") from None


def _schedule(monitor: Monitor, file: object) -> Any:
    if monitor.catchup and monitor.schedule and monitor.start_date is None:
        raise InputError(f"The monitor file {file}: catchup: it needs a `start_date`.")
    if isinstance(monitor.schedule, Assets):
        with _naming(file):
            return [_asset(uri, "schedule") for uri in monitor.schedule.assets]
    if monitor.schedule in (None, "@once"):
        return monitor.schedule
    with _naming(file, "schedule"):
        # A plain cron string would give each run an interval of zero width.
        timetable = CronDataIntervalTimetable(monitor.schedule, timezone=monitor.timezone)
        # Airflow would find a day that never comes only as it stores the DAGs, and then store none of them.
        scheduling(timetable).infer_manual_data_interval(run_after=pendulum.now())
    return timetable


def _asset(name: str, key: str) -> Asset:
    with _naming(None, key):
        if not name.isascii():  # Airflow finds that only as it stores the DAGs, and then stores none of them
            raise InputError(f"Airflow takes only ASCII in an Asset, and this one is {name!r}. Set another.")
        return Asset(name)


def _load_folder(default_folder: str | os.PathLike[str]) -> tuple[dict[str, DAG], list[str]]:
    owners, copies = owners_among(monitor_files(Path(os.environ.get("DSDIFF_MONITORS") or default_folder)))
    dags, errors = {}, [*map(str, copies.values())]
    wanted = get_parsing_context().dag_id  # a worker parses this folder before every task, and needs one DAG
    for name, path in owners.items():
        try:
            if wanted in (None, name):
                dags[name] = monitor_dag(path)
        except Exception as error:  # a plug-in's settings can raise anything
            errors.append(
                str(error) if isinstance(error, InputError) else f"The monitor file {path}: {describe(error)}"
            )
    return dags, errors


def monitor_dags(default_folder: str | os.PathLike[str]) -> dict[str, DAG]:
    """The DAGs of the sound monitor files in DSDIFF_MONITORS, or else in the given folder, for `globals().update`."""
    return {f"dsdiff:{name}": dag for name, dag in _load_folder(default_folder)[0].items()}


def raise_for_broken_monitors(default_folder: str | os.PathLike[str]) -> None:
    """Call it from a DAG file of its own: a file that raises loses all of its DAGs."""
    if errors := _load_folder(default_folder)[1]:
        raise InputError("\n".join(errors))
