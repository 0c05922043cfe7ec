"""Read what the pages need of every monitor's history, without replaying any whose status is still good."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Lock

from dsdiff_ops.errors import DsdiffError, without_secrets
from dsdiff_ops.model import Entry
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.monitor.questions import QUESTIONS, Question
from dsdiff_ops.runner.ownership import Declaration, declaration_in
from dsdiff_ops.runner.status import Status, renew_status, stamp_of, stored_status
from dsdiff_ops.store.folder import Folder

log = logging.getLogger(__name__)
_WAIT_SECONDS = 0.5  # for the statuses that must be worked out anew
_SMALL_HOME, _SMALL_HOMES_WAIT = 50, 30  # monitors and seconds: those that fit one page are listed whole
_REQUESTS_AT_ONCE = 32  # to an object store


@dataclass(frozen=True)
class History:
    name: str
    status: Status = field(default_factory=Status)
    declared: Declaration | None = None
    unfinished: list[Entry] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)  # paths

    @classmethod
    def of(cls, folder: Folder, present: list[str], status: Status) -> "History":
        journal, declared = Journal(folder), None
        with suppress(DsdiffError):  # it is of a later release
            declared = declaration_in(folder)
        started = list(journal.records("started", Entry)) if "started" in present else []
        questions = list(journal.records(QUESTIONS, Question)) if QUESTIONS in present else []
        names = status.monitor, declared.name if declared else None, *(one.monitor for one in started)
        name = next(filter(None, names), folder.path.rpartition("/")[2])
        unread = [*status.unread, *journal.unread, *["monitor.json"] * ("monitor.json" in present and not declared)]
        damage = [f"{without_secrets(folder.uri)}/{one}".rstrip("/") for one in unread]
        return cls(name, status, declared, [one for one in started if _is_news(one, status)], questions, damage)

    @property
    def dags(self) -> frozenset[str]:
        return frozenset([*self.status.dags, *(one.dag_id for one in self.unfinished if one.dag_id)])

    @property
    def dag(self) -> str | None:
        return self.status.dag or min(self.dags, default=None)


def _is_news(started: Entry, status: Status) -> bool:
    """A run that was killed stops mattering once a later one has ended."""
    if status.cadence is None or status.latest is None:
        return True
    is_of_later_data = not started.is_undated and started.interval.span > status.latest.interval.span
    return started.run not in status.withdrawn and (started.started > status.cadence.began or is_of_later_data)


class Histories:
    """A server has one. It remembers the statuses, so it also does without the right to store them."""

    def __init__(self) -> None:
        self._known: dict[str, Status] = {}
        self._renewals: dict[str, Future[Status]] = {}
        self._renewing, self._lock = ThreadPoolExecutor(1, "dsdiff-status"), Lock()

    def one(self, journal: Journal) -> History | None:
        """Not from the cache, as whoever asks goes on to read the journal anyway."""
        present = journal.folder.names()
        return History.of(journal.folder, present, self._renewed(journal)) if present else None

    def all(self, home: Folder) -> tuple[list[History], int]:
        """And the number of those that are still being read."""
        folders = [home / "history" / name for name in (home / "history").names()]
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            found = list((map if home.is_local else pool.map)(self._as_stored, folders))
        # Only now, as the replays would take the processor from that reading.
        void = [(one, self._renewal(one)) for one in found if isinstance(one, Folder)]
        wait = _SMALL_HOMES_WAIT if len(folders) <= _SMALL_HOME else _WAIT_SECONDS
        deadline, renewed = time.monotonic() + wait, []
        for folder, renewal in void:
            with suppress(TimeoutError):
                status = renewal.result(max(deadline - time.monotonic(), 0))
                renewed.append(History.of(folder, folder.names(), status))
        return [one for one in found if isinstance(one, History)] + renewed, len(void) - len(renewed)

    def _as_stored(self, folder: Folder) -> History | Folder | None:
        """The folder, if its status is void. Nothing, if it is no monitor's."""
        try:
            if not (present := folder.names()):
                return None
            return History.of(folder, present, status) if (status := self._status(folder, present)) else folder
        except OSError:
            return History(folder.path.rpartition("/")[2], damage=[without_secrets(folder.uri)])

    def _status(self, folder: Folder, present: list[str]) -> Status | None:
        stamp, status = stamp_of(folder, present), self._known.get(folder.uri)
        if (status is None or status.stamp != stamp) and (status := stored_status(folder, stamp)):
            self._known[folder.uri] = status
        return status

    def _renewal(self, folder: Folder) -> Future[Status]:
        with self._lock:
            if (renewal := self._renewals.get(folder.uri)) is None or renewal.done():
                renewal = self._renewals[folder.uri] = self._renewing.submit(self._renewed, Journal(folder))
            return renewal

    def _renewed(self, journal: Journal) -> Status:
        folder = journal.folder
        try:
            status = self._known[folder.uri] = renew_status(journal)
        except Exception as error:  # one history must not take the whole list down
            log.warning("The history in %s cannot be read (%s).", without_secrets(folder.uri), type(error).__name__)
            return Status(unread=[""])
        return status
