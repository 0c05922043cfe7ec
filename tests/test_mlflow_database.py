"""The home's own mlflow.db, and databases that are a user's."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from mlflow import MlflowClient
from mlflow.store.db.utils import InitialBase, _get_alembic_config
from sqlalchemy import create_engine

from dsdiff_ops.cli import main
from dsdiff_ops.config import Tracking
from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.publish.tracking import log_to_mlflow
from dsdiff_ops.store.folder import Folder
from dsdiff_ops.store.mlflow_database import make_ready, migrations
from dsdiff_ops.store.tracking import mlflow_client
from tests import servers
from tests.helpers import calm_pair, judge

# Processes that open the database side by side. Each gets its signal, unless that is 0, in the midst of the migration.
FIRST_RUNS = """
import multiprocessing, os, signal, sys, mlflow.store.tracking.sqlalchemy_store, sqlalchemy
from dsdiff_ops.store.home import default_home
from dsdiff_ops.store.tracking import mlflow_client

def first_run(number, stop):
    @sqlalchemy.event.listens_for(sqlalchemy.Engine, "after_cursor_execute")
    def interrupt(connection, cursor, statement, *_):
        if stop and statement.strip().startswith("DROP TABLE"):
            os.kill(os.getpid(), stop)

    try:
        mlflow_client(default_home()).create_experiment(f"run {number}")
    except KeyboardInterrupt:
        sys.exit(130)

signal.signal(signal.SIGINT, signal.default_int_handler)
for stops in ([signal.SIGINT], [signal.SIGKILL], [0, 0]):
    runs = [multiprocessing.get_context("fork").Process(target=first_run, args=one) for one in enumerate(stops)]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
        print(run.exitcode)
"""


def sql(file, script):
    with closing(sqlite3.connect(file)) as database, database:
        return [database.execute(statement).fetchall() for statement in script.split(";")][-1]


def experiments(home):
    return {one.name for one in mlflow_client(Folder.at(str(home))).search_experiments()}


@pytest.fixture(scope="module")
def older(tmp_path_factory):
    """A database of an earlier MLflow, with one experiment."""
    file = tmp_path_factory.mktemp("older") / "mlflow.db"
    InitialBase.metadata.create_all(create_engine(f"sqlite:///{file}"))
    revision = [script.revision for script in migrations().walk_revisions() if not script.is_merge_point][8]
    command.upgrade(_get_alembic_config(f"sqlite:///{file}"), revision)
    sql(file, "INSERT INTO experiments (experiment_id, name, lifecycle_stage) VALUES (7, 'kept', 'active')")
    return file


@pytest.fixture(scope="module")
def current(tmp_path_factory):
    make_ready(Folder.at(str(folder := tmp_path_factory.mktemp("current"))))
    return folder / "mlflow.db"


def placed(file, folder):
    folder.mkdir(exist_ok=True)
    return Path(shutil.copy(file, folder))


@pytest.mark.slow
def test_first_runs_that_are_stopped_or_come_at_once_leave_a_working_database(home):
    home.mkdir()
    done = subprocess.run([sys.executable, "-c", FIRST_RUNS], capture_output=True, text=True, timeout=240, check=True)
    assert done.stdout.split() == ["130", "-9", "0", "0"], done.stderr
    assert experiments(home) == {"Default", "run 0", "run 1"}
    assert [path.name for path in home.iterdir()] == ["mlflow.db"]


@pytest.mark.parametrize(
    "damage",
    [
        "SELECT 'none: MLflow was upgraded'",
        "ALTER TABLE experiments RENAME TO _alembic_tmp_experiments",  # a kill
        "DELETE FROM alembic_version",  # a second process that started over
    ],
)
def test_an_older_or_ruined_database_is_renewed_with_its_rows_and_a_backup(home, older, damage):
    sql(file := placed(older, home), damage)
    before = sql(file, "SELECT * FROM sqlite_master")
    assert experiments(home) == experiments(home) == {"Default", "kept"}
    (backup,) = home.glob("*.bak")
    assert sql(backup, "SELECT * FROM sqlite_master") == before


def test_what_is_not_ours_to_migrate_is_left_as_it_is(home, tmp_path, older, current, monkeypatch):
    later, garbled, users = placed(current, home), placed(current, tmp_path / "garbled"), placed(older, tmp_path / "u")
    sql(later, "UPDATE alembic_version SET version_num = 'of_next_year'")
    garbled.write_bytes(b"no database" * 500)
    contents = {file: file.read_bytes() for file in (later, garbled, users)}
    with pytest.raises(DsdiffError, match="later MLflow"):
        experiments(home)
    with pytest.raises(DsdiffError, match=r"garbled/mlflow\.db cannot be used .* move it aside"):
        experiments(garbled.parent)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{users}")
    with pytest.raises(DsdiffError, match="mlflow db upgrade"):
        experiments(home)
    assert {file: file.read_bytes() for file in contents} == contents


def test_a_copied_home_keeps_its_artifacts_to_itself(home, tmp_path, current, monkeypatch):
    placed(current, home)
    judge(*calm_pair(200), name="orders", mlflow=True)
    shutil.copytree(home, copy := tmp_path / "a copy")
    before = {path: path.stat().st_mtime_ns for path in home.rglob("*")}
    monkeypatch.setenv("DSDIFF_HOME", str(copy))
    log_to_mlflow(str(next(copy.glob("runs/*/*"))), Tracking())
    judge(*calm_pair(200), name="orders", mlflow=True)
    assert {path: path.stat().st_mtime_ns for path in home.rglob("*")} == before
    assert len([*copy.glob("mlartifacts/*/*/artifacts/report.html")]) == 2
    assert all(uri.startswith(copy.as_uri()) for (uri,) in sql(copy / "mlflow.db", "SELECT artifact_uri FROM runs"))


def test_a_decision_goes_to_the_homes_database_whatever_the_shell_names(home, tmp_path, current, monkeypatch):
    placed(current, home)
    calm_pair(200)[0].to_parquet(data := tmp_path / "data.parquet")
    judge(data, calm_pair(200)[1], name="orders", mlflow=True)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/another.db")
    assert main(["review", "orders", "--accept"]) == 0
    assert len(sql(home / "mlflow.db", "SELECT * FROM tags WHERE key = 'review'")) == 1
    assert not (tmp_path / "another.db").exists()


@pytest.mark.slow
def test_with_postgres_the_reports_lie_in_each_home(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with servers.postgres() as postgres:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := postgres.url().replace("://", "+psycopg://"))
        (client := MlflowClient(uri)).create_experiment("released")  # as the first release did: in ./mlruns
        for folder, name in ((home, "released"), (home, "orders"), (tmp_path / "staging", "orders")):
            monkeypatch.setenv("DSDIFF_HOME", str(folder))
            judge(*calm_pair(200), name=name, mlflow=True)
            run = client.search_runs([client.get_experiment_by_name(name).experiment_id])[0]
            assert run.info.artifact_uri.startswith(f"{folder.as_uri()}/mlartifacts/")
            assert "report.html" in [file.path for file in client.list_artifacts(run.info.run_id)]
    assert not (tmp_path / "mlruns").exists()
    assert not any(b"hunter2" in path.read_bytes() for path in home.rglob("*.json"))
