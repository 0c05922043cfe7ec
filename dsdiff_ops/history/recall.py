"""Give a report its past: each finding's status and timeline, what is resolved, and what people decided."""

from collections.abc import Sequence
from typing import Any

from dsdiff_ops.history.threads import Thread, open_in, replay, thread_of
from dsdiff_ops.model import Decision, Entry, Finding, Moment, Report

_TIMELINE_RUNS = 45


def with_history(report: Report, entries: Sequence[Entry], standing: Sequence[Decision]) -> Report:
    """`entries` ends with the report's own."""
    entry, threads = entries[-1], replay(entries)
    active = open_in(entry, threads)

    def recalled(finding: Finding, thread: Thread | None, **fields: Any) -> Finding:
        assert thread is not None
        past = {
            "id": thread.id,
            "status": "new" if thread.first is entry else "recurring",
            "first_seen": thread.first.interval.label,
            "timeline": _timeline(thread, threads, entries[-_TIMELINE_RUNS:]),
            "review": [str(decision) for decision in thread.decisions(standing)],
        }
        return finding.model_copy(update=past | fields)

    own = [thread_of(sighting, active) for sighting in entry.sightings]
    # Two findings that a run tells apart can be one thread to the next, so a sighting's own thread goes first.
    own = [next((t for t in active if t.last is s), found) for s, found in zip(entry.sightings, own, strict=True)]
    deciding = [recalled(finding, thread) for finding, thread in zip(report.deciding, own, strict=True)]
    update = {
        "findings": deciding + [finding for finding in report.findings if not finding.decides],
        "resolved": [recalled(one.last.finding, one, status="resolved") for one in threads if one.resolved is entry],
        "still_open": [recalled(one.last.finding, one) for one in active if one not in own],
    }
    return report.model_copy(update=update)


def _timeline(thread: Thread, threads: Sequence[Thread], entries: Sequence[Entry]) -> list[Moment]:
    """Earlier times that the same finding came and went are on it too."""
    recent = [
        one for one in threads if one.resolved is None or one.resolved.interval.order >= entries[0].interval.order
    ]
    same = [one for one in recent if one is thread or one.means(thread.last.finding)]
    shares = {id(entry): sighting.finding.current for one in same for entry, sighting in one.seen}
    shares |= {id(entry): share for one in same for entry, share in one.held}

    def moment(entry: Entry) -> Moment:
        if id(entry) in shares:
            return Moment(date=entry.interval.label, state="seen", share=shares[id(entry)])
        unknown = entry.trouble or entry.verdict == "inconclusive" or open_in(entry, same)
        return Moment(date=entry.interval.label, state="untested" if unknown else "absent")

    return [moment(entry) for entry in entries]
