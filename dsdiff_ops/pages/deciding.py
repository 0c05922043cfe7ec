"""Take a decision that was made on a monitor's page."""

import hmac
import logging
from datetime import UTC, date, datetime
from threading import Lock
from typing import Any, Literal

from pydantic import BaseModel, Field

from dsdiff_ops.errors import InputError, describe
from dsdiff_ops.model import Decision, Entry
from dsdiff_ops.model.interval import as_moment
from dsdiff_ops.model.wording import joined, printable
from dsdiff_ops.monitor.incidents import incident_named
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.pages.host import Host, RefusalError
from dsdiff_ops.pages.standing import Standing
from dsdiff_ops.publish.outbox import Pending
from dsdiff_ops.publish.review import acceptance, record
from dsdiff_ops.store.folder import Folder, digest_of

log = logging.getLogger(__name__)
LONGEST_REASON = 500
_one_at_a_time = Lock()


class Form(BaseModel):
    token: str = ""
    action: Literal["acknowledge", "mute", "accept", "keep", "undo"]
    target: str  # the id of an incident, a run or a decision
    seen: int = Field(ge=0)  # how many decisions the page showed
    shown: float = Field(ge=0, lt=1e11)  # and when, in seconds since 1970
    reason: str = Field("", max_length=LONGEST_REASON)
    until: str = ""


def token_for(host: Host, monitor: str) -> str:
    return hmac.new(host.secret, digest_of("dsdiff", host.who, monitor).encode(), "sha256").hexdigest()


def objection(host: Host, monitor: Standing, is_on_the_reference: bool = False) -> str | None:
    """Why this person may not decide."""
    if not host.may("edit", monitor.deployment.dags):
        return f"Deciding needs the right to edit {'its' if monitor.deployment.dags else 'every'} DAG."
    for names in (monitor.deployment.approvers, *(one.approvers for one in monitor.waiting)):
        if is_on_the_reference and host.has_logins and names and host.who not in names:
            return f"Only {joined(names, 'or', len(names))} may decide on the reference."
    return None


def take(home: Folder, host: Host, monitor: Standing, form: Form) -> tuple[Decision, Pending | None]:
    """A form that is sent twice gives one decision. Two servers that get it at once write the same file."""
    name = monitor.history.name
    if not hmac.compare_digest(form.token.encode(), token_for(host, name).encode()):
        raise RefusalError(403, "This form is out of date, so nothing was recorded. Reload the page and try again.")
    with _one_at_a_time:
        journal = Journal.of(home, name)
        concerned = [form.action, *(one.action for one in journal.decisions if one.id == form.target)]
        if reason := objection(host, monitor, bool({"accept", "keep"} & {*concerned})):
            raise RefusalError(403, reason)
        own_id = digest_of(name, host.who, form.model_dump(exclude={"token", "shown"}))[:8]
        if earlier := next((one for one in journal.decisions if one.id == own_id), None):
            return earlier, None
        if isinstance(found := _ACTIONS[form.action](home, monitor, journal, form), Decision):
            return found, None
        entry, fields = found
        by = {"id": own_id, "who": host.who, "reason": printable(form.reason).strip()}
        decision, pending = record(home, entry, **{"action": form.action} | by | fields)
        _answer_approvals(host, monitor, journal, decision)
    return decision, pending


Outcome = Decision | tuple[Entry, dict[str, Any]]  # one that says it already, or what to record


def _on_an_incident(home: Folder, monitor: Standing, journal: Journal, form: Form) -> Outcome:
    if (incident := incident_named(form.target, journal.incidents)) is None:
        raise InputError("This monitor has no such incident. Reload its page.")
    until = _end_of_mute(form) if form.action == "mute" else None
    earlier = (one for one in incident.decisions(journal.standing) if one.action == form.action)
    alike = (one for one in earlier if not (until and one.until and one.until < until))  # a longer mute holds anyway
    entry, observation = incident.seen[-1]
    return next(alike, None) or (entry, {"sighting": observation, "until": until})


def _end_of_mute(form: Form) -> datetime:
    if not form.reason.strip():
        raise InputError("A mute needs a reason.")
    try:
        until = as_moment(date.fromisoformat(form.until))
    except ValueError:
        raise InputError("A mute needs an end. Write it as 2027-02-01.") from None
    if until <= datetime.now(UTC):
        raise InputError("A mute must end in the future. Choose a later date.")
    return until


def _on_the_reference(home: Folder, monitor: Standing, journal: Journal, form: Form) -> Outcome:
    entry = next((one for one in journal.finished if journal.id_of(one) == form.target), None)
    if entry is None or journal.is_withdrawn(entry):
        raise InputError("That run was withdrawn or done again. Reload the monitor's page.")
    if any(one.action == "accept" and one.run != entry.run for one in journal.decisions[form.seen :]):
        raise InputError("Someone accepted other data meanwhile. Reload the monitor's page, and look again.")
    if entry.at > (shown := datetime.fromtimestamp(form.shown, UTC)):
        raise InputError("That run was done again meanwhile. Reload the monitor's page, and look at its new report.")
    accepted = journal.acceptance_of(entry)
    if form.action == "accept":
        if accepted:
            return accepted
        fields = acceptance(home, journal, entry)
        # A run's record is written a little after it ends, so its time alone can miss it.
        is_stale = entry is not latest_data(journal) or any(one.at > shown for one in journal.finished)
        if is_stale and not any(one.run == entry.run for one in monitor.waiting):
            raise InputError("Another run has finished meanwhile. Reload the monitor's page, and look again.")
        return entry, fields
    if accepted:
        raise InputError(f"{accepted}. Undo that to keep the old reference.")
    return entry, {}


def latest_data(journal: Journal) -> Entry | None:
    """The only run that a page offers to accept, unless an approval asks about another."""
    return next((one for one in reversed(journal.entries) if one.digest and not one.trouble), None)


def _undo(home: Folder, monitor: Standing, journal: Journal, form: Form) -> Outcome:
    if undoing := next((one for one in journal.decisions if one.undoes == form.target), None):
        return undoing
    if (undone := next((one for one in journal.standing if one.id == form.target), None)) is None or not journal.runs:
        raise InputError("No such decision stands. Reload the monitor's page.")
    return journal.runs[-1], {"undoes": undone.id, "run": undone.run}


_ACTIONS = {
    "acknowledge": _on_an_incident,
    "mute": _on_an_incident,
    "accept": _on_the_reference,
    "keep": _on_the_reference,
    "undo": _undo,
}


def _answer_approvals(host: Host, monitor: Standing, journal: Journal, decision: Decision) -> None:
    for question in (one for one in monitor.waiting if one.settled_by([decision])):
        question.but(relayed=decision.id).post(journal)
        try:
            host.answer(question, question.is_accepted_by(decision))
        except Exception as error:  # the decision stands, and the task finds it when its time is up
            question.post(journal)
            log.warning("The approval of %s still waits in Airflow (%s).", question.run, describe(error))
