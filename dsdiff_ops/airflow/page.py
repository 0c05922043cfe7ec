"""The monitors' page in Airflow's API server. A user sees a monitor only if they may read its DAGs."""

from typing import Annotated

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.base_user import BaseUser
from airflow.api_fastapi.core_api.security import get_user
from fastapi import Depends, FastAPI, HTTPException
from fastapi.responses import HTMLResponse

from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.publish.tracking import logged_link
from dsdiff_ops.report.overview import Overview
from dsdiff_ops.report.render import templates
from dsdiff_ops.runner import Run
from dsdiff_ops.store.folder import Folder, safe_name
from dsdiff_ops.store.home import default_home

_TREND_RUNS = 30
_POLICY = "default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'"
_HEADERS = {"Content-Security-Policy": _POLICY, "Cache-Control": "no-store"}

# Without the API's own documentation pages, which would need no login.
app = FastAPI(openapi_url=None, dependencies=[Depends(get_user)])


def readable_dags(user: Annotated[BaseUser, Depends(get_user)]) -> set[str]:
    return get_auth_manager().get_authorized_dag_ids(user=user)


Readable = Annotated[set[str], Depends(readable_dags)]


def _is_visible(journal: Journal, readable: set[str]) -> bool:
    dags = {entry.dag_id for entry in journal.runs if entry.dag_id}
    return bool(dags) and dags <= readable


def render_page(home: Folder, readable: set[str]) -> str:
    monitors = []
    for journal in (one for one in Journal.all(home) if _is_visible(one, readable)):
        overview = Overview.of(journal, _TREND_RUNS)
        monitors.append(
            (overview, logged_link(Run.within(home, f"{safe_name(overview.monitor)}/{overview.latest.id}")))
        )
    monitors.sort(key=lambda one: (not one[0].open and one[0].latest.outcome in ("no_drift", "pass"), one[0].monitor))
    return templates().get_template("monitors.html").render(monitors=monitors)


@app.get("/")
def monitors(readable: Readable) -> HTMLResponse:
    return HTMLResponse(render_page(default_home(), readable), headers=_HEADERS)


@app.get("/report")
def report(monitor: str, run: str, readable: Readable) -> HTMLResponse:
    """The run is looked up in the history, so the query never becomes a path."""
    journal = Journal.of(default_home(), monitor)
    for entry in journal.finished if _is_visible(journal, readable) else ():
        folder = Run.within(default_home(), journal.folder_of(entry)).folder if journal.id_of(entry) == run else None
        if folder and folder.has("report.html"):
            return HTMLResponse(folder.read("report.html"), headers=_HEADERS)
    raise HTTPException(404, "There is no such report, or it was pruned, or you may not read its DAG.")
