"""One MLflow experiment per monitor, and one run per audit."""

import io
import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any

from dsdiff_ops import __version__
from dsdiff_ops.config import ROLES, Tracking, policy_of
from dsdiff_ops.errors import DsdiffError, describe, without_secrets
from dsdiff_ops.model import Decision, Report
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.publish.artifacts import log_artifacts
from dsdiff_ops.publish.late_labels import changed_metrics, later_word, renewed_runs
from dsdiff_ops.publish.links import LOCAL_UI, link_to, ui_of
from dsdiff_ops.publish.logged import Logged, claim, fetch_run, is_anothers
from dsdiff_ops.report.presenting import republished
from dsdiff_ops.report.render import as_markdown_text
from dsdiff_ops.runner import Run
from dsdiff_ops.store.folder import digest_of, safe_name
from dsdiff_ops.store.home import default_home
from dsdiff_ops.store.mlflow_database import artifact_location
from dsdiff_ops.store.tracking import Tracker

_LONGEST_DESCRIPTION = 5_000
_LONGEST_PARAM = 500


def ui_url(configured: str | None = None) -> str:
    """Airflow's menu asks for it at each start, which a workspace without a login must not break."""
    with suppress(Exception):
        return ui_of(Tracker.configured(default_home()), configured)
    return LOCAL_UI


def logged_link(run: Run) -> str | None:
    return Logged.of(run).link


def log_to_mlflow(run_uri: str, settings: Tracking, tags: Mapping[str, str] | None = None) -> str:
    """Log to the MLflow that the environment names, and return the link to the run there."""
    run = Run(run_uri)
    with reporting_trouble(tracker := Tracker.configured(run.home)):
        return log_to(tracker, run, settings, tags or {})


@contextmanager
def reporting_trouble(tracker: Tracker) -> Iterator[None]:
    try:
        yield
    except DsdiffError:
        raise
    except Exception as error:
        raise DsdiffError(f"The run was not logged to MLflow at {tracker.address} ({describe(error)}).") from None


def log_to(tracker: Tracker, run: Run, settings: Tracking, tags: Mapping[str, str], held_in: str | None = None) -> str:
    """`held_in` is the experiment that has the run already. Its address and the start of its link then stay."""
    report, client = run.report(), tracker.client()
    journal = run.journal(report.monitor)
    experiment_id = held_in or _experiment(tracker, client, settings.experiment or report.monitor)
    record, earlier = claim(run, tracker, client, experiment_id)
    run_id = _log(tracker, client, run, journal, experiment_id, earlier, {**tags, **record.marks(run)})
    link = link_to(tracker, record.ui_url if held_in else settings.ui_url, experiment_id, run_id)
    record.but(
        experiment_id=experiment_id,
        run_id=run_id,
        link=link,
        tracker=(held_in and record.tracker) or tracker.address,
        home=without_secrets(run.home.uri),
        settings=settings.without_login(),
        tags=dict(tags),
    ).save(run)
    for renewed in renewed_runs(run):
        _renew(tracker, client, renewed, journal)
    return link


def _log(
    tracker: Tracker,
    client: Any,
    run: Run,
    journal: Journal,
    experiment_id: str,
    earlier: list[Any],
    tags: dict[str, str],
) -> str:
    from mlflow.entities import Param, RunTag

    report = run.report()
    params, metrics = _params(run), _metrics(report)
    later, word = later_word(run, journal.entries)
    logged = _kept_run(client, earlier, params, metrics, {*later})
    logged = logged or client.get_run(client.create_run(experiment_id, tags=tags).info.run_id)
    run_id, model = logged.info.run_id, report.model and report.model.model
    tables = log_artifacts(tracker, client, logged, run, report)
    review = _review(run, journal)
    all_tags = {
        "mlflow.note.content": _description(review, word, report),
        **({"model": model.uri} if model else {}),
        **({"advice": report.model.advice.action} if report.model and report.model.advice else {}),
        **({"review": " | ".join(review)[:_LONGEST_DESCRIPTION]} if review else {}),
        **({"reference": report.reference[:_LONGEST_PARAM]} if report.reference else {}),
        "mlflow.loggedArtifacts": json.dumps([{"path": path, "type": "table"} for path in tables[:40]]),
        "mlflow.runName": tags.get("dag_run_id") or run.identity.partition("/")[2],
        "date": run.entry().interval.label,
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
    return str(run_id)


def _description(review: list[str], word: str | None, report: Report) -> str:
    return "\n\n".join(map(as_markdown_text, [*review, *filter(None, [word]), report.summary]))[:_LONGEST_DESCRIPTION]


def _logged_model(client: Any, report: Report) -> str | None:
    """A version can outlive its logged model, or have it on another server."""
    from mlflow.exceptions import MlflowException

    model_id = report.model and report.model.model and report.model.model.model_id
    with suppress(MlflowException):
        return client.get_logged_model(model_id).model_id if model_id else None
    return None


def _renew(tracker: Tracker, client: Any, run: Run, journal: Journal) -> None:
    from mlflow.entities import RunTag

    report, record = run.report(), Logged.of(run)
    logged = fetch_run(client, record.run_id)
    if logged and logged.info.lifecycle_stage == "active" and not is_anothers(logged, record, run, tracker, client):
        figures, word = later_word(run, journal.entries)
        note = RunTag("mlflow.note.content", _description(_review(run, journal), word, report))
        client.log_batch(record.run_id, changed_metrics(logged, figures, _logged_model(client, report)), tags=[note])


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


def _experiment(tracker: Tracker, client: Any, name: str) -> str:
    from mlflow.exceptions import MlflowException

    if tracker.is_databricks and not name.startswith("/"):  # there, a name is a path in a folder that exists
        name = f"/Shared/dsdiff-{safe_name(name)}"
    if client.get_experiment_by_name(name) is None:
        # Left to itself, a database store puts artifacts under whatever the working directory is.
        location = artifact_location(tracker.home, name) if tracker.is_database else None
        try:
            client.create_experiment(name, location, {"mlflow.experimentKind": "custom_model_development"})
        except MlflowException:
            if client.get_experiment_by_name(name) is None:  # else another run created it first
                raise
    experiment = client.get_experiment_by_name(name)
    if experiment.lifecycle_stage != "active":
        raise DsdiffError(f"The MLflow experiment {name!r} was deleted. Restore it, or set `mlflow.experiment`.")
    return str(experiment.experiment_id)


def _kept_run(
    client: Any, earlier: list[Any], params: dict[str, str], metrics: dict[str, float], renewed: set[str]
) -> Any:
    """MLflow cannot change a param or take back a metric, so a rerun that would have to replaces the run."""
    for found in earlier:
        same_params = all(params.get(name) == text for name, text in found.data.params.items())
        own = {name: old for name, old in found.data.metrics.items() if name not in renewed}
        same_metrics = all(math.isclose(metrics.get(name, math.nan), old) for name, old in own.items())
        if same_params and same_metrics:
            return found
        client.delete_run(found.info.run_id)
    return None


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
