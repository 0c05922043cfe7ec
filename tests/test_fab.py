"""Approval and the monitors' page under Airflow's FAB and simple auth managers. Run it with `make test-fab`."""

import json
import os
import secrets
import sys
import time

import pytest
import requests

from demo.data import orders
from demo.stack import PROJECT, Stack, free_port
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.store.folder import Folder, safe_name
from tests.helpers import browser_page
from tests.histories import Written, forms, states
from tests.test_scheduler import Scheduled

pytestmark = [pytest.mark.slow, pytest.mark.skipif("not config.getoption('fab')", reason="run `make test-fab`")]
ACCEPT = "Accept as the new reference"
PASSWORD = os.environ.get("TEST_PASSWORD") or secrets.token_hex(8)
# FAB numbers them from 1, so the listed name "2" is the id of bob.
ROLES = {"admin": "Admin", "bob": "User", "ann": "User", "vera": "Viewer"}
FAB_ROLES = ROLES | {"olga": "OrdersOnly", "nemo": "Public"}
MONITOR = """
reference: ../baseline.csv
current: ../current.csv
schedule: "@once"
start_date: 2026-03-01
modality: table
engines: [segments]
mlflow: {enabled: false}
"""


def use_fab(stack):
    stack.extra_environment |= {
        "AIRFLOW__CORE__AUTH_MANAGER": "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager",
        "AIRFLOW__FAB__AUTH_RATE_LIMITED": "False",
        "PYTHONPATH": os.pathsep.join([str(PROJECT), os.environ.get("PYTHONPATH", "")]),
        "TEST_PASSWORD": PASSWORD,
    }
    stack.initialise()
    assert stack.run("users", sys.executable, "-c", f"import {__name__} as this; this.add_users()")


def add_users():
    """Airflow's commands, in one process."""
    from airflow.cli.cli_parser import get_parser

    commands = [["roles", "create", "OrdersOnly"]]
    for name, role in FAB_ROLES.items():
        person = ["-u", name, "-f", "First", "-l", "Last", "-e", f"{name}@example.test", "-p", PASSWORD, "-r", role]
        commands.append(["users", "create", *person])
    for command in map(get_parser().parse_args, commands):
        command.func(command)


def use_simple(stack):
    users = ",".join(f"{name}:{role}" for name, role in ROLES.items())
    stack.extra_environment["AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS"] = users
    stack.initialise()


@pytest.fixture(scope="module", params=["fab", "simple"])
def airflow(request, tmp_path_factory):
    unpaused = {"AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False"}
    stack = Stack(tmp_path_factory.mktemp(request.param), free_port(), free_port(), unpaused)
    (use_fab if request.param == "fab" else use_simple)(stack)
    stack.passwords.write_text(json.dumps(dict.fromkeys(ROLES, PASSWORD)))
    orders(2000, seed=1).to_csv(stack.home / "baseline.csv", index=False)
    orders(2000, seed=2).assign(coupon=0).to_csv(stack.home / "current.csv", index=False)
    (stack.home / "monitors" / "orders.yaml").write_text(MONITOR + "approval: {users: [ann, '2']}")
    (stack.home / "monitors" / "salaries.yaml").write_text(MONITOR)
    with stack.serving():
        airflow = Scheduled(stack, None)
        airflow.until(lambda: open_question(airflow))
        airflow.until(lambda: [run["state"] for run in airflow.runs("salaries")] == ["success"])
        airflow.is_fab = request.param == "fab"
        yield airflow


def login(airflow, name):
    given = requests.post(f"{airflow.stack.airflow_url}/auth/token", json={"username": name, "password": PASSWORD})
    return {"Authorization": f"Bearer {given.json()['access_token']}"}


def open_question(airflow):
    asked = airflow.call("dags/orders/dagRuns/~/hitlDetails?response_received=false").get("hitl_details", [])
    return [one for one in asked if one["task_instance"]["state"] == "awaiting_input"]


