"""What a channel has not been told yet: the difference between the history and the alerts that reached it.

So an alert that could not be delivered, or was held for a backfill's digest, is part of the next one.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Literal, get_args

from dsdiff_ops.model import Channel, Data, Decision, Entry, Finding, Interval, Severity
from dsdiff_ops.model.series import DAY
from dsdiff_ops.monitor.incidents import Incident
from dsdiff_ops.monitor.journal import Journal

Event = Literal["new", "worse", "reminder", "resolved", "accepted", "withdrawn", "passed"]
_ENDS = ("resolved", "accepted", "withdrawn", "passed")
GOOD_OUTCOMES = ("no_drift", "pass")
_WORSE = 2.0  # a convention: twice the size, and a point more
_LEAST_WORSENING = 0.01
_STILL_LATE_DAYS = 7  # a monitor without data is blind, so that is said again
_STALE = timedelta(days=7)  # a channel that is added later does not hear of what ended before that


class Notified(Data):
    event: Event
    finding: Finding
    interval: Interval
    id: str = ""  # format 1 did not record it


class Delivery(Data):
    at: datetime
    title: str
    body: str
    told: list[Notified] = []
    runs: list[str] = []  # the keys of the runs whose own outcome it gave
    recovered: bool = False


@dataclass(frozen=True)
class Item:
    event: Event
    incident: Incident

    def shown_in(self, own: Entry) -> Entry:
        """The run whose report has the finding."""
        is_ended_there = self.event in ("resolved", "accepted") and self.incident.resolved
        runs = [self.incident.resolved] if is_ended_there else [entry for entry, _ in self.incident.seen]
        is_own = any(one and one.run == own.run and one.interval.order == own.interval.order for one in runs)
        return own if is_own else self.incident.seen[-1][0]

    @property
    def told(self) -> Notified:
        entry, last = self.incident.seen[-1]
        return Notified(event=self.event, finding=last.finding, interval=entry.interval, id=self.incident.id)

    @property
    def is_over(self) -> bool:
        return self.event in _ENDS


def outcome_of(entry: Entry) -> str:
    return entry.trouble or entry.verdict


def run_key(entry: Entry) -> str:
    return f"{entry.run} {outcome_of(entry)} {entry.digest}"


@dataclass(frozen=True)
class News:
    items: list[Item]
    runs: list[Entry]  # those whose outcome is news by itself, such as a failure
    backfilled: list[Entry]  # the runs of a backfill since the channel last heard, where this is its digest
    recovered: bool = False  # it last heard of a run in trouble, and runs are finishing again; only a pager is told

    def __bool__(self) -> bool:
        return bool(self.items or self.runs)

    def delivered(self, at: datetime, title: str = "", body: str = "") -> Delivery:
        told, runs = [item.told for item in self.items], [run_key(entry) for entry in self.runs]
        return Delivery(at=at, title=title, body=body, told=told, runs=runs, recovered=self.recovered)


def news_for(
    channel: Channel, journal: Journal, own: Entry, deliveries: Sequence[Delivery], remembers: bool, now: datetime
) -> News:
    given = {key for delivery in deliveries for key in delivery.runs}
    of_backfills = [one for one in journal.finished if one.backfill and not journal.was_redone(one)]
    of_backfills = [one for one in of_backfills if not journal.is_withdrawn(one)]
    unsaid = [one for one in of_backfills if one.trouble and one.run != own.run and now - one.at < _STALE]
    runs = [one for one in [*unsaid, own] if outcome_of(one) != "drift" and outcome_of(one) in channel.when]
    runs = [one for one in runs if not (one.trouble and journal.is_made_good(one)) and not journal.is_withdrawn(one)]
    if remembers and _needs_no_word(channel, own, journal.before(own.interval), given):
        runs = [one for one in runs if one is not own]
    items = [*_items(channel, journal.incidents, journal.standing, deliveries, now)] if "drift" in channel.when else []
    told = {one.id: one.event for delivery in sorted(deliveries, key=lambda one: one.at) for one in delivery.told}
    withdrawn = (one for one in journal.withdrawn_incidents if told.get(one.id, "passed") not in _ENDS)
    items += [Item("withdrawn", one) for one in withdrawn if channel.resolved]
    items.sort(key=lambda item: get_args(Event).index(item.event))
    last_heard = max((one.at for one in deliveries if one.told or one.runs), default=now - _STALE)
    backfilled = [one for one in of_backfills if own.backfill and one.at > last_heard]
    runs = [entry for entry in runs if run_key(entry) not in given]
    return News(items, runs, backfilled, not runs and _has_recovered(journal.entries, deliveries))


def _has_recovered(entries: Sequence[Entry], deliveries: Sequence[Delivery]) -> bool:
    last = max((one for one in deliveries if one.runs or one.recovered), key=lambda one: one.at, default=None)
    was_in_trouble = last and last.runs and last.runs[-1].split()[-2] not in GOOD_OUTCOMES
    return bool(was_in_trouble and entries and outcome_of(entries[-1]) in (*GOOD_OUTCOMES, "drift"))


def _needs_no_word(channel: Channel, own: Entry, earlier: list[Entry], given: set[str]) -> bool:
    """Runs in a row that end alike have one cause."""
    alike = [*takewhile(lambda one: outcome_of(one) == outcome_of(own), reversed(earlier))]
    if outcome_of(own) == "late":
        since = own.interval.start - (channel.remind_after_days or _STILL_LATE_DAYS) * DAY
        return any(run_key(one) in given and one.interval.start > since for one in alike)
    return outcome_of(own) == "inconclusive" and (own.learning or (bool(alike) and not alike[0].learning))


def _items(
    channel: Channel,
    incidents: list[Incident],
    standing: Sequence[Decision],
    deliveries: Sequence[Delivery],
    now: datetime,
) -> Iterator[Item]:
    everything = [(delivery.at, one) for delivery in sorted(deliveries, key=lambda d: d.at) for one in delivery.told]
    for *parts, incident in _by_id(incidents):
        if incident.is_muted(standing, now):
            continue
        if incident.resolved and now - max(incident.resolved.at, *(run.at for run, _ in incident.seen)) > _STALE:
            continue
        if channel.only_model and not any(_touches_the_model(seen.finding) for _, seen in incident.seen):
            continue
        ids = {own for part in (*parts, incident) for own in part.ids}
        told = [
            (at, one)
            for at, one in everything
            if (one.id in ids or any(part.spans(one.interval) for part in (*parts, incident)))
            and any(part.was(one.finding) for part in (*parts, incident))
        ]
        worst = max(_level(observation.finding) for _, observation in incident.seen)
        if not told or told[-1][1].event in _ENDS:
            if worst >= get_args(Severity).index(channel.severity) and not (
                told and (incident.resolved or incident.quiet)
            ):
                yield Item("passed" if incident.resolved else "new", incident)
        elif incident.resolved:
            yield from [Item("accepted" if incident.acceptance else "resolved", incident)] * channel.resolved
        elif _is_worse(incident.last.finding, [one.finding for _, one in told if one.event != "reminder"]):
            yield Item("worse", incident)
        elif _is_due(channel, incident.decisions(standing), told[-1][0], now):
            yield Item("reminder", incident)


def _by_id(incidents: list[Incident]) -> Iterable[list[Incident]]:
    """Where a backfill shows that an incident had a pause, a channel still knows it as one."""
    groups: dict[tuple[str, int], list[Incident]] = {}
    for number, incident in enumerate(incidents):
        earlier = groups.get(key := (incident.id, 0))
        is_another = earlier and (earlier[-1].resolved is None or not incident.was(earlier[-1].last.finding))
        groups.setdefault((key[0], number) if is_another else key, []).append(incident)
    return groups.values()


def _touches_the_model(finding: Finding) -> bool:
    """For the worse. Where that could not be worked out, it may."""
    return finding.impact is None or (finding.impact.touches and (finding.impact.cost or 0) >= 0)


def _level(finding: Finding) -> int:
    return get_args(Severity).index(finding.payload.severity(finding))


def _is_worse(finding: Finding, told: list[Finding]) -> bool:
    """It has grown, or turned into a graver kind, as when a feed that thinned has stopped."""
    known = max((one.payload.size(one) for one in told), default=0.0)
    has_grown = finding.payload.size(finding) >= max(_WORSE * known, known + _LEAST_WORSENING) and known > 0
    return has_grown or (bool(told) and all(one.kind != finding.kind and _level(one) < _level(finding) for one in told))


def _is_due(channel: Channel, decisions: list[Decision], last_told: datetime, now: datetime) -> bool:
    if any(one.until and last_told < one.until <= now for one in decisions):
        return True  # its mute has run out
    acknowledged = any(one.action == "acknowledge" for one in decisions)
    return not acknowledged and now - last_told >= timedelta(days=channel.remind_after_days or timedelta.max.days)
