"""Prototype neighbourhoods, from "What is Different Between These Datasets?", section 3.4 and Appendix B.1."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from dsdiff_ops.stats.two_sample import mean_difference, share_difference_interval, share_p_value

_FEWEST_FOR_A_TEST = 8
_ROUNDS_FOR_THE_CURVE = 15  # later ones move the centres about, and hardly the distances


@dataclass(frozen=True)
class Assignment:
    prototype: np.ndarray  # per row, its nearest prototype
    distance: np.ndarray


@dataclass(frozen=True)
class Comparison:
    """One neighbourhood on both sides. NSPD and NSDD are the reference's figure minus the current's."""

    distances: tuple[np.ndarray, np.ndarray]
    shares: tuple[float, float]
    nspd: float
    nspd_interval: tuple[float, float]
    nspd_p_value: float
    nsdd: float | None  # undefined where a side has no row here
    nsdd_interval: tuple[float, float] | None
    nsdd_p_value: float


def assign(rows: np.ndarray, prototypes: np.ndarray, cosine: bool = False) -> Assignment:
    distances = cdist(rows, prototypes, "cosine" if cosine else "euclidean")
    return Assignment(distances.argmin(axis=1), distances.min(axis=1))


def compare(reference: Assignment, current: Assignment, prototype: int) -> Comparison:
    """Definitions 6 (NSPD) and 7 (NSDD), with 95% intervals and unadjusted p-values."""
    a, b = (side.distance[side.prototype == prototype] for side in (reference, current))
    counts = len(a), len(reference.distance), len(b), len(current.distance)
    shares = counts[0] / counts[1], counts[2] / counts[3]
    fewest = min(len(a), len(b))
    interval, p_value = mean_difference(a, b) if fewest >= 2 else (None, 1.0)
    return Comparison(
        distances=(a, b),
        shares=shares,
        nspd=shares[0] - shares[1],
        nspd_interval=share_difference_interval(*counts),
        nspd_p_value=share_p_value(*counts),
        nsdd=float(a.mean() - b.mean()) if fewest else None,
        nsdd_interval=interval,
        nsdd_p_value=p_value if fewest >= _FEWEST_FOR_A_TEST else 1.0,
    )


def kmeans(rows: np.ndarray, count: int, seed: int, starts: int = 10, rounds: int = 300) -> np.ndarray:
    """Cluster centres, the most populous first."""
    from sklearn.cluster import KMeans

    model = KMeans(count, n_init=starts, max_iter=rounds, random_state=seed).fit(rows)
    # Threads add in any order; rounding keeps the last digits, and so the report, the same from run to run.
    return model.cluster_centers_[np.argsort(-np.bincount(model.labels_, minlength=count), kind="stable")].round(8)


def faithfulness_curve(rows: np.ndarray, most: int, seed: int) -> np.ndarray:
    """The mean distance to the nearest of 1, 2, ... `most` prototypes (Figure 28)."""
    varying = np.ptp(rows, axis=0) > 0  # half of a full table's dimensions mark gaps that it does not have
    rows = rows[:, varying] if varying.any() else rows
    fits = (kmeans(rows, count, seed, starts=3, rounds=_ROUNDS_FOR_THE_CURVE) for count in range(1, most + 1))
    return np.array([assign(rows, centres).distance.mean() for centres in fits])


def knee(curve: np.ndarray) -> int:
    """The count, from 1, at which a falling curve lies farthest below the line between its ends."""
    if len(curve) < 3:
        return len(curve)
    return int((np.linspace(curve[0], curve[-1], len(curve)) - curve)[1:].argmax()) + 2
