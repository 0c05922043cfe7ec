"""Bring the MLflow runs of earlier windows up to date, once their labels have arrived."""

import time
from typing import Any

from dsdiff_ops.model import Entry
from dsdiff_ops.monitor.scores import model_metrics, scored_by_run
from dsdiff_ops.runner import Run


def later_word(run: Run, entries: list[Entry]) -> tuple[dict[str, float], str | None]:
    """The figures that later runs measured for this one's window, and their sentence."""
    later = [entry for entry in entries if entry.run != run.identity]
    is_renewed = any(window.run == run.identity for entry in later for window in entry.scored)
    window = scored_by_run(entries).get(run.identity) if is_renewed else None
    said = [text for entry in later if entry.health and (text := entry.health.updated.get(run.identity))]
    return ({} if window is None else model_metrics(window)), (said[-1] if said else None)


def renewed_runs(run: Run) -> list[Run]:
    """Those that this run measured again, and that are in MLflow."""
    names = {window.run for window in run.entry().scored if window.run not in (None, run.identity)}
    runs = (Run.within(run.home, str(name)) for name in sorted(names, key=str))
    return [one for one in runs if one.folder.has("mlflow.json") and one.folder.has("outcome.json")]


def changed_metrics(logged: Any, figures: dict[str, float], model_id: str | None) -> list[Any]:
    """MLflow shows the value with the latest step and time, and keeps the others as the metric's history."""
    from mlflow.entities import Metric

    now, known = int(time.time() * 1000), logged.data.metrics
    own = {key: model_id if key.startswith("performance/") else None for key in figures}
    return [Metric(key, one, now, 0, model_id=own[key]) for key, one in figures.items() if known.get(key) != one]
