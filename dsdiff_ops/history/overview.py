"""A monitor at a glance. It holds only what may be published."""

from dsdiff_ops.history.journal import Journal
from dsdiff_ops.history.meaning import severity
from dsdiff_ops.history.news import outcome_of
from dsdiff_ops.history.threads import replay
from dsdiff_ops.model import Data, Severity


class PastRun(Data):
    id: str
    date: str
    outcome: str
    rows: int | None
    findings: int


class OpenFinding(Data):
    id: str
    text: str
    severity: Severity
    first_seen: str
    review: list[str]


class Overview(Data):
    monitor: str
    lead: str
    runs: list[PastRun]  # the latest last
    open: list[OpenFinding]

    @classmethod
    def of(cls, journal: Journal, last: int) -> "Overview":
        runs = [
            PastRun(
                id=entry.run.partition("/")[2],
                date=entry.interval.label,
                outcome=outcome_of(entry),
                rows=entry.rows,
                findings=len(entry.sightings),
            )
            for entry in journal.entries[-last:]
        ]
        still_open = [
            OpenFinding(
                id=thread.id,
                text=thread.last.text,
                severity=severity(thread.last.finding),
                first_seen=thread.first.interval.label,
                review=[str(decision) for decision in thread.decisions(journal.standing)],
            )
            for thread in replay(journal.entries)
            if thread.resolved is None
        ]
        return cls(monitor=journal.entries[-1].monitor, lead=journal.entries[-1].lead, runs=runs, open=still_open)
