"""Bad nights, with real processes. None may lose a finished run, corrupt the history or leave a false `no_drift`."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path
from threading import Event, Thread

import pytest
from mlflow import MlflowClient

from demo.data import orders
from demo.stack import Stack, free_port
from dsdiff_ops.cli import main
from dsdiff_ops.config import load_monitor
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.runner import Run, finish, prepare, run_step
from dsdiff_ops.runner.triggers import trigger_of
from dsdiff_ops.store.folder import Folder
from tests.helpers import Daily, drifted_pair, titles

pytestmark = pytest.mark.slow
DSDIFF = [sys.executable, "-m", "dsdiff_ops"]

# Imports once, then for each n forks a run that is killed as its n-th file is about to get its name.
KILLED_AT_EACH_WRITE = """
import itertools, os, signal, sys
import lightgbm, matplotlib.figure, sklearn.cluster, dsdiff_ops.data.schema, dsdiff_ops.engines.segments.procedure
from fsspec.implementations.local import LocalFileSystem
from dsdiff_ops.config import load_monitor
from dsdiff_ops.runner import finish, prepare, run_step, run_uri_for
from dsdiff_ops.runner.triggers import trigger_of

monitor, home = load_monitor(sys.argv[1]), os.environ["DSDIFF_HOME"]
for fatal in itertools.count(1):
    os.environ["DSDIFF_HOME"] = f"{home}/{fatal}"
    uri = run_uri_for("orders", "night")
    calls = [lambda: prepare(monitor, uri, occasion=trigger_of("2026-03-01", False))]
    calls += [lambda name=name: run_step(uri, name) for name in monitor.steps()] + [lambda: finish(uri)]
    if not (child := os.fork()):
        writes, move = itertools.count(1), LocalFileSystem.mv
        LocalFileSystem.mv = lambda *given: move(*given) if next(writes) < fatal else signal.raise_signal(9)
        for call in calls:
            call()
        os._exit(0)
    if not os.waitpid(child, 0)[1]:
        break
