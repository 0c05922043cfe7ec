"""One MLflow experiment per monitor, and one run per audit."""

import io
import json
import math
import os
import re
import tempfile
from collections.abc import Mapping
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

from dsdiff_ops import __version__
from dsdiff_ops.config import ROLES, Tracking, policy_of
from dsdiff_ops.errors import DsdiffError, describe, without_secrets
from dsdiff_ops.model import Decision, Report
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.publish.artifacts import write_artifacts
from dsdiff_ops.publish.late_labels import changed_metrics, later_word, renewed_runs
from dsdiff_ops.report.presenting import republished
from dsdiff_ops.report.render import as_markdown_text
from dsdiff_ops.runner import Run
from dsdiff_ops.store.folder import Folder, digest_of
from dsdiff_ops.store.tracking import mlflow_client, tracking_uri

LOCAL_UI = "http://127.0.0.1:5000"
_RUN_TAG = "dsdiff.run"
_LONGEST_DESCRIPTION = 5_000
_LONGEST_PARAM = 500


def ui_url(configured: str | None = None) -> str:
    """Where people open MLflow, which can differ from where tasks reach it."""
    tracking = os.environ.get("MLFLOW_TRACKING_URI", "")
    url = configured or os.environ.get("DSDIFF_MLFLOW_UI") or (tracking if tracking.startswith("http") else LOCAL_UI)
    return without_secrets(url).rstrip("/")


def logged_link(run: Run) -> str | None:
    record = run.folder.read_record("mlflow.json")
    return record["link"] if record else None


def log_to_mlflow(run_uri: str, settings: Tracking, tags: Mapping[str, str] | None = None) -> str:
    """Return the link to the MLflow run."""
    run = Run(run_uri)
    report, uri = run.report(), tracking_uri(run.home)
    journal = run.journal(report.monitor)
    try:
        experiment_id, run_id = _log(run, report, journal, settings.experiment or report.monitor, tags or {})
        for earlier in renewed_runs(run):
            _renew(earlier, journal)
    except Exception as error:
        raise DsdiffError(f"The run was not logged to MLflow at {without_secrets(uri)} ({describe(error)}).") from None
    base = ui_url(settings.ui_url)
    link = f"{base}/#/experiments/{experiment_id}/runs/{run_id}/artifacts/report.html?workflowType=machine_learning"
    again = {"settings": settings.without_login().model_dump(), "tags": dict(tags or {})}  # for a later decision
    run.folder.write_record("mlflow.json", {"experiment_id": experiment_id, "run_id": run_id, "link": link} | again)
    return link


def _log(run: Run, report: Report, journal: Journal, experiment: str, tags: Mapping[str, str]) -> tuple[str, str]:
    from mlflow.entities import Param, RunTag

    client = mlflow_client(run.home)
    experiment_id = _experiment(client, experiment, run.home)
    params, metrics = _params(run), _metrics(report)
    later, word = later_word(run, journal.entries)
    logged = _find_or_create_run(client, experiment_id, run, params, metrics, {*later})
    run_id, model = logged.info.run_id, report.model and report.model.model
    with tempfile.TemporaryDirectory() as staging:
        tables = write_artifacts(run, report, Path(staging))
        client.log_artifacts(run_id, staging)
    review = _review(run, journal)
    all_tags = {
        "mlflow.note.content": _description(review, word, report),
        **({"model": model.uri} if model else {}),
        **({"advice": report.model.advice.action} if report.model and report.model.advice else {}),
        **({"review": " | ".join(review)[:_LONGEST_DESCRIPTION]} if review else {}),
        **({"reference": report.reference[:_LONGEST_PARAM]} if report.reference else {}),
        "mlflow.loggedArtifacts": json.dumps([{"path": path, "type": "table"} for path in tables[:40]]),
        "mlflow.runName": tags.get("dag_run_id") or run.identity.partition("/")[2],
        "verdict": report.verdict,
        "monitor": report.monitor,
        "dsdiff.version": __version__,
        **tags,
    }
    client.log_batch(
        run_id,
        metrics=changed_metrics(logged, metrics | later, _logged_model(client, report)),
        params=[Param(key, text) for key, text in params.items() if key not in logged.data.params],
        tags=[RunTag(key, text) for key, text in all_tags.items()],
    )
    if report.datasets and not logged.inputs.dataset_inputs:
        client.log_inputs(run_id, _inputs(run, report))
    with redirect_stdout(io.StringIO()):  # the client prints links of its own
        client.set_terminated(run_id, status="FAILED" if report.error else "FINISHED")
    return experiment_id, run_id


def _description(review: list[str], word: str | None, report: Report) -> str:
    return "\n\n".join(map(as_markdown_text, [*review, *filter(None, [word]), report.summary]))[:_LONGEST_DESCRIPTION]


def _logged_model(client: Any, report: Report) -> str | None:
    """A version can outlive its logged model, or have it on another server."""
    from mlflow.exceptions import MlflowException

    model_id = report.model and report.model.model and report.model.model.model_id
    with suppress(MlflowException):
        return client.get_logged_model(model_id).model_id if model_id else None
    return None


def _renew(run: Run, journal: Journal) -> None:
    from mlflow.entities import RunTag
    from mlflow.exceptions import MlflowException

    client, report, record = mlflow_client(run.home), run.report(), run.folder.read_record("mlflow.json") or {}
    try:
        logged = client.get_run(record["run_id"])
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":
            return
        raise
    if logged.info.lifecycle_stage == "active":
        figures, word = later_word(run, journal.entries)
        note = RunTag("mlflow.note.content", _description(_review(run, journal), word, report))
        client.log_batch(record["run_id"], changed_metrics(logged, figures, _logged_model(client, report)), tags=[note])


