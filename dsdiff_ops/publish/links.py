"""Where people open MLflow, which can differ from where tasks reach it."""

import os

from dsdiff_ops.errors import without_secrets
from dsdiff_ops.store.tracking import Tracker

LOCAL_UI = "http://127.0.0.1:5000"


def chosen_ui_url(configured: str | None) -> str | None:
    url = configured or os.environ.get("DSDIFF_MLFLOW_UI")
    return without_secrets(url) if url else None


def ui_of(tracker: Tracker, configured: str | None) -> str:
    if not (url := chosen_ui_url(configured)):
        url = tracker.workspace_url() if tracker.is_databricks else tracker.address if tracker.is_server else LOCAL_UI
    return without_secrets(url).rstrip("/")


def link_to(tracker: Tracker, configured: str | None, experiment_id: str, run_id: str) -> str:
    base, run = ui_of(tracker, configured), f"experiments/{experiment_id}/runs/{run_id}"
    if tracker.is_databricks:
        return f"{base}/ml/{run}"
    return f"{base}/#/{run}/artifacts/report.html?workflowType=machine_learning"
