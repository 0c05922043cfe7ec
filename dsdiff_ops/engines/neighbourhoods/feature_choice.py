"""Partial prototypes, from "What is Different Between These Datasets?", section 3.4.3 and Appendix B.2."""

import numpy as np
from scipy.stats import rankdata

_TRIPLETS = 1_000


def importance_ranks(importances: np.ndarray) -> np.ndarray:
    """Along the last axis, 1 for the feature that weighs most, for or against. Ties share their mean rank."""
    return rankdata(-np.abs(importances).round(12), axis=-1)


def penalties(offsets: np.ndarray, ranks: np.ndarray, prototype_ranks: np.ndarray) -> np.ndarray:
    """The three terms of Eq. 7, averaged over a prototype's neighbours on one side.

    Parameters
    ----------
    offsets, ranks : ndarray of shape (neighbours, features)
        How far each neighbour's value lies from the prototype's, and the feature's rank in its LiFIM.

    Returns
    -------
    ndarray of shape (3, features): rank difference, absolute rank and value instability.
    """
    terms = np.abs(prototype_ranks - ranks), (prototype_ranks + ranks) / 2, offsets
    return np.array([term.mean(axis=0) for term in terms])


def best_features(terms: np.ndarray, weights: tuple[float, float, float], count: int) -> np.ndarray:
    """Algorithm 2's choice: the features with the lowest scores, given the terms summed over both sides."""
    return np.argsort((np.array(weights) @ terms).round(9), kind="stable")[:count]


def triplet_accuracies(points: np.ndarray, choices: list[np.ndarray], random: np.random.Generator) -> list[float]:
    """Definition 13: how often the nearer of two rows to a third is still the nearer in each choice of dimensions."""
    size = len(points)
    anchor = random.integers(size, size=_TRIPLETS)
    step, further = random.integers(1, size, size=_TRIPLETS), random.integers(1, size - 1, size=_TRIPLETS)
    others = (anchor + step) % size, (anchor + further + (further >= step)) % size

    def nearer(own: np.ndarray) -> np.ndarray:
        first, second = (own[anchor] - own[other] for other in others)
        return np.sign((np.einsum("td,td->t", first, first) - np.einsum("td,td->t", second, second)).round(9))

    full = nearer(points)
    return [float(np.mean(full == nearer(points[:, kept]))) for kept in choices]


def permutation_accuracies(offsets: np.ndarray, choices: list[np.ndarray], random: np.random.Generator) -> list[float]:
    """Definition 14: the share of rows whose place by distance from the prototype is the same in each choice."""
    squares = random.permutation(offsets) ** 2  # or ties would be settled by the order in which the rows came
    full, *partial = (
        np.argsort(squares[:, used].sum(axis=1).round(9), kind="stable") for used in (slice(None), *choices)
    )
    return [float(np.mean(full == one)) for one in partial]
