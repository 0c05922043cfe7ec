"""Split a change in a metric in three, after DISDE (Cai and others, arXiv 2303.02011)."""

import numpy as np

from dsdiff_ops.engines.performance.assessment import Assessment
from dsdiff_ops.engines.performance.yardstick import Metric
from dsdiff_ops.model.performance import Cause

_FEWEST_FAMILIAR = 30


def split(window: Assessment, metric: Metric) -> dict[Cause, float]:
    """Parts of the worsening from the reference's figure, which add up to it.

    From the reference to what is expected of the familiar rows, it is the mix; from there to what they have, their
    labels; and from there to all rows, the unfamiliar ones. Without labels, the second part cannot be seen.
    """
    name, familiar = metric.name, ~window.unfamiliar
    now = (window.measured if window.is_judged else window.by_inputs).get(name)
    if now is None or name not in window.by_inputs or window.expected is None:
        return {}
    before, after = window.reference.measured[name], window.pair.after

    def among_familiar(figure: float, truth: np.ndarray, weights: np.ndarray) -> float:
        some, whole = (after.measure([name], truth, one)[name] for one in (weights * familiar, weights))
        return figure + some - whole

    expected = among_familiar(window.by_inputs[name], window.expected, np.ones(len(familiar)))
    found = among_familiar(now, window.truth, window.arrival.weights) if window.is_judged else expected
    if familiar.sum() < min(_FEWEST_FAMILIAR, len(familiar)) or not np.isfinite(expected + found):
        expected = found = before
    parts: dict[Cause, float] = {"mix": metric.worsening(before, expected), "labels": metric.worsening(expected, found)}
    parts["unfamiliar"] = metric.worsening(found, now)
    return parts if window.is_judged else {cause: part for cause, part in parts.items() if cause != "labels"}