"""


@pytest.fixture
def daily(tmp_path, receiver):
    daily = Daily(tmp_path, receiver.url)
    daily.load(1, 0.1)
    return daily


def audit_process(daily, *options, **arguments):
    command = [*DSDIFF, "audit", "--config", str(daily.file), "--at", "2026-03-02", *options]
    return subprocess.run(command, capture_output=True, text=True, check=False, **arguments)


def verdicts(home):
    journal = Journal.of(Folder.at(str(home)), "orders")
    found = [entry.trouble or entry.verdict for entry in journal.entries]
    assert not journal.unread
    return found


def test_a_kill_at_any_write_is_mended_by_a_retry(daily, home):
    daily.configure(engines=["neighbourhoods"])
    drifted_pair(600)[1].to_parquet(daily.current)
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}  # OpenMP does not survive a fork
    subprocess.run([sys.executable, "-c", KILLED_AT_EACH_WRITE, daily.file], check=True, env=one_thread)
    monitor, homes = load_monitor(daily.file), list(home.iterdir())
    assert len(list(home.rglob("*.partial"))) == len(homes) - 1 > 15
    for own in homes:
        run = Run(str(own / "runs" / "orders" / "night"))
        if run.find_plan() is None:
            assert finish(run.folder.uri, "orders").verdict == "inconclusive"
            prepare(monitor, run.folder.uri, occasion=trigger_of("2026-03-01", False))
        for name in monitor.steps():
            if run.step(name, run.plan()) is None:
                run_step(run.folder.uri, name)
        assert finish(run.folder.uri).findings[0].status == "new"
        assert verdicts(own) == ["drift"]


@pytest.mark.parametrize("room", [0, 20_000])
def test_a_disk_with_no_room(daily, home, room, monkeypatch):
    """The kernel refuses writes past a size: all of them, or the snapshots and the report."""
    finished = daily.run(1, 0.1)
    daily.load(2, 0.1, rows=3000)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # Python would keep a .pyc that the limit cut short
    done = audit_process(
        daily, "--no-mlflow", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    )
    assert (done.returncode, "Traceback" in done.stderr, "File too large" in done.stderr) == (1, False, True)
    assert verdicts(home) == ["drift", *["failed"] * bool(room)]
    assert not list(home.rglob("*.partial"))
    assert Run(finished.run_uri).report().verdict == "drift"
    assert daily.run(2, 0.1).findings[0].status == "recurring"
    assert verdicts(home) == ["drift", "drift"]


def test_mlflow_down_and_then_back(daily, home, tmp_path, monkeypatch, receiver):
    stack = Stack(tmp_path / "server", mlflow_port=free_port())
    monkeypatch.setenv("MLFLOW_TRACKING_URI", stack.mlflow_url)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    daily.run(1, 0.1, mlflow=True)
    assert (titles(receiver), main(["publish"])) == (["Drift"], 1)
    with stack.serving_mlflow():
        assert [main(["publish"]), main(["publish"])] == [0, 0]
        client = MlflowClient(stack.mlflow_url)
        (run,) = client.search_runs([client.get_experiment_by_name("orders").experiment_id])
    assert (run.data.tags["verdict"], titles(receiver)) == ("drift", ["Drift"])


@pytest.mark.parametrize("status", [500, 429, None])
def test_a_webhook_that_fails_or_hangs(daily, receiver, status):
    receiver.status = status
    daily.configure(alerts=[{"url": f"{receiver.url}?rto=1"}])
    assert daily.run(1, 0.1).verdict == "drift"
    assert (main(["publish"]), receiver.alerts) == (1, [])
    receiver.status = 200
    assert main(["publish"]) == 0
    daily.run(2, 0.1)
    assert titles(receiver) == ["Drift"]


def test_a_source_that_is_still_being_written(daily, home, tmp_path):
    orders(50_000, 1).to_csv(growing := tmp_path / "growing.csv", index=False)
    line, stop = growing.read_text().splitlines(keepends=True)[1], Event()

    def keep_writing():
        with growing.open("a", buffering=1) as file:
            while not stop.wait(0.002):
                file.write(line)

    Thread(target=keep_writing).start()
    try:
        done = audit_process(daily, str(growing), "--no-mlflow")
    finally:
        stop.set()
    assert (done.returncode, "changed while it was being read" in done.stderr) == (1, True)
    assert (verdicts(home), list(home.glob("snapshots/*"))) == (["failed"], [])


def test_damaged_caches_are_rebuilt_and_a_damaged_snapshot_is_never_calm(daily, home):
    daily.configure(engines=["segments", "neighbourhoods"])
    first = daily.run(1, 0.6)
    for path in home.glob("products/*/*/arrays.npz"):
        path.write_bytes(path.read_bytes()[:40])
    assert daily.run(1, 0.6).summary == first.summary
    snapshot = home / "snapshots" / first.datasets["current"].digest / "data.parquet"
    content = snapshot.read_bytes()
    snapshot.write_bytes(content[:2000] + bytes(50) + content[2050:])
    with pytest.warns(UserWarning, match="lacks the look-up"):
        assert "is damaged" in daily.run(1, 0.6).error
    assert verdicts(home) == ["drift"]
    assert daily.run(1, 0.6).summary == first.summary


def test_a_run_folder_of_a_later_release_is_left_whole(daily, home):
    folder = Path(daily.run(1, 0.1).run_uri)
    for path in (folder / "run.json", folder / "plan.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    before = {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}
    done = subprocess.run([*DSDIFF, "step", folder, "finish"], capture_output=True, text=True, check=False)
    assert (done.returncode, "Upgrade dsdiff_ops" in done.stderr) == (1, True)
    assert main(["prune", "--keep-days", "0", "--keep-runs", "0"]) == 1
    assert before == {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}
