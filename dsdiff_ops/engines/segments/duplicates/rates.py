"""Rows that repeat an earlier row."""

from dataclasses import dataclass

import numpy as np

from dsdiff_ops.stats.two_sample import share_rose_p_value

DISTINCT_BELOW = 0.2  # where more rows than this repeat by nature, an equal row need not be a copy
_CLUMPING = 3  # copies come in clumps, so their count varies more than a binomial one


@dataclass(frozen=True)
class Repeats:
    rates: np.ndarray  # per side, without the rows that repeat on both
    p_value: float


def repeats_earlier(keys: np.ndarray) -> np.ndarray:
    repeated = np.ones(len(keys), dtype=bool)
    repeated[np.unique(keys, return_index=True)[1]] = False
    return repeated


def compare_repeats(
    before: np.ndarray, after: np.ndarray, random: np.random.Generator, most: int | None = None
) -> Repeats:
    """More rows repeat by chance in a larger table, so a larger current side is thinned to the reference's size.

    The reference is never thinned: that would part its own copies, and make its usual rate look like a rise.
    """
    after = random.choice(after, max(1, min(len(before), len(after), most or len(after))), replace=False)
    rows, sides = np.array([len(before), len(after)]), [np.unique(keys, return_counts=True) for keys in (before, after)]
    # A row that repeats on both sides is a common value, whose count moves with the mix and not with a double load.
    repeated = [keys[counts > 1] for keys, counts in sides]
    common = np.intersect1d(repeated[0], repeated[1])
    own = np.array([np.sum(counts[~np.isin(keys, common)] - 1) for keys, counts in sides])
    worth = np.maximum(rows // _CLUMPING, 1)
    p_value = share_rose_p_value(min(-(-own[0] // _CLUMPING), worth[0]), worth[0], own[1] // _CLUMPING, worth[1])
    rates = 1 - np.array([len(keys) for keys, _ in sides]) / rows
    return Repeats(own / rows, p_value if rates[1] > rates[0] else 1.0)


def compare_counted_repeats(before: np.ndarray, after: np.ndarray, shares: list[float], rows: list[int]) -> Repeats:
    """From the shares of all rows that repeat an earlier one. The samples' keys show which repeat on both sides."""
    repeated = [keys[repeats_earlier(keys)] for keys in (before, after)]
    common = np.intersect1d(repeated[0], repeated[1])
    own = np.maximum(np.array(shares) - [np.isin(keys, common).mean() for keys in (before, after)], 0)
    own[0] = min(1, own[0] * max(1, rows[1] / rows[0]))  # chance repeats grow with the rows
    if shares[0] >= DISTINCT_BELOW:
        return Repeats(own, 1.0)
    worth = np.maximum(np.array(rows) // _CLUMPING, 1)
    return Repeats(own, share_rose_p_value(int(np.ceil(own[0] * worth[0])), worth[0], int(own[1] * worth[1]), worth[1]))
