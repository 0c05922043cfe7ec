"""All that a monitor's own page shows."""

from datetime import date, timedelta
from typing import Any

from pydantic import BaseModel

from dsdiff_ops.errors import InputError
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.pages.calendar import Months
from dsdiff_ops.pages.deciding import LONGEST_REASON, latest_data, objection, token_for
from dsdiff_ops.pages.host import Host
from dsdiff_ops.pages.incidents import Course, Ruling, courses, rulings
from dsdiff_ops.pages.paging import Page
from dsdiff_ops.pages.runs import Listed, listed_runs
from dsdiff_ops.pages.standing import Standing
from dsdiff_ops.pages.trends import trends
from dsdiff_ops.publish.review import acceptance
from dsdiff_ops.store.folder import Folder

_ROWS = 10
_MOST_POINTS = 400
_USUAL_MUTE = timedelta(days=7)


class View(BaseModel):
    """The query of the page."""

    name: str
    until: date | None = None  # the calendar's last month
    day: date | None = None  # only its runs are listed
    runs: int = 1  # these three are page numbers
    incidents: int = 1
    decisions: int = 1
    done: str = ""  # the decision that was just taken


def content(home: Folder, host: Host, monitor: Standing, journal: Journal, view: View) -> dict[str, Any]:
    runs, status = listed_runs(home, journal), monitor.history.status
    months = Months.of(runs, view.until) if runs else None
    by_id = {one.id: one for one in runs}
    still_open = {one.id: Course(one, journal) for one in journal.incidents if one.resolved is None}
    drawn = _drawn(runs, journal, months)
    main_trends, other_trends = trends(home, journal, [one.entry for one in drawn])
    return {
        "monitor": monitor,
        "view": view,
        "latest": by_id.get(status.latest.id) if status.latest else None,
        "open": [(one, still_open[one.id]) for one in monitor.incidents if one.id in still_open],
        "questions": [(one, run) for one in monitor.waiting if (run := by_id.get(one.run.partition("/")[2]))],
        "acceptable": _acceptable(home, journal, runs, monitor),
        "months": months,
        "trends": main_trends,
        "other_trends": other_trends,
        "is_gate": journal.is_gate,
        "drawn": drawn,
        "entries": journal.entries,
        "incidents": Page.of(courses(journal), view.incidents, _ROWS),
        "decisions": Page.of(rulings(journal), view.decisions, _ROWS),
        "runs": Page.of([one for one in reversed(runs) if view.day in (None, one.day)], view.runs, _ROWS),
        "done": next((Ruling(one, journal) for one in journal.decisions if one.id == view.done), None),
        "objection": objection(host, monitor),
        "reference_objection": objection(host, monitor, is_on_the_reference=True),
        "form": {
            "token": token_for(host, monitor.history.name),
            "seen": len(journal.decisions),
            "shown": monitor.now.timestamp(),
        },
        "mute": {"min": monitor.now.date() + timedelta(days=1), "value": monitor.now.date() + _USUAL_MUTE},
        "longest_reason": LONGEST_REASON,
    }


def _drawn(runs: list[Listed], journal: Journal, months: Months | None) -> list[Listed]:
    """The trends end where the calendar does."""
    last = max(months.shown) if months else date.max
    counting = {id(one) for one in journal.entries}
    return [one for one in runs if id(one.entry) in counting and one.day.replace(day=1) <= last][-_MOST_POINTS:]


def _acceptable(home: Folder, journal: Journal, runs: list[Listed], monitor: Standing) -> Listed | None:
    """The latest data, where it differs from the reference or there is none."""
    entry = latest_data(journal)
    if entry is None or journal.acceptance_of(entry) or any(one.run == entry.run for one in monitor.waiting):
        return None
    if entry.verdict == "no_drift" and not monitor.incidents:
        return None
    try:
        acceptance(home, journal, entry)
    except InputError:
        return None
    return next(one for one in runs if one.entry is entry)
