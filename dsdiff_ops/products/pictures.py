"""The pictures that several kinds of finding share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dsdiff_ops.model import SIDES, Bars, Condition, Curve, Histogram, Period, Points, Scatter, Terms, Value
from dsdiff_ops.model.wording import name
from dsdiff_ops.products.coding import Frames
from dsdiff_ops.stats.histograms import FEW_VALUES, bin_edges, binned

Pair = list[pd.Series]
_MOST_CATEGORIES = 8
_MOST_GROUPS = 5
_MOST_POINTS = 600


def distribution(pair: Pair, title: str, marking: Sequence[Condition] = ()) -> Bars | Histogram:
    """Each side's rows per range or value. Those that can meet these conditions on the column are marked."""
    column, is_number = str(pair[0].name), pair[0].dtype == float
    if is_number and len(np.unique(np.concatenate([side.dropna().unique() for side in pair]))) > FEW_VALUES:
        return _histogram(pair, title, marking)
    shares = category_shares(pair)
    named = {level for test in marking if test.op == "in" for level in test.value}
    shown = sorted(shares, key=lambda level: (level not in named, -round(float(np.ptp(shares[level])), 9)))
    shown = [level for level in shown if any(shares[level])]
    shown, others = (sorted(shown), []) if is_number else (shown[:_MOST_CATEGORIES], shown[_MOST_CATEGORIES:])
    labels: list[Any] = [Value.of(column, level, label="" if is_number else str(level)) for level in shown]
    lengths, levels = [shares[level] for level in shown], [*shown]
    if (gaps := [float(side.isna().sum() / max(len(side), 1)) for side in pair]) != [0, 0]:
        labels, lengths, levels = [*labels, "missing"], [*lengths, gaps], [*levels, np.nan]
    marked = np.flatnonzero(_meeting(pd.Series(levels, dtype=float if is_number else object), marking))
    if others:
        labels.append(f"{len(others):,} other value{'s' * (len(others) > 1)}")
        lengths.append(np.sum([shares[level] for level in others], axis=0))
    series = dict(zip(SIDES, np.reshape(lengths, (-1, 2)).T, strict=True))
    rows = (np.reshape(lengths, (-1, 2)) * [*map(len, pair)]).round().astype(int)
    drawn = {"labels": labels, "series": series, "marked": marked, "rows": rows}
    return Bars(title=title, about=[column], axis="share of rows", percent=True, **drawn)


def _meeting(cells: pd.Series, tests: Sequence[Condition]) -> np.ndarray:
    """None do where a rule is in other terms than the cells, as a rule on dates is."""
    is_in_words = cells.dtype == float and any(isinstance(test.value, str) for test in tests)
    if not tests or is_in_words or (cells.dtype != float and any(test.op in ("<=", ">") for test in tests)):
        return np.zeros(len(cells), dtype=bool)
    return np.logical_and.reduce([test.holds(cells).to_numpy(dtype=bool) for test in tests])


def _histogram(pair: Pair, title: str, marking: Sequence[Condition]) -> Histogram:
    edges = bin_edges([side.to_numpy() for side in pair])
    bins = [binned(side.to_numpy(), edges) for side in pair]
    given = [one for test in marking for one in np.ravel(test.value).tolist() if isinstance(one, int | float)]
    probes = np.array([*edges, *given, np.nan], dtype=float)
    probes = np.append(probes, np.nextafter(probes, np.inf))  # each bin that a rule reaches holds one of them
    return Histogram(
        title=title,
        caption="The outermost bars include infinite values." * any(np.isinf(side).any() for side in pair),
        about=[str(pair[0].name)],
        column=str(pair[0].name),
        edges=edges,
        series={side: np.bincount(own, minlength=len(edges) + 2) for side, own in zip(SIDES, bins, strict=True)},
        rows=[*map(len, pair)],
        marked=np.unique(binned(probes, edges)[_meeting(pd.Series(probes), marking)]),
    )


