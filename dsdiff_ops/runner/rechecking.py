"""Test findings on the data of later dates that were audited first, so that the order of the runs does not matter."""

import logging
from dataclasses import replace
from datetime import UTC, datetime

from dsdiff_ops.errors import describe
from dsdiff_ops.model import Entry, Recheck, Retest
from dsdiff_ops.monitor.incidents import SETTLING, replay
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.monitor.series import with_past
from dsdiff_ops.runner.concluding import Conclusion
from dsdiff_ops.runner.run import Run
from dsdiff_ops.runner.stepping import done_without, execute, knowing, outcomes_of
from dsdiff_ops.store.folder import Folder

log = logging.getLogger(__name__)
_MOST_IN_TURN = 30  # after these, only the last runs are asked, which settle whether it is open now


def recheck(home: Folder, monitor: str) -> None:
    """Each run calls it after its own record is written. So of two that end together, at least one sees the other."""
    tried: set[str] = set()
    while True:
        now, journal = datetime.now(UTC), Journal.of(home, monitor)
        wanted = [one for one in _uninformed(journal) if one.attempt not in tried]
        if len(tried) >= _MOST_IN_TURN:
            wanted = [one for one in wanted if one.interval.order >= journal.entries[-SETTLING:][0].interval.order]
        if not wanted:
            return
        tried.add((entry := wanted[0]).attempt)
        try:
            journal.add(Recheck(attempt=entry.attempt, at=now, retests=_retests(home, journal, entry)))
        except Exception as error:  # this run's own report stands, and the next run tries again
            reason = type(error).__name__ if entry.redact else describe(error)
            log.warning("Earlier findings could not be tested on the data of %s (%s).", entry.interval.label, reason)
        finally:
            Run.release_tables()


def _uninformed(journal: Journal) -> list[Entry]:
    """Runs whose past changed after they began, and that have no word on a finding which was open by then."""
    changes = [one.at for one in journal.decisions if one.action in ("withdraw", "undo")]
    changed, overtaken = max(changes, default=datetime.min.replace(tzinfo=UTC)), []
    for entry in journal.entries:
        if entry.digest and not entry.trouble and (entry.rechecked_at or entry.started) < changed:
            overtaken.append(entry)
        changed = max(changed, entry.at)
    silent = {id(entry) for incident in journal.incidents for entry in incident.untested} if overtaken else set()
    return [entry for entry in overtaken if id(entry) in silent]


def _retests(home: Folder, journal: Journal, entry: Entry) -> list[Retest]:
    """Those that the run would have made itself. None, if its folder or its data has been pruned."""
    from dsdiff_ops.data.snapshots import is_whole

    run = Run.within(home, journal.folder_of(entry))
    plan = run.find_plan() if run.folder.has("outcome.json") else None
    if plan is None or not all(is_whole(home, one.digest) for one in plan.datasets.values()):
        return []
    if plan.series:
        plan = plan.but(series=with_past(plan.series, journal, entry.interval).but(is_kept=False))
    context, outcomes = run.context(plan), outcomes_of(run, plan)
    still_open = [one for one in replay(journal.before(entry.interval), journal.standing) if one.resolved is None]
    unseen = [one.last.finding for one in still_open if not any(one.means(own.finding) for own in entry.sightings)]
    # An engine says whether statistics are sound only for the incidents that it knows to be open.
    for name in {one.engine for one in unseen if one.payload.retested_by == "statistics"}:
        if name in outcomes and outcomes[name].status.status == "ok":
            others = [one.result for other, one in outcomes.items() if other != name]
            sound = execute(knowing(context, plan.breaks, others), context.steps[name]).sound
            outcomes[name] = replace(outcomes[name], result=outcomes[name].result.but(sound=sound))
    conclusion = Conclusion(plan, context, journal, outcomes, not done_without(run, plan))
    return conclusion.comparison(run.report(), still_open, entry.interval).retests(entry.sightings)
