"""A mistake in one monitor, or the end of one process, harms nothing else."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from demo.stack import Stack
from dsdiff_ops import InputError, audit
from dsdiff_ops.cli import main
from dsdiff_ops.config import load_monitor
from dsdiff_ops.runner.ownership import owners_among
from tests.helpers import Daily, drifted_pair


@pytest.fixture
def daily(tmp_path, receiver):
    daily = Daily(tmp_path, receiver.url)
    daily.load(1, 0.1)
    return daily


MISTAKES = {
    "timezone: Europe/Berln": "timezone: unknown zone 'Europe/Berln'. Did you mean 'Europe/Berlin'?",
    "schedule: 0 0 31 2 *": "schedule: ",
    "schedule: ''": "schedule: ",
    "schedule: {assets: ['s3://b/bücher']}": "schedule: Airflow takes only ASCII",
    "schedule: '@daily'\nname: my orders": "name: ",
    "schedule: '@daily'\ncatchup: true": "catchup: ",
    "start_date: 2026-02-30": "start_date: ",
    "labels: {source: '{{ dss }}.csv', key: order_id}": "labels: the template has no 'dss'. Did you mean 'ds'?",
}


@pytest.mark.slow
def test_validate_names_the_file_and_the_key(tmp_path):
    (folder := tmp_path / "monitors").mkdir()
    for number, mistake in enumerate(MISTAKES):
        (folder / f"m{number}.yaml").write_text(f"source: a.csv\nmlflow: {{enabled: false}}\n{mistake}", "utf-8")
    (folder / "a.yaml").symlink_to("a.yaml")
    command, environment = [sys.executable, "-m", "dsdiff_ops", "validate", folder], Stack(tmp_path).environment
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert [one for number, one in enumerate(MISTAKES.values()) if f"m{number}.yaml: {one}" not in done.stdout] == []


def test_a_copied_file_takes_over_neither_the_name_nor_the_history(daily, home, tmp_path, capsys):
    daily.configure(name="sales")
    daily.run(1)
    (copy := tmp_path / "a.yaml").write_text(json.dumps(daily.keys | {"current": "baseline.parquet"}))
    before = sorted(home.rglob("*"))
    with pytest.raises(InputError, match=r"a\.yaml: name: 'sales' belongs to .*orders\.yaml"):
        audit(config=copy)
    assert sorted(home.rglob("*")) == before
    assert (main(["validate", str(tmp_path)]), "'sales' belongs to" in capsys.readouterr().out) == (2, True)
    daily.configure(targte="returned")
    assert owners_among([copy, daily.file])[0] == {"sales": daily.file}
    daily.file.unlink()  # so the file was only renamed
    assert audit(config=copy).monitor == load_monitor(copy).name


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_no_worker_outlives_a_run_that_is_stopped(daily, capsys, stop):
    daily.configure(engines=["segments", "influence", "map"], target="returned")
    command = [sys.executable, "-m", "dsdiff_ops", "audit", "--config", daily.file]
    with subprocess.Popen(command, env=os.environ | {"DSDIFF_WORKERS": "2"}, stderr=subprocess.DEVNULL) as run:
        workers = []
        while sum("LokyProcess" in " ".join(one.cmdline()) for one in workers) < 2:
            assert run.poll() is None
            time.sleep(0.2)
            workers = psutil.Process(run.pid).children()
        run.send_signal(stop)
    deadline = time.monotonic() + 30
    while (
        left := [one for one in workers if one.is_running() and one.status() != "zombie"]
    ) and time.monotonic() < deadline:
        time.sleep(0.2)
    for one in left:
        one.kill()
    assert left == []
    assert (main(["history"]), "orders: unfinished" in capsys.readouterr().out) == (0, True)


def verdict_with_workers():
    os.environ["DSDIFF_WORKERS"] = "2"
    return audit(*drifted_pair(400), engines=["segments", "cases"]).verdict


@pytest.mark.slow
def test_an_audit_in_a_daemon_process():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(verdict_with_workers) == "drift"


# Root may write anywhere, unless it gives up that right.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"] if os.geteuid() == 0 else []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("closed", "home", "options"),
    [(".", "new", []), ("home", "home", []), ("home/runs", "home", []), ("out", "home", ["--out", "out"])],
)
def test_a_read_only_folder_is_named(daily, tmp_path, closed, home, options):
    (work := tmp_path / "work").joinpath(closed).mkdir(parents=True)
    Path(work, closed).chmod(0o555)
    command = [*AS_A_USER, sys.executable, "-m", "dsdiff_ops", "audit", "--config", daily.file, *options]
    done = subprocess.run(
        command, cwd=work, env=os.environ | {"DSDIFF_HOME": home}, capture_output=True, text=True, check=False
    )
    assert (done.returncode, "PermissionError" in done.stderr) == (2, False), done.stderr
    assert f"The folder {(work / closed).resolve()}" in done.stderr


def test_an_alert_that_could_not_be_delivered_is_an_exit_code(daily, receiver):
    receiver.status, command = 500, ["audit", "--config", str(daily.file), "--no-mlflow", "--at", "2026-03-01"]
    assert [main(command), main([*command, "--fail-on-drift"]), main([*command, "--backfill"])] == [1, 3, 0]
    receiver.status = 200
    assert (main(command), len(receiver.alerts)) == (0, 1)
