"""The way to MLflow."""

import logging
import os
from typing import Any

from dsdiff_ops.errors import DsdiffError, InputError
from dsdiff_ops.store.folder import Folder
from dsdiff_ops.store.home import default_home


def tracking_uri(home: Folder) -> str:
    if uri := os.environ.get("MLFLOW_TRACKING_URI"):
        return uri
    if not home.is_local:
        raise DsdiffError("DSDIFF_HOME is not on this machine, so it cannot hold mlflow.db. Set MLFLOW_TRACKING_URI.")
    return f"sqlite:///{home.path}/mlflow.db"


def _addresses(home: Folder) -> dict[str, str]:
    # By default the client waits for minutes on a server that is down, and the alert waits behind it.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "30")
    logging.getLogger("mlflow").setLevel(logging.ERROR)  # its warnings quote the tracking URI, password and all
    uri = tracking_uri(home)
    return {"tracking_uri": uri, "registry_uri": os.environ.get("MLFLOW_REGISTRY_URI") or uri}


def mlflow_client(home: Folder) -> Any:
    from mlflow import MlflowClient

    return MlflowClient(**_addresses(home))


def registry_home(home: Folder) -> Folder:
    """Where models are looked up without a server. A backtest or an unnamed audit works in a home of its own."""
    if os.environ.get("MLFLOW_TRACKING_URI"):
        return home
    if found := next((one for one in (home, default_home()) if one.has("mlflow.db")), None):
        return found
    raise InputError("The model cannot be looked up, as DSDIFF_HOME has no mlflow.db. Set MLFLOW_TRACKING_URI.")


def download(uri: str, folder: str, home: Folder) -> str:
    """The local path of a model, or of one of its files."""
    from mlflow.artifacts import download_artifacts

    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    addresses = _addresses(registry_home(home)) if uri.startswith(("models:", "runs:", "mlflow-artifacts:")) else {}
    return str(download_artifacts(uri, dst_path=folder, **addresses)) if ":" in uri else uri
