"""The DAG files under real Airflow, without a scheduler."""

import json
import sqlite3
import sys
import textwrap

import pandas as pd
import pytest
from mlflow import MlflowClient

from demo.data import orders
from demo.receiver import receiving
from demo.stack import Stack, free_port
from tests.helpers import drifted_pair
from tests.models import customers, flipped
from tests.test_neighbourhoods import men_and_women, shows_fewer_educated_high_earners

pytestmark = pytest.mark.slow
ALERTS = "alerts: [{connection: hook}]\n"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("stack"))
    stack.initialise()
    for name, frame in zip(("reference", "2026-03-01"), drifted_pair(), strict=True):
        frame.to_csv(stack.home / f"{name}.csv", index=False)
    return stack


def run_dag(stack, name, monitor=None, *arguments, **environment):
    """Return whether the run succeeded, each task's state and tries, and the alerts."""
    if monitor:
        (stack.home / "monitors" / f"{name}.yaml").write_text(monitor + ALERTS)
    with receiving() as receiver:
        stack.extra_environment = {"AIRFLOW_CONN_HOOK": json.dumps({"password": receiver.url}), **environment}
        succeeded = stack.run(name, "airflow", "dags", "test", name, *arguments)
    assert receiver.url not in stack.log(name).read_text()
    query = "select task_id, state, try_number from task_instance where dag_id = ?"
    tasks = sqlite3.connect(stack.home / "airflow" / "airflow.db").execute(query, [name]).fetchall()
    return succeeded, {task: (state, tries) for task, state, tries in tasks}, receiver.alerts


def started(tasks):
    return {name for name, (_, tries) in tasks.items() if tries}


def mlflow_runs(stack, name):
    client = MlflowClient(stack.tracking_uri)
    return client.search_runs([client.get_experiment_by_name(name).experiment_id])


def test_adult_from_airflow_to_mlflow_to_an_alert(stack):
    men, women = men_and_women()
    men.to_csv(stack.home / "men.csv", index=False)
    women.to_parquet(stack.home / "women-20260301.parquet")
    monitor = "reference: ../men.csv\ncurrent: ../women-{{ ds_nodash }}.parquet\ntarget: income\nschedule: '@daily'\n"
    succeeded, tasks, (alert,) = run_dag(stack, "adult", monitor, "2026-03-01")
    assert succeeded, stack.log("adult").read_text()[-3000:]
    engines = {"segments", "influence", "neighbourhoods", "cases", "map", "checks", "columns"}
    assert started(tasks) == {"prepare", "products", *engines, "finish", "log_to_mlflow", "alert", "gate"}
    assert {tasks[name] for name in ("embeddings", "summary", "attributes")} == {("skipped", 0)}
    (run,) = mlflow_runs(stack, "adult")
    assert run.data.tags.items() >= {"verdict": "drift", "dag_id": "adult"}.items()
    assert run.data.tags["dag_run_id"].startswith("manual__")
    with open(f"{run.info.artifact_uri.removeprefix('file://')}/report.json") as file:
        findings = json.load(file)["findings"]
    assert any(
        shows_fewer_educated_high_earners(finding, men) for finding in findings if finding["engine"] == "neighbourhoods"
    )
    assert run.info.run_id in alert["message"]
    assert f"Report: {stack.airflow_url}/dsdiff/report?monitor=adult&run=manual__" in alert["message"]
    assert findings[0]["text"] in alert["message"]
    assert len(alert["title"] + alert["message"]) < 1000


def test_a_quiet_day_starts_no_describing_task_and_a_table_no_pod(stack):
    monitor = (
        "reference: ../reference.csv\ncurrent: ../reference.csv\ndescribe: on_findings\nmlflow: {enabled: false}\n"
    )
    monitor += f"kubernetes: {{image: none, config_file: absent, volumes: [{{mount: '{stack.home}', claim: home}}]}}\n"
    succeeded, tasks, alerts = run_dag(stack, "quiet", monitor)
    assert (succeeded, alerts) == (True, []), stack.log("quiet").read_text()[-3000:]
    assert started(tasks) == {"prepare", "segments", "finish", "log_to_mlflow", "alert", "gate"}
    (report,) = stack.home.glob("runs/quiet/*/report.json")
    assert json.loads(report.read_text())["engines"]["cases"]["reason"] == "there was nothing to explain"


