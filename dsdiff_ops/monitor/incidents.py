"""Replay the entries into incidents: one per finding, from the run that first saw it to the run that resolved it.

Nothing about an incident is stored. That is why a backfill, a rerun or two runs at once cannot leave it wrong.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from dsdiff_ops.model import Decision, Entry, Finding, Interval, Observation, Statistic
from dsdiff_ops.store.folder import digest_of

_REMEMBERED_FORMS = 3


@dataclass(eq=False)
class Incident:
    seen: list[tuple[Entry, Observation]] = field(default_factory=list)
    held: list[tuple[Entry, float | None]] = field(default_factory=list)  # not reported, but tested and still true
    resolved: Entry | None = None
    returned: bool = False  # it was resolved once, and came back
    quiet: int = 0  # the runs in a row that have found it gone

    @property
    def first(self) -> Entry:
        return self.seen[0][0]

    @property
    def last(self) -> Observation:
        return self.seen[-1][1]

    @property
    def id(self) -> str:
        return _id_of(*self.seen[0])

    def had_id(self, wanted: str) -> bool:
        """A backfill can move the first observation, and the id with it, after an alert has given the old one."""
        return any(_id_of(*one) == wanted for one in self.seen)

    def means(self, finding: Finding | None) -> bool:
        forms = self.seen[: -_REMEMBERED_FORMS - 1 : -1] + self.seen[:1]
        return finding is not None and any(observation.finding.means(finding) for _, observation in forms)

    def spans(self, interval: Interval) -> bool:
        return self.first.interval.order <= interval.order and (
            self.resolved is None or interval.order <= self.resolved.interval.order
        )

    def was(self, finding: Finding) -> bool:
        """Like `means`, for any form that it ever had."""
        return any(observation.finding.means(finding) for _, observation in reversed(self.seen))

    @property
    def own_statistics(self) -> list[Statistic]:
        """Those that must be sound again for it to be over."""
        return list(
            dict.fromkeys(
                one for _, seen in self.seen[-_REMEMBERED_FORMS:] for one in seen.finding.payload.own_statistics()
            )
        )

    def is_accepted(self, standing: Sequence[Decision], before: Interval) -> bool:
        """Whether a person made one of its windows the reference."""
        accepts = (one.interval for one in standing if one.action == "accept" and one.interval.span < before.span)
        return any(
            self.spans(one) and (self.resolved is None or one.order < self.resolved.interval.order) for one in accepts
        )

    def decisions(self, standing: Sequence[Decision]) -> list[Decision]:
        """An acknowledgement is of this incident. A mute also covers the finding's return."""
        return [
            one
            for one in standing
            if one.sighting and (one.action == "mute" or self.spans(one.interval)) and self.was(one.sighting.finding)
        ]

    def is_muted(self, standing: Sequence[Decision], now: datetime) -> bool:
        return any(one.until is not None and now < one.until for one in self.decisions(standing))


def _id_of(entry: Entry, observation: Observation) -> str:
    finding = observation.finding
    where = [f"column={test.column!r} op={test.op!r} value={test.value!r}" for test in finding.where]
    return digest_of(entry.interval.order, finding.kind, finding.columns, where)[:6]


def incident_of(observation: Observation, incidents: Iterable[Incident]) -> Incident | None:
    return next((one for one in incidents if one.means(observation.finding) or one.means(observation.continues)), None)


def replay(entries: Iterable[Entry]) -> list[Incident]:
    incidents: list[Incident] = []
    still_open: list[Incident] = []
    for entry in entries:
        taken: list[Incident] = []
        for observation in entry.sightings:
            incident = incident_of(observation, still_open)
            if incident is None and observation.returns and (incident := incident_of(observation, incidents[::-1])):
                incident.resolved, incident.returned = None, True
            if incident is None:
                incidents.append(incident := Incident())
            if incident not in taken:
                incident.seen.append((entry, observation))
                incident.quiet = 0
                taken.append(incident)
        others = [incident for incident in still_open if incident not in taken]
        for retest in entry.retests:
            if incident := next((one for one in others if one.means(retest.finding)), None):
                others.remove(incident)
                incident.held += [(entry, retest.share)] * retest.holds
                incident.quiet = 0 if retest.holds else incident.quiet + 1
                incident.resolved = entry if retest.settles and not retest.holds else None
        still_open = [incident for incident in dict.fromkeys(still_open + taken) if incident.resolved is None]
    return incidents


def open_in(entry: Entry, incidents: Iterable[Incident]) -> list[Incident]:
    return [incident for incident in incidents if incident.spans(entry.interval) and incident.resolved is not entry]
