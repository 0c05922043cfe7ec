"""The DAGs on Airflow's Celery executor, with a worker killed in a step. Run it with `make test-celery`."""

import json
import time
from contextlib import ExitStack, suppress

import psutil
import pytest
from mlflow import MlflowClient

from demo.data import orders
from demo.stack import Stack, free_port
from tests import servers
from tests.servers import BUCKET
from tests.test_scheduler import Scheduled

pytestmark = [pytest.mark.slow, pytest.mark.skipif("not config.getoption('celery')", reason="run `make test-celery`")]
ROWS = 100_000
MONITOR = f"""
reference: s3://{BUCKET}/baseline.parquet
current: {{connection: warehouse, table: orders}}
schedule: "@once"
start_date: 2026-03-01
modality: table
engines: [segments, checks]
alerts: [{{connection: hook}}]
"""


def shared_settings(database, broker):
    def url(driver):
        return database.url(database="airflow").replace("postgresql", driver, 1)

    return {
        "DSDIFF_HOME": f"s3://{BUCKET}/home",
        "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor",
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": url("postgresql+psycopg"),
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN_ASYNC": url("postgresql+psycopg_async"),
        "AIRFLOW__CELERY__BROKER_URL": broker,
        "AIRFLOW__CELERY__EXTRA_CELERY_CONFIG": json.dumps({"imports": ["dsdiff_ops.airflow.preloaded"]}),
        "AIRFLOW__CELERY__RESULT_BACKEND": url("db+postgresql+psycopg"),
        "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "45",  # by default a death shows after five minutes
    }


def kill_with_children(pid):
    """As when its machine is lost: nothing gets to say goodbye."""
    worker = psutil.Process(pid)
    for process in [worker, *worker.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def test_a_run_completes_once_though_a_worker_dies_in_a_step(tmp_path, receiver):
    with ExitStack() as running:
        database, store = running.enter_context(servers.postgres()), running.enter_context(servers.s3())
        database.execute("create database airflow")
        database.load("orders", orders(ROWS, seed=2, bad_day=True))
        store.pipe(f"{BUCKET}/baseline.parquet", orders(ROWS, seed=1).to_parquet())
        ports, settings = (
            (free_port(), free_port()),
            shared_settings(database, running.enter_context(servers.redis(tmp_path))),
        )
        centre, *workers = stacks = [Stack(tmp_path / name, *ports) for name in ("centre", "one", "two")]
        for stack in stacks:  # each has folders of its own, and its own copy of the monitor file
            for folder in ("monitors", "airflow", "tmp"):
                (stack.home / folder).mkdir(parents=True)
            (stack.home / "monitors" / "orders.yaml").write_text(MONITOR)
            own = {"TMPDIR": str(stack.home / "tmp"), "MLFLOW_TRACKING_URI": centre.mlflow_url}
            stack.extra_environment = settings | own
        centre.extra_environment |= {
            "MLFLOW_ARTIFACTS_DESTINATION": f"s3://{BUCKET}/artifacts",
            "AIRFLOW_CONN_WAREHOUSE": database.url(),
            "AIRFLOW_CONN_HOOK": json.dumps({"conn_type": "generic", "password": receiver.url}),
        }
        centre.initialise()
        pids = [running.enter_context(worker.working()).pid for worker in workers]
        running.enter_context(centre.serving())
        airflow = Scheduled(centre, receiver)

        def in_segments(worker, attempt):
            logs = worker.home.glob(f"airflow/logs/*/*/task_id=segments/attempt={attempt}.log")
            return any("Running segments" in log.read_text() for log in logs)

        (victim,) = airflow.until(lambda: [place for place, worker in enumerate(workers) if in_segments(worker, 1)])
        assert any("sklearn" in mapped.path for mapped in psutil.Process(pids[victim]).memory_maps())  # preloaded
        sockets = [found for child in psutil.Process().children(recursive=True) for found in listening(child)]
        kill_with_children(pids[victim])
        killed = time.monotonic()
        assert not store.glob(f"{BUCKET}/home/runs/orders/*/steps/segments.json"), "the step had already ended"
        assert set(sockets) == {"127.0.0.1"}

        run = airflow.finished_run()
        print(f"The run ended {time.monotonic() - killed:.0f} s after the kill.")
        tasks = airflow.call(f"dags/orders/dagRuns/{run['dag_run_id']}/taskInstances")["task_instances"]
        started = {task["state"] for task in tasks if task["try_number"]}
        assert (run["state"], len(airflow.runs()), started) == ("success", 1, {"success"})
        assert {task["task_id"]: task["try_number"] for task in tasks if task["try_number"] > 1} == {"segments": 2}
        assert in_segments(workers[1 - victim], 2)
        client = MlflowClient(centre.mlflow_url)
        (logged,) = client.search_runs([client.get_experiment_by_name("orders").experiment_id], run_view_type=3)
        assert {len(client.get_metric_history(logged.info.run_id, key)) for key in logged.data.metrics} == {1}
        assert store.glob(f"{BUCKET}/artifacts/*/{logged.info.run_id}/artifacts/report.html")
        (alert,) = receiver.alerts
        assert (alert["title"].partition(",")[0], logged.info.run_id in alert["message"]) == ("Drift: orders", True)
        assert not [log for log in tmp_path.glob("*/airflow/logs/**/*.log") if "hunter2" in log.read_text()]


def listening(process):
    with suppress(psutil.NoSuchProcess):
        return [found.laddr.ip for found in process.net_connections() if found.status == "LISTEN"]
    return []
