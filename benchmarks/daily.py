"""What one more day of a rolling table monitor costs, beside the baseline commit.

python -m benchmarks.daily [disk] [worker]
"""

import json
import shutil
import sqlite3
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

from benchmarks.common import BASELINE, PROJECT, checkout, cold_home, measure, print_table
from demo.data import stream
from demo.stack import Stack, free_port

_ROWS, _EARLIER_RUNS = 2_420, 15  # a window of 64 KB
_YESTERDAY = datetime.now(UTC).date() - timedelta(days=1)
_AUDITS = """
import sys, dsdiff_ops
monitor, engines, *days = sys.argv[1:]
for day in days:
    dsdiff_ops.audit(config=monitor, at=day, engines=engines.split() or None)
"""
_UNPRELOADED = "defaults, without the preload plugin"
_TASKS = "select task_id, duration from task_instance where dag_id = 'orders' and try_number > 0"


def _monitor(home: Path, code: Path, name: str, more: str = "") -> Path:
    """A calm one, with so many runs behind it that its reference is made of them."""
    stream(_YESTERDAY, _EARLIER_RUNS + 9, _ROWS, breaks=False).to_parquet(home / "orders.parquet", index=False)
    (file := home / "monitors" / f"{name}.yaml").parent.mkdir(exist_ok=True)
    file.write_text(f"source: ../orders.parquet\nschedule: '@daily'\ntarget: returned\n{more}")
    days = [_YESTERDAY - timedelta(days=back) for back in range(_EARLIER_RUNS + 1, 1, -1)]
    measure(sys.executable, "-c", _AUDITS, file, "segments", *days, cwd=code)
    return file


def _sizes(home: Path) -> Counter[str]:
    sizes = Counter[str]()
    for path in filter(Path.is_file, home.rglob("*")):
        is_report = path.name in ("report.html", "report.json", "summary.md")
        sizes["window" if "snapshots" in path.parts else "report" if is_report else "other"] += path.stat().st_size
    return sizes


def disk(baseline: Path) -> None:
    rows = []
    for label, code, more in _variants(baseline):
        with cold_home() as home:
            file, before = _monitor(home, code, "orders", more), _sizes(home)
            measure(sys.executable, "-c", _AUDITS, file, "", _YESTERDAY - timedelta(days=1), cwd=code)
            grown = _sizes(home) - before
        ratio = (grown["window"] + grown["other"]) / grown["window"]
        rows.append([label, *(grown[part] // 1_000 for part in ("window", "report", "other")), f"{ratio:.1f}"])
    print_table(["", "Window, KB", "Report, KB", "All else, KB", "Times the window, without the report"], rows)


def _variants(baseline: Path) -> list[tuple[str, Path, str]]:
    return [("baseline", baseline, ""), ("defaults", PROJECT, ""), ("on_findings", PROJECT, "describe: on_findings")]


@contextmanager
def _database(stack: Stack) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(stack.home / "airflow" / "airflow.db", timeout=60)) as database:
        yield database


def _state(stack: Stack) -> str | None:
    with _database(stack) as database:
        return next(database.execute("select state from dag_run"), [None])[0]


def _workers_cpu_seconds() -> float:
    """With their finished tasks, and so with what Airflow spends on starting each."""
    workers = [one for one in psutil.Process().children(recursive=True) if "LocalExecutor" in " ".join(one.cmdline())]
    assert workers
    return sum(sum(one.cpu_times()[:4]) for one in workers)


def worker(baseline: Path) -> None:
    """Under the real scheduler, one task at a time, so that each has the cores to itself."""
    rows = []
    for label, code, more in [*_variants(baseline), (_UNPRELOADED, PROJECT, "")]:
        with cold_home() as home:
            left_out = shutil.ignore_patterns("*preload*") if label == _UNPRELOADED else None
            plugins = str(shutil.copytree(code / "plugins", home / "plugins", ignore=left_out))
            settings = {"PARALLELISM": "1", "DAGS_ARE_PAUSED_AT_CREATION": "False", "PLUGINS_FOLDER": plugins}
            environment = {f"AIRFLOW__CORE__{key}": value for key, value in settings.items()}
            stack = Stack(home, free_port(), free_port(), environment | {"PYTHONPATH": str(code)})
            stack.extra_environment["MLFLOW_TRACKING_URI"] = stack.mlflow_url
            _monitor(home, code, "orders", more)
            stack.initialise()
            with stack.serving():
                deadline = time.monotonic() + 600
                while _state(stack) not in ("success", "failed") and time.monotonic() < deadline:
                    time.sleep(2)
                spent = _workers_cpu_seconds()
            assert _state(stack) == "success", stack.log("scheduler").read_text()[-3_000:]
            with _database(stack) as database:
                tasks = dict(database.execute(_TASKS))
            verdict = json.loads(next(home.glob("runs/orders/scheduled*/report.json")).read_text())["verdict"]
        print(label, {task: round(took, 1) for task, took in tasks.items()}, file=sys.stderr, flush=True)
        rows.append([label, verdict, len(tasks), f"{sum(tasks.values()):.0f}", f"{spent:.0f}"])
    print_table(["", "Verdict", "Tasks started", "Seconds in tasks", "CPU seconds of the worker"], rows)


if __name__ == "__main__":
    with checkout(BASELINE) as earlier:
        for part in sys.argv[1:] or ("disk", "worker"):
            {"disk": disk, "worker": worker}[part](earlier)
