"""A monitor's life: a replay of 30 windows with a fault in five, and the cost of a long history."""

import argparse
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from timeit import repeat

import numpy as np
import pandas as pd

from benchmarks.common import cold_home, print_table
from benchmarks.planting import TABLES
from demo.data import orders
from demo.receiver import receiving
from dsdiff_ops import Report, audit
from dsdiff_ops.model import Interval
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.store.folder import Folder

WINDOWS, FAULTY = 30, range(12, 17)
# table: its time column, rows per window, and the column that gets the fault
REPLAYS = {"bike_sharing": ("dteday", 24 * 7, "hum"), "elec2": ("step", 48 * 7, "nswdemand")}
FAULTS = {
    "missing": lambda values, chosen: values.mask(chosen),
    "times 100": lambda values, chosen: values.mask(chosen, values * 100),
    "stuck": lambda values, chosen: values.mask(chosen, -1),
}


def replay(table: pd.DataFrame, name: str, fault: str, folder: Path) -> tuple[list[Report], list[dict[str, str]]]:
    """The last 30 windows, one by one, against all rows before them. The fault is in a quarter of a window's rows."""
    (clock, size, column), target, random = REPLAYS[name], TABLES[name][1], np.random.default_rng(0)
    table = table.assign(step=np.arange(len(table))).drop(columns={*TABLES[name][2], "step"} - {clock})
    start, reports = len(table) - WINDOWS * size, []
    with receiving() as receiver:
        monitor = {"time": clock, "target": target, "engines": ["segments"], "alerts": [{"url": receiver.url}]}
        (file := folder / f"{name}.yaml").write_text(json.dumps(monitor))
        for window in range(WINDOWS):
            current = table.iloc[start + window * size :][:size].copy()
            if window in FAULTY:
                current[column] = FAULTS[fault](current[column], random.random(size) < 0.25)
            reports.append(audit(table.iloc[:start], current, config=file))
    return reports, receiver.alerts


def replays(options: argparse.Namespace) -> None:
    rows = []
    for name in options.tables:
        for fault in options.faults:
            with cold_home() as home:
                reports, alerts = replay(TABLES[name][0](), name, fault, home)
            own = [[one for one in r.deciding + r.resolved if REPLAYS[name][2] in one.columns] for r in reports]
            ids = {one.id for window in FAULTY for one in own[window]}
            life = [f"{window}: {one.status}" for window, found in enumerate(own) for one in found if one.id in ids]
            told = sum(any(str(one) in alert["message"] for one in ids) for alert in alerts)
            others = [window for window, report in enumerate(reports) if report.deciding and window not in FAULTY]
            rows.append([name, fault, told, ", ".join(life), len(others), len(alerts)])
            for window in others:
                print(name, window, reports[window].summary)
    print_table(
        ["Table", "Fault", "Its alerts", "Its status by window", "Other windows with drift", "All alerts"], rows
    )


def fastest(work: Callable[[], object]) -> str:
    return f"{min(repeat(work, timer=time.process_time, number=1, repeat=3)):.2f}"


def long_history(options: argparse.Namespace) -> None:
    """Every past run has a finding, which makes it as large and as slow to replay as a run gets."""
    from dsdiff_ops.airflow.page import render_page

    reference, current, rows = orders(4000, 1), orders(4000, 2, bad_day=True), []
    for runs in (1, 1000):
        with cold_home() as path, receiving() as receiver:
            (file := path / "m.yaml").write_text(
                json.dumps({"engines": ["segments"], "alerts": [{"url": receiver.url}]})
            )
            audit(reference, current, config=file)
            journal = Journal.of(home := Folder.at(str(path)), "m")
            for day in range(runs):
                interval = Interval.of(1.6e9 + day * 86400, 1.6e9 + day * 86400)
                journal.record(journal.entries[0].model_copy(update={"interval": interval, "dag_id": "m"}))
            costs = map(fastest, (partial(audit, reference, current, config=file), partial(render_page, home, {"m"})))
            rows.append([runs, *costs])
    print_table(["Past runs", "Audit with alerts, CPU seconds", "Page, CPU seconds"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["replays", "long_history"])
    parser.add_argument("--tables", nargs="+", default=list(REPLAYS))
    parser.add_argument("--faults", nargs="+", default=list(FAULTS))
    arguments = parser.parse_args()
    globals()[arguments.part](arguments)
