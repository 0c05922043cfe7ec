"""The real scheduler, API server and MLflow server, with a browser. Screenshots go to DSDIFF_SCREENSHOTS if set."""

import json
import os
import secrets
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote

import psutil
import pytest
import requests
from mlflow import MlflowClient

from demo.data import orders
from demo.receiver import receiving
from demo.stack import Stack, free_port
from dsdiff_ops.store.folder import safe_name
from tests.helpers import browser_page, titles
from tests.histories import Written, forms, is_dark, states

pytestmark = pytest.mark.slow
SCREENSHOTS = os.environ.get("DSDIFF_SCREENSHOTS")


def screenshot(page, name):
    if SCREENSHOTS:
        page.screenshot(path=Path(SCREENSHOTS, f"{name}.png"), full_page=True)


class UnderAPrefix(Stack):
    @property
    def airflow_url(self):
        return f"{super().airflow_url}/team/airflow"


class Scheduled:
    def __init__(self, stack, receiver):
        self.stack, self.receiver = stack, receiver
        self.admin = self.login("admin")

    def login(self, name):
        given = {"username": name, "password": json.loads(self.stack.passwords.read_text())[name]}
        token = requests.post(f"{self.stack.airflow_url}/auth/token", json=given, timeout=60).json()["access_token"]
        return {"Authorization": f"Bearer {token}"}

    @property
    def link_to_mlflow(self):
        """In the first alert."""
        return next(
            one for one in self.receiver.alerts[0]["message"].split() if one.startswith(self.stack.mlflow_url + "/")
        )

    def call(self, path, body=None, method=None):
        url, headers = f"{self.stack.airflow_url}/api/v2/{path}", self.admin
        return requests.request(
            method or ("POST" if body else "GET"), url, json=body, headers=headers, timeout=60
        ).json()

    def until(self, found):
        deadline = time.monotonic() + 600
        while time.monotonic() < deadline:
            if result := found():
                return result
            time.sleep(2)
        pytest.fail(f"The scheduler did not get there:\n{self.stack.log('scheduler').read_text()[-3000:]}")

    def runs(self, dag="orders"):
        return self.call(f"dags/{dag}/dagRuns?order_by=id").get("dag_runs", [])

    def finished_run(self, number=0):
        return self.until(lambda: [run for run in self.runs()[number:][:1] if run["state"] in ("success", "failed")])[0]

    def backfill(self, first, last):
        """Its id. On SQLite, Airflow refuses one while the scheduler is writing."""
        body = {"dag_id": "orders", "max_active_runs": 2, "from_date": f"{first}T00:00Z", "to_date": f"{last}T00:00Z"}
        return self.until(lambda: self.call("backfills", body).get("id"))

    def states_in(self, month):
        return [run["state"] for run in self.runs() if run["run_type"] == "backfill" and month in run["logical_date"]]

    def another_run(self):
        """Its report, once it has finished."""
        number = len(self.runs())
        start, end = ((datetime.now(UTC) - timedelta(seconds=ago)).isoformat() for ago in (2, 1))
        interval = {"logical_date": start, "data_interval_start": start, "data_interval_end": end}
        run_id = self.call("dags/orders/dagRuns", interval)["dag_run_id"]
        assert self.finished_run(number)["state"] == "success"
        return json.loads((self.stack.home / "runs" / "orders" / safe_name(run_id) / "report.json").read_text())

    def log_in(self, page):
        page.locator("input[name=username]").fill("admin", timeout=90_000)
        page.locator("input[name=password]").fill(json.loads(self.stack.passwords.read_text())["admin"])
        page.get_by_role("button", name="Sign in").click()


@pytest.fixture(scope="module")
def scheduled(tmp_path_factory):
    stack = UnderAPrefix(tmp_path_factory.mktemp("stack"), free_port(), free_port())
    stack.initialise()
    stack.passwords.write_text(json.dumps({name: secrets.token_hex(8) for name in ("admin", "vera")}))
    orders(4000, seed=1).to_csv(stack.home / "baseline.csv", index=False)
    orders(4000, seed=2, bad_day=True).assign(coupon=0).to_csv(stack.home / "7-days.csv", index=False)
    orders(4000, seed=3, bad_day=True).assign(coupon=0).to_csv(stack.home / "0-days.csv", index=False)
    (stack.home / "monitors" / "broken.yaml").write_text("refrence: a.csv")
    for name, line in {
        "zone": "schedule: '@daily'\ntimezone: Europe/Berln",
        "never": "schedule: 0 0 31 2 *",
        "a copy": "name: orders",
    }.items():
        (stack.home / "monitors" / f"{name}.yaml").write_text(f"source: a.csv\n{line}")
    (stack.home / "monitors" / "orders.yaml").write_text(
        "reference: ../baseline.csv\n"
        "current: ../{{ (data_interval_end - data_interval_start).days }}-days.csv\n"
        f"schedule: '@weekly'\ntarget: returned\nengines: [{'segments'}]\nalerts: [{{connection: hook}}]\n"
        "modality: table\napproval: true\n"
    )
    with receiving() as receiver:
        stack.extra_environment = {
            "AIRFLOW_CONN_HOOK": json.dumps({"password": receiver.url}),
            "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "admin:admin,vera:viewer",
            "MLFLOW_TRACKING_URI": stack.mlflow_url,
        }
        with stack.serving():
            scheduled = Scheduled(stack, receiver)
            scheduled.until(lambda: scheduled.call("dags/orders/dagRuns/~/hitlDetails").get("hitl_details"))
            (scheduled.run,) = scheduled.runs()
            yield scheduled