def category_shares(pair: Pair) -> dict[Any, list[float]]:
    """A plain dict, because pandas takes the labels True and False for a mask."""
    counts = [side.value_counts().to_dict() for side in pair]
    return {
        level: [count.get(level, 0) / max(len(side), 1) for count, side in zip(counts, pair, strict=True)]
        for level in counts[0] | counts[1]
    }


def by_window(period: Period, starts: Any, values: np.ndarray, bands: np.ndarray, began: float | None = None) -> Curve:
    """A statistic in each window. The last is the current one."""
    return Curve(
        title="",
        x=[*map(period.on_axis, starts)],
        x_labels=[*map(period.label, starts)],
        series={"reference": [*values[:-1], None], "current": [*[None] * (len(values) - 1), values[-1]]},
        names={"reference": f"other {period.noun}s", "current": period.label(starts[-1])},
        bands=bands if np.isfinite(bands).any() else [],
        mark=None if began is None else period.on_axis(began),
        mark_label="" if began is None else f"began {period.label(began)}",
        is_dated=period.is_dated,
    )


def ordinary_range(values: np.ndarray) -> np.ndarray:
    return np.quantile(values, [0.025, 0.975])


def relation_bars(frames: Frames, first: str, second: str) -> Bars | None:
    """In shares of rows, so that it serves for categories too, and where no row may be shown."""
    frames = (frames[0][[first, second]].dropna(), frames[1][[first, second]].dropna())
    if frames[0].empty or frames[1].empty:
        return None
    if frames[0][second].dtype == float and frames[0][first].dtype != float:
        first, second = second, first
    if frames[0][second].dtype == float:
        cuts = np.unique(np.quantile(frames[0][second], np.arange(1, _MOST_GROUPS) / _MOST_GROUPS, method="nearest"))
        groups = [np.searchsorted(cuts, frame[second]) for frame in frames]
        levels = sorted({*groups[0]})
        labels: list[Any] = [f"{name(second)}: {_standing(place, len(levels))}" for place in range(len(levels))]
    else:
        groups = [frame[second].to_numpy(dtype=object) for frame in frames]
        levels = [*pd.Series(groups[0]).value_counts().index[:_MOST_CATEGORIES]]
        labels = [Value.of(second, level, label=f"{name(second)} is {level}") for level in levels]
    before, series = frames[0][first], dict[str, list[float | None]]()
    for side, frame, own in zip(SIDES, frames, groups, strict=True):
        inside = [(frame[first][own == level], before[groups[0] == level]) for level in levels]
        series[side] = [_share_as_usual(cells, usual, before) if len(cells) else None for cells, usual in inside]
    rows = [[int((own == level).sum()) for own in groups] for level in levels]
    usual = "is above its usual median" if before.dtype == float else "has the value that is usual there"
    return Bars(
        title=f"How {name(first)} goes with {name(second)}",
        about=[first, second],
        labels=labels,
        series=series,
        rows=rows,
        axis=f"share of rows whose {name(first)} {usual}",
        percent=True,
    )


def _standing(place: int, count: int) -> str:
    return "lowest" if not place else "highest" if place == count - 1 else f"group {place + 1} of {count}"


def _share_as_usual(cells: pd.Series, of_its_group: pd.Series, of_all: pd.Series) -> float:
    if of_all.dtype != float:
        return float((cells.astype(object) == of_its_group.mode().iloc[0]).mean())
    median = of_all.median()
    return float((cells > median if median < of_all.max() else cells >= median).mean())


def relation(frames: Frames, first: str, second: str) -> Scatter | None:
    if frames[0][first].dtype != float or frames[0][second].dtype != float:
        return None
    groups = {}
    for side, frame in zip(SIDES, frames, strict=True):
        points = frame[[first, second]].iloc[:: len(frame) // _MOST_POINTS + 1]
        points = points[np.isfinite(points).all(axis=1)]
        groups[side] = Points(x=points[second], y=points[first])
    return Scatter(
        title=f"{name(first)} against {name(second)}",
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
