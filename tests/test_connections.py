"""Airflow connections: how they are found, in a task and outside one, and what they mean to MLflow."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
from sqlalchemy import create_engine

from dsdiff_ops.errors import DsdiffError, InputError
from dsdiff_ops.store.connections import airflow_connection
from dsdiff_ops.store.mlflow_login import mlflow_login
from tests.helpers import drifted_pair

LOGIN = {"conn_type": "http", "login": "me", "password": "hunter2"}
VAULT = """
import os
from airflow.secrets import BaseSecretsBackend

class Vault(BaseSecretsBackend):
    def get_conn_value(self, conn_id, team_name=None):
        if os.path.exists("outage"):
            raise ConnectionError("no answer for the token hunter2")
"""
LATER_COMMANDS = """
import sqlite3
from dsdiff_ops.cli import main

main(["validate", "m.yaml"])
sqlite3.connect("airflow/airflow.db").execute("ALTER TABLE connection DROP COLUMN host")  # now each query fails
raise SystemExit(main(["publish"]))
"""


@pytest.fixture(autouse=True)
def airflow_home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AIRFLOW")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))


@pytest.mark.parametrize(
    ("connection", "uri"),
    [
        ("https://me:hunter2@mlflow.test", "https://mlflow.test"),
        ("https://me:hunter2@mlflow.test:8443/team/mlflow", "https://mlflow.test:8443/team/mlflow"),
        ("https://127.0.0.1:8443", "https://127.0.0.1:8443"),
        ("http://https://mlflow.test:8443", "https://mlflow.test:8443"),
        ("http://https%3A%2F%2Fmlflow.test", "https://mlflow.test"),
        ("http://mlflow.test:8443/https", "https://mlflow.test:8443"),
        ("http://mlflow.test:443", "https://mlflow.test:443"),
        ({"conn_type": "HTTPS", "host": "http://mlflow.test"}, "https://mlflow.test"),
        ({"host": "mlflow.test:443"}, "https://mlflow.test:443"),
        ({"host": "https://mlflow.test/mlflow/", "port": 8443}, "https://mlflow.test:8443/mlflow"),
        ({"host": "https://mlflow.test:8443", "port": 8443}, "https://mlflow.test:8443"),
        (LOGIN | {"host": "mlflow.test", "port": 5000}, "https://mlflow.test:5000"),
        ({"host": "me:hunter2@mlflow.test"}, "https://me:hunter2@mlflow.test"),
        (LOGIN | {"host": "http://mlflow.test", "port": 5000}, "http://mlflow.test:5000"),
        (LOGIN | {"host": "mlflow.test", "schema": "http"}, "http://mlflow.test"),
        ("http://me:hunter2@[::1]:5000", "http://[::1]:5000"),
        ("http://mlflow.test:5000", "http://mlflow.test:5000"),
        ({"host": "sqlite:////data/mlflow.db"}, "sqlite:////data/mlflow.db"),
        ({"host": "databricks://staging"}, "databricks://staging"),
    ],
)
def test_https_stays_https_and_no_guess_sends_a_password_in_clear(connection, uri, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AIRFLOW_CONN_TRACKING", connection if isinstance(connection, str) else json.dumps(connection))
    with mlflow_login("tracking"):
        assert os.environ["MLFLOW_TRACKING_URI"] == uri
    assert "MLFLOW_TRACKING_URI" not in os.environ


def test_a_connections_token_displaces_the_environments_login_for_a_while(monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_TRACKING", "https://:token@mlflow.test")
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "other")
    with mlflow_login("tracking"):
        assert (os.environ["MLFLOW_TRACKING_TOKEN"], os.environ.get("MLFLOW_TRACKING_USERNAME")) == ("token", None)
    assert (os.environ.get("MLFLOW_TRACKING_TOKEN"), os.environ["MLFLOW_TRACKING_USERNAME"]) == (None, "other")


@pytest.mark.parametrize(
    "connection", [{}, {"host": "mlflow.test:port"}, {"conn_type": "postgres", "host": "db.test"}], ids=str
)
def test_a_connection_that_names_no_server_is_refused(connection, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_TRACKING", json.dumps(LOGIN | connection))
    with pytest.raises(InputError, match="'tracking'"), mlflow_login("tracking"):
        pass


def test_in_a_task_an_outage_of_the_api_is_retried(monkeypatch):
    from airflow.sdk.execution_time import task_runner

    def send(_):
        raise ConnectionError

    monkeypatch.setattr(task_runner, "SUPERVISOR_COMMS", SimpleNamespace(send=send), raising=False)
    with pytest.raises(DsdiffError, match="is down") as caught:
        airflow_connection("hook")
    assert not isinstance(caught.value, InputError)


def add_to_airflows_database(folder, **fields):
    """With only the table that is read: `airflow db migrate` takes seconds."""
    from airflow.models import Connection

    folder.mkdir(exist_ok=True)
    with create_engine(f"sqlite:///{folder}/airflow.db").begin() as database:
        Connection.__table__.create(database)
        database.execute(Connection.__table__.insert().values(fields))


@pytest.mark.slow
def test_the_commands_read_airflows_database_and_tell_an_outage_from_a_typo(tmp_path, home, receiver, monkeypatch):
    def python(*arguments):
        done = subprocess.run([sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True, check=False)
        assert "hunter2" not in done.stdout + done.stderr
        return done

    (tmp_path / "vault.py").write_text(VAULT)
    monkeypatch.setenv("AIRFLOW__SECRETS__BACKEND", "vault.Vault")
    add_to_airflows_database(tmp_path / "airflow", conn_id="hook", conn_type="generic", password=receiver.url)
    for name, frame in zip("ab", drifted_pair(400), strict=True):
        frame.to_parquet(tmp_path / f"{name}.parquet")
    monitor = "reference: a.parquet\ncurrent: b.parquet\nengines: [segments]\nmlflow: {connection: tracking}\n"
    (tmp_path / "m.yaml").write_text(monitor + "alerts: [{connection: hook}]")

    (tmp_path / "outage").touch()
    audited = python("-m", "dsdiff_ops", "audit", "--config", "m.yaml", "--json")
    assert (json.loads(audited.stdout)["verdict"], len(receiver.alerts)) == ("drift", 1)
    assert "'tracking' could not be read (Vault: ConnectionError)" in audited.stderr

    (tmp_path / "outage").unlink()
    later = python("-c", LATER_COMMANDS)
    assert "ok      channel 1" in later.stdout
    assert "'tracking' does not exist" in later.stdout
    assert (later.returncode, "(MetastoreBackend: OperationalError)" in later.stderr) == (1, True)
    assert (len([*home.glob("outbox/*")]), (home / "mlflow.db").exists()) == (1, False)
