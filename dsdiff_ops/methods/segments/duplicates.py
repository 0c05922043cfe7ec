"""Rows that repeat an earlier row."""

from dataclasses import dataclass

import numpy as np

from dsdiff_ops.methods.stats import share_rose_p_value

_CLUMPING = 3  # copies come in clumps, so their count varies more than a binomial one


@dataclass(frozen=True)
class Repeats:
    rates: tuple[float, float]  # on equally many rows of each side
    p_value: float


def repeats_earlier(keys: np.ndarray) -> np.ndarray:
    repeated = np.ones(len(keys), dtype=bool)
    repeated[np.unique(keys, return_index=True)[1]] = False
    return repeated


def compare_repeats(before: np.ndarray, after: np.ndarray, random: np.random.Generator) -> Repeats:
    """More rows repeat by chance in a larger table, so the larger side is thinned to the size of the smaller."""
    rows = min(len(before), len(after))
    counts = [rows - len(np.unique(random.choice(keys, rows, replace=False))) for keys in (before, after)]
    worth = max(rows // _CLUMPING, 1)
    p_value = share_rose_p_value(min(-(-counts[0] // _CLUMPING), worth), worth, counts[1] // _CLUMPING, worth)
    return Repeats((counts[0] / rows, counts[1] / rows), p_value)
