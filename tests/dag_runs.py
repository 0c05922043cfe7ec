"""Runs DAGs in one process under real Airflow, and prints what they read. test_airflow_intervals.py starts it."""

import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pendulum
from airflow.dag_processing.dagbag import DagBag
from airflow.timetables.base import TimeRestriction

from dsdiff_ops.airflow.intervals import scheduling, template_dates, trigger_for
from dsdiff_ops.runner import Run

HOME = Path(os.environ["DSDIFF_HOME"])


def read(dag, moment, logical_date):
    """Only `prepare` is run."""
    run = dag.test(run_after=moment, logical_date=logical_date, mark_success_pattern="(?!prepare).*")
    plan = Run(dag.get_task("prepare").run_uri(run.run_id)).plan()
    return [Path(plan.datasets["current"].source).name, plan.occasion.interval.label, plan.datasets["current"].rows]


def scheduled_days(dag, count):
    """As the scheduler would make the runs."""
    timetable, last = scheduling(dag.timetable), None
    restriction = TimeRestriction(pendulum.instance(dag.start_date), None, True)
    for _ in range(count):
        last = timetable.next_dagrun_info(last_automated_data_interval=last, restriction=restriction).data_interval
        context = {"logical_date": last.start, "data_interval_start": last.start, "data_interval_end": last.end}
        context |= {"dag": dag, "dag_run": SimpleNamespace(run_after=last.end, run_type="scheduled", dag_id="")}
        trigger = trigger_for(dag.get_task("prepare").monitor, None, context)
        yield [template_dates(trigger)["ds"], trigger.interval.label]


def cleared_after_its_load_broke(dag, moment):
    states = [dag.test(run_after=moment, logical_date=moment).state]
    (HOME / "broken").touch()
    run = dag.test(run_after=moment, logical_date=moment)
    return [*states, run.state, Run(dag.get_task("orders.prepare").run_uri(run.run_id)).report().error]


def main():
    dags, noon = DagBag().dags, datetime(2026, 3, 11, 12, tzinfo=UTC)
    return {
        "trigger": read(dags["berlin"], noon, noon),
        "no date": read(dags["berlin"], noon + timedelta(hours=1), None),
        "chosen date": read(dags["berlin"], noon + timedelta(days=9), datetime(2026, 3, 10, tzinfo=UTC)),
        "arrivals": [read(dags["arrivals"], noon + timedelta(hours=hours), None)[1:] for hours in (0, 3, 4, 3)],
        "london": list(scheduled_days(dags["london"], 365)),
        "cleared": cleared_after_its_load_broke(dags["own"], noon),
    }


if __name__ == "__main__":
    (HOME / "seen.json").write_text(json.dumps(main()))
