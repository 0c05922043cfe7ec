"""Rows that repeat an earlier row."""

from dataclasses import dataclass

import numpy as np

from dsdiff_ops.methods.stats import share_rose_p_value

_CLUMPING = 3  # copies come in clumps, so their count varies more than a binomial one


@dataclass(frozen=True)
class Repeats:
    rates: np.ndarray  # per side, on equally many rows
    own_rates: np.ndarray  # without the rows that repeat on both sides
    p_value: float


def repeats_earlier(keys: np.ndarray) -> np.ndarray:
    repeated = np.ones(len(keys), dtype=bool)
    repeated[np.unique(keys, return_index=True)[1]] = False
    return repeated


def compare_repeats(before: np.ndarray, after: np.ndarray, random: np.random.Generator) -> Repeats:
    """More rows repeat by chance in a larger table, so the larger side is thinned to the size of the smaller."""
    rows = min(len(before), len(after))
    sides = [np.unique(random.choice(keys, rows, replace=False), return_counts=True) for keys in (before, after)]
    # A row that repeats on both sides is a common value, whose count moves with the mix and not with a double load.
    repeated = [keys[counts > 1] for keys, counts in sides]
    common = np.intersect1d(repeated[0], repeated[1])
    own = np.array([np.sum(counts[~np.isin(keys, common)] - 1) for keys, counts in sides])
    worth = max(rows // _CLUMPING, 1)
    p_value = share_rose_p_value(min(-(-own[0] // _CLUMPING), worth), worth, own[1] // _CLUMPING, worth)
    return Repeats(np.array([1 - len(keys) / rows for keys, _ in sides]), own / rows, p_value)
