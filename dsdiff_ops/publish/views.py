"""Saved views of MLflow's UI, which keeps them as tags of an experiment.

Their format is the UI's own. One that does not know it shows its default view.
"""

import base64
import json
import zlib
from typing import Any, NamedTuple

BY_DATE = "dsdiff-by-date"
_TAG = "mlflow.sharedViewState."
_CREATED = 1_767_225_600_000  # a view must have a time; a fixed one keeps the tag from being written again


class Chart(NamedTuple):
    title: str
    keys: list[str]


def runs_views() -> dict[str, str]:
    """The UI has no control that sorts by a tag, but a view can."""
    columns = [*(f"tags.`{tag}`" for tag in ("date", "verdict", "incidents", "state")), "metrics.`rows/current`"]
    widths = {"attributes.`Run Name`": 250, "attributes.`Created`": 150} | dict.fromkeys(columns, 130)
    layout, views = {"selectedColumns": columns, "columnOrder": [*widths], "columnWidths": widths}, dict[str, str]()
    for tag in ("date", "verdict", "incidents"):
        order = {"orderByKey": f"tags.`{tag}`", "orderByAsc": tag != "date"}  # trouble comes first
        views |= _saved(f"dsdiff-by-{tag}", f"Runs by {tag}", layout | order)
    return views


def trends_view(key: str, name: str, search: str, charts: list[Chart]) -> dict[str, str]:
    section = {"uuid": "trends", "name": name, "display": True, "isReordered": True, "columns": 3, "cardHeight": 300}
    state = {
        "searchFilter": search,
        "runListHidden": True,
        "isAccordionReordered": True,
        "compareRunSections": [section],
        "compareRunCharts": [card for chart in charts for card in _cards(chart)],
    }
    return _saved(key, name, state)


def _cards(chart: Chart) -> list[dict[str, Any]]:
    """The UI adds a chart for each metric that none is made for, so the later keys get one that is deleted."""
    line = {"type": "LINE", "metricSectionId": "trends", "isGenerated": True, "xAxisKey": "time", "yAxisKey": "metric"}
    line |= {"scaleType": "linear", "xAxisScaleType": "linear", "lineSmoothness": 0, "runsCountToCompare": 10}
    first, *others = (line | {"uuid": key, "metricKey": key} for key in chart.keys)
    shown = first | {"displayName": chart.title, "selectedMetricKeys": chart.keys, "deleted": False}
    shown["nodeLevelSystemMetricConfiguration"] = {"metric": chart.title, "type": "node"}  # else keys are the title
    return [shown, *(card | {"deleted": True} for card in others)]


def _saved(key: str, name: str, state: dict[str, Any]) -> dict[str, str]:
    packed = base64.b64encode(zlib.compress(json.dumps(state).encode())).decode()
    return {_TAG + key: json.dumps({"name": name, "createdAt": _CREATED, "state": f"deflate;{packed}"})}
