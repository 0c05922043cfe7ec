"""A monitor's runs as its page lists them, and their reports."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime

from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.model import Entry, Interval
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.monitor.news import outcome_of
from dsdiff_ops.publish.tracking import logged_link
from dsdiff_ops.runner import Run
from dsdiff_ops.store.folder import Folder


@dataclass(frozen=True)
class Listed:
    entry: Entry
    id: str
    folder: Folder
    outcome: str
    is_replaced: bool  # by a later run of the same interval

    @property
    def day(self) -> date:
        return moment_of(self.entry.interval).date()

    @property
    def mlflow(self) -> str | None:
        with suppress(DsdiffError, ValueError):
            link = logged_link(Run(self.folder.uri))
            return link if link and link.startswith(("http://", "https://")) else None
        return None


def moment_of(interval: Interval) -> datetime:
    """By its label, which is a date in the monitor's zone also where the time column holds other numbers."""
    return datetime.fromisoformat(interval.label).replace(tzinfo=UTC)


def listed_runs(home: Folder, journal: Journal) -> list[Listed]:
    """The latest last."""
    last_word = {one.interval.span: one for one in journal.entries}
    return [
        Listed(
            entry=entry,
            id=journal.id_of(entry),
            folder=home / "runs" / journal.folder_of(entry),
            outcome="withdrawn" if journal.is_withdrawn(entry) else outcome_of(entry),
            is_replaced=entry.at < last_word.get(entry.interval.span, entry).at,
        )
        for entry in journal.runs
    ]
