"""The tasks of an audit. Each works out the run folder from the DAG run, so no data travels in XCom."""

import traceback
from contextlib import ExitStack
from functools import partial
from typing import Any

from airflow.sdk import BaseOperator, BaseOperatorLink, SkipMixin
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException
from jinja2 import TemplateError

from dsdiff_ops.airflow import connections
from dsdiff_ops.airflow.intervals import template_dates, trigger_for
from dsdiff_ops.config import Monitor
from dsdiff_ops.errors import DsdiffError, InputError, NothingDueError, describe, without_secrets
from dsdiff_ops.model import Dataset, Report, Source, Trigger
from dsdiff_ops.model.source import TEMPLATED
from dsdiff_ops.monitor.scores import calls_for_retraining
from dsdiff_ops.publish.alerts import send_alerts
from dsdiff_ops.publish.links import note_pages
from dsdiff_ops.publish.outbox import Pending
from dsdiff_ops.publish.tracking import log_to_mlflow, logged_link
from dsdiff_ops.runner import Run, finish, prepare, run_step, run_uri_for
from dsdiff_ops.runner.counting import reopening
from dsdiff_ops.runner.ownership import claim_name
from dsdiff_ops.runner.preparing import beginning_of
from dsdiff_ops.runner.reading import Role
from dsdiff_ops.runner.run import StepRecord
from dsdiff_ops.runner.stepping import not_applicable
from dsdiff_ops.stats.process import tune_process
from dsdiff_ops.store.mlflow_login import mlflow_login

PRODUCTS = "products"
_UPSTREAM_FAILED = "A task before the audit failed, so its sources were not read."
_ENDED = {"success", "failed", "skipped", "upstream_failed", "removed"}
_IDS_AT_ONCE = 50  # they travel in a URL


class MlflowRunLink(BaseOperatorLink):
    name = "MLflow run"

    def get_link(self, operator: BaseOperator, *, ti_key: Any) -> str:
        assert isinstance(operator, AuditOperator)
        return logged_link(Run(operator.run_uri(ti_key.run_id))) or ""


