"""Turn monitors into DAGs and task groups. Nothing here reads data or opens a connection."""

import os
import re
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, Asset, CronDataIntervalTimetable, TaskGroup, get_parsing_context

from dsdiff_ops.airflow import operators
from dsdiff_ops.config import Assets, Monitor, load_monitor, make_monitor, monitor_files, read_monitor_file
from dsdiff_ops.engines.registry import in_order, upstream_of
from dsdiff_ops.errors import InputError, describe
from dsdiff_ops.model import SIDES

_RETRY_DELAY = timedelta(seconds=30)
_RUNS_THAT_MAY_WAIT = 256


def _add_tasks(monitor: Monitor) -> None:
    for side in SIDES:
        if getattr(monitor, side) is None and monitor.source is None:
            raise InputError(f"The monitor {monitor.name!r} has no `{side}`. Name it, or one dated `source`.")
    common: dict[str, Any] = {"monitor": monitor, "retries": monitor.retries, "retry_delay": _RETRY_DELAY}
    first = operators.PrepareOperator(task_id="prepare", **common)
    last = operators.FinishOperator(task_id="finish", **common)
    tasks: dict[str, Any] = {}
    steps = monitor.steps()
    for name, step in ((name, steps[name]) for name in in_order(steps)):
        if monitor.modality not in (None, *step.modalities) or (step.loads_a_model and monitor.model is None):
            continue
        rule = "all_done" if step.wants else "all_success"
        if monitor.kubernetes and (name in monitor.kubernetes.steps if monitor.kubernetes.steps else step.uses_gpu):
            from dsdiff_ops.airflow.pods import pod_task

            tasks[name] = pod_task(name, first.task_id, **common)  # no pod starts unless all before it succeeded
        else:
            tasks[name] = operators.StepOperator(task_id=name, step=name, trigger_rule=rule, **common)
        tasks[name].set_upstream([tasks[one] for one in upstream_of(step, steps) if one in tasks] or first)
    last.set_upstream([task for task in tasks.values() if not task.downstream_task_ids])
    last >> (logged := operators.LogToMlflowOperator(task_id="log_to_mlflow", **common))
    logged >> (told := operators.AlertOperator(task_id="alert", **common))
    outlets = [Asset(monitor.gate.approved_asset or f"{monitor.name}.approved")] if monitor.gate else []
    gate = operators.GateOperator(task_id="gate", monitor=monitor, retries=0, outlets=outlets)
    if monitor.has_a_model and monitor.gate is None:
        asset = Asset(monitor.retrain_asset or f"{monitor.name}.retrain")
        last >> operators.RetrainOperator(task_id="retrain", outlets=[asset], **common) >> gate
    if monitor.approval:
        from dsdiff_ops.airflow.approval import ApprovalOperator

        told >> ApprovalOperator(task_id="approval", **common) >> gate
    else:
        told >> gate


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
    start = monitor.start_date
    try:
        dag = DAG(
            monitor.name,
            description="Gates synthetic data."
            if monitor.gate
            else "Explains how the data differs from its reference.",
            schedule=_schedule(monitor),
            start_date=start if start is None or isinstance(start, datetime) else datetime.combine(start, time(), UTC),
            catchup=monitor.catchup,
            tags={"dsdiff"},
            auto_register=False,  # else a monitor that fails halfway would leave half a DAG
        )
        if monitor.approval:  # a run that waits for a person is still active, and must not hold up the next ones
            dag.max_active_runs = max(dag.max_active_runs, _RUNS_THAT_MAY_WAIT)
        with dag:
            _add_tasks(monitor)
        dag.validate()
    except Exception as error:
        raise InputError(f"The monitor file {monitor_file} makes no DAG: {describe(error)}") from None
    return dag


def _schedule(monitor: Monitor) -> Any:
    if isinstance(monitor.schedule, Assets):
        return [Asset(uri) for uri in monitor.schedule.assets]
    if monitor.schedule in (None, "@once"):
        return monitor.schedule
    # A plain cron string would give each run an interval of zero width.
    return CronDataIntervalTimetable(monitor.schedule, timezone=monitor.timezone)


def _load_folder(default_folder: str | os.PathLike[str]) -> tuple[dict[str, DAG], list[str]]:
    folder = Path(os.environ.get("DSDIFF_MONITORS") or default_folder)
    dags: dict[str, DAG] = {}
    files: dict[str, Path] = {}
    errors = []
    wanted = get_parsing_context().dag_id  # a worker parses this folder before every task, and needs one DAG
    for path in monitor_files(folder):
        try:
            if wanted and str(read_monitor_file(path)["name"]) != wanted:
                continue
            dag = monitor_dag(path)
        except InputError as error:
            errors.append(str(error))
            continue
        if files.setdefault(dag.dag_id, path) != path:
            errors.append(f"The monitor file {path} has the same name as {files[dag.dag_id]}. Rename one.")
        dags.setdefault(dag.dag_id, dag)
    return dags, errors


def monitor_dags(default_folder: str | os.PathLike[str]) -> dict[str, DAG]:
    """The DAGs of the sound monitor files in DSDIFF_MONITORS, or else in the given folder, for `globals().update`."""
    return {f"dsdiff:{name}": dag for name, dag in _load_folder(default_folder)[0].items()}


def raise_for_broken_monitors(default_folder: str | os.PathLike[str]) -> None:
    """Call it from a DAG file of its own: a file that raises loses all of its DAGs."""
    if errors := _load_folder(default_folder)[1]:
        raise InputError("\n".join(errors))
