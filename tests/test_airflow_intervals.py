"""Which data a DAG run reads, and under which date it is recorded."""

import json
import shutil
import sqlite3
import sys
import textwrap

import pandas as pd
import pytest

from demo.data import orders
from demo.stack import Stack
from tests.helpers import PROJECT

pytestmark = pytest.mark.slow
PLAIN = {"reference": "../2026-03-09.csv", "engines": ["segments"], "modality": "table", "retries": 0}
DAILY = PLAIN | {"current": "../{{ ds }}.csv", "schedule": "@daily", "start_date": "2026-01-01"}
QUERY = "select * from orders where placed >= :data_interval_start and placed < :data_interval_end"
MONITORS = {
    "berlin": DAILY | {"timezone": "Europe/Berlin"},
    "london": DAILY | {"timezone": "Europe/London"},
    "arrivals": PLAIN | {"current": {"uri": "../shop.sqlite", "query": QUERY}, "schedule": {"assets": ["orders"]}},
}
OWN_DAG = """
    from pathlib import Path
    from airflow.sdk import DAG, task
    from dsdiff_ops.airflow import audit_tasks

    @task
    def load():
        assert not Path("broken").exists()

    with DAG("own"):
        keys = dict(reference="2026-03-09.csv", current="2026-03-10.csv", engines=["segments"], modality="table")
        load() >> audit_tasks(name="orders", mlflow=dict(enabled=False), retries=0, **keys)
"""


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("stack"))
    stack.initialise()
    for day in (9, 10, 11):
        orders(500 + day, day).to_csv(stack.home / f"2026-03-{day:02}.csv", index=False)
    minutes = pd.date_range("2026-03-09", "2026-03-12", freq="min")
    with sqlite3.connect(stack.home / "shop.sqlite") as database:
        orders(len(minutes), 1).assign(placed=minutes).to_sql("orders", database, index=False)
    for name, keys in MONITORS.items():
        (stack.home / "monitors" / f"{name}.yaml").write_text(json.dumps(keys))
    (dags := stack.home / "dags").mkdir()
    shutil.copy(PROJECT / "dags" / "monitors.py", dags)
    (dags / "own.py").write_text(textwrap.dedent(OWN_DAG))
    stack.extra_environment = {"AIRFLOW__CORE__DAGS_FOLDER": str(dags)}
    assert stack.run("runs", sys.executable, PROJECT / "tests" / "dag_runs.py"), stack.log("runs").read_text()[-3000:]
    return json.loads((stack.home / "seen.json").read_text())


@pytest.mark.parametrize("how", ["trigger", "no date", "chosen date"])
def test_a_run_by_hand_records_the_day_that_it_reads(seen, how):
    assert seen[how] == ["2026-03-10.csv", "2026-03-10", 510]


def test_london_audits_each_day_of_the_year_once(seen):
    assert seen["london"] == [[day, day] for day in pd.date_range("2026-01-01", "2026-12-31").strftime("%Y-%m-%d")]


def test_an_asset_run_covers_what_arrived_since_the_last_and_a_retry_the_same(seen):
    first, second, third, again = seen["arrivals"]
    assert [first, second, third] == [["2026-03-11 12:00", 1440], ["2026-03-11 15:00", 180], ["2026-03-11 16:00", 60]]
    assert again == second


def test_a_cleared_run_whose_load_fails_does_not_pass_on_its_earlier_report(seen):
    assert seen["cleared"] == ["success", "failed", "A task before the audit failed, so its sources were not read."]
