"""Replay the entries into incidents: one per finding, from the run that first saw it to the run that resolved it.

Of an incident, only its id is stored. That is why a backfill, a rerun or two runs at once cannot leave it wrong.
"""

from collections import deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count, groupby

from dsdiff_ops.model import Decision, Entry, Finding, Interval, Observation, Statistic
from dsdiff_ops.model.interval import Order
from dsdiff_ops.store.folder import digest_of

SETTLING = 3  # runs: an incident that comes back within them is the same, and must then stay away for as many
_REMEMBERED_FORMS = 3


@dataclass(eq=False)
class Incident:
    seen: list[tuple[Entry, Observation]] = field(default_factory=list)
    held: list[tuple[Entry, float | None]] = field(default_factory=list)  # not reported, but tested and still true
    untested: list[Entry] = field(default_factory=list)  # runs that could not tell whether it is
    resolved: Entry | None = None
    acceptance: Decision | None = None  # it ended because a person made it the new normal
    returned: bool = False  # it was resolved once, and came back
    breaks: list[tuple[Entry, Entry]] = field(default_factory=list)  # the runs at which it did each
    quiet: int = 0  # the runs in a row that have found it gone

    @property
    def first(self) -> Entry:
        return self.seen[0][0]

    @property
    def last(self) -> Observation:
        return self.seen[-1][1]

    @property
    def id(self) -> str:
        """The one under which it was last reported. Of runs that gave it ids at the same time, the first counts."""
        named = [(entry, one.id) for entry, one in self.seen]
        giver = min((entry for entry, own in named if own == named[-1][1]), key=lambda entry: entry.at)
        return min((entry.at, own) for entry, own in named if entry is giver or entry.at > giver.started)[1]

    @property
    def ids(self) -> set[str]:
        """Two that were reported apart can turn out to be one."""
        former = {_id_in_format_1(entry, one) for entry, one in self.seen if entry.began is None}
        return former | {one.id for _, one in self.seen}

    def means(self, finding: Finding | None) -> bool:
        forms = [one.finding for _, one in self.seen[: -_REMEMBERED_FORMS - 1 : -1] + self.seen[:1]]
        return finding is not None and any(form and form.means(finding) for form in (*forms, self.last.leads_to))

    def spans(self, interval: Interval) -> bool:
        return self.first.interval.order <= interval.order and (
            self.resolved is None or interval.order <= self.resolved.interval.order
        )

    @property
    def spells(self) -> list[tuple[Order, Order | None]]:
        """From where to where it was open. A day that was corrected lies between two of them."""
        starts = [self.first, *(back for _, back in self.breaks)]
        ends = [*(gone for gone, _ in self.breaks), self.resolved]
        return [
            (start.interval.order, end.interval.order if end else None) for start, end in zip(starts, ends, strict=True)
        ]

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

    def accepted_by(self, standing: Sequence[Decision], before: Interval) -> Decision | None:
        """The decision that made one of its windows the reference."""
        end = min(before.order, self.resolved.interval.order if self.resolved else before.order)
        accepts = (one for one in standing if one.action == "accept")
        return next((one for one in accepts if self.first.interval.order <= one.interval.order < end), None)

    def is_corrected_by(self, entry: Entry) -> bool:
        """A reload that removes it is no sign that it comes and goes."""
        return entry.interval.span == self.seen[-1][0].interval.span

    def is_taken_up_by(self, finding: Finding) -> bool:
        """An outage of five sources is no return of one source's."""
        now, then = ({one.site for one in own} for own in (finding.payload.own_statistics(), self.own_statistics))
        return self.resolved is not None and self.means(finding) and 2 * len(now & then) >= len(now | then)

    def decisions(self, standing: Sequence[Decision]) -> list[Decision]:
        """An acknowledgement is of this incident. A mute also covers the finding's return."""
        return [
            one
            for one in standing
            if one.sighting and (one.action == "mute" or self.spans(one.interval)) and self.was(one.sighting.finding)
        ]

    def is_muted(self, standing: Sequence[Decision], now: datetime) -> bool:
        return any(one.until is not None and now < one.until for one in self.decisions(standing))


def _id_in_format_1(entry: Entry, observation: Observation) -> str:
    finding = observation.finding
    where = [f"column={test.column!r} op={test.op!r} value={test.value!r}" for test in finding.where]
    return digest_of(entry.interval.order, finding.kind, finding.columns, where)[:6]


def with_ids_of_format_1(entries: list[Entry]) -> list[Entry]:
    """It stored none, and named an incident after its first run. They are fixed here, whatever runs are added."""
    unnamed = [entry for entry in entries if entry.began is None]
    ids = {id(seen): _id_in_format_1(*one.seen[0]) for one in replay(unnamed) for _, seen in one.seen}

    def named(entry: Entry) -> Entry:
        return entry.but(sightings=[one.but(id=one.id or ids.get(id(one), "")) for one in entry.sightings])

    return [named(entry) if entry.began is None and entry.sightings else entry for entry in entries]


