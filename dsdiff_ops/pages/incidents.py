"""A monitor's incidents from start to end, and the decisions on them, in words that may be published."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

from dsdiff_ops.model import Decision, Severity
from dsdiff_ops.monitor.incidents import Incident
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.report.presenting import republished


@dataclass(frozen=True)
class Course:
    """Of one incident."""

    incident: Incident
    journal: Journal

    @property
    def text(self) -> str:
        return republished(*self.incident.seen[-1], self.journal.redaction()).text

    @property
    def severity(self) -> Severity:
        return self.incident.last.finding.payload.severity(self.incident.last.finding)

    @property
    def report(self) -> str:
        """The id of the last run that reported it."""
        return self.journal.id_of(self.incident.seen[-1][0])

    @cached_property
    def decisions(self) -> list[Decision]:
        return self.incident.decisions(self.journal.standing)

    @property
    def extent(self) -> tuple[float, float]:
        """Where it starts among all the runs, and how many of them it lasts, as shares."""
        orders, ended = [one.interval.order for one in self.journal.entries], self.incident.resolved
        start = bisect_left(orders, self.incident.first.interval.order)
        end = bisect_left(orders, ended.interval.order) if ended else len(orders)
        return start / len(orders), max(end - start, 1) / len(orders)


@dataclass(frozen=True)
class Ruling:
    """A decision, and what became of it."""

    decision: Decision
    journal: Journal

    @property
    def undone(self) -> Decision | None:
        return next((one for one in self.journal.decisions if one.undoes == self.decision.id), None)

    @property
    def stands(self) -> bool:
        return self.decision in self.journal.standing

    @property
    def subject(self) -> str:
        seen = self.decision.sighting
        entry = next((one for one in reversed(self.journal.finished) if one.run == self.decision.run), None)
        if seen is None or entry is None:
            return f"The data of {self.decision.interval.label}"
        return republished(entry, seen, self.journal.redaction()).text


def courses(journal: Journal) -> list[Course]:
    """The open ones first, and then the latest."""
    ordered = sorted(journal.incidents, key=lambda one: (one.resolved is None, one.first.interval.order), reverse=True)
    return [Course(one, journal) for one in ordered]


def rulings(journal: Journal) -> list[Ruling]:
    """The latest first. An undoing is told with what it undid."""
    return [Ruling(one, journal) for one in reversed(journal.decisions) if one.action != "undo"]
