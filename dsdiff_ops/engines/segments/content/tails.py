"""Test the two ends of a few numbers. The cuts are placed without looking at sides, so they are few to pay for.

The search pays for many more rules, which is too much for a fault in a tenth of some hundred examples.
"""

from dataclasses import dataclass

import numpy as np

from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.groups import gain

_SHARES = np.geomspace(0.015, 0.3, 9)  # a grid; its size is paid for in the test


@dataclass(frozen=True)
class Tail:
    column: int
    upper: bool  # above the cut, or else at most the cut
    cut: float
    p_value: float


def changed_tail(values: np.ndarray, confirmer: Confirmer) -> Tail | None:
    """The clearest confirmed one. `values` has a row for each row of the confirmer, with NaN where it has no value."""
    candidates = [
        (column, upper, cut)
        for column, own in enumerate(values.T)
        for upper in (True, False)
        for cut in _cuts(own[np.isfinite(own)], 1 - _SHARES if upper else _SHARES)
    ]
    confirmed = []
    for column, upper, cut in candidates:
        known = np.isfinite(values[:, column])
        inside = known & ((values[:, column] > cut) == upper)
        change = float(gain(np.bincount(confirmer.current, inside, 2), np.bincount(confirmer.current, known, 2)))
        if abs(change) > 3 and (p_value := confirmer.confirm(inside, 1 / len(candidates), known)):
            confirmed.append(Tail(column, upper, cut, p_value))
    return min(confirmed, key=lambda tail: tail.p_value, default=None)


def _cuts(values: np.ndarray, shares: np.ndarray) -> list[float]:
    """For each share, a round number in the gap between values that comes nearest to leaving it below."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < 2:
        return []
    gaps = np.unique(np.abs(counts.cumsum()[:-1, None] / len(values) - shares).argmin(axis=0))
    return [_round_between(levels[gap], levels[gap + 1]) for gap in gaps]


def _round_between(low: float, high: float) -> float:
    rounded = (float(f"{near:.{digits}g}") for digits in range(1, 8) for near in ((low + high) / 2, low))
    return next((one for one in rounded if low <= one < high), float(low))
