"""The routes. Whatever goes wrong is told in a sentence on a page."""

from collections.abc import Callable
from threading import Lock
from typing import Annotated
from urllib.parse import parse_qsl, urlsplit

from fastapi import BackgroundTasks, Depends, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse, Response
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from dsdiff_ops.errors import DsdiffError, InputError, describe
from dsdiff_ops.pages import deciding, detail
from dsdiff_ops.pages.histories import Histories
from dsdiff_ops.pages.host import Host, RefusalError
from dsdiff_ops.pages.listing import counts, find_monitor, list_monitors
from dsdiff_ops.pages.paging import Page
from dsdiff_ops.pages.rendering import HEADERS, link, page
from dsdiff_ops.pages.reports import served_report
from dsdiff_ops.publish.outbox import Pending
from dsdiff_ops.publish.review import show_in_mlflow
from dsdiff_ops.store.folder import Folder
from dsdiff_ops.store.home import default_home

_MONITORS_A_PAGE = 50
_LONGEST_FORM = 20_000


def make_app(host_of: Callable[..., Host], login_url: Callable[[Request], str] | None = None) -> FastAPI:
    """`host_of` is a FastAPI dependency, which refuses whoever may not enter."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)  # the API's own documentation would need no login
    histories, on_their_way, logging_in_turn = Histories(), list[Pending](), Lock()
    hosted = Depends(host_of)

    @app.get("/")
    def monitors(
        q: str = "", show: str = "", number: Annotated[int, Query(alias="page")] = 1, host: Host = hosted
    ) -> Response:
        listing = list_monitors(default_home(), host, histories, on_their_way)
        found = listing.matching(q)
        shown = Page.of([one for one in found if show in ("", one.group)], number, _MONITORS_A_PAGE)
        return page("monitors.html", host=host, listing=listing, shown=shown, counts=counts(found), q=q, show=show)

    @app.get("/monitor")
    def monitor(view: Annotated[detail.View, Query()], host: Host = hosted) -> Response:
        found, journal = find_monitor(home := default_home(), host, histories, view.name, on_their_way)
        return page("monitor.html", host=host, **detail.content(home, host, found, journal, view))

    @app.get("/report")
    def report(monitor: str, run: str, request: Request, themed: bool = False, host: Host = hosted) -> Response:
        theme = request.cookies.get("dsdiff_theme")
        if host.home_url and theme is None and not themed and "text/html" in request.headers.get("accept", ""):
            return page("theming.html", host=host, report=link("report", monitor=monitor, run=run, themed=1))
        found, journal = find_monitor(home := default_home(), host, histories, monitor)
        return served_report(home, found, journal, run, theme)

    @app.post("/monitor")
    def decide(
        name: str,
        request: Request,
        later: BackgroundTasks,
        host: Host = hosted,
        *,
        body: Annotated[bytes, Depends(_body)],
    ) -> Response:
        _check_origin(request, host)
        found, _ = find_monitor(home := default_home(), host, histories, name)
        decision, pending = deciding.take(home, host, found, _form(body))
        if pending:  # MLflow may be slow or down, and nobody should wait for it
            on_their_way.append(pending)
            later.add_task(tell_mlflow, home, pending)
        return RedirectResponse(link("monitor", name=name, done=decision.id), 303, HEADERS)

    def tell_mlflow(home: Folder, pending: Pending) -> None:
        try:
            with logging_in_turn:  # its login lies in the environment meanwhile
                show_in_mlflow(home, pending)
        finally:
            on_their_way.remove(pending)

    def refuse(request: Request, error: Exception) -> Response:
        refusal = _as_refusal(error)
        login = (
            login_url(request)
            if login_url and isinstance(error, HTTPException) and refusal.status in (401, 403)
            else None
        )
        if login and request.method == "GET" and "text/html" in request.headers.get("accept", ""):
            return RedirectResponse(login, 303, HEADERS)
        name = request.query_params.get("name" if request.method == "POST" else "monitor")
        return page("refusal.html", refusal.status, host=None, sentence=str(refusal), login=login, name=name)

    for kind in (RefusalError, HTTPException, RequestValidationError, DsdiffError, Exception):
        app.add_exception_handler(kind, refuse)
    return app


async def _body(request: Request) -> bytes:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _LONGEST_FORM:
            raise RefusalError(413, "That is too long for a decision. Shorten the reason.")
    return body


def _form(body: bytes) -> deciding.Form:
    try:
        return deciding.Form.model_validate(dict(parse_qsl(body.decode(errors="replace"))))
    except ValidationError as error:
        field = error.errors()[0]["loc"][0]
        raise InputError(f"Nothing was recorded, as the form's {field} is missing, wrong or too long.") from None


def _check_origin(request: Request, host: Host) -> None:
    """Browsers say where a form comes from. Other programs carry nobody's cookies, and still need the token."""
    if site := request.headers.get("sec-fetch-site"):
        is_own = site == "same-origin"
    else:
        origin = request.headers.get("origin")
        is_own = origin in (None, host.origin) or urlsplit(origin).netloc == request.headers.get("host")
    if not is_own:
        raise RefusalError(403, "This form came from another site, so nothing was recorded.")


def _as_refusal(error: Exception) -> RefusalError:
    match error:
        case RefusalError():
            return error
        case HTTPException(status_code=401 | 403):
            return RefusalError(error.status_code, "You are not logged in, or your login has expired.")
        case HTTPException():
            return RefusalError(error.status_code, "There is no such page.")
        case RequestValidationError():
            return RefusalError(400, "This link is incomplete or mistyped.")
        case DsdiffError():
            return RefusalError(400 if isinstance(error, InputError) else 500, describe(error))
    return RefusalError(500, "This page could not be made. The server's log has the cause.")
