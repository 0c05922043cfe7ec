"""A monitor's runs as its page lists them, and their reports."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.model import UNFINISHED, Entry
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

    @classmethod
    def of(cls, home: Folder, journal: Journal, entry: Entry) -> "Listed":
        is_overtaken = entry.verdict == UNFINISHED and entry.at < journal.last_words.get(entry.interval.span, entry).at
        return cls(
            entry=entry,
            id=journal.id_of(entry),
            folder=home / "runs" / journal.folder_of(entry),
            outcome="withdrawn" if journal.is_withdrawn(entry) else outcome_of(entry),
            is_replaced=is_overtaken or journal.successor(entry) is not None,
        )

    @property
    def has_report(self) -> bool:
        return self.folder.has("report.html")

    @property
    def day(self) -> date:
        return self.entry.interval.labelled.date()

    @property
    def mlflow(self) -> str | None:
        with suppress(DsdiffError, ValueError):
            link = logged_link(Run(self.folder.uri))
            return link if link and link.startswith(("http://", "https://")) else None
        return None


def listed_runs(home: Folder, journal: Journal) -> list[Listed]:
    """The latest last."""
    return [Listed.of(home, journal, entry) for entry in journal.runs]
