"""A monitor's figures as lines over its data's dates: one MLflow run, in an experiment beside that of its audits.

MLflow draws lines only from the history of one run's metrics, and cannot take a point back. So new points are added,
and the run is made anew when one has changed. Apart from the audits, it is never found by a search for them.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import isclose
from typing import Any

from dsdiff_ops.model import Data, Entry
from dsdiff_ops.model.performance import short_name, title
from dsdiff_ops.model.series import HOUR
from dsdiff_ops.monitor.scores import scored_by_run
from dsdiff_ops.publish.experiment import DESCRIPTION, Experiment
from dsdiff_ops.publish.metrics import metric_key
from dsdiff_ops.publish.standing import Standings
from dsdiff_ops.publish.views import Chart, trends_view
from dsdiff_ops.runner import Run

MOST_POINTS = 366
_PREFIX = "system/"  # the UI draws only these against time unasked, and all others against their step
_TAG = "dsdiff.trends"
_BATCH = 1_000
_WIDEST_ZONE = 15 * HOUR
_OF_EXPLANATIONS = {"alignment": "Alignment of the influential rows", "aucc": "AUCC of the prototypes"}
_COLOUR = "#2f7fc1"


class Figures(Data):
    """What the trends need of a run beyond its entry."""

    explanations: dict[str, float] = {}
    named: list[str] = []  # the model's metrics that the monitor names

    @classmethod
    def of(cls, run: Run) -> "Figures":
        own = {key.partition("/")[2]: value for key, value in run.report().metrics.items()}
        explanations = {key: value for key, value in own.items() if key.removesuffix("_random") in _OF_EXPLANATIONS}
        plan = run.find_plan()
        return cls(explanations=explanations, named=[*map(short_name, plan.watch.model.metrics)] if plan else [])


@dataclass
class Trends:
    since: int = 0  # in milliseconds, as all times here; points before it are no longer kept up to date
    lines: dict[str, dict[int, float]] = field(default_factory=lambda: defaultdict(dict))
    charts: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def add(self, chart: str, name: str, time: int, value: float | None) -> None:
        if value is not None:
            self.lines[key := _PREFIX + metric_key(name)][time] = float(value)
            self.charts[chart] += [key] * (key not in self.charts[chart])


def drawn(standings: Standings) -> list[Entry]:
    return [one for one in standings.journal.last_words.values() if not one.trouble or one.volume == 0][-MOST_POINTS:]


def trends_of(standings: Standings, figures: Mapping[str, Figures], is_gate: bool) -> Trends:
    """`figures` are by attempt."""
    entries, scored = drawn(standings), scored_by_run(standings.journal.entries)
    named = next((figures[one.attempt].named for one in reversed(entries) if one.health and one.attempt in figures), [])
    metrics = dict.fromkeys([*(one.health.metric for one in entries if one.health and one.health.metric), *named])
    trends, taken = Trends(), set[int]()
    for entry in entries:
        time = _time_of(entry)
        while time in taken:
            time += 1
        taken.add(time)
        trends.add("Rows", "rows", time, entry.volume)
        if entry.trouble:
            continue
        if is_gate:
            trends.add("Passed", "passed", time, entry.verdict == "pass")
        else:
            trends.add("Open incidents", "open_incidents", time, len(standings.of(entry).open))
        for metric in metrics if (window := scored.get(entry.run)) else ():
            assert window is not None
            trends.add(f"Model: {title(metric)}", f"{metric}/measured", time, window.measured.get(metric))
            trends.add(f"Model: {title(metric)}", f"{metric}/estimated", time, window.estimated.get(metric))
        for key, value in figures.get(entry.attempt, Figures()).explanations.items():
            trends.add(_OF_EXPLANATIONS[key.removesuffix("_random")], key, time, value)
    trends.since = min(taken) if len(entries) == MOST_POINTS else 0
    return trends


def _time_of(entry: Entry) -> int:
    """The UI shows times in the browser's zone, so a day stands at noon. A time column may hold no dates at all."""
    interval, named = entry.interval, entry.interval.labelled.timestamp()
    if " " not in interval.label:
        return int(1000 * (named + 12 * HOUR))
    times = (interval.start, interval.end, entry.started.timestamp())
    return int(1000 * next((one for one in times if abs(one - named) <= _WIDEST_ZONE), named))


def log_trends(audits: Experiment, key: str, name: str, trends: Trends) -> str:
    """Return the link to the charts. `key` stands for the monitor in its home."""
    about = (
        f"The trends of [the audits]({audits.page()}), one run per monitor, with a point for each of its data's dates. "
        "A run here is made anew when a point changes, so keep your notes elsewhere."
    )
    own = Experiment.named(audits.tracker, audits.client, f"{audits.name} trends", {DESCRIPTION: about})
    search = f"tags.`{_TAG}` = '{key}'"
    found = _newest_first(own, search)
    if not (found and _extended(own.client, found[0], trends)):
        _make_run(own, key, name, trends)
        found = _newest_first(own, search)  # another process may have made one too, and both keep the same
    for old in found[1:]:
        own.client.delete_run(old.info.run_id)
    charts = [Chart(*chart) for chart in trends.charts.items()]
    own.set_tags(trends_view(view := f"dsdiff-{key}", name, search, charts), own.tags())
    return own.page(viewStateShareKey=view, compareRunsMode="CHART")


def _newest_first(experiment: Experiment, search: str) -> list[Any]:
    found = experiment.client.search_runs([experiment.id], search)
    return sorted(found, key=lambda one: (one.info.start_time, one.info.run_id), reverse=True)


def _extended(client: Any, logged: Any, trends: Trends) -> bool:
    """Add the points that it lacks, unless it has one that is wrong now, or has grown too long."""
    missing = {key: dict(line) for key, line in trends.lines.items()}
    for key in logged.data.metrics:
        history, line = client.get_metric_history(logged.info.run_id, key), trends.lines.get(key, {})
        if len(history) >= 2 * MOST_POINTS:
            return False
        for point in (one for one in history if one.timestamp >= trends.since):
            if point.timestamp not in line or not isclose(line[point.timestamp], point.value):
                return False
            missing[key].pop(point.timestamp, None)
    _log_points(client, logged.info.run_id, missing)
    _finish(client, logged.info)
    return True


def _make_run(experiment: Experiment, key: str, name: str, trends: Trends) -> None:
    tags = {_TAG: key, "mlflow.runName": name, "mlflow.runColor": _COLOUR}
    info = experiment.client.create_run(experiment.id, tags=tags).info
    _log_points(experiment.client, info.run_id, trends.lines)
    _finish(experiment.client, info)


def _finish(client: Any, info: Any) -> None:
    if info.status != "FINISHED":
        client.update_run(info.run_id, status="FINISHED")


def _log_points(client: Any, run_id: str, lines: Mapping[str, Mapping[int, float]]) -> None:
    """The UI joins points in the order of their steps, so a step is the time too, and a backfill finds its place."""
    from mlflow.entities import Metric

    points = [Metric(key, value, time, time) for key, line in lines.items() for time, value in line.items()]
    for start in range(0, len(points), _BATCH):
        client.log_batch(run_id, points[start : start + _BATCH])