def accept_as(airflow, name):
    time.sleep(10)  # an answer that comes before the asking worker has exited makes Airflow retry the task
    task = f"dags/orders/dagRuns/{airflow.runs()[0]['dag_run_id']}/taskInstances/approval/-1"
    url, answer = f"{airflow.stack.airflow_url}/api/v2/{task}/hitlDetails", {"chosen_options": [ACCEPT]}
    return requests.patch(url, json=answer, headers=login(airflow, name), timeout=60)


def decisions(airflow):
    return [(one.action, one.who) for one in Journal.of(Folder.at(str(airflow.stack.home)), "orders").standing]


def seen_by(airflow, headers):
    """The monitors on the page, and those whose report opens."""
    page = f"{airflow.stack.airflow_url}/dsdiff/"
    listed, opened = requests.get(page, headers=headers, timeout=60).text, set()
    for name in ("orders", "salaries"):
        query = {"monitor": name, "run": safe_name(airflow.runs(name)[0]["dag_run_id"])}
        opened |= {name} if requests.get(f"{page}report", query, headers=headers, timeout=60).ok else set()
    return {*states(listed)} & {"orders", "salaries"}, opened


def test_the_page_follows_the_right_to_read_a_dag(airflow):
    expected = {"admin": {"orders", "salaries"}, "vera": {"orders", "salaries"}}
    if airflow.is_fab:
        grant = ["airflow", "roles", "add-perms", "OrdersOnly", "-a", "can_read", "-r", "DAG:orders"]
        assert airflow.stack.run("roles", *grant), airflow.stack.log("roles").read_text()
        expected |= {"olga": {"orders"}, "nemo": set()}
    for name, monitors in expected.items():
        assert seen_by(airflow, login(airflow, name)) == (monitors, monitors), name
    assert seen_by(airflow, {}) == seen_by(airflow, {"Authorization": "Bearer wrong"}) == (set(), set())


def test_a_monitor_without_a_dag_is_for_those_who_read_every_dag(airflow):
    Written(airflow.stack.home, "from-cron").calm()
    for name in ("vera", *["olga"] * airflow.is_fab):
        url = f"{airflow.stack.airflow_url}/dsdiff/monitor?name=from-cron"
        assert requests.get(url, headers=login(airflow, name), timeout=60).ok == (name == "vera")


def test_the_login_leads_back_and_a_decision_has_a_name(airflow):
    url = f"{airflow.stack.airflow_url}/dsdiff/monitor?name=salaries&runs=2"
    with browser_page() as page:
        page.goto(url)
        page.locator("input[name=username]").fill("bob", timeout=90_000)
        page.locator("input[name=password]").fill(PASSWORD)
        page.keyboard.press("Enter")
        page.wait_for_url(url, timeout=90_000)
        page.get_by_role("button", name="Acknowledge").first.click()
        assert "Acknowledged by bob" in page.get_by_role("status").inner_text()
    waiting = f"{airflow.stack.airflow_url}/dsdiff/monitor?name=orders"
    for name, offered in {"vera": set(), "bob": {"acknowledge"}, "ann": {"acknowledge", "accept", "keep"}}.items():
        shown = requests.get(waiting, headers=login(airflow, name), timeout=60).text
        assert {one["action"] for one in forms(shown)} - {"mute"} == offered


def test_only_a_listed_name_accepts(airflow):
    assert accept_as(airflow, "vera").status_code == 403
    for name in ("bob", "admin"):
        assert accept_as(airflow, name).ok
        (question,) = airflow.until(lambda: open_question(airflow))
        assert decisions(airflow) == [] and "coupon" in question["body"]
    answered = accept_as(airflow, "ann").json()
    assert answered["responded_by"] == {"id": "3" if airflow.is_fab else "ann", "name": "ann"}
    assert airflow.finished_run()["state"] == "success"
    assert decisions(airflow) == [("accept", "ann")]