def test_bad_input_fails_without_retries_and_alerts(stack):
    monitor = "reference: ../reference.csv\ncurrent: ../late-{{ ds }}.csv\nschedule: {assets: ['file://orders']}\n"
    succeeded, tasks, (alert,) = run_dag(stack, "late", monitor)
    assert not succeeded
    assert (tasks["prepare"], tasks["alert"], tasks["gate"]) == (("failed", 1), ("success", 1), ("failed", 1))
    assert alert["title"].startswith("Late data: late, 20")
    assert "does not exist" in alert["message"]
    assert [run.info.status for run in mlflow_runs(stack, "late")] == ["FAILED"]


def test_with_mlflow_down_the_alert_goes_out_and_the_run_fails(stack):
    monitor = f"reference: ../reference.csv\ncurrent: ../2026-03-01.csv\nengines: [{'segments'}]\nretries: 0\n"
    monitor += "modality: table\n"
    down = json.dumps({"host": "127.0.0.1", "port": free_port(), "login": "me", "password": "hunter2"})
    succeeded, tasks, (alert,) = run_dag(
        stack, "down", monitor + "mlflow: {connection: tracking}\n", AIRFLOW_CONN_TRACKING=down
    )
    assert (succeeded, tasks["log_to_mlflow"][0], alert["title"][:12]) == (False, "failed", "Drift: down,")
    assert "hunter2" not in stack.log("down").read_text()


def test_the_task_group_gates_a_users_dag(stack):
    (stack.home / "dags").mkdir()
    dag = f"""
        from airflow.sdk import DAG, task
        from airflow.sdk.exceptions import AirflowSkipException
        from dsdiff_ops.airflow import audit_tasks

        @task
        def nothing_today():
            raise AirflowSkipException

        with DAG("own"):
            keys = dict(
                reference="{stack.home}/reference.csv", current="{stack.home}/{{{{ ti.xcom_pull('load') }}}}.csv",
                engines=["segments"], modality="table", alerts=[dict(connection="hook")], fail_on_drift=True,
            )
            load, train = task(task_id="load")(lambda: "2026-03-01")(), task(task_id="train")(lambda: None)()
            load >> audit_tasks(name="orders", **keys) >> train
            nothing_today() >> audit_tasks(name="idle", **keys)
    """
    (stack.home / "dags" / "own.py").write_text(textwrap.dedent(dag))
    succeeded, tasks, (alert,) = run_dag(stack, "own", AIRFLOW__CORE__DAGS_FOLDER=str(stack.home / "dags"))
    assert (succeeded, alert["title"][:14]) == (False, "Drift: orders,")
    assert [tasks[task][0] for task in ("orders.gate", "train", "idle.gate")] == [
        "failed",
        "upstream_failed",
        "skipped",
    ]


def test_a_gate_emits_its_asset_only_on_a_pass(stack):
    monitor = "real: ../reference.csv\nsynthetic: ../v2.csv\nschedule: {assets: [synthetic]}\nengines: [fidelity]\n"
    database, monitor = stack.home / "airflow" / "airflow.db", monitor + "modality: table\nmlflow: {enabled: false}\n"
    query = "select name, asset_event.extra from asset_event join asset on asset.id = asset_id"
    orders(1500, 1).to_csv(stack.home / "v2.csv", index=False)
    succeeded, _, (alert,) = run_dag(stack, "release", monitor)
    assert (succeeded, alert["title"].partition(",")[0], sqlite3.connect(database).execute(query).fetchall()) == (
        False,
        "Failed: release",
        [],
    )
    orders(1500, 7).to_csv(stack.home / "v2.csv", index=False)
    assert run_dag(stack, "release")[0]
    ((name, extra),) = sqlite3.connect(database).execute(query).fetchall()
    assert (name, len(pd.read_parquet(json.loads(extra)["snapshot"]))) == ("release.approved", 1500)


