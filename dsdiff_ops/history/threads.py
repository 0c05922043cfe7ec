"""Replay the entries into threads: one per finding, from the run that first saw it to the run that resolved it.

Nothing about a thread is stored. That is why a backfill, a rerun or two runs at once cannot leave it wrong.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from dsdiff_ops.history.meaning import same_meaning
from dsdiff_ops.model import Decision, Entry, Finding, Interval, Sighting
from dsdiff_ops.store.folder import digest_of

_REMEMBERED_FORMS = 3


@dataclass(eq=False)
class Thread:
    seen: list[tuple[Entry, Sighting]] = field(default_factory=list)
    held: list[tuple[Entry, float | None]] = field(default_factory=list)  # not reported, but tested and still true
    resolved: Entry | None = None

    @property
    def first(self) -> Entry:
        return self.seen[0][0]

    @property
    def last(self) -> Sighting:
        return self.seen[-1][1]

    @property
    def id(self) -> str:
        return _id_of(*self.seen[0])

    def had_id(self, wanted: str) -> bool:
        """A backfill can move the first sighting, and the id with it, after an alert has given the old one."""
        return any(_id_of(*one) == wanted for one in self.seen)

    def means(self, finding: Finding | None) -> bool:
        forms = self.seen[: -_REMEMBERED_FORMS - 1 : -1] + self.seen[:1]
        return finding is not None and any(same_meaning(sighting.finding, finding) for _, sighting in forms)

    def spans(self, interval: Interval) -> bool:
        return self.first.interval.order <= interval.order and (
            self.resolved is None or interval.order <= self.resolved.interval.order
        )

    def was(self, finding: Finding) -> bool:
        """Like `means`, for any form that it ever had."""
        return any(same_meaning(sighting.finding, finding) for _, sighting in reversed(self.seen))

    def decisions(self, standing: Sequence[Decision]) -> list[Decision]:
        """An acknowledgement is of this thread. A mute also covers the finding's return."""
        return [
            one
            for one in standing
            if one.sighting and (one.action == "mute" or self.spans(one.interval)) and self.was(one.sighting.finding)
        ]

    def is_muted(self, standing: Sequence[Decision], now: datetime) -> bool:
        return any(one.until is not None and now < one.until for one in self.decisions(standing))


def _id_of(entry: Entry, sighting: Sighting) -> str:
    finding = sighting.finding
    return digest_of(entry.interval.order, finding.kind, finding.columns, finding.where)[:6]


def thread_of(sighting: Sighting, threads: Iterable[Thread]) -> Thread | None:
    return next((one for one in threads if one.means(sighting.finding) or one.means(sighting.continues)), None)


def replay(entries: Iterable[Entry]) -> list[Thread]:
    threads: list[Thread] = []
    still_open: list[Thread] = []
    for entry in entries:
        taken: list[Thread] = []
        for sighting in entry.sightings:
            if (thread := thread_of(sighting, still_open)) is None:
                threads.append(thread := Thread())
            if thread not in taken:
                thread.seen.append((entry, sighting))
                taken.append(thread)
        others = [thread for thread in still_open if thread not in taken]
        for retest in entry.retests:
            if thread := next((one for one in others if one.means(retest.finding)), None):
                others.remove(thread)
                thread.held += [(entry, retest.share)] * retest.holds
                thread.resolved = None if retest.holds else entry
        still_open = [thread for thread in dict.fromkeys(still_open + taken) if thread.resolved is None]
    return threads


def open_in(entry: Entry, threads: Iterable[Thread]) -> list[Thread]:
    return [thread for thread in threads if thread.spans(entry.interval) and thread.resolved is not entry]
