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
from dsdiff_ops.store.home import monitor_folder

log = logging.getLogger(__name__)
_WAIT_SECONDS = 0.5  # for the statuses that must be worked out anew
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
    def of(cls, folder: Folder, status: Status) -> "History":
        journal, declared, present = Journal(folder), declaration_in(folder), folder.names()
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
    """A server has one. It also keeps the statuses that it could not store, as when it may not write to the home."""

    def __init__(self) -> None:
        self._renewing = ThreadPoolExecutor(1, "dsdiff-status")
        self._renewed: dict[str, Future[Status]] = {}
        self._lock = Lock()

    def one(self, home: Folder, name: str) -> History | None:
        folder = monitor_folder(home, name)
        return History.of(folder, self._stored(folder) or _renewed(folder)) if name and folder.names() else None

    def all(self, home: Folder) -> tuple[list[History], int]:
        """And the number of those that are still being read."""
        folders = [home / "history" / name for name in (home / "history").names()]
        with ThreadPoolExecutor(1 if home.is_local else _REQUESTS_AT_ONCE) as pool:
            found = list(pool.map(self._as_stored, folders))
        # Only now, as the replays would take the processor from that reading.
        void = [(folder, self._renewal(folder)) for folder, one in zip(folders, found, strict=True) if one is None]
        histories, deadline = [one for one in found if one], time.monotonic() + _WAIT_SECONDS
        for folder, renewal in void:
            with suppress(TimeoutError):
                histories.append(History.of(folder, renewal.result(max(deadline - time.monotonic(), 0))))
        return histories, len(folders) - len(histories)

    def _as_stored(self, folder: Folder) -> History | None:
        try:
            return History.of(folder, status) if (status := self._stored(folder)) else None
        except (OSError, DsdiffError):
            return History(folder.path.rpartition("/")[2], damage=[without_secrets(folder.uri)])

    def _stored(self, folder: Folder) -> Status | None:
        stamp = stamp_of(folder)
        if (renewal := self._renewed.get(folder.uri)) and renewal.done() and renewal.result().stamp == stamp:
            return renewal.result()
        return stored_status(folder, stamp)

    def _renewal(self, folder: Folder) -> Future[Status]:
        with self._lock:
            if (renewal := self._renewed.get(folder.uri)) is None or renewal.done():
                renewal = self._renewed[folder.uri] = self._renewing.submit(_renewed, folder)
            return renewal


def _renewed(folder: Folder) -> Status:
    try:
        return renew_status(folder)
    except Exception as error:  # one history must not take the whole list down
        log.warning("The history in %s cannot be read (%s).", without_secrets(folder.uri), type(error).__name__)
        return Status(unread=[""])
