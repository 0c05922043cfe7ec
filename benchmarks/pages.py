"""How long the list of 500 monitors takes to load, against replaying their histories."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

import requests
from requests.adapters import HTTPAdapter, Retry

from benchmarks.common import DSDIFF, cold_home, print_table
from demo.data import orders
from demo.stack import Stack, free_port
from dsdiff_ops import audit
from dsdiff_ops.config import load_monitor
from dsdiff_ops.model import Interval
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.report.overview import Overview
from dsdiff_ops.runner.ownership import claim_name
from dsdiff_ops.runner.status import renew_status
from dsdiff_ops.store.folder import Folder

RUNS = 90


def fill(path: Path, monitors: int) -> None:
    """With the entries of real audits. Each monitor has an incident of three days in every thirty, and a schedule."""
    for day, is_bad in enumerate((True, False, False), 1):
        current = orders(4000, day + 1, bad_day=is_bad)
        audit(orders(4000, 1), current, name="model", at=f"2026-03-0{day}", engines=["segments"])
    home, now = Folder.at(str(path)), datetime.now(UTC)
    drifted, resolving, calm = Journal.of(home, "model").entries
    (path / "history" / "model").rename(path / "model")
    (path / "monitors").mkdir()
    for number in range(monitors):
        journal, file = Journal.of(home, name := f"monitor{number:03}"), path / "monitors" / f"{name}.yaml"
        file.write_text(json.dumps({"source": f"{name}.parquet", "schedule": f"{number % 60} {number % 24} * * *"}))
        claim_name(load_monitor(file), home)
        for ago in range(RUNS):
            began, phase = now - timedelta(days=ago), (number - ago) % 30
            known = {"monitor": name, "run": f"{name}/{began.date()}", "began": began, "at": began}
            known["interval"] = Interval.between(began.date() - timedelta(days=1), began.date())
            journal.record((drifted if phase < 3 else resolving if phase == 3 else calm).model_copy(update=known))
        renew_status(journal)  # as the end of each run does


@contextmanager
def serving(path: Path) -> Iterator[Callable[[str], float]]:
    """Gives the seconds that a page takes."""
    command = [*DSDIFF, "serve", str(path / "monitors"), "--port", "0", "--key"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, requests.Session() as browser:
        assert server.stdout is not None
        entrance = server.stdout.readline().split()[-1]
        browser.get(entrance, allow_redirects=False)
        try:
            yield lambda page: seconds(lambda: browser.get(entrance.partition("enter")[0] + page).raise_for_status())
        finally:
            server.kill()


@contextmanager
def in_airflow(path: Path) -> Iterator[Callable[[str], float]]:
    """Its API server alone, with every monitor's DAG in the database."""
    (stack := Stack(path, free_port())).initialise()
    stack.run("dags", "airflow", "dags", "reserialize")
    login = {"username": "admin", "password": json.loads(stack.passwords.read_text())["admin"]}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["airflow", "api-server"], env=stack.environment, **quiet) as server:
        try:
            (browser := requests.Session()).mount(
                "http://", HTTPAdapter(max_retries=Retry(60, backoff_factor=1, backoff_max=2))
            )
            token = browser.post(f"{stack.airflow_url}/auth/token", json=login).json()["access_token"]
            browser.headers["Authorization"] = f"Bearer {token}"
            yield lambda page: seconds(lambda: browser.get(f"{stack.airflow_url}/dsdiff/{page}").raise_for_status())
        finally:
            server.terminate()


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main(monitors: int = 500) -> None:
    with cold_home() as path:
        fill(path, monitors)
        baseline = seconds(lambda: [Overview.of(one, 30) for one in Journal.all(Folder.at(str(path)))])
        times = {"Replaying every history, as `dsdiff history` does": baseline}
        with serving(path) as load:
            times["The list, as a server's first request"] = load("")
            for work, page in {
                "The list again": "",
                "A search": "?q=drift",
                "A monitor": "monitor?name=monitor001",
            }.items():
                times[work] = median(load(page) for _ in range(5))
        with in_airflow(path) as load:
            times["The list in Airflow, as its first request"] = load("")
            times["The list in Airflow again"] = median(load("") for _ in range(5))
        for status in path.glob("history/*/status.json"):
            status.unlink()
        with serving(path) as load:
            times["The first request after an upgrade, which lists those read so far"] = load("")
    rows = [[work, f"{taken:.2f}", f"{baseline / taken:.1f}"] for work, taken in times.items()]
    print_table([f"{monitors} monitors of {RUNS} runs", "Seconds", "Times sooner"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
