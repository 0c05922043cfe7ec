"""Draw the shapes of evidence as SVG."""

import io
import textwrap
import warnings
from collections.abc import Collection
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dsdiff_ops.model import Bars, Curve, Histogram, Points, Scatter
from dsdiff_ops.model.series import DAY
from dsdiff_ops.model.wording import name, number, percent

# From Okabe and Ito's colour-blind-safe palette. The page's style sheet uses the same two.
SIDE_COLOURS = {"reference": "#0072B2", "current": "#E69F00", "real": "#0072B2", "synthetic": "#E69F00"}
_OTHER_COLOURS = ("#009E73", "#CC79A7", "#555555", "#56B4E9", "#D55E00")
_WIDTH = 6.4
_MOST_BARS = 30
_STYLE = {
    "svg.fonttype": "none",  # the browser's fonts cover every script
    "svg.hashsalt": "dsdiff",
    "text.parse_math": False,  # a $ in a user's value is not TeX
    "text.usetex": False,
    "font.size": 9.5,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a9099",
    "legend.frameon": False,
}


def to_svg(shape: Bars | Histogram | Curve | Scatter) -> bytes:
    shape = shape.bars if isinstance(shape, Histogram) else shape
    # Text stays text in the SVG, so a glyph that Matplotlib's own font lacks is no loss.
    with rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
        figure = (
            _bars(shape) if isinstance(shape, Bars) else _curve(shape) if isinstance(shape, Curve) else _scatter(shape)
        )
        content = io.BytesIO()
        figure.savefig(content, format="svg", dpi=110, metadata={"Date": None, "Creator": None})
    return content.getvalue()


def _colours(series: dict[str, Any]) -> dict[str, str]:
    others = cycle(_OTHER_COLOURS)
    return {label: SIDE_COLOURS.get(label) or next(others) for label in series}


def _figure(height: float) -> Figure:
    return Figure(figsize=(_WIDTH, height), layout="constrained")


def _legend(figure: Figure, series: Collection[str], handles: list[Any]) -> None:
    labels = [name(label) for label in series]
    figure.legend(
        handles, labels, loc="outside upper right", ncols=4 if sum(map(len, labels)) < 50 else 2, markerscale=1.8
    )


def _as_percent(share: float, place: float) -> str:
    return f"{share * 100:.4g}%"


def _floats(values: Any) -> np.ndarray:
    return np.array(values, dtype=float)


def _bars(bars: Bars) -> Figure:
    labels = [textwrap.fill(name(label), 30) for label in bars.labels[:_MOST_BARS]]
    figure = _figure(0.85 + len(labels) * (0.12 + 0.17 * len(bars.series)))
    axes, handles = figure.subplots(), []
    thickness = 0.8 / max(len(bars.series), 1)
    for place, (label, colour) in enumerate(_colours(bars.series).items()):
        lengths = _floats(bars.series[label][:_MOST_BARS])
        heights = np.arange(len(labels)) - 0.4 + thickness * (place + 0.5)
        handles.append(axes.barh(heights, np.nan_to_num(lengths), thickness * 0.92, color=colour))
        ends = lengths
        if label in bars.intervals:
            low, high = _floats(bars.intervals[label][:_MOST_BARS]).T
            axes.hlines(heights, low, high, color="#22262b", linewidth=1)
            ends = np.fmax(lengths, high)
        for length, end, height in zip(lengths, ends, heights, strict=True):
            if np.isfinite(length):
                text = percent(length) if bars.percent and length >= 0 else number(length, 3)
                axes.annotate(text, (max(end, 0), height), (4, 0), textcoords="offset points", va="center", size=8.5)
    axes.set_yticks(range(len(labels)), labels)
    axes.tick_params(axis="y", length=0)
    axes.set(xlabel=bars.axis, ylim=(len(labels) - 0.45, -0.55))
    axes.margins(x=0.12)
    if bars.percent:
        axes.xaxis.set_major_formatter(_as_percent)
    if len(bars.series) > 1:
        _legend(figure, bars.series, handles)
    return figure


def _curve(curve: Curve) -> Figure:
    figure = _figure(2.5)
    axes = figure.subplots()
    order = np.argsort(curve.x, kind="stable")
    x = _floats(curve.x)[order] / (DAY if curve.is_dated else 1)  # Matplotlib counts days since 1970
    handles: list[Any] = []
    for label, colour in _colours(curve.series).items():
        y = _floats(curve.series[label])[order]
        shown = np.isfinite(y).sum()
        size = 7 if shown == 1 else 3.5
        handles += axes.plot(x, y, color=colour, marker="o" if shown <= 25 else "", markersize=size, zorder=3)
    names = [curve.names.get(label, label) for label in curve.series]
    if curve.bands:
        handles.append(axes.fill_between(x, *_floats(curve.bands)[order].T, color="#dde1e6", linewidth=0))
        names.append("expected")
    if curve.mark is not None:
        line = axes.axvline(curve.mark / (DAY if curve.is_dated else 1), color="#555555", linestyle=":")
        handles, names = handles + [line] * bool(curve.mark_label), names + [curve.mark_label] * bool(curve.mark_label)
    if curve.is_log:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(lambda value, place: number(float(value)))
    axes.set(xlabel=name(curve.x_axis) if curve.x_axis else "", ylabel=name(curve.y_axis))
    if curve.is_dated:
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=8))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    elif all(one == int(one) for one in curve.x):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if curve.percent:
        axes.yaxis.set_major_formatter(_as_percent)
    if len(names) > 1:
        _legend(figure, names, handles)
    return figure


def _scatter(scatter: Scatter) -> Figure:
    figure = _figure(3.3 if scatter.panels else 3.8)
    panels = figure.subplots(1, len(scatter.groups) if scatter.panels else 1, sharex=True, sharey=True, squeeze=False)[
        0
    ]
    handles, most = [], max(len(points.x) for points in scatter.groups.values())
    for axes, (label, colour) in zip(cycle(panels), _colours(scatter.groups).items()):
        points = scatter.groups[label]
        # A small group beside large ones is there to be seen.
        size, opacity = (5, 0.45) if most > 300 and len(points.x) > most / 8 else (14, 0.8)
        # Dots are drawn as one picture, so that the page does not grow with the rows.
        handles.append(axes.scatter(points.x, points.y, size, colour, alpha=opacity, linewidths=0, rasterized=True))
        if scatter.panels:
            axes.set_title(name(label), size=10)
    for axes in panels:
        if marks := scatter.marks:
            axes.scatter(marks.x, marks.y, 22, "#22262b", marker="D", edgecolors="white", linewidths=0.6)
            box = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.8}
            for label, x, y, below in zip(marks.labels, marks.x, marks.y, _crowding(axes, marks), strict=False):
                offset = 5, 4 - 11 * below
                axes.annotate(name(label), (x, y), offset, textcoords="offset points", size=8.5, bbox=box)
        axes.set(xlabel=name(scatter.x_axis))
        if not scatter.x_axis:
            axes.set(xticks=[], yticks=[])
    panels[0].set(ylabel=name(scatter.y_axis))
    if not scatter.panels and len(scatter.groups) > 1:
        _legend(figure, scatter.groups, handles)
    return figure


def _crowding(axes: Any, marks: Points) -> np.ndarray:
    """Per mark, how many earlier marks lie where its label would go."""
    places = np.column_stack([marks.x, marks.y]) / [np.ptp(axes.get_xlim()), np.ptp(axes.get_ylim())]
    return np.tril((np.abs(places[:, None] - places) < [0.08, 0.045]).all(axis=2), -1).sum(axis=1)
