import gc
import os

import pytest
from hypothesis import settings

import dsdiff_ops  # noqa: F401  (turns telemetry off before a test can import MLflow)
from demo.receiver import receiving
from dsdiff_ops.store.connections import logging_kept

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # as the command does; with every library loaded, each full collection takes long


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
