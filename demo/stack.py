"""Real Airflow and MLflow on 127.0.0.1, with all their state in one folder."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from dsdiff_ops.store.folder import Folder
from dsdiff_ops.store.mlflow_database import make_ready

PROJECT = Path(__file__).resolve().parent.parent
_START_SECONDS = 240


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _check_free(port: int, variable: str) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        raise RuntimeError(f"Port {port} is in use. Set {variable} to a free one.") from None


def _answers(url: str) -> bool:
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5):
            return True
    except OSError:
        return False


@dataclass
class Stack:
    home: Path
    airflow_port: int = 8080
    mlflow_port: int = 5000
    extra_environment: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_environment(cls) -> "Stack":
        home = Path(os.environ.get("DSDIFF_HOME") or ".dsdiff").resolve()
        return cls(home, int(os.environ.get("AIRFLOW_PORT", 8080)), int(os.environ.get("MLFLOW_PORT", 5000)))

    @property
    def airflow_url(self) -> str:
        return f"http://127.0.0.1:{self.airflow_port}"

    @property
    def mlflow_url(self) -> str:
        return f"http://127.0.0.1:{self.mlflow_port}"

    @property
    def tracking_uri(self) -> str:
        return f"sqlite:///{self.home}/mlflow.db"

    @property
    def passwords(self) -> Path:
        return self.home / "airflow" / "passwords.json"

    @property
    def environment(self) -> dict[str, str]:
        # The caller's own Airflow and MLflow settings would send this stack's state somewhere else.
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("AIRFLOW__", "MLFLOW_"))}
        return inherited | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]),
            "DO_NOT_TRACK": "1",
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_MODEL_CATALOG_URI": "",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "DSDIFF_HOME": str(self.home),
            "DSDIFF_MONITORS": str(self.home / "monitors"),
            "DSDIFF_MLFLOW_UI": self.mlflow_url,
            "AIRFLOW_HOME": str(self.home / "airflow"),
            "AIRFLOW__CORE__DAGS_FOLDER": str(PROJECT / "dags"),
            "AIRFLOW__CORE__PLUGINS_FOLDER": str(PROJECT / "plugins"),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "AIRFLOW__CORE__PARALLELISM": "2",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(self.passwords),
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{self.airflow_url}/execution/",
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW__API__PORT": str(self.airflow_port),
            "AIRFLOW__API__BASE_URL": self.airflow_url,
            **self.extra_environment,
        }

    def log(self, name: str) -> Path:
        (self.home / "logs").mkdir(parents=True, exist_ok=True)
        return self.home / "logs" / f"{name}.log"

    def run(self, name: str, *command: str, cwd: Path | None = None) -> bool:
        """Run a command to its end, with its output in the named log."""
        with self.log(name).open("w") as log:
            done = subprocess.run(command, env=self.environment, cwd=cwd or self.home, stdout=log, stderr=log)
        return done.returncode == 0

    def initialise(self) -> None:
        (self.home / "monitors").mkdir(parents=True, exist_ok=True)
        if not self.run("migrate", "airflow", "db", "migrate"):
            raise RuntimeError(f"Airflow's database could not be set up. See {self.log('migrate')}")
        if not self.passwords.exists():  # else Airflow makes one up and prints it in its log
            self.passwords.touch(0o600)
            self.passwords.write_text(json.dumps({"admin": secrets.token_urlsafe(12)}))

    @contextmanager
    def serving_mlflow(self) -> Iterator[None]:
        _check_free(self.mlflow_port, "MLFLOW_PORT")
        self.home.mkdir(parents=True, exist_ok=True)
        make_ready(Folder.at(str(self.home)))  # the server would migrate it with no lock, or refuse it
        options = ["--workers", "1", "--host", "127.0.0.1", "--port", str(self.mlflow_port)]
        with self._process(
            "mlflow", ["mlflow", "server", "--backend-store-uri", self.tracking_uri, *options]
        ) as server:
            self._wait("mlflow", server, f"{self.mlflow_url}/health")
            yield

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Not `airflow standalone`: its log servers listen on every interface."""
        _check_free(self.airflow_port, "AIRFLOW_PORT")
        with (
            self._process("api-server", ["airflow", "api-server"]) as server,
            self._process("dag-processor", ["airflow", "dag-processor"]),
            self.serving_mlflow(),
        ):
            self._wait("api-server", server, f"{self.airflow_url}/api/v2/version")  # the first tasks need it
            with self._process("scheduler", ["airflow", "scheduler", "--skip-serve-logs"]):
                yield

    @contextmanager
    def working(self) -> Iterator[subprocess.Popen[bytes]]:
        """A Celery worker that runs one task at a time."""
        options = ["--skip-serve-logs", "--concurrency", "1", "--celery-hostname", f"{self.home.name}@localhost"]
        with self._process("worker", ["airflow", "celery", "worker", *options]) as worker:
            yield worker

    def _wait(self, name: str, process: subprocess.Popen[bytes], url: str) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not _answers(url):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{name} did not start. See {self.log(name)}")
            time.sleep(0.5)

    @contextmanager
    def _process(self, name: str, command: list[str]) -> Iterator[subprocess.Popen[bytes]]:
        with self.log(name).open("w") as log:
            process = subprocess.Popen(
                command, env=self.environment, cwd=self.home, stdout=log, stderr=log, start_new_session=True
            )
        try:
            yield process
        finally:
            for stop in (signal.SIGTERM, signal.SIGKILL):
                with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, stop)
                    process.wait(10)
