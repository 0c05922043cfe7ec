"""One picture per kind of finding."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from dsdiff_ops.model import SIDES, Bars, Curve, Points, Scatter, Terms, Value
from dsdiff_ops.products.coding import Frames
from dsdiff_ops.stats.thresholds import roundest

Pair = list[pd.Series]
_MOST_CATEGORIES = 6
_MOST_POINTS = 600


def distribution(pair: Pair, title: str) -> Bars:
    """The share of each side's rows per range or category."""
    if pair[0].dtype == float:
        return _ranges(pair, title)
    shares = category_shares(pair)
    shown = sorted(shares, key=lambda level: -round(abs(shares[level][1] - shares[level][0]), 9))[:_MOST_CATEGORIES]
    labels = [Value.of(pair[0].name, level, label=str(level)) for level in shown]
    return _bars(title, labels, np.array([shares[level] for level in shown]).T, str(pair[0].name))


def category_shares(pair: Pair) -> dict[Any, list[float]]:
    """A plain dict, because pandas takes the labels True and False for a mask."""
    counts = [side.value_counts().to_dict() for side in pair]
    return {
        level: [count.get(level, 0) / max(len(side), 1) for count, side in zip(counts, pair, strict=True)]
        for level in counts[0] | counts[1]
    }


def _ranges(pair: Pair, title: str) -> Bars:
    sides = [side.dropna().to_numpy() for side in pair]
    finite = [side[np.isfinite(side)] for side in sides if np.isfinite(side).any()]
    marks = np.unique(
        [np.quantile(side, [0.02, 0.25, 0.5, 0.75, 0.95, 1], method="nearest") for side in finite] or [np.zeros(1)]
    )
    cuts = [roundest(low, high) for low, high in pairwise(marks)]
    cuts = cuts[:: len(cuts) // 7 + 1] or [float(marks[0])]
    labels = [
        f"up to {cuts[0]:,.10g}",
        *(f"{a:,.10g} to {b:,.10g}" for a, b in pairwise(cuts)),
        f"over {cuts[-1]:,.10g}",
    ]
    counts = np.array([np.bincount(np.searchsorted(cuts, side), minlength=len(labels)) for side in sides])
    ranges = [Value.of(pair[0].name, label, "figure") for label in labels]
    return _bars(title, ranges, counts / [[max(len(side), 1)] for side in pair], str(pair[0].name))


def _bars(title: str, labels: list[Value], shares: np.ndarray, column: str) -> Bars:
    series = dict(zip(SIDES, shares, strict=True))
    return Bars(title=title, labels=labels, series=series, axis=f"share of rows, by {column}", percent=True)


def relation(frames: Frames, first: str, second: str) -> Scatter | None:
    if frames[0][first].dtype != float or frames[0][second].dtype != float:
        return None
    groups = {}
    for side, frame in zip(SIDES, frames, strict=True):
        points = frame[[first, second]].iloc[:: len(frame) // _MOST_POINTS + 1]
        points = points[np.isfinite(points).all(axis=1)]
        groups[side] = Points(x=points[second], y=points[first])
    return Scatter(
        title="The two columns against each other",
        groups=groups,
        x_axis=second,
        y_axis=first,
        panels=True,
        plots=[first, second],
    )


def scores(values: np.ndarray, current: np.ndarray, terms: Terms) -> Curve:
    low, high = np.quantile(values, [0.005, 0.995])
    edges = np.linspace(low - 1e-6, high + 1e-6, 21)
    shares = [
        np.histogram(values[side].clip(edges[0], edges[-1]), edges)[0] / side.sum() for side in (~current, current)
    ]
    return Curve(
        title="How a classifier scores rows that it has not seen",
        x=(edges[1:] + edges[:-1]) / 2,
        series=dict(zip(SIDES, shares, strict=True)),
        x_axis=f"score: higher is more like the {terms.current} data",
        y_axis="share of rows",
        percent=True,
    )
