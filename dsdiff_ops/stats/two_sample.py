"""Tests and intervals for two samples. Differences are always the first sample's figure minus the second's."""

import warnings

import numpy as np
import scipy  # loads scipy.stats on first use, which takes a second


def share_interval(count: float, rows: float) -> tuple[float, float]:
    """Wilson's 95% interval for a share."""
    from statsmodels.stats.proportion import proportion_confint

    return tuple(np.clip(proportion_confint(count, rows, method="wilson"), 0, 1).tolist())


def share_difference_interval(count_a: int, rows_a: int, count_b: int, rows_b: int) -> tuple[float, float]:
    """Newcombe's 95% interval for a difference of shares."""
    from statsmodels.stats.proportion import confint_proportions_2indep

    low, high = confint_proportions_2indep(count_a, rows_a, count_b, rows_b, method="newcomb")
    return float(low), float(high)


def share_rose_p_value(count_a: int, rows_a: int, count_b: int, rows_b: int) -> float:
    """Fisher's exact test that the second share is the larger."""
    rows, marked = rows_a + rows_b, count_a + count_b
    # The hypergeometric law is narrower than Poisson's, so nothing that a float can hold lies beyond this reach.
    mean = marked * rows_b // max(rows, 1)
    reach = 40 * int(np.sqrt(min(mean, marked - mean, rows_b - mean) + 1)) + 200
    counts = np.arange(max(0, marked - rows_a, mean - reach), min(marked, rows_b, mean + reach) + 1, dtype=float)
    lower = counts[:-1]
    steps = np.log((marked - lower) * (rows_b - lower) / ((lower + 1) * (rows_a - marked + lower + 1)))
    logs = np.append(0, steps.cumsum())
    chances = np.exp(logs - logs.max())
    return float(chances[counts >= count_b].sum() / chances.sum())


def share_p_value(count_a: int, rows_a: int, count_b: int, rows_b: int) -> float:
    """Fisher's exact test in both directions, as twice the smaller tail."""
    rose = share_rose_p_value(count_a, rows_a, count_b, rows_b)
    return min(1.0, 2 * min(rose, share_rose_p_value(count_b, rows_b, count_a, rows_a)))


def mean_interval(values: np.ndarray) -> tuple[float, float]:
    from statsmodels.stats.weightstats import DescrStatsW

    return DescrStatsW(values).tconfint_mean()


def mean_difference(a: np.ndarray, b: np.ndarray) -> tuple[tuple[float, float], float]:
    """Welch's 95% interval for a difference of means, and a p-value.

    The p-value is the larger of Welch's and the rank test's: alone, Welch's is too small on small, skewed samples.
    """
    ranks = float(np.nan_to_num(scipy.stats.mannwhitneyu(a, b, method="asymptotic").pvalue, nan=1.0))
    if not (np.ptp(a) or np.ptp(b)):
        return (float(a[0] - b[0]),) * 2, ranks
    with warnings.catch_warnings(action="ignore"):  # of a side whose values are all equal
        welch = scipy.stats.ttest_ind(a, b, equal_var=False)
    low, high = welch.confidence_interval()
    return (float(low), float(high)), max(float(welch.pvalue), ranks)