def with_ids(entry: Entry, others: Sequence[Entry], standing: Sequence[Decision]) -> Entry:
    """Each finding takes the id that its incident has in any other run, also one of a later date, or else a new one."""
    if not entry.sightings:
        return entry
    incidents = replay(sorted([*others, entry], key=lambda one: one.interval.order), standing)
    taken, named = {own for incident in incidents for own in incident.ids}, []
    active = open_in(entry, incidents)
    for observation in entry.sightings:
        own = next((one for one in active if any(seen is observation for _, seen in one.seen)), None)
        elsewhere = [one for one in (own or incident_of(observation, active) or Incident()).seen if one[0] is not entry]
        given = Incident(elsewhere).id if elsewhere else _new_id(entry.monitor, observation.finding, taken)
        taken.add(given)
        named.append(observation.but(id=given))
    return entry.but(sightings=named)


def _new_id(monitor: str, finding: Finding, taken: Collection[str]) -> str:
    """Without the date and the thresholds, so that runs which find it at the same time agree."""
    where = [(test.column, test.op, None if test.op in ("<=", ">") else test.value) for test in finding.where]
    ids = (digest_of(monitor, finding.kind, finding.columns, where, number)[:6] for number in count())
    return next(one for one in ids if one not in taken)


def incident_of(observation: Observation, incidents: Iterable[Incident]) -> Incident | None:
    return next((one for one in incidents if one.means(observation.finding) or one.means(observation.continues)), None)


def replay(entries: Iterable[Entry], standing: Sequence[Decision] = ()) -> list[Incident]:
    incidents: list[Incident] = []
    still_open: list[Incident] = []
    just_resolved = deque[list[Incident]](maxlen=SETTLING)
    for _, group in groupby(entries, lambda entry: entry.interval.order):
        together, seen = list(group), list[Incident]()
        for entry in together:
            seen += _sighted(entry, [*still_open, *seen], [one for ended in just_resolved for one in ended], incidents)
        _retest([one for one in still_open if one not in seen], together, standing)
        just_resolved.append([one for one in still_open if one.resolved and not one.acceptance])
        still_open = [one for one in dict.fromkeys(still_open + seen) if one.resolved is None]
    return incidents


def _sighted(entry: Entry, still_open: list[Incident], ended: list[Incident], every: list[Incident]) -> list[Incident]:
    """The incidents of its findings. New ones join `every`."""
    taken: list[Incident] = []
    for observation in entry.sightings:
        incident = incident_of(observation, still_open)
        may_return = ended if incident is None and entry.began else []  # format 1 had no returns
        if incident := incident or next((one for one in may_return if one.is_taken_up_by(observation.finding)), None):
            incident.returned |= bool(incident.resolved and not incident.is_corrected_by(incident.resolved))
            incident.breaks += [(incident.resolved, entry)] if incident.resolved else []
            incident.resolved = None
        else:
            every.append(incident := Incident())
        if incident not in taken:
            incident.seen.append((entry, observation))
            incident.quiet = 0
            taken.append(incident)
    return taken


def _retest(unseen: list[Incident], together: list[Entry], standing: Sequence[Decision]) -> None:
    """Where runs at the same time disagree, it holds."""
    tests = sorted(((entry, test) for entry in together for test in entry.retests), key=lambda one: not one[1].holds)
    for incident in unseen:
        found = [one for one in tests if one[1].finding == incident.last.finding] or [
            one for one in tests if incident.means(one[1].finding) and not _is_of_another(one[1].finding, unseen)
        ]
        acceptance = incident.accepted_by(standing, together[0].interval)
        if not (found := [one for one in found if acceptance or not one[1].by_acceptance]):
            incident.untested += together
            continue
        entry, retest = found[0]
        incident.quiet = 0 if retest.holds else incident.quiet + 1
        if retest.holds:
            incident.held.append((entry, retest.share))
        elif not incident.returned or incident.quiet >= SETTLING or acceptance or incident.is_corrected_by(entry):
            incident.resolved, incident.acceptance = entry, acceptance


def _is_of_another(tested: Finding, incidents: list[Incident]) -> bool:
    return any(tested == one.last.finding for one in incidents)


def open_in(entry: Entry, incidents: Iterable[Incident]) -> list[Incident]:
    order = entry.interval.order
    return [
        one
        for one in incidents
        if one.spans(entry.interval) and not (one.resolved and one.resolved.interval.order == order)
    ]


def incident_named(wanted: str, incidents: Sequence[Incident]) -> Incident | None:
    """A backfill can part an incident in two, which both keep its id. The later one is meant."""
    return next((one for one in reversed(incidents) if wanted in one.ids), None)
