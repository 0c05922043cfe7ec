"""Segments where the labels show that the model got worse."""

from dataclasses import dataclass

import numpy as np

from dsdiff_ops.engines.performance.assessment import Assessment
from dsdiff_ops.engines.performance.falls import OF_SEGMENTS
from dsdiff_ops.engines.performance.hotspots import Hotspot, evidence_from, evidence_of_size, hotspots
from dsdiff_ops.engines.performance.yardstick import Metric

_BROKEN_SIZE = 3  # times the expected error
_CLEARLY = 2  # times the least fall that matters in all rows
_FEWEST_TO_COMPARE = 30


@dataclass(frozen=True)
class WorseSegment:
    hotspot: Hotspot
    metric: Metric
    before: float
    after: float
    cost: float  # to the figure of all rows


def _evidence(window: Assessment) -> np.ndarray:
    """That a label has nothing to do with its prediction."""
    pair = window.pair
    assert pair.expected is not None
    if window.study.task.kind == "amounts":
        errors, size = np.nan_to_num(np.abs(pair.truth - pair.predicted.scores)[:, 0]), pair.expected[:, 1]
        return evidence_of_size(errors, size, _BROKEN_SIZE * size) * pair.labelled
    shares = pair.expected[~pair.current].mean(axis=0)
    return evidence_from(np.sum(pair.truth * shares / pair.expected, axis=1)) * pair.labelled


def _is_worse(window: Assessment, evidence: np.ndarray, inside: np.ndarray) -> bool:
    """One test, for a segment that was found without the labels."""
    pair = window.pair
    after, before = (evidence[rows & pair.labelled] for rows in (inside & pair.current, inside & ~pair.current))
    before = before if len(before) >= _FEWEST_TO_COMPARE else evidence[~pair.current & pair.labelled]
    return bool(
        len(after) > 2
        and after.mean() - before.mean() > 1.65 * before.std() * np.sqrt(1 / len(after) + 1 / len(before))
    )


def _leans_everywhere(window: Assessment, inside: np.ndarray) -> bool:
    """A base rate or a level that moved in all rows hurts most where the model was surest of the opposite."""
    pair = window.pair
    assert pair.expected is not None
    if window.study.task.kind == "amounts":
        errors = (pair.truth - pair.predicted.scores) / pair.expected[:, 1:2]
        errors, spread = errors - errors[pair.labelled & ~pair.current].mean(), np.ones_like(errors)
    else:
        errors, spread = pair.truth - pair.expected, pair.expected * (1 - pair.expected)
    sides = [rows & pair.current & pair.labelled for rows in (inside, ~inside)]
    within, outside = (errors[rows].sum(axis=0) / (spread[rows].sum(axis=0) + 1e-9) for rows in sides)
    if window.study.task.classes:  # one step of Newton's method overshoots, far from the expected
        within, outside = np.arcsinh(within), np.arcsinh(outside)
    lead = np.abs(within).argmax()
    own = errors[sides[1], lead]
    return bool(abs(own.sum()) > 4 * np.sqrt(own @ own) and outside[lead] / within[lead] > 0.25)


def _measured(window: Assessment, hotspot: Hotspot) -> WorseSegment | None:
    pair, study, inside = window.pair, window.study, hotspot.inside
    assert pair.expected is not None and window.expected is not None
    own, earlier, weights = inside[pair.current], inside[~pair.current], window.arrival.weights
    after = pair.after.measure(study.watched, window.truth, weights * own)
    is_known = (earlier & pair.labelled[~pair.current]).sum() >= _FEWEST_TO_COMPARE
    before = pair.before.measure(study.watched, study.past_truth, earlier if is_known else None)
    for metric in study.metrics:
        then, now = before[metric.name], after[metric.name]
        if metric.worsening(then, now) >= metric.least(then) * (_CLEARLY if metric.limit.drop is None else 1):
            return WorseSegment(hotspot, metric, then, now, window.cost_of_rows(own, metric))
    return None


def worse_segments(window: Assessment, detached: list[Hotspot]) -> list[WorseSegment]:
    """`detached` are those whose predictions no longer follow from the inputs."""
    if not window.is_judged or window.expected is None:
        return []
    pair, evidence = window.pair, _evidence(window)
    found = [one for one in detached if one.rule and _is_worse(window, evidence, one.inside)]
    if not detached and window.arrival.order != "by_label":
        alpha = window.study.options.alpha * OF_SEGMENTS
        found = [one for one in hotspots(pair, evidence, pair.labelled, alpha) if one.rule]
        found = [] if found and _leans_everywhere(window, np.any([one.inside for one in found], axis=0)) else found
    return [*filter(None, (_measured(window, one) for one in found))]
