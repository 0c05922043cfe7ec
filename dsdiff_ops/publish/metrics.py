"""A report's figures, as the metrics of its MLflow run."""

import re
from contextlib import suppress
from typing import Any

from dsdiff_ops.config import policy_of
from dsdiff_ops.model import Report
from dsdiff_ops.store.folder import digest_of


def metric_key(key: str) -> str:
    """MLflow refuses most punctuation, and keys that are not tidy paths."""
    cleaned = "/".join(re.sub(r"[^\w\- ]", "_", part).strip() or "_" for part in key.split("/", 2))[:200]
    return cleaned if cleaned == key else f"{cleaned}-{digest_of(key)[:6]}"


def metrics_of(report: Report) -> dict[str, float]:
    metrics = {metric_key(key): figure for key, figure in report.metrics.items()}
    metrics |= {f"rows/{side}": dataset.rows for side, dataset in report.datasets.items()}
    return metrics | policy_of(report.is_gate).metrics(report)


def logged_model(client: Any, report: Report) -> str | None:
    """A version can outlive its logged model, or have it on another server."""
    from mlflow.exceptions import MlflowException

    model_id = report.model and report.model.model and report.model.model.model_id
    with suppress(MlflowException):
        return client.get_logged_model(model_id).model_id if model_id else None
    return None
