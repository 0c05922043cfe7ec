"""Thresholds that people can read."""

import math

import numpy as np


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits in [low, high); an int where it is whole."""
    low, high = float(low), float(high)
    if low <= 0 < high:
        return 0
    top = math.floor(math.log10(max(abs(low), abs(high))))
    for power in range(top, top - 17, -1):
        for step in (10.0**power, 10.0**power / 2):
            near_middle = round((low / 2 + high / 2) / step)
            for multiple in (near_middle, near_middle - 1):
                value = round(multiple * step, 1 - power)
                if low <= value < high:
                    return int(value) if value.is_integer() and abs(value) < 2**53 else value
    return low


def best_threshold(a: np.ndarray, b: np.ndarray, tolerance: float = 0.03) -> float | None:
    """A round t for which the shares of `x <= t` differ most between two samples, to within the tolerance."""
    a, b = np.sort(a[np.isfinite(a)]), np.sort(b[np.isfinite(b)])
    values = np.union1d(a, b)
    if len(values) < 2 or not len(a) or not len(b):
        return None
    gaps = np.abs(np.searchsorted(a, values, "right") / len(a) - np.searchsorted(b, values, "right") / len(b))[:-1]
    best = int(gaps.argmax())
    worse = np.flatnonzero(gaps < (1 - tolerance) * gaps[best])
    first, last = worse[worse < best].max(initial=-1) + 1, worse[worse > best].min(initial=len(gaps))
    return roundest(float(values[first]), float(values[last]))
