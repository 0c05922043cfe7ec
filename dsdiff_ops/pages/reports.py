"""Serve a stored report by itself, with a way to its monitor's page, and with no way to act as its reader."""

import re

from fastapi.responses import HTMLResponse

from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.pages.host import RefusalError
from dsdiff_ops.pages.rendering import HEADERS, templates
from dsdiff_ops.pages.standing import Standing
from dsdiff_ops.store.folder import Folder

# The sandbox gives it an origin of its own, which has neither the login nor the server's storage.
_POLICY = (
    "sandbox allow-scripts allow-modals allow-downloads allow-popups allow-popups-to-escape-sandbox; "
    "default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'; form-action 'none'; "
    "base-uri 'none'; frame-ancestors 'self'; script-src "
)
_OWN_POLICY = re.compile(r'<meta http-equiv="Content-Security-Policy" content="([^"]*)"')
_BODY = re.compile(r"</head>\s*<body[^>]*>")


def served_report(home: Folder, monitor: Standing, journal: Journal, run: str, theme: str | None) -> HTMLResponse:
    """The run is looked up in the history, so the query never becomes a path."""
    # While a run is done again, its id leads to the attempt before.
    entries = (one for one in reversed(journal.finished) if run in (journal.id_of(one), one.run.partition("/")[2]))
    if (entry := next(entries, None)) is None:
        raise RefusalError(404, "This monitor has no such run, or the run has not finished.")
    if not (folder := home / "runs" / journal.folder_of(entry)).has("report.html"):
        raise RefusalError(404, f"The report of {entry.interval.label} is gone. It was probably pruned.")
    page = folder.read("report.html").decode(errors="replace")
    bar = templates().get_template("bar.html").render(monitor=monitor)
    page = _BODY.sub(lambda opening: opening[0] + bar, page, count=1)
    if theme in ("light", "dark"):
        page = page.replace("<html", f'<html data-theme="{theme}"', 1)
    own = _OWN_POLICY.search(page)
    hashes = " ".join(f"'{one}'" for one in re.findall(r"sha256-[\w+/=-]+", own[1] if own else ""))
    return HTMLResponse(page, headers=HEADERS | {"Content-Security-Policy": _POLICY + (hashes or "'none'")})
