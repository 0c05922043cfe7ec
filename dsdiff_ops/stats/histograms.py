"""Round edges for a histogram that several samples share."""

import numpy as np

from dsdiff_ops.stats.ranks import nearest_quantiles

FEW_VALUES = 10  # up to so many distinct numbers get a bar each
_MOST_BINS = 28
_TAIL = 0.005
_FENCE = 3  # quartile ranges: Tukey's "far out"
_LONG_TAIL = 3  # times the width within the fences


def bin_edges(samples: list[np.ndarray]) -> np.ndarray:
    """Even steps, or powers of ten where the values span those. What lies beyond falls in the two open bins."""
    finite = [own for own in (one[np.abs(one) < 1e300] for one in samples) if len(own)] or [np.zeros(1)]
    ends = np.array([nearest_quantiles(np.sort(one), [_TAIL, 0.25, 0.75, 1 - _TAIL]) for one in finite])
    low, high, reach = ends[:, 0].min(), ends[:, 3].max(), _FENCE * (ends[:, 2] - ends[:, 1])
    body = max(low, (ends[:, 1] - reach).min()), min(high, (ends[:, 2] + reach).max())
    is_long = high - low > _LONG_TAIL * (body[1] - body[0]) or high > 30 * ends[:, 3].min() > 0
    if is_long and low >= 0 < high:
        least = min(np.quantile(one[one > 0], _TAIL, method="nearest") for one in finite if (one > 0).any())
        if high > 100 * least:
            return np.concatenate([[0.0] * int(low == 0), _powers(least, high)])
    low, high = body if is_long and body[1] > body[0] else (low, high)
    return _steps(low, high, all((one == np.floor(one)).all() for one in finite))


def binned(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Each value's bin. The gaps have the last."""
    return np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))


def _rounded(edges: np.ndarray) -> np.ndarray:
    return np.unique([float(f"{edge:.14g}") + 0.0 for edge in edges])


def _powers(low: float, high: float) -> np.ndarray:
    decades = np.arange(np.floor(np.log10(low)), np.floor(np.log10(high)) + 2)
    within = next((one for one in ([1, 2, 5], [1, 3]) if len(one) * (len(decades) - 1) <= _MOST_BINS), [1])
    edges = _rounded(np.outer(10.0**decades, within).ravel())
    edges = edges[np.searchsorted(edges, low) : np.searchsorted(edges, high) + 1]
    return edges[:: len(edges) // (_MOST_BINS + 2) + 1]


def _steps(low: float, high: float, is_whole: bool) -> np.ndarray:
    least = max((high - low) / _MOST_BINS, float(is_whole), abs(high) * 1e-12) or 1.0
    step = next(one for one in np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(least)) if one >= least * (1 - 1e-9))
    return _rounded(np.arange(np.ceil(low / step), np.ceil(high / step) + 1) * step)
