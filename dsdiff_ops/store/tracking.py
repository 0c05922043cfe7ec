"""The way to MLflow."""

import logging
import os
from typing import Any

from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.store.folder import Folder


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


def download(uri: str, folder: str, home: Folder) -> str:
    """The local path of a model, or of one of its files."""
    from mlflow.artifacts import download_artifacts

    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    return str(download_artifacts(uri, dst_path=folder, **_addresses(home))) if ":" in uri else uri