class AuditOperator(BaseOperator):
    """The monitor is no template field: only its sources are rendered, so a column named {{ x }} stays text."""

    ui_color = "#dcebf5"

    def __init__(self, *, monitor: Monitor, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.monitor = monitor

    def sibling(self, name: str) -> str:
        """The task id of another task of the same audit."""
        group, dot, _ = self.task_id.rpartition(".")
        return f"{group}{dot}{name}"

    def run_uri(self, dag_run_id: str) -> str:
        own_dag = self.dag_id == self.monitor.name and not self.sibling("")
        return run_uri_for(self.monitor.name, dag_run_id if own_dag else f"{self.dag_id}.{self.sibling(dag_run_id)}")

    def states(self, context: Any, names: list[str]) -> dict[str, str | None]:
        run_id, ids = context["run_id"], {name: self.sibling(name) for name in names}
        found = context["ti"].get_task_states(dag_id=self.dag_id, task_ids=list(ids.values()), run_ids=[run_id])
        return {name: found.get(run_id, {}).get(task_id) for name, task_id in ids.items()}

    def trigger(self, context: Any) -> Trigger:
        return trigger_for(self.monitor, Run(self.run_uri(context["run_id"])), context)

    def execute(self, context: Any) -> None:
        tune_process()
        prepared = self.states(context, ["prepare"])["prepare"] if self.trigger_rule == "all_done" else None
        if prepared == "skipped":
            raise AirflowSkipException("The DAG skipped the whole audit.")
        if prepared == "upstream_failed" and isinstance(self, StepOperator):
            raise AirflowSkipException(_UPSTREAM_FAILED)
        try:
            self.work(self.run_uri(context["run_id"]), context)
        except NothingDueError as reason:
            raise AirflowSkipException(describe(reason)) from None
        except InputError as error:
            raise AirflowFailException(describe(error)) from None  # no retry can help
        except (AirflowFailException, AirflowSkipException, DsdiffError):
            raise
        except Exception as error:  # a library's message can quote a signed URL, or a cell
            frames = "".join(traceback.format_tb(error.__traceback__))
            self.log.error("%s", without_secrets(frames if self.monitor.redaction else traceback.format_exc()))
            raise DsdiffError(self.monitor.redaction.error(error)) from None

    def work(self, run_uri: str, context: Any) -> None:
        raise NotImplementedError

    def run_uri_in_pod(self, dag_run_id: str) -> str:
        uri = self.run_uri(dag_run_id)
        return self.monitor.kubernetes.run_uri_in_pod(uri) if self.monitor.kubernetes else uri

    def _locate(
        self, context: Any, trigger: Trigger, side: Role, source: Source | None
    ) -> tuple[Source, dict[str, Any]]:
        assert source is not None
        self.run_uri_in_pod(context["run_id"])  # checked here, where a failure is recorded for the report
        dates = template_dates(trigger)
        jinja, templates = self.dag.get_template_env(force_sandboxed=True), source.model_dump(include={*TEMPLATED})
        try:
            filled = {
                key: jinja.from_string(text).render({**context, **dates}) for key, text in templates.items() if text
            }
        except TemplateError as error:
            raise InputError(f"The template in the {side} source fails ({error}). Correct it in the monitor.") from None
        source = source.model_copy(update=filled).during(*trigger.dates)
        credentials: dict[str, Any] = {}
        if source.connection and source.is_live:
            uri, credentials = connections.database(source.connection)
            source = source.but(uri=source.uri or uri)
        elif source.connection:
            credentials = connections.storage_options(source.connection, source.uri)
        return source.within(self.monitor.folder), credentials


class Skipping(AuditOperator, SkipMixin):
    """At its end it skips the next tasks that have nothing to do, so that they start no process and no pod."""

    def execute(self, context: Any) -> None:
        super().execute(context)
        self.skip(context["ti"], self.needless(Run(self.run_uri(context["run_id"]))))

    def needless(self, run: Run) -> list[Any]:
        plan, needless = run.plan(), []
        steps = plan.steps()
        for task in self.downstream_list:
            own = task.steps if isinstance(task, StepOperator) else [task.task_id.removeprefix(self.sibling(""))]
            reasons = [name in steps and not_applicable(run, plan, steps[name]) for name in own]
            if all(reasons):
                self.log.info("Skipping %s, as %s", task.task_id, reasons[0])
                needless.append(task)
        return needless


class PrepareOperator(Skipping):
    def work(self, run_uri: str, context: Any) -> None:
        run, trigger = Run(run_uri), self.trigger(context)
        with ExitStack() as logged_in:
            try:
                claim_name(self.monitor, run.home)
                logged_in.enter_context(mlflow_login(self.monitor.registry_connection))
            except DsdiffError as error:
                run.begin(beginning_of(self.monitor, trigger).but(failure=describe(error)))
                raise
            prepare(self.monitor, run_uri, partial(self._locate, context, trigger), occasion=trigger)
        self.log.info("The run folder is %s", run_uri)


class StepOperator(Skipping):
    def __init__(self, *, steps: list[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.steps = steps

    def work(self, run_uri: str, context: Any) -> None:
        """One step's failure is raised only after the others have run."""
        records = [self._run(run_uri, name) for name in self.steps]
        if failed := [record for record in records if record.state.status == "failed"]:
            raise (DsdiffError if any(one.retryable for one in failed) else InputError)(failed[0].state.reason)

    def _run(self, run_uri: str, name: str) -> StepRecord:
        self.log.info("Running %s in %s", name, without_secrets(run_uri))
        with mlflow_login(self.monitor.mlflow.connection if self.monitor.steps()[name].loads_a_model else None):
            record = run_step(run_uri, name)
        self.log.info("%s: %s %s", name, record.state.status, record.state.reason or "")
        # Where anything is withheld, the traceback stays in the run folder.
        if record.state.status == "failed" and record.retryable and not Run(run_uri).plan().redact:
            self.log.error("%s", (Run(run_uri).folder / "steps").read(f"{name}.log").decode())
        return record


class ClosingOperator(AuditOperator):
    """Runs whatever happened upstream."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(trigger_rule="all_done", **kwargs)


class FinishOperator(ClosingOperator, Skipping):
    def work(self, run_uri: str, context: Any) -> None:
        run, trigger, state = Run(run_uri), self.trigger(context), self.states(context, ["prepare"])["prepare"]
        # The folder of a run that was cleared still holds the plan of its earlier attempt.
        if state == "upstream_failed" or (state == "failed" and run.folder.has("plan.json")):
            failure = _UPSTREAM_FAILED if state == "upstream_failed" else None
            run.begin(beginning_of(self.monitor, trigger).but(failure=failure))
        reopen = reopening(self.monitor, partial(self._locate, context, trigger))
        self.log.info("%s", finish(run_uri, self.monitor.name, trigger, reopen).summary)
        note_pages(run, self.monitor.pages_url, _own_pages())

    def needless(self, run: Run) -> list[Any]:
        return [
            one for one in self.downstream_list if isinstance(one, RetrainOperator) and not _advises_retraining(run)
        ]


def _advises_retraining(run: Run) -> bool:
    entry = run.entry() if run.folder.has("outcome.json") else None
    return bool(entry and not entry.backfill and calls_for_retraining(run.journal(entry.monitor).entries, entry))


def _own_pages() -> str | None:
    """Where Airflow serves the monitors' pages, if it has the plugin and knows its own address."""
    from airflow.configuration import conf
    from airflow.plugins_manager import get_plugin_info

    base = conf.get("api", "base_url", fallback="") or ""
    is_served = "://" in base and any(plugin["name"] == "dsdiff" for plugin in get_plugin_info(["source"]))
    return f"{base.rstrip('/')}/dsdiff" if is_served else None


class LogToMlflowOperator(ClosingOperator):
    operator_extra_links = (MlflowRunLink(),)

    def work(self, run_uri: str, context: Any) -> None:
        if not self.monitor.mlflow.enabled:
            return
        run, tags = Run(run_uri), {"dag_id": self.dag_id, "dag_run_id": context["run_id"]}
        pending = Pending.of(run, self.monitor, "mlflow", tags)
        with pending.attempt(run.home), mlflow_login(self.monitor.mlflow.connection):
            link = log_to_mlflow(run_uri, self.monitor.mlflow, tags)
        self.log.info("Logged to MLflow: %s", link)


class AlertOperator(ClosingOperator):
    operator_extra_links = (MlflowRunLink(),)

    def work(self, run_uri: str, context: Any) -> None:
        run = Run(run_uri)
        if context["dag_run"].run_type == "backfill" and not self._ends_the_backfill(run, context):
            self.log.info("Alerts are held for the digest, which the last run of the backfill sends.")
            return
        with Pending.of(run, self.monitor, "alerts").attempt(run.home):
            sent = send_alerts(run_uri, self.monitor.alerts, self.monitor.name)
        self.log.info("Alerts sent: %d", sent)

    def _ends_the_backfill(self, run: Run, context: Any) -> bool:
        """Airflow creates all of a backfill's runs at its start. Of those that end together, the latest speaks."""
        states = context["ti"].get_task_states(dag_id=self.dag_id, task_ids=[self.sibling("finish")])
        waiting = [run_id for run_id, own in states.items() if not _ENDED & {*own.values()}]
        # The runs of a backfill that was cancelled have ended, and their tasks never will.
        for some in (waiting[start : start + _IDS_AT_ONCE] for start in range(0, len(waiting), _IDS_AT_ONCE)):
            if context["ti"].get_dr_count(dag_id=self.dag_id, run_ids=some, states=["queued", "running"]):
                return False
        backfilled = [entry for entry in run.journal(self.monitor.name).finished if entry.backfill]
        latest = max(backfilled, key=lambda entry: entry.at, default=None)
        return latest is None or not run.folder.has("outcome.json") or latest.at <= run.entry().at


class RetrainOperator(ClosingOperator):
    """Airflow emits its Asset only if it succeeds, so it is skipped unless retraining is newly advised."""

    def work(self, run_uri: str, context: Any) -> None:
        if not _advises_retraining(run := Run(run_uri)):
            raise AirflowSkipException("Retraining is not advised, or was already.")
        entry = run.entry()
        assert entry.health is not None
        extra = {"run": without_secrets(run_uri), "date": entry.interval.label, "reason": str(entry.health)}
        for asset in self.outlets:
            context["outlet_events"][asset].extra = extra | {"model": entry.health.model and entry.health.model.uri}
        self.log.info("%s", entry.health)


def _approved(run: Run, report: Report) -> dict[str, Any]:
    """What passed, and under which waivers."""
    from dsdiff_ops.data.snapshots import stored_at

    def passed(data: Dataset) -> dict[str, Any]:
        return {"source": data.source, "digest": data.digest, "snapshot": without_secrets(stored_at(run.home, data))}

    plan = run.plan()
    tables = {one.keys.name: passed(one.datasets["current"]) for one in (plan, *plan.related) if one.keys}
    extra = passed(report.datasets["current"]) | {"waivers": report.record.waivers if report.record else []}
    return extra | ({"tables": tables} if tables else {})


class GateOperator(ClosingOperator):
    """The only leaf, so it alone sets the DAG run's state."""

    operator_extra_links = (MlflowRunLink(),)

    def work(self, run_uri: str, context: Any) -> None:
        tasks = ["prepare", PRODUCTS, *self.monitor.steps(), "finish", "log_to_mlflow", "alert"]
        tasks += ["approval"] * bool(self.monitor.approval) + ["retrain"] * self.monitor.has_a_model
        if broken := [name for name, state in self.states(context, tasks).items() if state == "failed"]:
            raise AirflowFailException(f"Failed: {', '.join(broken)}. See their logs.")
        run = Run(run_uri)
        report = run.report()
        unfinished = report.error or any(engine.status == "failed" for engine in report.engines.values())
        if unfinished or (self.monitor.policy.stops(report, self.monitor.fail_on_drift) and not run.is_accepted()):
            raise AirflowFailException(report.summary)
        for asset in self.outlets:  # Airflow emits it only if this task succeeds
            context["outlet_events"][asset].extra = _approved(run, report)
        self.log.info("%s", report.summary)
