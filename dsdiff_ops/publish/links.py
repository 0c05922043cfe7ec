"""Where people open MLflow, which can differ from where tasks reach it, and the monitors' pages."""

import logging
import os
import re
from contextlib import suppress
from urllib.parse import quote, urlencode

from dsdiff_ops.errors import DsdiffError, without_secrets
from dsdiff_ops.model import UNNAMED, Entry
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.runner import Run
from dsdiff_ops.store.tracking import Tracker

log = logging.getLogger(__name__)
LOCAL_UI = "http://127.0.0.1:5000"
_PAGES = "pages.json"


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


def note_pages(run: Run, configured: str | None, default: str | None = None) -> None:
    """Kept with the run, for an alert or a decision that comes later, from another shell."""
    if not (url := configured or os.environ.get("DSDIFF_PAGES_URL") or default):
        return
    if not re.fullmatch(r"https?://[^\s/]\S*", url):
        log.warning("Alerts get no link to the report alone, as the address of the pages starts with no http(s)://.")
        return
    base = without_secrets(url).partition("#")[0].rstrip("/")
    run.folder.write_record(_PAGES, {"url": quote(base, safe=":/%[]")})


def pages_of(run: Run) -> str | None:
    with suppress(DsdiffError):
        return (run.folder.read_record(_PAGES) or {}).get("url")
    return None


def monitor_page(run: Run, monitor: str) -> str | None:
    return (pages := pages_of(run)) and f"{pages}/monitor?{urlencode({'name': monitor})}"


def report_page(pages: str | None, journal: Journal, entry: Entry, run: Run) -> str | None:
    """The report alone, if the pages have it. MLflow shows one only within its own panels, or as a download."""
    is_listed = entry.monitor != UNNAMED and any(one.run == entry.run for one in journal.finished)
    if not (pages and is_listed and run.folder.has("report.html")):
        return None
    return f"{pages}/report?{urlencode({'monitor': entry.monitor, 'run': journal.id_of(entry)})}"
