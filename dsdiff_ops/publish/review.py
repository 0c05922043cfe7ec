"""Record what a person decided, and show it on the MLflow run."""

import logging
from contextlib import suppress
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
_RECENT_RUNS = 20


def decide(home: Folder, entry: Entry, **fields: Any) -> Decision:
    """The decision stands even if MLflow is down; `dsdiff publish` then shows it there later."""
    decision, pending = record(home, entry, **fields)
    if pending:
        show_in_mlflow(home, pending)
    return decision


def record(home: Folder, entry: Entry, **fields: Any) -> tuple[Decision, Pending | None]:
    """With the note in the outbox that MLflow has yet to hear of it."""
    decision = (journal := Journal.of(home, entry.monitor)).decide(entry, **fields)
    if (run := _messenger(Run.within(home, decision.run), journal)) is None:
        return decision, None
    logged = Logged.of(run)
    known = {"tracking": logged.settings, "tags": logged.tags}
    pending = Pending(run=run.identity, monitor=entry.monitor, to="mlflow", **known).as_noted(home)
    pending.note(home)
    return decision, pending


def _messenger(own: Run, journal: Journal) -> Run | None:
    """Logging any run again renews all that MLflow says of its monitor. So a recent one stands in for a pruned one."""
    recent = sorted(journal.finished, key=lambda one: one.at, reverse=True)[:_RECENT_RUNS]
    for run in [own, *(Run.within(own.home, one.run) for one in recent)]:
        with suppress(DsdiffError):  # a damaged record
            if Logged.of(run).run_id and run.folder.has("outcome.json"):
                return run
    if own.folder.has("mlflow.json"):
        log.warning("The decision stands, and MLflow shows it once the monitor's next run is logged there.")
    return None


def show_in_mlflow(home: Folder, pending: Pending) -> None:
    try:
        catch_up(Run.within(home, pending.run), pending)
        pending.strike(home)
    except DsdiffError as error:
        log.warning("%s The decision stands, and `dsdiff publish` shows it in MLflow later.", error)


def accept(home: Folder, entry: Entry, who: str, reason: str = "") -> Decision:
    return decide(home, entry, who=who, reason=reason, **acceptance(home, Journal.of(home, entry.monitor), entry))


def acceptance(home: Folder, journal: Journal, entry: Entry) -> dict[str, Any]:
    """The fields of the decision that makes this run's data the reference, if it can be."""
    if entry.verdict in ("pass", "fail"):
        raise InputError(f"{entry.monitor} is a gate, and synthetic data cannot become its reference.")
    if journal.successor(entry):
        raise InputError(f"A later run of {entry.interval.label} has replaced that data. Look at its report instead.")
    if entry.reference is None:
        raise InputError(f"The reference of {entry.monitor} was a DataFrame, which is always used. Pass the new one.")
    if not entry.digest or not snapshot_folder(home, entry.digest).has("manifest.json"):
        raise InputError(f"The run of {entry.interval.label} has no snapshot in the store. Accept another run.")
    return {"action": "accept", "digest": entry.digest, "reference": entry.reference}
