"""A window's verdict as findings."""

from typing import Any

import numpy as np

from dsdiff_ops.engines.performance import pictures
from dsdiff_ops.engines.performance.assessment import interval
from dsdiff_ops.engines.performance.hotspots import Hotspot
from dsdiff_ops.engines.performance.payloads import PerformanceFall, PredictionChange
from dsdiff_ops.engines.performance.segments import WorseSegment
from dsdiff_ops.engines.performance.simple_model import row_losses
from dsdiff_ops.engines.performance.verdict import WindowVerdict
from dsdiff_ops.model import EXAMPLE_ROWS, Finding, Value

_OF_THE_FALL = 0.6  # that segments must cost, to stand for the fall of all rows


def _placed(verdict: WindowVerdict, hotspot: Hotspot | None) -> dict[str, Any]:
    """The rule and its shares. An earlier window's rows are not in this run's tables, so it has no examples."""
    context, own = verdict.study.context, verdict.pair.drawn
    if hotspot is None or not hotspot.rule:
        return {"columns": context.schema.predictions[:3]}
    placed = context.counted(verdict.study.coding.where(hotspot.rule))
    placed |= {"columns": list(dict.fromkeys(test.column for test in placed["where"])), "p_value": hotspot.p_value}
    return (
        placed
        if verdict.is_current
        else placed | {"current": own.table.share(placed["where"]), "rows": {"reference": [], "current": []}}
    )


def _worst_rows(verdict: WindowVerdict, hotspot: Hotspot | None) -> dict[str, Any]:
    own = verdict.pair.drawn
    if not verdict.is_current or not verdict.window.is_judged:
        return {}
    rows = np.flatnonzero(own.labelled & (True if hotspot is None else hotspot.inside[verdict.pair.current]))
    worst = rows[
        np.argsort(-row_losses(verdict.study.task, own.predicted.scores[rows], own.truth[rows]), kind="stable")
    ]
    return {"rows": {"reference": [], "current": own.table.held[own.places[worst[:EXAMPLE_ROWS]]]}}


def _shared(verdict: WindowVerdict, metric: str) -> dict[str, Any]:
    batch, window = verdict.pair.batch, verdict.window
    fields: dict[str, Any] = {
        "metric": metric,
        "basis": "measured" if window.is_judged else "estimated",
        "cause": verdict.cause,
    }
    fields |= {"split": verdict.split, "labelled": window.coverage}
    return fields | ({} if verdict.is_current else {"window": batch.label, "run": batch.run})


def _of_all_rows(verdict: WindowVerdict) -> Finding:
    (fall, *others), window = verdict.falls, verdict.window
    metric, name = fall.metric, fall.metric.name
    ends = interval(name, fall.value, window.errors[name]) if window.is_judged else verdict.intervals.get(name)
    payload = PerformanceFall(
        value=fall.value,
        usual=fall.usual,
        interval=ends if ends and np.isfinite(ends).all() else None,
        bound=fall.bound,
        limit=getattr(metric.limit, fall.bound, None),
        times_least=np.nan_to_num(fall.size / max(metric.least(fall.usual), 1e-9), nan=1.0),
        also=[one.metric.name for one in others],
        **_shared(verdict, name),
    )
    fields = _placed(verdict, None) | _worst_rows(verdict, None)
    return Finding(payload=payload, p_value=fall.p_value, picture=pictures.of_a_fall(verdict, metric), **fields)


def _of_a_segment(verdict: WindowVerdict, segment: WorseSegment) -> Finding:
    metric, usual = segment.metric, verdict.judge.usual(segment.metric)
    payload = PerformanceFall(
        value=segment.after,
        usual=segment.before,
        overall={"value": verdict.window.measured.get(metric.name), "usual": usual, "cost": segment.cost},
        times_least=np.nan_to_num(segment.cost / max(metric.least(usual), 1e-9)),
        **_shared(verdict, metric.name),
    )
    fields = _placed(verdict, segment.hotspot) | _worst_rows(verdict, segment.hotspot)
    return Finding(payload=payload, picture=pictures.of_a_segment(verdict, segment), **fields)


def of_performance(verdict: WindowVerdict) -> list[Finding]:
    segments = [_of_a_segment(verdict, one) for one in verdict.segments]
    if not verdict.falls:
        return segments
    fall, current = verdict.falls[0], verdict.pair.current
    cost = sum(verdict.window.cost_of_rows(one.hotspot.inside[current], fall.metric) for one in verdict.segments)
    is_explained = segments and fall.bound == "ordinary" and cost >= _OF_THE_FALL * fall.size
    return segments if is_explained else [_of_all_rows(verdict), *segments]


def of_predictions(verdict: WindowVerdict) -> list[Finding]:
    """Unless a finding on the metric, or another engine's, says the same."""
    detached, pair, picture = verdict.detached, verdict.pair, pictures.of_predictions(verdict)
    measured = [one.hotspot for one in verdict.segments]
    found = []
    for hotspot in detached.hotspots:
        is_told = any(hotspot is one for one in measured) if hotspot.rule else bool(verdict.falls)
        if not is_told:
            sides = {"reference": hotspot.inside & ~pair.current, "current": hotspot.inside & pair.current}
            payload = PredictionChange(
                change="detached", agreement={side: detached.agreement(rows) for side, rows in sides.items()}
            )
            found.append(
                Finding(payload=payload, picture=picture, **{"p_value": hotspot.p_value} | _placed(verdict, hotspot))
            )
    if detached.hotspots or verdict.data.on_predictions or (moved := verdict.moved) is None:
        return found
    task, schema = verdict.study.task, verdict.study.context.schema
    column, (change, _, place) = next(iter(schema.predictions), "prediction"), moved.statistic.partition(" ")
    is_named = place and task.classes and (task.kind == "classes" or not task.is_binary)
    shifts = (
        float(one[pair.current].mean() - one[~pair.current].mean()) for one in (detached.imitated, detached.ranks)
    )
    payload = PredictionChange(
        change=change,
        label=Value.of(schema.target or column, task.labels[int(place) + task.is_binary]) if is_named else None,
        is_share=task.kind == "classes",
        usual=Value.of(column, moved.usual, "figure"),
        now=Value.of(column, moved.now, "figure"),
        deviations=min(moved.size, 1e6),
        follows_inputs=change == "mean" and next(shifts) / (next(shifts) or np.inf) > 0.7,
    )
    return [Finding(payload=payload, picture=picture, **_placed(verdict, None))]