def test_the_scheduler_runs_the_monitor_beside_a_broken_one(scheduled):
    assert (scheduled.run["state"], scheduled.run["run_type"]) == ("running", "scheduled")
    assert titles(scheduled.receiver) == ["Drift"]
    links = scheduled.call(f"dags/orders/dagRuns/{scheduled.run['dag_run_id']}/taskInstances/alert/links")
    assert links["extra_links"] == {"MLflow run": scheduled.link_to_mlflow}
    (error,) = scheduled.call("importErrors")["import_errors"]
    for problem in (
        "broken.yaml: unknown key 'refrence'",
        "zone.yaml: timezone",
        "never.yaml: schedule",
        "copy.yaml: name",
    ):
        assert problem in error["stack_trace"]
    (plugin,) = [plugin for plugin in scheduled.call("plugins")["plugins"] if plugin["name"] == "dsdiff"]
    assert plugin["external_views"][0]["href"] == scheduled.stack.mlflow_url


def test_the_libraries_are_preloaded_where_tasks_are_forked_and_nowhere_else(scheduled):
    def loaded_by(command):
        (process,) = [one for one in psutil.Process().children() if command in one.cmdline()]
        return {part for mapped in process.memory_maps() for part in Path(mapped.path).parts}

    assert "sklearn" in loaded_by("scheduler") - loaded_by("dag-processor")
    assert not loaded_by("scheduler") & {"numba", "torch", "polars", "_polars_runtime_32"}


def test_everything_listens_on_loopback(scheduled):
    sockets = [found for child in psutil.Process().children(recursive=True) for found in child.net_connections()]
    assert {found.laddr.ip for found in sockets if found.status == "LISTEN"} == {"127.0.0.1"}


def test_the_alerts_link_opens_the_report_inside_mlflow(scheduled):
    link = scheduled.link_to_mlflow
    with browser_page() as page:
        page.goto(link)
        report = page.frame_locator("iframe")
        assert report.locator("h1").inner_text(timeout=90_000).startswith("Drift orders")
        assert "coupon" in report.locator("article").first.inner_text()
        assert report.locator("article figure").first.bounding_box()["height"] > 50
        screenshot(page, "mlflow-report")
        page.goto(link.replace("/artifacts/report.html", ""))
        page.get_by_text("Column coupon is new").wait_for()
        screenshot(page, "mlflow-run")


def test_without_a_login_every_route_of_the_page_refuses(scheduled):
    run = safe_name(scheduled.run["dag_run_id"])
    for path, with_login in {
        "": 200,
        "monitor?name=orders": 200,
        f"report?monitor=orders&run={run}": 200,
        "report?monitor=orders&run=..": 404,
    }.items():
        url = f"{scheduled.stack.airflow_url}/dsdiff/{path}"
        logins = ({}, {"Authorization": "Bearer wrong"}, scheduled.admin)
        refused, forged, allowed = (requests.get(url, headers=login, timeout=60).status_code for login in logins)
        assert ({refused, forged} <= {401, 403}, allowed) == (True, with_login)
    assert requests.get(f"{scheduled.stack.airflow_url}/dsdiff/openapi.json", timeout=60).status_code == 404


def test_a_viewer_sees_what_is_broken_or_waiting_and_cannot_decide(scheduled):
    Written(scheduled.stack.home, "gone", dag_id="gone").calm()
    url, login = f"{scheduled.stack.airflow_url}/dsdiff/", scheduled.login("vera")
    broken = dict.fromkeys(("a copy", "broken", "never", "zone"), "Broken file")
    assert states(requests.get(url, headers=login, timeout=60).text) == {
        "orders": "Approval waiting",
        **broken,
        "gone": "Deleted",
    }
    own = f"{url}monitor?name=orders"
    shown = requests.get(own, headers=login, timeout=60).text
    assert "needs the right to edit its DAG" in shown and not forms(shown)
    admins = forms(requests.get(own, headers=scheduled.login("admin"), timeout=60).text)[0]
    assert requests.post(own, admins, headers=login, timeout=60).status_code == 403


