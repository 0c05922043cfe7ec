"""The real scheduler, API server and MLflow server, with a browser. Screenshots go to DSDIFF_SCREENSHOTS if set."""

import json
import os
import time
from pathlib import Path

import psutil
import pytest
import requests
from mlflow import MlflowClient

from demo.data import orders
from demo.receiver import receiving
from demo.stack import Stack, free_port
from dsdiff_ops.report.verdict import JUDGES
from tests.helpers import browser_page

pytestmark = pytest.mark.slow
SCREENSHOTS = os.environ.get("DSDIFF_SCREENSHOTS")


class Scheduled:
    def __init__(self, stack, receiver):
        self.stack, self.receiver = stack, receiver
        login = {"username": "admin", "password": json.loads(stack.passwords.read_text())["admin"]}
        self.token = requests.post(f"{stack.airflow_url}/auth/token", json=login, timeout=60).json()["access_token"]

    def call(self, path, body=None):
        url, headers = f"{self.stack.airflow_url}/api/v2/{path}", {"Authorization": f"Bearer {self.token}"}
        return requests.request("POST" if body else "GET", url, json=body, headers=headers, timeout=60).json()

    def finished_run(self):
        deadline = time.monotonic() + 480
        while time.monotonic() < deadline:
            runs = self.call("dags/orders/dagRuns").get("dag_runs")
            if runs and runs[0]["state"] in ("success", "failed"):
                return runs[0]
            time.sleep(2)
        pytest.fail(f"The scheduler did not finish the run:\n{self.stack.log('scheduler').read_text()[-3000:]}")


@pytest.fixture(scope="module")
def scheduled(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("stack"), free_port(), free_port())
    stack.initialise()
    orders(4000, seed=1).to_csv(stack.home / "baseline.csv", index=False)
    orders(4000, seed=2, bad_day=True).assign(coupon=0).to_csv(stack.home / "7-days.csv", index=False)
    (stack.home / "monitors" / "broken.yaml").write_text("refrence: a.csv")
    (stack.home / "monitors" / "orders.yaml").write_text(
        "reference: ../baseline.csv\n"
        "current: ../{{ (data_interval_end - data_interval_start).days }}-days.csv\n"
        f"schedule: '@weekly'\ntarget: returned\nengines: [{JUDGES[0]}, map]\nalerts: [{{connection: hook}}]\n"
    )
    with receiving() as receiver:
        stack.extra_environment = {
            "AIRFLOW_CONN_HOOK": json.dumps({"password": receiver.url}),
            "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
            "MLFLOW_TRACKING_URI": stack.mlflow_url,
        }
        with stack.serving():
            scheduled = Scheduled(stack, receiver)
            scheduled.run = scheduled.finished_run()
            yield scheduled


def test_the_scheduler_runs_the_monitor_beside_a_broken_one(scheduled):
    assert (scheduled.run["state"], scheduled.run["run_type"]) == ("success", "scheduled")
    (alert,) = scheduled.receiver.alerts
    links = scheduled.call(f"dags/orders/dagRuns/{scheduled.run['dag_run_id']}/taskInstances/gate/links")
    assert links["extra_links"] == {"MLflow run": alert["message"].split()[-1]}
    (error,) = scheduled.call("importErrors")["import_errors"]
    assert "broken.yaml: unknown key 'refrence'" in error["stack_trace"]
    (plugin,) = [plugin for plugin in scheduled.call("plugins")["plugins"] if plugin["name"] == "dsdiff"]
    assert plugin["external_views"][0]["href"] == scheduled.stack.mlflow_url


def test_everything_listens_on_loopback(scheduled):
    sockets = [found for child in psutil.Process().children(recursive=True) for found in child.net_connections()]
    assert {found.laddr.ip for found in sockets if found.status == "LISTEN"} == {"127.0.0.1"}


def test_the_alerts_link_opens_the_report_inside_mlflow(scheduled):
    link = scheduled.receiver.alerts[0]["message"].split()[-1]
    with browser_page() as page:
        page.goto(link)
        report = page.frame_locator("iframe")
        assert report.locator("h1").inner_text(timeout=90_000) == "Drift orders"
        assert "coupon" in report.locator("article").first.inner_text()
        assert report.locator("img").first.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
        if SCREENSHOTS:
            page.screenshot(path=Path(SCREENSHOTS, "mlflow-report.png"))
        page.goto(link.replace("/artifacts/report.html", ""))
        page.get_by_text("Column coupon is new").wait_for()
        if SCREENSHOTS:
            page.screenshot(path=Path(SCREENSHOTS, "mlflow-run.png"))


def test_clearing_every_task_doubles_nothing(scheduled):
    cleared = scheduled.call(f"dags/orders/dagRuns/{scheduled.run['dag_run_id']}/clear", {"dry_run": False})
    assert cleared["state"] == "queued"
    assert scheduled.finished_run()["state"] == "success"
    tasks = scheduled.call(f"dags/orders/dagRuns/{scheduled.run['dag_run_id']}/taskInstances")["task_instances"]
    assert min(task["try_number"] for task in tasks) == 2
    client = MlflowClient(scheduled.stack.mlflow_url)
    (run,) = client.search_runs([client.get_experiment_by_name("orders").experiment_id], run_view_type=3)
    assert {len(client.get_metric_history(run.info.run_id, key)) for key in run.data.metrics} == {1}
    assert len(scheduled.receiver.alerts) == 1
