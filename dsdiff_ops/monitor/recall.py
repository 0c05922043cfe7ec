"""Give a report its past: each finding's status and timeline, what is resolved, and what people decided."""

from collections.abc import Callable, Sequence
from typing import Any

from dsdiff_ops.model import Decision, Entry, Finding, Moment, Observation, Report
from dsdiff_ops.monitor.incidents import Incident, incident_of, open_in, replay

_TIMELINE_RUNS = 45


def with_history(
    report: Report,
    entries: Sequence[Entry],
    standing: Sequence[Decision],
    shown: Callable[[Entry, Observation], Finding],
) -> Report:
    """`entries` ends with the report's own. `shown` gives an earlier finding as it may be published."""
    entry, incidents = entries[-1], replay(entries, standing)
    active, after = open_in(entry, incidents), entry.interval.but(revision=entry.interval.revision + 1)

    def recalled(finding: Finding, incident: Incident | None, **fields: Any) -> Finding:
        assert incident is not None
        past = {
            "id": incident.id,
            "status": "new" if incident.first is entry else "recurring",
            "first_seen": incident.first.interval.label,
            "timeline": _timeline(incident, incidents, entries[-_TIMELINE_RUNS:]),
            "review": [str(decision) for decision in incident.decisions(standing)]
            + [str(decision) for decision in [incident.accepted_by(standing, after)] if decision],
        }
        return finding.model_copy(update=past | fields)

    own = [incident_of(observation, active) for observation in entry.sightings]
    # Two findings that a run tells apart can be one incident to the next, so an observation's own incident goes first.
    own = [next((t for t in active if t.last is s), found) for s, found in zip(entry.sightings, own, strict=True)]
    deciding = [
        recalled(finding, incident, id=seen.id)
        for finding, incident, seen in zip(report.deciding, own, entry.sightings, strict=True)
    ]
    resolved = [one for one in incidents if one.resolved is entry]
    update = {
        "findings": deciding + [finding for finding in report.findings if not finding.decides],
        "resolved": [recalled(shown(*one.seen[-1]), one, status="resolved") for one in resolved],
        "accepted": [one.id for one in resolved if one.acceptance],
        "still_open": [recalled(shown(*one.seen[-1]), one) for one in active if one not in own],
    }
    return report.model_copy(update=update)


def _timeline(incident: Incident, incidents: Sequence[Incident], entries: Sequence[Entry]) -> list[Moment]:
    """Earlier times that the same finding came and went are on it too."""
    recent = [
        one for one in incidents if one.resolved is None or one.resolved.interval.order >= entries[0].interval.order
    ]
    same = [one for one in recent if one is incident or one.means(incident.last.finding)]
    shares = {id(entry): observation.finding.current for one in same for entry, observation in one.seen}
    shares |= {id(entry): share for one in same for entry, share in one.held}

    def moment(entry: Entry) -> Moment:
        if id(entry) in shares:
            return Moment(date=entry.interval.label, state="seen", share=shares[id(entry)], start=entry.interval.start)
        unknown = entry.trouble or entry.verdict == "inconclusive" or open_in(entry, same)
        return Moment(date=entry.interval.label, state="untested" if unknown else "absent")

    return [moment(entry) for entry in entries]