def test_from_an_alerts_link_through_the_login_to_a_decision(scheduled):
    meanwhile = scheduled.another_run()
    assert ({one["status"] for one in meanwhile["findings"]}, len(scheduled.receiver.alerts)) == ({"recurring"}, 1)
    base, run = scheduled.stack.airflow_url, scheduled.run["dag_run_id"]
    link = f"{base}/dsdiff/report?monitor=orders&run={safe_name(run)}"
    with browser_page(390, 844) as page:
        page.goto(link)
        scheduled.log_in(page)
        page.wait_for_url(f"{link}&themed=1", timeout=90_000)
        assert "coupon" in page.locator("body").inner_text() and page.evaluate("origin") == "null"
        screenshot(page, "phone-report")
        page.get_by_role("link", name="Review and decide").click()
        incident = page.locator("article", has_text="Column coupon is new")
        incident.get_by_role("button", name="Acknowledge").dblclick()
        assert "Acknowledged by admin" in page.get_by_role("status").inner_text()
        assert page.locator("#decisions li").count() == 1
        assert page.get_by_text("MLflow run").get_attribute("href").startswith(scheduled.stack.mlflow_url)
        page.get_by_role("status").get_by_role("button").click()
        page.get_by_text("Undone by admin").wait_for()

        page.set_viewport_size({"width": 1400, "height": 1000})
        page.get_by_role("link", name="DAG", exact=True).click()
        page.get_by_role("button", name="Browse").click(timeout=90_000)
        assert page.url == f"{base}/dags/orders"
        with page.expect_popup() as opened:
            page.get_by_text("Monitors", exact=True).click()
        monitors = opened.value
        page.goto(f"{base}/dags/orders/runs/{quote(run)}/tasks/approval/required_actions")
        page.get_by_text("Column coupon is new").wait_for(timeout=90_000)
        screenshot(page, "approval")
        for theme in ("dark", "light"):
            page.get_by_role("button", name="User").click()
            page.get_by_text("Appearance").click()
            page.get_by_text(f"{theme.title()} Mode").click()
            monitors.locator(f"html[data-theme={theme}]").wait_for()  # without a reload
            for name, path in {"list": "", "monitor": "monitor?name=orders"}.items():
                monitors.goto(f"{base}/dsdiff/{path}")
                assert is_dark(monitors) == (theme == "dark")
                for width in (390, 1400):
                    monitors.set_viewport_size({"width": width, "height": 1000})
                    monitors.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
                    screenshot(monitors, f"{name}-{width}-{theme}")
        monitors.locator(".asking").get_by_role("button", name="Accept as the new reference").click()
        assert "Accepted as the new reference by admin" in monitors.get_by_role("status").inner_text()
        assert scheduled.finished_run()["state"] == "success"
    (answered,) = scheduled.call("dags/orders/dagRuns/~/hitlDetails")["hitl_details"]
    assert (answered["chosen_options"], answered["responded_by_user"]["name"]) == (
        ["Accept as the new reference"],
        "admin",
    )
    assert [one.action for one in Written(scheduled.stack.home).journal.standing] == ["accept"]
    after = scheduled.another_run()
    assert (after["verdict"], len(after["resolved"])) == ("no_drift", len(meanwhile["findings"]))
    assert "which admin accepted" in after["reference"]
    assert titles(scheduled.receiver) == ["Drift", "Accepted"]


def test_clearing_every_task_doubles_nothing(scheduled):
    cleared = scheduled.call(f"dags/orders/dagRuns/{scheduled.run['dag_run_id']}/clear", {"dry_run": False})
    assert cleared["state"] == "queued"
    assert scheduled.finished_run()["state"] == "success"
    tasks = scheduled.call(f"dags/orders/dagRuns/{scheduled.run['dag_run_id']}/taskInstances")["task_instances"]
    assert min(task["try_number"] for task in tasks if task["task_id"] not in ("text_properties", "judge")) >= 2
    client = MlflowClient(scheduled.stack.mlflow_url)
    runs = client.search_runs([client.get_experiment_by_name("orders").experiment_id], run_view_type=3)
    (run,) = [run for run in runs if run.data.tags["dag_run_id"] == scheduled.run["dag_run_id"]]
    assert {len(client.get_metric_history(run.info.run_id, key)) for key in run.data.metrics} == {1}
    assert run.data.tags["review"].startswith("Accepted as the new reference by admin")
    assert titles(scheduled.receiver) == ["Drift", "Accepted"]


def test_a_backfill_sends_one_digest_also_after_one_that_was_cancelled(scheduled):
    scheduled.call("dags/orders", {"is_paused": True}, "PATCH")
    assert "Its DAG is paused" in requests.get(f"{scheduled.stack.airflow_url}/dsdiff/", headers=scheduled.admin).text
    cancelled = scheduled.backfill("2026-01-04", "2026-01-11")
    scheduled.until(lambda: scheduled.call(f"backfills/{cancelled}/cancel", method="PUT").get("completed_at"))
    scheduled.call("dags/orders", {"is_paused": False}, "PATCH")
    assert scheduled.states_in("2026-01") == ["failed"] * 2
    scheduled.receiver.alerts.clear()
    orders(4000, seed=4).assign(bonus=1).to_csv(scheduled.stack.home / "7-days.csv", index=False)
    scheduled.backfill("2026-03-01", "2026-03-08")
    scheduled.until(lambda: scheduled.states_in("2026-03") == ["success"] * 2)
    (digest,) = scheduled.receiver.alerts
    assert "2 runs, from 2026-03-01 to 2026-03-08: 2 found drift" in digest["message"]
