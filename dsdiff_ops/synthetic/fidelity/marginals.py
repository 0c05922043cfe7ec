"""One column at a time: its distribution and the digits of its numbers."""

import numpy as np
from scipy.stats import norm

from dsdiff_ops.synthetic.limits import Measured

_SPLITS = 200
_FINEST, _COARSEST = 7, -4


def distance(first: np.ndarray, second: np.ndarray, ordered: bool) -> np.ndarray:
    """The share of rows that would have to move: Kolmogorov's distance for ordered bins, else total variation."""
    gap = first / first.sum(-1, keepdims=True).clip(1) - second / second.sum(-1, keepdims=True).clip(1)
    return np.abs(gap.cumsum(-1)).max(-1) if ordered else np.abs(gap).sum(-1) / 2


def _by_chance(first: np.ndarray, second: np.ndarray, ordered: bool, random: np.random.Generator) -> np.ndarray:
    """The distances between random splits of both samples together."""
    drawn = random.multivariate_hypergeometric(first + second, int(first.sum()), _SPLITS)
    return distance(drawn, first + second - drawn, ordered)


def compare_counts(
    real: np.ndarray,
    synthetic: np.ndarray,
    holdout: np.ndarray | None,
    ordered: bool,
    tolerance: float,
    level: float,
    random: np.random.Generator,
) -> Measured:
    """Each argument holds the rows per bin."""
    if not real.sum() or not synthetic.sum():
        return Measured(0.0, tolerance, 0.0)
    chance = _by_chance(real, synthetic, ordered, random)
    error = np.sqrt(1 / real.sum() + 1 / synthetic.sum())
    # Kolmogorov's tail bounds that of any binned column. A sum over categories has a tail close to the normal.
    reach = error * np.sqrt(np.log(2 / level) / 2) if ordered else chance.mean() + 1.3 * norm.isf(level) * chance.std()
    natural = 0.0
    if holdout is not None and holdout.sum():
        own_chance = _by_chance(real, holdout, ordered, random)
        # Only what chance cannot explain, or a small holdout would excuse a large fault.
        natural = max(0.0, float(distance(real, holdout, ordered) - np.quantile(own_chance, 0.9)))
    limit = natural + max(tolerance + chance.mean(), reach)
    return Measured(float(distance(real, synthetic, ordered)), float(limit), natural + float(chance.mean()))


def decimals(values: np.ndarray) -> np.ndarray:
    """The decimal places that each number needs: -2 for 1,300, and at most seven. NaN for zero, which needs none."""
    needed = np.full(len(values), float(_FINEST))
    with np.errstate(invalid="ignore", over="ignore"):
        for places in range(_FINEST - 1, _COARSEST - 1, -1):
            needed[np.abs(np.round(values, places) - values) <= 1e-12 * np.abs(values)] = places
    return np.where(np.isfinite(values) & (values != 0), needed, np.nan)