def test_a_model_is_a_task_of_its_own_and_advice_to_retrain_emits_an_asset(stack):
    import mlflow.sklearn
    from sklearn.linear_model import LogisticRegression

    reference, current = (customers(2_000, seed).drop(columns="score") for seed in (1, 2))
    model = LogisticRegression().fit(reference[["tenure", "calls"]], reference["status"])
    mlflow.sklearn.save_model(model, stack.home / "model", pip_requirements=[], serialization_format="cloudpickle")
    reference.to_csv(stack.home / "customers.csv", index=False)
    current = flipped(current, current["plan"] == "plus")
    current.drop(columns="status").to_csv(stack.home / "today.csv", index=False)
    current[["customer_id", "status"]].to_csv(stack.home / "labels-2026-03-01.csv", index=False)
    monitor = (
        "reference: ../customers.csv\ncurrent: ../today.csv\nengines: [segments]\nmodel: ../model\ntarget: status\n"
    )
    monitor += "labels: {source: '../labels-{{ ds }}.csv', key: customer_id}\nmodality: table\n"
    succeeded, tasks, (alert,) = run_dag(stack, "churn", monitor, "2026-03-01")
    assert succeeded, stack.log("churn").read_text()[-3000:]
    assert [tasks[name][0] for name in ("predictions", "performance", "retrain")] == ["success"] * 3
    query = "select e.extra from asset_event e join asset a on a.id = e.asset_id where a.name = 'churn.retrain'"
    ((extra,),) = sqlite3.connect(stack.home / "airflow" / "airflow.db").execute(query).fetchall()
    assert "Retrain: on held-out recent rows" in json.loads(extra)["reason"]
    assert "The model is worse" in alert["message"]


def test_parsing_is_light_and_a_broken_file_leaves_the_others(stack, tmp_path):
    sources = "reference: a.csv\ncurrent: b.csv\n"
    monitors = {"good": "schedule: 0 6 * * *", "typo": "targte: y", "cron": "schedule: daily at six"}
    for name, line in monitors.items():
        (tmp_path / f"{name}.yaml").write_text(sources + line)
    script = """
        import json, sys
        from airflow.dag_processing.dagbag import DagBag
        from airflow.providers_manager import ProvidersManager
        bag = DagBag()
        print(json.dumps({
            "leaves": {name: [task.task_id for task in dag.leaves] for name, dag in bag.dags.items()},
            "errors": "".join(bag.import_errors.values()),
            "heavy": sorted({"pandas", "mlflow", "torch", "sklearn", "scipy"} & set(sys.modules)),
            "links": ProvidersManager().extra_links_class_names,
        }))
    """
    stack.extra_environment = {"DSDIFF_MONITORS": str(tmp_path)}
    assert stack.run("parse", sys.executable, "-c", textwrap.dedent(script))
    parsed = json.loads(stack.log("parse").read_text().splitlines()[-1])
    assert (parsed["leaves"], parsed["heavy"]) == ({"good": ["gate"]}, [])
    assert "typo.yaml: unknown key 'targte'. Did you mean 'target'?" in parsed["errors"]
    assert "cron.yaml" in parsed["errors"]
    assert "dsdiff_ops.airflow.operators.MlflowRunLink" in parsed["links"]


def test_no_task_logs_a_withheld_value_and_too_few_rows_stop_the_dag(stack):
    reference, current = (frame.assign(channel=frame.channel + "zebra7") for frame in drifted_pair())
    for name, frame in {
        "marked": reference,
        "marked-2026-03-01": current,
        "marked-2026-03-02": reference.head(39),
    }.items():
        frame.to_csv(stack.home / f"{name}.csv", index=False)
    monitor = "reference: ../marked.csv\ncurrent: ../marked-{{ ds }}.csv\nengines: [segments]\nredact: [channel]\n"
    monitor += "modality: table\n"
    cases = [
        ("2026-03-01", "", "success"),
        ("2026-03-02", "fail_on_drift: true\n", "failed"),
        ("2026-03-01", "kinds: {channel: number}\n", "failed"),
    ]
    for number, (day, more, state) in enumerate(cases):
        _, tasks, alerts = run_dag(stack, name := f"marked{number}", monitor + more, day)
        log = stack.log(name).read_text()
        assert tasks["gate"][0] == state
        assert ["Drift.", "Inconclusive.", "it holds (withheld)"][number] in log
        assert "zebra7" not in log + json.dumps(alerts)
