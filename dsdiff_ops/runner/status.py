"""What the list of monitors needs of a history, kept in status.json so that no page has to replay hundreds of them.

It is a cache. Its stamp covers the records' names, sizes and times, so a new or damaged one makes it void.
"""

import logging
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple, Self

from dsdiff_ops.errors import DsdiffError, describe
from dsdiff_ops.model import Data, Decision, Entry, Interval, Severity
from dsdiff_ops.model.base import FROM_JSON
from dsdiff_ops.monitor.cadence import Cadence
from dsdiff_ops.monitor.incidents import Incident
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.monitor.news import outcome_of
from dsdiff_ops.report.presenting import republished
from dsdiff_ops.store.folder import Folder, digest_of

log = logging.getLogger(__name__)
_RECORD = "status.json"
_VERSION = 2  # raise it when what a status says, or what it withholds, changes
_REPLAYED = ("entries", "rechecks", "decisions")  # not started/, which changes for every monitor at midnight
_WATCHED = 60  # each costs a system call; damage to an older record shows with the next run, or on the monitor's page
RECENT_RUNS = 30


class RecentRun(NamedTuple):
    id: str
    date: str
    outcome: str


class LatestRun(Data):
    id: str
    interval: Interval
    outcome: str
    lead: str
    rows: int | None
    model: str | None
    learning: bool
    accepted: bool

    @classmethod
    def of(cls, entry: Entry, journal: Journal) -> Self:
        now = journal.redaction()
        is_tightened = now != entry.redact and any(one.at > entry.at for one in journal.finished)
        return cls(
            id=journal.id_of(entry),
            interval=entry.interval,
            outcome=outcome_of(entry),
            lead=now.message(entry.lead) if now and is_tightened else entry.lead,
            rows=entry.rows,
            model=str(entry.health) if entry.health and not is_tightened else None,
            learning=entry.learning,
            accepted=journal.acceptance_of(entry) is not None,
        )


class OpenIncident(Data):
    id: str
    text: str
    severity: Severity
    since: str
    acknowledged: bool
    accepted: bool
    muted_until: datetime | None
    decisions: list[str]

    @classmethod
    def of(cls, incident: Incident, journal: Journal) -> Self:
        finding, decisions = incident.last.finding, incident.decisions(journal.standing)
        newest = journal.entries[-1].interval
        return cls(
            id=incident.id,
            text=republished(*incident.seen[-1], journal.redaction()).text,
            severity=finding.payload.severity(finding),
            since=incident.first.interval.label,
            acknowledged=any(one.action == "acknowledge" for one in decisions),
            accepted=incident.accepted_by(journal.standing, newest.but(revision=newest.revision + 1)) is not None,
            muted_until=max((one.until for one in decisions if one.until), default=None),
            decisions=[*map(str, decisions)],
        )

    def is_muted(self, now: datetime) -> bool:
        return self.muted_until is not None and now < self.muted_until

    def is_handled(self, now: datetime) -> bool:
        return self.acknowledged or self.accepted or self.is_muted(now)


class Status(Data):
    """It holds only what may be published."""

    stamp: str = ""
    monitor: str | None = None
    dags: list[str] = []  # all that ever ran it
    dag: str | None = None  # the one that ran it last
    latest: LatestRun | None = None
    recent: list[RecentRun] = []
    cadence: Cadence | None = None
    open: list[OpenIncident] = []
    withdrawn: list[str] = []  # runs
    on_the_reference: list[Decision] = []  # the latest acceptance, and the latest decision to keep it
    last_decision: str | None = None
    unread: list[str] = []

    @classmethod
    def of(cls, journal: Journal, stamp: str = "") -> Self:
        finished, latest = journal.finished, journal.latest_of(journal.finished)
        in_airflow = sorted((one for one in finished if one.dag_id), key=lambda one: one.at)
        return cls(
            stamp=stamp,
            monitor=finished[-1].monitor if finished else None,
            dags=sorted({one.dag_id for one in in_airflow if one.dag_id}),
            dag=in_airflow[-1].dag_id if in_airflow else None,
            latest=latest and LatestRun.of(latest, journal),
            recent=[
                RecentRun(journal.id_of(one), one.interval.label, outcome_of(one))
                for one in journal.entries[-RECENT_RUNS:]
            ],
            cadence=Cadence.of(finished) if finished else None,
            open=[OpenIncident.of(one, journal) for one in journal.incidents if one.resolved is None],
            withdrawn=[one.run for one in journal.standing if one.action == "withdraw"],
            on_the_reference=[
                *{one.action: one for one in journal.standing if one.action in ("accept", "keep")}.values()
            ],
            last_decision=str(journal.standing[-1]) if journal.standing else None,
            unread=[name for name in journal.unread if name.partition("/")[0] in _REPLAYED],
        )


def stamp_of(history: Folder, present: Collection[str]) -> str:
    """`present` is what lies in the folder."""
    return digest_of(_VERSION, {name: (history / name).fingerprint(_WATCHED) for name in _REPLAYED if name in present})


def stored_status(history: Folder, stamp: str) -> Status | None:
    with suppress(OSError, ValueError, DsdiffError):
        record = history.record_in(_RECORD, history.read(_RECORD))
        return Status.model_validate(record, context=FROM_JSON) if record.get("stamp") == stamp else None
    return None


def renew_status(journal: Journal) -> Status:
    """The journal must not have read anything yet: a record that arrives after the stamp then makes the status void."""
    history = journal.folder
    status = Status.of(journal, stamp_of(history, history.names()))
    try:
        if status != stored_status(history, status.stamp):
            history.write_record(_RECORD, status.model_dump(mode="json"))
    except (OSError, DsdiffError) as error:
        log.debug("The status of %s was not stored (%s).", status.monitor, describe(error))
    return status
