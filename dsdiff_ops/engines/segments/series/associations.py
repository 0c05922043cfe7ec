"""Sums within scopes, and how closely two columns go together there."""

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from dsdiff_ops.stats.ranks import mid_ranks


def normal_scores(values: np.ndarray) -> np.ndarray:
    """Per column. Gaps stay gaps."""
    scores = np.full(values.shape, np.nan)
    for column, cells in enumerate(values.T):
        known = ~np.isnan(cells)
        scores[known, column] = ndtri(mid_ranks(cells[known]) / (known.sum() + 1))
    return scores


def totals(member: sparse.csr_array, codes: np.ndarray, amounts: np.ndarray | None = None) -> sparse.csr_array:
    """Scopes by codes. `member` is scopes by rows, and a code of -1 counts nowhere."""
    known = codes >= 0
    amounts = known.astype(float) if amounts is None else np.where(known, amounts, 0.0)
    shape = len(codes), max(int(codes.max(initial=0)) + 1, 1)
    return member @ sparse.csr_array((amounts, codes.clip(0), np.arange(len(codes) + 1)), shape)


def means(member: sparse.csr_array, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scopes by columns: the mean of the finite values, and their weight."""
    known = np.isfinite(values)
    weight = member @ known.astype(float)
    return ratio(member @ np.where(known, values, 0.0), weight), weight


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 1e-12, below, np.nan)


def correlations(member: sparse.csr_array, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    a, b = a + 0 * b, b + 0 * a
    (mean_a, weight), (mean_b, _), (aa, _), (bb, _), (ab, _) = (
        means(member, one) for one in (a, b, a * a, b * b, a * b)
    )
    return ratio(ab - mean_a * mean_b, np.sqrt(((aa - mean_a**2) * (bb - mean_b**2)).clip(0))), weight


def _pairs(counts: sparse.csr_array) -> np.ndarray:
    return np.asarray((counts * counts).sum(1) - counts.sum(1))


def _paired_rows(counts: sparse.csr_array) -> np.ndarray:
    return np.asarray(counts.sum(1) - (counts > 0).sum(1))


def agreement(member: sparse.csr_array, key: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cohen's kappa for pairs of rows with one key: how much likelier than chance they share the other value.

    Pairs make it free of the bias that Cramér's V has for columns of many values. Also gives the rows behind it.
    """
    known = (key >= 0) & (other >= 0)
    both = np.unique(key.astype(np.int64) * (int(other.max(initial=0)) + 1) + other, return_inverse=True)[1]
    by_key, by_other, by_both = (totals(member, np.where(known, codes, -1)) for codes in (key, other, both))
    rows = member @ known.astype(float)
    chance = ratio(_pairs(by_other), rows * (rows - 1))
    return ratio(ratio(_pairs(by_both), _pairs(by_key)) - chance, 1 - chance), _paired_rows(by_key)


def intraclass(member: sparse.csr_array, key: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The correlation of a number between two rows with one key."""
    key, scores = np.where(np.isnan(scores), -1, key), np.where((key < 0) | np.isnan(scores), 0, scores)
    counts, sums = totals(member, key), totals(member, key, scores)
    squares, rows = member @ scores**2, member @ (key >= 0).astype(float)
    mean = ratio(member @ scores, rows)
    within = ratio(np.asarray((sums * sums).sum(1)) - squares, _pairs(counts))
    # Rows of common keys make most pairs, so the pairs have a mean and a variance of their own.
    paired = ratio(np.asarray((sums * counts).sum(1)) - member @ scores, _pairs(counts))
    covariance = within - 2 * mean * paired + mean**2
    return ratio(covariance, ratio(squares, rows) - mean**2).clip(-1, 1), _paired_rows(counts)
