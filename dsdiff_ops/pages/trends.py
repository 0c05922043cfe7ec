"""A monitor's figures over the dates of its data."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress

from dsdiff_ops.model import Curve, Entry
from dsdiff_ops.model.performance import title
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.monitor.scores import scored_by_run
from dsdiff_ops.publish.standing import Standings
from dsdiff_ops.store.folder import Folder

Figures = Sequence[float | None]
# By the last part of a report's metric: a title, a caption, and whether it is a share.
_OF_REPORTS = {
    "alignment": ("Alignment", "How much of the change in what predicts the target a few rows account for.", True),
    "aucc": ("AUCC", "How well a few prototypes cover the data, out of 100.", False),
}


def trends(home: Folder, journal: Journal, entries: Sequence[Entry]) -> tuple[list[Curve], list[Curve]]:
    """The main ones, and the model's other metrics. Where several runs have one date, the last counts."""
    by_time = dict(sorted({one.interval.labelled.timestamp(): one for one in entries}.items()))
    if len(runs := [*by_time.values()]) < 2:
        return [], []

    def curve(name: str, caption: str, series: Mapping[str, Figures], percent: bool = False) -> list[Curve]:
        """None, without a figure."""
        drawn = {key: list(own) for key, own in series.items() if any(one is not None for one in own)}
        known = {"title": name, "caption": caption, "x": [*by_time], "is_dated": True, "percent": percent}
        return [Curve(series=drawn, **known)] if drawn else []

    main, others = curve("Volume", "The rows of each run.", {"rows": [one.volume for one in runs]}), list[Curve]()
    if not journal.is_gate:
        still_open = [len(one.open) for one in map(Standings(journal).of, runs)]
        main += curve("Open incidents", "After each run.", {"incidents": still_open})
    scored = scored_by_run(journal.entries)
    windows = [scored.get(one.run) for one in runs]
    metrics = [*dict.fromkeys(key for one in windows if one for key in (*one.measured, *one.estimated))]
    spoken_of = next((one.health.metric for one in reversed(runs) if one.health and one.health.metric), None)
    for metric in metrics:
        series = {
            "measured": [one.measured.get(metric) if one else None for one in windows],
            "estimated": [one.estimated.get(metric) if one else None for one in windows],
        }
        own = curve(f"The model's {title(metric)}", "Measured on labels, or estimated without them.", series)
        (main if metric == (spoken_of or metrics[0]) else others).extend(own)
    reported = _reported(home, journal, runs)
    for key, (name, caption, is_share) in _OF_REPORTS.items():
        series = {name: [one.get(key) for one in reported], "at random": [one.get(f"{key}_random") for one in reported]}
        main += curve(name, caption, series, is_share)
    return main, others


def _reported(home: Folder, journal: Journal, runs: Sequence[Entry]) -> list[dict[str, float]]:
    """Nothing for a run that was pruned."""
    paths = [f"{home.path}/runs/{journal.folder_of(one)}/report.json" for one in runs]
    contents = home.fs.cat(paths, on_error="return")
    return [_metrics(contents.get(path)) for path in paths]


def _metrics(report: object) -> dict[str, float]:
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        metrics = json.loads(report)["metrics"] if isinstance(report, bytes) else {}
        return {key.partition("/")[2]: float(figure) for key, figure in metrics.items()}
    return {}
