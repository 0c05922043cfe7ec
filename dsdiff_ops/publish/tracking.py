"""One MLflow experiment per monitor, and one run per audit."""

import io
import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any

from dsdiff_ops import __version__
from dsdiff_ops.config import ROLES, Tracking
from dsdiff_ops.errors import DsdiffError, describe, without_secrets
from dsdiff_ops.model import UNNAMED, Report
from dsdiff_ops.publish.artifacts import log_artifacts
from dsdiff_ops.publish.experiment import DESCRIPTION, Experiment
from dsdiff_ops.publish.late_labels import changed_metrics, later_word
from dsdiff_ops.publish.links import LOCAL_UI, link_to, ui_of
from dsdiff_ops.publish.logged import GIVEN_UP, Logged, Replaced, claim
from dsdiff_ops.publish.metrics import logged_model, metrics_of
from dsdiff_ops.publish.renewing import log_changes, records_of, renew
from dsdiff_ops.publish.run_description import described, replaced_line, summary_of, within_a_tag
from dsdiff_ops.publish.standing import Standings, marked, run_name
from dsdiff_ops.runner import Run
from dsdiff_ops.store.folder import digest_of
from dsdiff_ops.store.home import default_home
from dsdiff_ops.store.tracking import Tracker

_LONGEST_PARAM = 500
_WITHHELD = "dsdiff.redaction"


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
    standings = Standings(run.journal(report.monitor))
    records = records_of(standings.journal)
    if held_in:
        experiment = Experiment.with_id(tracker, client, held_in)
    else:
        experiment = Experiment.named(tracker, client, settings.experiment or report.monitor)
    record, earlier = claim(run, tracker, client, experiment.id)
    params, metrics = _params(run), metrics_of(report)
    later, _ = later_word(run, standings.journal.entries)
    kept = next((one for one in earlier if _can_be_kept(one, params, metrics, {*later})), None)
    outdated = [one for one in earlier if one is not kept]
    record = record.replacing([one for one in outdated if _may_stay(one, run)], experiment.id)
    own = {**tags, **record.marks(run)} | standings.of(run.entry()).tags(experiment.is_shared(report.monitor))
    logged = kept or client.get_run(client.create_run(experiment.id, tags=own).info.run_id)
    _fill(experiment, logged, run, params, metrics | later, own | _told(experiment, logged, run, record, standings))
    link = link_to(tracker, record.ui_url if held_in else settings.ui_url, experiment.id, logged.info.run_id)
    record.but(
        experiment_id=experiment.id,
        run_id=logged.info.run_id,
        link=link,
        tracker=(held_in and record.tracker) or tracker.address,
        home=without_secrets(run.home.uri),
        settings=settings.without_login(),
        tags=dict(tags),
    ).save(run)
    for one in outdated:
        if _may_stay(one, run):
            _mark_as_replaced(experiment, one, Replaced(run_id=logged.info.run_id, name=run_name(run.entry())))
        else:
            client.delete_run(one.info.run_id)
    if report.monitor != UNNAMED:
        renew(experiment, run, standings, records, settings.trends)
    return link


def _told(experiment: Experiment, logged: Any, run: Run, record: Logged, standings: Standings) -> dict[str, str]:
    report = run.report()
    model = report.model and report.model.model
    return described(experiment, run, run.entry(), record, standings, summary_of(run, logged)) | {
        "model": model.uri if model else "",
        "advice": report.model.advice.action if report.model and report.model.advice else "",
        "reference": report.reference[:_LONGEST_PARAM],
        "verdict": report.verdict,
        "monitor": report.monitor,
        "dsdiff.version": __version__,
        _WITHHELD: _withheld(run),
    }


def _fill(
    experiment: Experiment,
    logged: Any,
    run: Run,
    params: dict[str, str],
    metrics: dict[str, float],
    tags: dict[str, str],
) -> None:
    from mlflow.entities import Param

    client, report, run_id = experiment.client, run.report(), logged.info.run_id
    tables = log_artifacts(experiment.tracker, client, logged, run, report)
    log_changes(
        client,
        logged,
        tags | {"mlflow.loggedArtifacts": json.dumps([{"path": path, "type": "table"} for path in tables[:40]])},
        changed_metrics(logged, metrics, logged_model(client, report)),
        [Param(key, text) for key, text in params.items() if key not in logged.data.params],
    )
    if report.datasets and not logged.inputs.dataset_inputs:
        client.log_inputs(run_id, _inputs(run, report))
    if logged.info.status != (status := "FAILED" if report.error else "FINISHED"):  # else its duration would grow
        with redirect_stdout(io.StringIO()):  # the client prints links of its own
            client.set_terminated(run_id, status=status)


def _can_be_kept(logged: Any, params: dict[str, str], metrics: dict[str, float], renewed: set[str]) -> bool:
    """MLflow cannot change a param or take back a metric, so a rerun that would have to gets a run of its own."""
    own = {name: old for name, old in logged.data.metrics.items() if name not in renewed}
    same_params = all(params.get(name) == text for name, text in logged.data.params.items())
    return same_params and all(math.isclose(metrics.get(name, math.nan), old) for name, old in own.items())


def _withheld(run: Run) -> str:
    redact = run.entry().redact
    return digest_of(redact.model_dump(mode="json"))[:12] if redact else ""


def _may_stay(earlier: Any, run: Run) -> bool:
    """An earlier attempt does, for the alerts that link to it. Not what a crash left, nor what may show too much."""
    return earlier.info.status != "RUNNING" and _withheld(run) in ("", earlier.data.tags.get(_WITHHELD))


def _mark_as_replaced(experiment: Experiment, logged: Any, successor: Replaced) -> None:
    note = f"{replaced_line(experiment, successor)}\n\n{logged.data.tags.get(DESCRIPTION, '')}"
    tags = marked(re.sub(r" \((replaced|withdrawn)\)$", "", logged.info.run_name), "replaced") | GIVEN_UP
    log_changes(
        experiment.client, logged, tags | {DESCRIPTION: within_a_tag(note), "replaced_by": successor.run_id}, []
    )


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
    params |= {f"{side}.digest": dataset.digest for side, dataset in plan.all_datasets.items()}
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
