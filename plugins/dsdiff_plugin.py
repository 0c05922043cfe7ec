"""Adds MLflow, where audits are reviewed, to the Browse menu of the Airflow UI."""

from typing import Any, ClassVar

from airflow.plugins_manager import AirflowPlugin

from dsdiff_ops.publish.tracking import ui_url


class DsdiffPlugin(AirflowPlugin):
    name = "dsdiff"
    external_views: ClassVar[list[dict[str, Any]]] = [
        {"name": "Audits in MLflow", "href": ui_url(), "destination": "nav", "category": "browse"}
    ]
