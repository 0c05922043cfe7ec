"""The way to MLflow."""

import logging
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from dsdiff_ops.errors import DsdiffError, InputError, describe, without_secrets
from dsdiff_ops.store import mlflow_database
from dsdiff_ops.store.folder import Folder
from dsdiff_ops.store.home import default_home

IN_THE_HOME = mlflow_database.FILE  # the address of a home's own database, wherever that home is
_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
_ABSENT = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")


@dataclass(frozen=True)
class Tracker:
    """An MLflow: a server, a user's database or, without a `uri`, the home's own."""

    home: Folder
    uri: str | None = field(default=None, repr=False)

    @classmethod
    def configured(cls, home: Folder) -> Self:
        return cls(home, os.environ.get("MLFLOW_TRACKING_URI") or None)

    @property
    def is_own(self) -> bool:
        return self.uri is None or (self.home.is_local and self._file == self._own_file)

    @property
    def is_databricks(self) -> bool:
        return self._scheme == "databricks"

    @property
    def is_server(self) -> bool:
        return self._scheme in ("http", "https")

    @property
    def is_database(self) -> bool:
        return self.uri is None or self._scheme in _DATABASES

    @property
    def exists(self) -> bool:
        """Whether it can be opened without creating a file."""
        if self.uri is None:
            return self.home.is_local and self._own_file.exists()
        return self._file is None or self._file.exists()

    @property
    def address(self) -> str:
        """For records and messages: it has no login, and means the same in any working directory."""
        if self.is_own:
            return IN_THE_HOME
        return f"sqlite:///{self._file}" if self._file else without_secrets(self.uri or "").rstrip("/")

    @property
    def _scheme(self) -> str:
        return (self.uri or "").partition(":")[0].partition("+")[0].lower()

    @property
    def _file(self) -> Path | None:
        if self._scheme != "sqlite" or ":///" not in (self.uri or ""):
            return None
        from sqlalchemy import make_url

        return Path(make_url(self.uri or "").database or "").resolve()

    @property
    def _own_file(self) -> Path:
        return Path(self.home.path, mlflow_database.FILE).resolve()

    def client(self) -> Any:
        from mlflow import MlflowClient

        return MlflowClient(**self.opened())

    def opened(self) -> dict[str, str | None]:
        """Make it ready for use, and give the arguments by which MLflow finds it."""
        import mlflow  # noqa: F401  (it sets its logger's level as it is imported)

        # By default the client waits for minutes on a server that is down, and the alert waits behind it.
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "30")
        os.environ.setdefault("MLFLOW_DATABRICKS_ENDPOINT_HTTP_RETRY_TIMEOUT", "30")
        logging.getLogger("mlflow").setLevel(logging.ERROR)  # its warnings quote the tracking URI, password and all
        uri = self.uri or self._own_uri()
        if self.is_own:
            mlflow_database.make_ready(self.home)
        elif self.is_database:
            self._check_schema(uri)
        elif self._workspace_in_the_environment:
            _knock(self._workspace_in_the_environment)
        # Databricks has a default of its own, Unity Catalog.
        registry = os.environ.get("MLFLOW_REGISTRY_URI") or (None if self.is_databricks else uri)
        return {"tracking_uri": uri, "registry_uri": registry}

    def _own_uri(self) -> str:
        from sqlalchemy import URL

        if not self.home.is_local:
            raise DsdiffError(
                "DSDIFF_HOME is not on this machine, so it cannot hold mlflow.db. Set MLFLOW_TRACKING_URI."
            )
        return URL.create("sqlite", database=f"{self.home.path}/{mlflow_database.FILE}").render_as_string()

    def _check_schema(self, uri: str) -> None:
        """MLflow's client would migrate it unasked, under the feet of its other users."""
        from mlflow.store.db.utils import _get_schema_version, create_sqlalchemy_engine

        if not self.exists:
            return
        engine = create_sqlalchemy_engine(uri)
        try:
            revision = _get_schema_version(engine)
        finally:
            engine.dispose()
        if revision not in (None, *mlflow_database.migrations().get_heads()):
            raise DsdiffError(
                f"The database {self.address} is of another MLflow version, and is left as it is. Install that "
                "version, or back the database up and run `mlflow db upgrade`."
            )

    @property
    def _workspace_in_the_environment(self) -> str | None:
        host = os.environ.get("DATABRICKS_HOST") if self.uri == "databricks" else None
        return host and (host if "://" in host else f"https://{host}")

    def workspace_url(self) -> str:
        """Of Databricks, whose tracking URI names only a profile."""
        if self._workspace_in_the_environment:
            return self._workspace_in_the_environment
        from mlflow.utils.databricks_utils import get_databricks_host_creds, get_workspace_url

        return str(get_workspace_url() or get_databricks_host_creds(self.uri).host)


def _knock(workspace: str) -> None:
    """Databricks' client tries a workspace that is down for five minutes, and no variable shortens that."""
    import requests

    with suppress(requests.exceptions.SSLError):  # it answers, and the client may trust other certificates
        requests.head(workspace, timeout=30)


def mlflow_client(home: Folder) -> Any:
    return Tracker.configured(home).client()


def registry_home(home: Folder) -> Folder:
    """Where models are looked up without a server. A backtest or an unnamed audit works in a home of its own."""
    if os.environ.get("MLFLOW_TRACKING_URI"):
        return home if home.has(mlflow_database.FILE) else default_home()  # the URI can name that one's database
    if found := next((one for one in (home, default_home()) if one.has(mlflow_database.FILE)), None):
        return found
    raise InputError("The model cannot be looked up, as DSDIFF_HOME has no mlflow.db. Set MLFLOW_TRACKING_URI.")


def unreadable(what: str, error: Exception) -> DsdiffError:
    """Only what is absent is bad input. An outage is worth a retry."""
    is_absent = getattr(error, "error_code", None) in _ABSENT or isinstance(error, FileNotFoundError)
    return (InputError if is_absent else DsdiffError)(
        f"{without_secrets(what)} cannot be read from MLflow ({describe(error)}). Check its name, and the server."
    )


def download(uri: str, folder: str, home: Folder) -> str:
    """The local path of a model, or of one of its files."""
    from mlflow.artifacts import download_artifacts

    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    is_tracked = uri.startswith(("models:", "runs:", "mlflow-artifacts:"))
    addresses = Tracker.configured(registry_home(home)).opened() if is_tracked else {}
    return str(download_artifacts(uri, dst_path=folder, **addresses)) if ":" in uri else uri
