import gc
import os
import sqlite3
from collections import Counter
from functools import cache

import pytest
from hypothesis import settings

import dsdiff_ops  # noqa: F401  (turns telemetry off before a test can import MLflow)
from demo.receiver import receiving
from dsdiff_ops.store import mlflow_database
from dsdiff_ops.store.connections import logging_kept

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # as the command does; with every library loaded, each full collection takes long
# These have few tests and take minutes. Started last, one would keep a worker busy long after the other is done.
LONGEST = ("test_airflow", "test_scheduler", "test_packaging", "test_faults", "test_pods", "test_airflow_intervals")
migrate = mlflow_database._migrate


def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        tests = Counter(item.path for item in items)
        items.sort(key=lambda item: (item.path.stem not in LONGEST, -tests[item.path], item.path))


def pytest_addoption(parser):
    parser.addoption("--celery", action="store_true", help="also run the test of Airflow's Celery executor")
    parser.addoption("--fab", action="store_true", help="also run the tests of approval under real auth managers")
    parser.addoption("--trino", action="store_true", help="also run the tests on a Trino server")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("MLFLOW_TRACKING", "DSDIFF_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DSDIFF_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def own_logging():
    """A test that imports Airflow would leave the next ones a handler on its closed stream."""
    with logging_kept():
        yield


@cache
def new_mlflow_database():
    migrate(database := sqlite3.connect(":memory:", check_same_thread=False))
    return database


@pytest.fixture(autouse=True)
def migrated_once(request, monkeypatch):
    """MLflow's migrations take over a second for each new home. Their own tests still run them."""

    def copy_or_migrate(draft):
        return migrate(draft) if mlflow_database._tables(draft) else new_mlflow_database().backup(draft)

    if request.path.stem != "test_mlflow_database":
        monkeypatch.setattr(mlflow_database, "_migrate", copy_or_migrate)


@pytest.fixture
def receiver():
    with receiving() as receiver:
        yield receiver


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Gives the folder of a tiny dinov2, whisper or wav2vec2."""
    from tests.media import tiny_model

    folder = tmp_path_factory.mktemp("models")
    return lambda kind: tiny_model(kind, folder)
