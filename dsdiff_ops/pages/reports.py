"""Serve a stored report by itself, with a way to its monitor's page, and with no way to act as its reader."""

import re

from fastapi.responses import HTMLResponse

from dsdiff_ops.model import Entry
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.pages.host import RefusalError
from dsdiff_ops.pages.rendering import HEADERS, templates
from dsdiff_ops.pages.rendering import page as rendered
from dsdiff_ops.pages.runs import Listed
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
    # A run that was merely repeated is not listed, but its alert links to it.
    if not (entry := _named(run, journal.finished, journal) or _named(run, journal.every_attempt(), journal)):
        raise RefusalError(404, "This monitor has no such run, or the run has not finished.")
    listed, counting = Listed.of(home, journal, entry), _in_place_of(entry, journal)
    known = {"monitor": monitor, "run": listed, "counting": counting and Listed.of(home, journal, counting)}
    if not listed.has_report:
        return rendered("pruned.html", 200, host=None, **known)
    page = listed.folder.read("report.html").decode(errors="replace")
    bar = templates().get_template("bar.html").render(**known)
    page = _BODY.sub(lambda opening: opening[0] + bar, page, count=1)
    if theme in ("light", "dark"):
        page = page.replace("<html", f'<html data-theme="{theme}"', 1)
    own = _OWN_POLICY.search(page)
    hashes = " ".join(f"'{one}'" for one in re.findall(r"sha256-[\w+/=-]+", own[1] if own else ""))
    return HTMLResponse(page, headers=HEADERS | {"Content-Security-Policy": _POLICY + (hashes or "'none'")})


def _named(run: str, entries: list[Entry], journal: Journal) -> Entry | None:
    """While a run is done again, its id leads to the attempt before."""
    named = (one for one in entries if run in (journal.id_of(one), one.run.partition("/")[2]))
    return max(named, key=lambda one: one.at, default=None)


def _in_place_of(entry: Entry, journal: Journal) -> Entry | None:
    """The run that counts, if this one does not. An attempt that failed early may not have known its interval."""
    if journal.is_withdrawn(entry):
        return journal.last_words.get(entry.interval.span)
    retries = (one for one in reversed(journal.entries) if one.run == entry.run and one.at > entry.at)
    return journal.successor(entry) or next(retries, None)
