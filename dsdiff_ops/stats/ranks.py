"""Figures that depend on order alone. scipy.stats has them too, but takes longer to import than a small audit."""

import numpy as np


def mid_ranks(values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """From 1, with equal values sharing their mean rank. A row of weight 2 counts as two rows."""
    places = np.unique(values, return_inverse=True)[1]
    counts = np.bincount(places, weights)
    return (counts.cumsum() - (counts - 1) / 2)[places]


def weighted_auc(marked: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
    """The area under the ROC curve, by Mann and Whitney's U."""
    others, own = np.bincount(marked, weights, 2)
    return float((weights[marked] @ mid_ranks(scores, weights)[marked] - own * (own + 1) / 2) / (own * others))


def ks_distance(a: np.ndarray, b: np.ndarray) -> float:
    """Kolmogorov and Smirnov's statistic."""
    pooled = np.concatenate([a, b])
    if not (len(a) and len(b)) or np.isnan(pooled).any():
        return np.nan
    below = [np.searchsorted(np.sort(side), pooled, "right") / len(side) for side in (a, b)]
    return float(np.abs(below[0] - below[1]).max())


def nearest_quantiles(ordered: np.ndarray, levels: list[float]) -> np.ndarray:
    """As NumPy's method "nearest", of values that are sorted already."""
    return ordered[np.rint((len(ordered) - 1) * np.array(levels)).astype(int)]
