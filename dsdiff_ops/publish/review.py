"""Record what a person decided, and show it on the MLflow run."""

import logging
from typing import Any

from dsdiff_ops.errors import DsdiffError, InputError
from dsdiff_ops.model import Decision, Entry
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.publish.catching_up import catch_up
from dsdiff_ops.publish.logged import Logged
from dsdiff_ops.publish.outbox import Pending
from dsdiff_ops.runner import Run
from dsdiff_ops.store.folder import Folder
from dsdiff_ops.store.home import snapshot_folder

log = logging.getLogger(__name__)


def decide(home: Folder, entry: Entry, **fields: Any) -> Decision:
    """The decision stands even if MLflow is down; `dsdiff publish` then shows it there later."""
    decision, pending = record(home, entry, **fields)
    if pending:
        show_in_mlflow(home, pending)
    return decision


def record(home: Folder, entry: Entry, **fields: Any) -> tuple[Decision, Pending | None]:
    """With the note in the outbox that MLflow has yet to hear of it."""
    decision = Journal.of(home, entry.monitor).decide(entry, **fields)
    run = Run.within(home, decision.run)
    if not (logged := Logged.of(run)).run_id:
        return decision, None
    known = {"tracking": logged.settings, "tags": logged.tags}
    pending = Pending(run=run.identity, monitor=entry.monitor, to="mlflow", **known).as_noted(home)
    pending.note(home)
    return decision, pending


def show_in_mlflow(home: Folder, pending: Pending) -> None:
    try:
        catch_up(Run.within(home, pending.run), pending)
        pending.strike(home)
    except DsdiffError as error:
        log.warning("%s The decision stands, and `dsdiff publish` shows it in MLflow later.", error)


def accept(home: Folder, entry: Entry, who: str, reason: str = "") -> Decision:
    return decide(home, entry, who=who, reason=reason, **acceptance(home, entry))


def acceptance(home: Folder, entry: Entry) -> dict[str, Any]:
    """The fields of the decision that makes this run's data the reference, if it can be."""
    if entry.verdict in ("pass", "fail"):
        raise InputError(f"{entry.monitor} is a gate, and synthetic data cannot become its reference.")
    if entry.reference is None:
        raise InputError(f"The reference of {entry.monitor} was a DataFrame, which is always used. Pass the new one.")
    if not entry.digest or not snapshot_folder(home, entry.digest).has("manifest.json"):
        raise InputError(f"The run of {entry.interval.label} has no snapshot in the store. Accept another run.")
    return {"action": "accept", "digest": entry.digest, "reference": entry.reference}
