"""Bring MLflow up to date with a monitor's history, after a run or a decision: other runs, trends and description.

All of it follows from the history alone, so the order of runs, a retry or a crash cannot leave it wrong for long.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from dsdiff_ops.errors import DsdiffError, describe
from dsdiff_ops.model import Data, Entry
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.publish import open_now
from dsdiff_ops.publish.experiment import DeletedExperimentError, Experiment
from dsdiff_ops.publish.late_labels import changed_metrics, later_word, renewed_runs
from dsdiff_ops.publish.logged import Logged, fetch_run, is_anothers
from dsdiff_ops.publish.metrics import logged_model
from dsdiff_ops.publish.run_description import described, summary_of
from dsdiff_ops.publish.standing import Standings
from dsdiff_ops.publish.trends import Figures, drawn, log_trends, trends_of
from dsdiff_ops.publish.views import runs_views
from dsdiff_ops.runner import Run
from dsdiff_ops.runner.retention import is_pruned
from dsdiff_ops.store.folder import digest_of

log = logging.getLogger(__name__)
_PASSES = 3
_MOST_INTERVALS = 50  # at a time, the latest first, so that no alert waits for a long history
_SAVING = timedelta(hours=1)  # a run's entry is recorded just before its report


class Shown(Data):
    """What an experiment was last told. It only saves work, and is made anew if it is lost."""

    intervals: dict[str, str] = {}  # a digest of the tags of its runs, and of the decisions on them
    figures: dict[str, Figures] = {}  # by attempt


def records_of(journal: Journal) -> list[list[str]]:
    """It changes whenever the history does."""
    return [(journal.folder / name).names() for name in ("entries", "rechecks", "decisions")]


def renew(experiment: Experiment, run: Run, standings: Standings, read: list[list[str]], has_trends: bool) -> None:
    """`run` was just logged from `standings`, whose history had the records `read`."""
    from mlflow.exceptions import MlflowException

    folder, name = standings.journal.folder / "mlflow", f"{digest_of(experiment.tracker.address, experiment.id)}.json"
    shown, logged_now = Shown(), run.identity
    with suppress(DsdiffError):
        shown = folder.read_as(name, Shown) or shown
    for left in reversed(range(_PASSES)):
        intervals = _renew_runs(experiment, run, standings, shown, logged_now)
        shown = Shown(intervals=intervals, figures=_figures(run, standings, shown))
        try:
            _renew_overview(experiment, run, standings, shown, has_trends)
        except MlflowException:  # another process may have made the trends anew meanwhile
            if not left:
                raise
        else:
            if read == records_of(standings.journal):  # else what was written may have replaced something newer
                break
        read, standings, logged_now = records_of(standings.journal), Standings(Journal(standings.journal.folder)), ""
    folder.write_record(name, shown.model_dump(mode="json", exclude_defaults=True))


def _renew_runs(
    experiment: Experiment, run: Run, standings: Standings, shown: Shown, logged_now: str
) -> dict[str, str]:
    is_shared, room, intervals = experiment.is_shared(run.entry().monitor), _MOST_INTERVALS, {}
    relabelled = {one.identity for one in renewed_runs(run)}
    for span, versions in reversed(standings.versions.items()):
        tags, names = [standings.of(entry).tags(is_shared) for entry in versions], {entry.run for entry in versions}
        decided = [one.id for one in standings.journal.decisions if one.run in names]
        key, digest = "{}_{}".format(*span), digest_of(tags, *decided)[:12]
        is_due = run.identity in names or not relabelled.isdisjoint(names)
        if is_due or (shown.intervals.get(key) != digest and (room := room - 1) >= 0):
            for entry, own in zip(versions, tags, strict=True):
                if entry.run != logged_now:
                    is_described = len(versions) > 1 or entry.run in relabelled or bool(decided)
                    _renew_run(experiment, Run.within(run.home, entry.run), entry, standings, own, is_described)
        elif shown.intervals.get(key) != digest:
            continue
        intervals[key] = digest
    return intervals


def _renew_run(
    experiment: Experiment, run: Run, entry: Entry, standings: Standings, tags: dict[str, str], is_described: bool
) -> None:
    tracker, client = experiment.tracker, experiment.client
    try:
        record, is_whole = Logged.of(run), not is_pruned(run.folder)
        if record.run_id is None or (is_whole and run.entry().at != entry.at):
            return
    except DsdiffError:  # it is being done again, or is damaged
        return
    logged = fetch_run(client, record.run_id)
    if not logged or logged.info.lifecycle_stage != "active" or is_anothers(logged, record, run, tracker, client):
        return
    if logged.info.experiment_id != experiment.id:  # the monitor has moved to another since
        experiment = Experiment.with_id(tracker, client, logged.info.experiment_id)
        tags = standings.of(entry).tags(experiment.is_shared(entry.monitor))
    metrics = []
    if is_described:
        tags = tags | described(experiment, run, entry, record, standings, summary_of(run, logged))
    if is_described and is_whole:
        figures, _ = later_word(run, standings.journal.entries)
        metrics = changed_metrics(logged, figures, logged_model(client, run.report()))
    log_changes(client, logged, tags, metrics)


def log_changes(client: Any, logged: Any, tags: dict[str, str], metrics: list[Any], params: Any = ()) -> None:
    """An empty tag is removed."""
    from mlflow.entities import RunTag

    run_id, present = logged.info.run_id, logged.data.tags
    changed = [RunTag(key, text) for key, text in tags.items() if text and present.get(key) != text]
    if changed or metrics or params:
        client.log_batch(run_id, metrics=metrics, params=params, tags=changed)
    for key in (key for key, text in tags.items() if not text and key in present):
        client.delete_tag(run_id, key)


def _figures(run: Run, standings: Standings, shown: Shown) -> dict[str, Figures]:
    """Each report is read once. So the trends also outlast a prune."""
    figures = {}
    for entry in drawn(standings):
        if (found := shown.figures.get(entry.attempt)) is None:
            with suppress(DsdiffError):
                own = Run.within(run.home, standings.journal.folder_of(entry))
                found = Figures.of(own) if own.entry().at == entry.at else None
        if found or datetime.now(UTC) - entry.at > _SAVING:
            figures[entry.attempt] = found or Figures()
    return figures


def _renew_overview(experiment: Experiment, run: Run, standings: Standings, shown: Shown, has_trends: bool) -> None:
    report, tags, link = run.report(), experiment.tags(), None
    key = open_now.key_of(experiment, open_now.parts_in(tags), report.monitor, run.home)
    if has_trends and (trends := trends_of(standings, shown.figures, report.is_gate)).lines:
        with _unless_refused("The trends are not in MLflow", "Allow that, or set `mlflow.trends` to false."):
            link = log_trends(experiment, key, report.monitor, trends)
    with _unless_refused("The description of the MLflow experiment was not renewed", "Allow this user to edit it."):
        experiment.set_tags(runs_views(), tags)
        open_now.show(experiment, key, open_now.part_of(experiment, run, standings.journal, link, report.is_gate))


@contextmanager
def _unless_refused(what: str, remedy: str) -> Iterator[None]:
    """The run itself is logged by now, and no retry would help."""
    from mlflow.exceptions import MlflowException

    try:
        yield
    except DeletedExperimentError:
        log.warning("%s, as their experiment was deleted. Restore it, or set `mlflow.trends` to false.", what)
    except MlflowException as error:
        if error.error_code != "PERMISSION_DENIED":
            raise
        log.warning("%s (%s). %s", what, describe(error), remedy)