def _review(run: Run, journal: Journal) -> list[str]:
    """What people decided about this run, the latest first."""
    decisions = [one for one in journal.decisions if one.run == run.identity]
    undone = {one.undoes: one for one in decisions}

    def line(decision: Decision) -> str:
        seen = decision.sighting and republished(run.entry(), decision.sighting, journal.redaction())
        about = f" The finding: {seen.text}" if seen else ""
        undoing = undone.get(decision.id)
        return f"{decision}." + (f" Undone by {undoing.who} on {undoing.at:%Y-%m-%d}." if undoing else "") + about

    return [line(decision) for decision in reversed(decisions) if decision.action != "undo"]


def _experiment(client: Any, name: str, home: Folder) -> str:
    from mlflow.exceptions import MlflowException

    if client.get_experiment_by_name(name) is None:
        # Left to itself, a database store puts artifacts under whatever the working directory is.
        on_disk = home.is_local and client.tracking_uri.startswith("sqlite")
        location = (Path(home.path) / "mlartifacts" / digest_of(name)[:12]).as_uri() if on_disk else None
        try:
            client.create_experiment(name, location, {"mlflow.experimentKind": "custom_model_development"})
        except MlflowException:
            if client.get_experiment_by_name(name) is None:  # else another run created it first
                raise
    experiment = client.get_experiment_by_name(name)
    if experiment.lifecycle_stage != "active":
        raise DsdiffError(f"The experiment {name!r} was deleted. Restore it, or set `mlflow.experiment` to another")
    return str(experiment.experiment_id)


def _find_or_create_run(
    client: Any, experiment_id: str, run: Run, params: dict[str, str], metrics: dict[str, float], renewed: set[str]
) -> Any:
    """MLflow cannot change a param or take back a metric, so a rerun that would have to replaces the run."""
    key = digest_of(run.identity)
    for found in client.search_runs([experiment_id], f"tags.`{_RUN_TAG}` = '{key}'"):
        same_params = all(params.get(name) == text for name, text in found.data.params.items())
        own = {name: old for name, old in found.data.metrics.items() if name not in renewed}
        same_metrics = all(math.isclose(metrics.get(name, math.nan), old) for name, old in own.items())
        if same_params and same_metrics:
            return client.get_run(found.info.run_id)
        client.delete_run(found.info.run_id)
    created = client.create_run(experiment_id, tags={_RUN_TAG: key})
    return client.get_run(created.info.run_id)


def metric_key(key: str) -> str:
    """MLflow refuses most punctuation, and keys that are not tidy paths."""
    cleaned = "/".join(re.sub(r"[^\w\- ]", "_", part).strip() or "_" for part in key.split("/", 2))[:200]
    return cleaned if cleaned == key else f"{cleaned}-{digest_of(key)[:6]}"


def _metrics(report: Report) -> dict[str, float]:
    metrics = {metric_key(key): figure for key, figure in report.metrics.items()}
    metrics |= {f"rows/{side}": dataset.rows for side, dataset in report.datasets.items()}
    return metrics | policy_of(report.is_gate).metrics(report)


def _params(run: Run) -> dict[str, str]:
    if (plan := run.find_plan()) is None:
        return {}
    params: dict[str, Any] = {"engines": ",".join(plan.engines), "seed": plan.seed}
    params |= {role: column for role in ROLES if (column := getattr(plan.columns, role)) is not None}
    params |= {"prediction": ",".join(plan.columns.predictions)} if plan.columns.chances else {}
    params |= {"model": version.uri} if (version := plan.watch.model.version) else {}
    if ignored := [column.name for column in plan.columns.columns.values() if column.left_out == "ignored"]:
        params["ignore"] = ",".join(ignored)
    params |= {"by": ",".join(plan.watch.by)} if plan.watch.by else {}
    params |= {f"{side}.digest": dataset.digest for side, dataset in plan.datasets.items()}
    params |= {f"{step}.{key}": value for step, settings in plan.settings.items() for key, value in settings.items()}
    params |= plan.policy.params(plan.gate, plan.datasets)
    # Lists and mappings, such as a suite, can hold the very values that are to be withheld.
    shown = {key: value for key, value in params.items() if not (plan.redact and isinstance(value, list | dict))}
    return {key: without_secrets(str(value))[:_LONGEST_PARAM] for key, value in shown.items()}


def _inputs(run: Run, report: Report) -> list[Any]:
    from mlflow.entities import Dataset, DatasetInput, InputTag

    from dsdiff_ops.data.snapshots import stored_at

    is_kept = (run.home / "snapshots").has(report.datasets["current"].digest)
    kinds = {"number": "double", "category": "string"}
    columns = [{"type": kinds[kind], "name": name, "required": False} for name, kind in report.compared.items()]
    return [
        DatasetInput(
            Dataset(
                name=side,
                digest=dataset.digest,
                source_type="local" if run.home.is_local else run.home.uri.partition(":")[0],
                source=json.dumps(
                    {"uri": without_secrets(stored_at(run.home, dataset)) if is_kept else dataset.source}
                ),
                schema=json.dumps({"mlflow_colspec": columns[:200]}),
                profile=json.dumps({"num_rows": dataset.rows, "source": dataset.source}),
            ),
            [InputTag("mlflow.data.context", side)],
        )
        for side, dataset in report.datasets.items()
    ]
