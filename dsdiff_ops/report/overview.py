"""A monitor at a glance. It holds only what may be published."""

from dsdiff_ops.model import Data, Severity
from dsdiff_ops.monitor.incidents import replay
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.monitor.news import outcome_of
from dsdiff_ops.report.presenting import republished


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
                id=incident.id,
                text=republished(*incident.seen[-1], journal.redaction()).text,
                severity=incident.last.finding.payload.severity(incident.last.finding),
                first_seen=incident.first.interval.label,
                review=[str(decision) for decision in incident.decisions(journal.standing)],
            )
            for incident in replay(journal.entries)
            if incident.resolved is None
        ]
        return cls(monitor=journal.entries[-1].monitor, lead=journal.entries[-1].lead, runs=runs, open=still_open)
