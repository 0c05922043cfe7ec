"""Recognise a change of unit, in all rows or in some."""

from dataclasses import dataclass

import numpy as np

from dsdiff_ops.stats.subgroups.sample import table_gain

# Powers of ten, minutes and hours, bytes, and the usual imperial measures.
KNOWN_FACTORS = (10, 100, 1e3, 1e4, 1e6, 1e9, 12, 24, 60, 3600, 1024, 1.609, 2.205, 2.54, 3.281)
_SHARES = np.concatenate([np.arange(0.005, 0.2, 0.005), np.arange(0.2, 1, 0.025)])
_LEAST_FACTOR = 1.5  # just under the smallest of the known factors


@dataclass(frozen=True)
class Scaling:
    factor: float
    share: float  # of the rows


def find_scaling(before: np.ndarray, after: np.ndarray) -> Scaling | None:
    """A factor and a share of rows under which the reference would look like the current side, if there is one."""
    before, after = (values[np.isfinite(values) & (values != 0)] for values in (before, after))
    if min(len(before), len(after)) < 20 or len(np.unique(before)) < 4:
        return None
    known = [factor**power for factor in KNOWN_FACTORS for power in (1, -1)]
    low, middle, high = np.quantile(np.abs(after), [0.15, 0.5, 0.85]) / np.quantile(np.abs(before), [0.15, 0.5, 0.85])
    if max(low, middle, high) <= 1.25 * min(low, middle, high) and max(middle, 1 / middle) >= _LEAST_FACTOR:
        middle = (low * middle * high) ** (1 / 3)
        nearest = min(known, key=lambda factor: abs(np.log(factor / middle)))
        factor = (
            nearest
            if abs(np.log(nearest / middle)) < (0.2 if max(middle, 1 / middle) > 5 else 0.05)
            else float(f"{middle:.2g}")
        )
        # A narrow column that moved by a constant has steady quantile ratios too, but keeps its spread.
        widths = [np.ptp(np.quantile(values, [0.1, 0.9])) for values in (before * factor, after)]
        if max(widths) <= 1.3 * min(widths) and (factor == nearest or max(factor, 1 / factor) >= 3):
            return Scaling(factor, 1.0)
    fits = [_fit_mixture(before, after, factor) for factor in known if max(factor, 1 / factor) >= 10]
    left, scaling = min(fits, key=lambda fit: fit[0])
    return scaling if left < 0.12 else None


def _fit_mixture(before: np.ndarray, after: np.ndarray, factor: float) -> tuple[float, Scaling]:
    """The part of the difference that the best mixture leaves unexplained. Round factors win a near tie."""
    steps = np.linspace(0.05, 0.95, 10)
    tails = [0.01, 0.03, 0.97, 0.99]
    edges = np.unique([*np.quantile(before, [*steps, *tails]), *np.quantile(before, steps) * factor]) * (1 + 1e-6)
    same, scaled, seen = (
        np.bincount(np.searchsorted(edges, v), minlength=len(edges) + 1) for v in (before, before * factor, after)
    )
    mixtures = np.outer(1 - _SHARES, same) + np.outer(_SHARES, scaled)
    best = (np.log(mixtures + 0.1) @ seen).argmax()
    chance = (np.count_nonzero(seen) - 1) / 2
    whole = table_gain(np.array([same, seen])) - chance
    left = (table_gain(np.array([mixtures[best], seen])) - chance) / whole if whole > 5 else 1.0
    return left + 0.02 * (np.log10(factor).round(6) % 1 != 0), Scaling(factor, float(_SHARES[best].round(3)))
