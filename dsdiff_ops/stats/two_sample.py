"""Tests and intervals for two samples. Differences are always the first sample's figure minus the second's."""

import numpy as np
from scipy import stats

_Z95 = 1.959964


def share_interval(count: float, rows: float) -> tuple[float, float]:
    """Wilson's 95% interval for a share."""
    centre = (count + _Z95**2 / 2) / (rows + _Z95**2)
    half = _Z95 * np.sqrt(count * (rows - count) / rows + _Z95**2 / 4) / (rows + _Z95**2)
    return max(0.0, float(centre - half)), min(1.0, float(centre + half))


def share_difference_interval(count_a: int, rows_a: int, count_b: int, rows_b: int) -> tuple[float, float]:
    """Newcombe's 95% interval for a difference of shares, built from the two Wilson intervals."""
    a, b = count_a / rows_a, count_b / rows_b
    (low_a, high_a), (low_b, high_b) = share_interval(count_a, rows_a), share_interval(count_b, rows_b)
    return a - b - float(np.hypot(a - low_a, high_b - b)), a - b + float(np.hypot(high_a - a, b - low_b))


def share_rose_p_value(count_a: int, rows_a: int, count_b: int, rows_b: int) -> float:
    """Fisher's exact test that the second share is the larger."""
    return float(stats.hypergeom.sf(count_b - 1, rows_a + rows_b, count_a + count_b, rows_b))


def share_p_value(count_a: int, rows_a: int, count_b: int, rows_b: int) -> float:
    """Fisher's exact test in both directions, as twice the smaller tail."""
    rose = share_rose_p_value(count_a, rows_a, count_b, rows_b)
    return min(1.0, 2 * min(rose, share_rose_p_value(count_b, rows_b, count_a, rows_a)))


def mean_interval(values: np.ndarray) -> tuple[float, float]:
    half = stats.t.ppf(0.975, len(values) - 1) * values.std(ddof=1) / np.sqrt(len(values))
    return float(values.mean() - half), float(values.mean() + half)


def mean_difference(a: np.ndarray, b: np.ndarray) -> tuple[tuple[float, float], float]:
    """Welch's 95% interval for a difference of means, and a p-value.

    The p-value is the larger of Welch's and the rank test's: alone, Welch's is too small on small, skewed samples.
    """
    gap = float(a.mean() - b.mean())
    variances = np.array([a.var(ddof=1) / len(a), b.var(ddof=1) / len(b)])
    ranks = float(np.nan_to_num(stats.mannwhitneyu(a, b, method="asymptotic").pvalue, nan=1.0))
    if not variances.any():
        return (gap, gap), ranks
    error = np.sqrt(variances.sum())
    spread = stats.t(variances.sum() ** 2 / (variances**2 / [len(a) - 1, len(b) - 1]).sum())
    half = float(spread.ppf(0.975) * error)
    return (gap - half, gap + half), max(float(2 * spread.sf(abs(gap) / error)), ranks)
