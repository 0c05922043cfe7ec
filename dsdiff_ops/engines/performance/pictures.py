"""The model's part of the report."""

from itertools import dropwhile, takewhile

import numpy as np

from dsdiff_ops.engines.performance.assessment import interval
from dsdiff_ops.engines.performance.metrics import reliability
from dsdiff_ops.engines.performance.payloads import PARTS
from dsdiff_ops.engines.performance.segments import WorseSegment
from dsdiff_ops.engines.performance.verdict import WindowVerdict
from dsdiff_ops.engines.performance.yardstick import Metric
from dsdiff_ops.model import SIDES, Bars, Curve, Evidence, Grid, Period, ScoredWindow
from dsdiff_ops.model.performance import figure, title
from dsdiff_ops.model.trends import SHOWN_WINDOWS
from dsdiff_ops.products.pictures import by_window, ordinary_range

_FEWEST_IN_A_BIN = 10


def of_a_fall(verdict: WindowVerdict, metric: Metric) -> Evidence | None:
    if not verdict.split or verdict.cause in ("inputs", "predictions"):
        return of_predictions(verdict)
    return Bars(
        title="Where the change comes from",
        caption="The parts add up to the change from the reference as a whole. One below zero helped the model.",
        labels=[PARTS[cause] for cause in verdict.split],
        series={"part": [*verdict.split.values()]},
        axis=f"worsening of {title(metric.name)}",
    )


def of_a_segment(verdict: WindowVerdict, segment: WorseSegment) -> Bars:
    pair, name, outside = verdict.pair, segment.metric.name, ~segment.hotspot.inside
    rest = [pair.predicted.measure([name], pair.truth, outside & side)[name] for side in (~pair.current, pair.current)]
    series = {"reference": [segment.before, rest[0]], "current": [segment.after, rest[1]]}
    return Bars(title="These rows and the others", labels=["these rows", "the others"], series=series, axis=title(name))


def of_predictions(verdict: WindowVerdict) -> Evidence | None:
    pair, columns = verdict.pair, verdict.study.context.schema.predictions
    if verdict.study.task.kind == "classes":
        return None
    sides = [one.scores[:, verdict.study.surrogate.lead] for one in (pair.before, pair.after)]
    edges = np.histogram_bin_edges(np.concatenate([np.quantile(one, [0.005, 0.995]) for one in sides]), 30)
    shares = [np.histogram(one.clip(edges[0], edges[-1]), edges)[0] / len(one) for one in sides]
    axes = {"x_axis": "prediction", "y_axis": "share of rows", "percent": True, "plots": columns}
    return Curve(
        title="The predictions", x=(edges[1:] + edges[:-1]) / 2, series=dict(zip(SIDES, shares, strict=True)), **axes
    )


def table_of_metrics(verdict: WindowVerdict) -> Grid | None:
    window, study = verdict.window, verdict.study

    def cell(value: float | None, ends: tuple[float, float] | None) -> str | None:
        if value is None or not np.isfinite(value):
            return None
        return figure(value) + (
            f" ({figure(ends[0])} to {figure(ends[1])})" if ends and np.isfinite(ends).all() else ""
        )

    rows = []
    for name in dict.fromkeys([*study.watched, *study.names]):
        before, now = window.reference.measured.get(name), window.measured.get(name)
        cells = [
            cell(before, None if before is None else interval(name, before, study.errors[name])),
            cell(now, None if now is None else interval(name, now, window.errors[name])),
            cell(window.estimated.get(name), verdict.intervals.get(name)),
        ]
        rows += [[title(name) + " (watched)" * (name in study.watched), *cells]] * any(cells)
    caption = (
        "With 90% intervals. The estimate uses no current label: it assumes that labels follow from the inputs as they "
        "did, and so cannot see a change in that, or the full harm of a broken input."
    )
    return (
        Grid(title="Metrics", caption=caption, columns=["metric", "reference", "measured", "estimated"], rows=rows)
        if rows
        else None
    )


def calibration(verdict: WindowVerdict) -> Curve | None:
    pair = verdict.pair
    if verdict.study.task.kind != "chances" or not pair.labelled.any():
        return None
    bins = [
        reliability(pair.before, pair.truth[~pair.current]),
        reliability(pair.after, pair.drawn.truth * verdict.window.arrival.weights[:, None]),
    ]
    with np.errstate(invalid="ignore"):
        promised = (bins[0][1] + bins[1][1]) / (bins[0][0] + bins[1][0])
        happened = [np.where(rows >= _FEWEST_IN_A_BIN, hits / rows, np.nan) for rows, _, hits in bins]
    if (shown := np.isfinite(happened).any(axis=0)).sum() < 2:
        return None
    series = {side: own[shown] for side, own in zip(SIDES, happened, strict=True) if np.isfinite(own).any()}
    return Curve(
        title="Calibration",
        caption="How often the predicted class came true, by its chance.",
        x=promised[shown],
        series=series | {"perfect": promised[shown]},
        x_axis="predicted chance",
        y_axis="share that came true",
    )


def over_time(verdict: WindowVerdict, windows: list[ScoredWindow], caption: str) -> Curve | None:
    series, windows = verdict.study.context.series, windows[-SHOWN_WINDOWS:]
    if series is None or len(windows) < 3 or not verdict.study.metrics:
        return None
    name = verdict.study.primary.name
    lines = {
        "measured": [one.measured.get(name) if one.is_judged else None for one in windows],
        "estimated": [one.estimated.get(name) for one in windows],
    }
    lines = {key: own for key, own in lines.items() if any(one is not None for one in own)}
    axes = {"y_axis": title(name), "is_dated": series.period.is_dated, "x": [one.start for one in windows]}
    return Curve(title="Window by window", caption=caption, series=lines, **axes) if lines else None


def fall_over_time(period: Period, windows: list[ScoredWindow], name: str) -> list[Curve]:
    """Up to the last window that fell."""
    windows = [*dropwhile(lambda one: not one.fell, reversed(windows))][:SHOWN_WINDOWS][::-1]
    values = np.array([(one.measured if one.is_judged else one.estimated).get(name) for one in windows], dtype=float)
    sound = values[np.isfinite(values) & np.array([not one.fell for one in windows], dtype=bool)]
    if len(sound) < 3:
        return []
    *_, first = takewhile(lambda one: one.fell, reversed(windows))
    bands = np.tile(ordinary_range(sound), (len(windows), 1))
    curve = by_window(period, [one.start for one in windows], values, bands, first.start)
    caption = "The band holds 19 in 20 of the windows in which the model was sound."
    caption += " A window with too few labels shows its estimate." * (not all(one.is_judged for one in windows))
    return [curve.but(title=f"The model's {title(name)} on all rows, over time", caption=caption, y_axis=title(name))]
