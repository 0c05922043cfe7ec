"""The area under the coverage curve (AUCC), from "What is Different Between These Datasets?", section 3.5.2."""

import numpy as np
from scipy.stats import rankdata


def _first_covered(similarities: np.ndarray) -> np.ndarray:
    """Per example, the least share of all examples that some prototype must take in to reach it."""
    return (rankdata(-similarities, axis=0).min(axis=1) - 0.5) / len(similarities)


def coverage_curve(similarities: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The share of examples that are covered when each prototype covers its most similar `shares` of them.

    `similarities` has a row per example and a column per prototype.
    """
    return (_first_covered(similarities)[:, None] <= shares).mean(axis=0)


def aucc(similarities: np.ndarray) -> float:
    """The exact area, from 0 to 100. One prototype scores 50, and m of them at most 100 (1 - 1 / 2m)."""
    return float(100 * (1 - _first_covered(similarities).mean()))
