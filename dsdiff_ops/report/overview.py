"""A monitor at a glance. It holds only what may be published."""

from pydantic import Field

from dsdiff_ops.model import Data, Entry, Severity
from dsdiff_ops.model.base import optional
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.monitor.news import outcome_of
from dsdiff_ops.monitor.scores import model_metrics, scored_by_run
from dsdiff_ops.report.presenting import republished


class PastRun(Data):
    id: str
    date: str
    outcome: str
    rows: int | None
    findings: int
    metrics: dict[str, float] = optional({})  # the model's, with what later labels added


class OpenFinding(Data):
    id: str
    text: str
    severity: Severity
    first_seen: str
    review: list[str]


class Overview(Data):
    monitor: str
    lead: str
    model: str | None = optional()  # how it is doing
    metric: str | None = optional()  # the one that is spoken of
    runs: list[PastRun]  # the latest last
    open: list[OpenFinding]
    damage: list[str] = optional([])  # records that could not be read
    latest: PastRun = Field(exclude=True)  # the one that says how things stand

    @classmethod
    def of(cls, journal: Journal, last: int) -> "Overview":
        scored = scored_by_run(journal.entries)

        def listed(entry: Entry) -> PastRun:
            folder = journal.folder_of(entry)
            return PastRun(
                id=journal.id_of(entry),
                date=entry.interval.label,
                outcome="withdrawn" if journal.is_withdrawn(entry) else outcome_of(entry),
                rows=entry.rows,
                findings=len(entry.sightings),
                metrics=model_metrics(scored[folder]) if folder in scored else {},
            )

        still_open = [
            OpenFinding(
                id=incident.id,
                text=republished(*incident.seen[-1], journal.redaction()).text,
                severity=incident.last.finding.payload.severity(incident.last.finding),
                first_seen=incident.first.interval.label,
                review=[str(decision) for decision in incident.decisions(journal.standing)],
            )
            for incident in journal.incidents
            if incident.resolved is None
        ]
        latest = journal.latest_of(journal.runs) or journal.runs[-1]
        metric = next(
            (one.health.metric for one in reversed(journal.entries) if one.health and one.health.metric), None
        )
        model = {"model": latest.health and str(latest.health), "metric": metric}
        runs = {"runs": [*map(listed, journal.runs[-last:])], "latest": listed(latest), "damage": journal.damage}
        return cls(monitor=latest.monitor, lead=latest.lead, open=still_open, **runs, **model)
