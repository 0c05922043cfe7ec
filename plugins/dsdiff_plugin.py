"""Adds the monitors' page, and a link to MLflow, to the Browse menu of the Airflow UI."""

from typing import Any, ClassVar
from urllib.parse import urlsplit

from airflow.configuration import conf
from airflow.plugins_manager import AirflowPlugin

from dsdiff_ops.publish.tracking import ui_url

_BASE_PATH = urlsplit(conf.get("api", "base_url", fallback="") or "").path.rstrip("/")


async def page(*request: Any) -> None:
    """Every task loads the plugins too, so the web libraries are imported only when the page is asked for."""
    from dsdiff_ops.airflow.page import app

    await app(*request)


class DsdiffPlugin(AirflowPlugin):
    name = "dsdiff"
    fastapi_apps: ClassVar[list[dict[str, Any]]] = [{"name": "dsdiff", "app": page, "url_prefix": "/dsdiff"}]
    # Each opens in a tab of its own: inside Airflow's frame, links to MLflow would be blocked.
    external_views: ClassVar[list[dict[str, Any]]] = [
        {"name": "Audits in MLflow", "href": ui_url(), "destination": "nav", "category": "browse"},
        {"name": "Monitors", "href": f"{_BASE_PATH}/dsdiff/", "destination": "nav", "category": "browse"},
    ]
