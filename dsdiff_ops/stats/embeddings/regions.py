"""Find the regions of an embedding space whose share of the rows changed."""

import warnings
from itertools import islice, product

import numpy as np

from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.deduplicate import distinct, uncovered
from dsdiff_ops.stats.embeddings.scan import dense_balls, level_of_each
from dsdiff_ops.stats.groups import Group, gain

_CLUSTER_COUNTS = (3, 6, 12, 24, 48)
_ROWS_PER_CLUSTER = 15
_BALLS = (0.5, 0.75, 1.0, 1.4)  # times the size of the cluster around whose centre they lie
_TAILS = (0.025, 0.06, 0.15, 0.5)  # a grid; its size is paid for in the test
_DIMENSIONS = 64
_MOST_FITTED_ROWS = 2_000
_MOST_CLUSTERS = 12
_CLUSTERS_SHARE = 0.6  # of the budget; any share keeps the error rate
_WITH_SCAN = 0.9, 0.9  # the share of clusters, and the part of it that the scan gets
_SCAN_DIMENSIONS = 40


def changed_regions(
    vectors: np.ndarray, known: np.ndarray, confirmer: Confirmer, seed: int, scan: bool = False
) -> list[Group]:
    """`vectors` has a row for each row of the confirmer that is `known`. `scan` suits data with many small groups."""
    if np.bincount(confirmer.current[known], minlength=2).min() < 10:
        return []
    # What all examples share says nothing, and would make every cosine nearly 1.
    points = _unit(vectors - vectors.mean(axis=0)).astype(np.float32)
    share, scanned = _WITH_SCAN if scan else (_CLUSTERS_SHARE, 0.0)
    clusters = _clusters(points, known, confirmer.part(share), seed, scanned)
    return clusters + _learned(points, known, confirmer.part(1 - share), seed)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6)


def spread(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    full = np.zeros(len(known), dtype=values.dtype)
    full[known] = values
    return full


def _top(scores: np.ndarray, count: float) -> np.ndarray:
    """Equal scores stay together: to part them by position would part them by side."""
    return scores >= np.sort(scores)[-int(np.clip(count, 1, len(scores)))]


def _clusters(points: np.ndarray, known: np.ndarray, confirmer: Confirmer, seed: int, scanned: float) -> list[Group]:
    """The clusters are made without looking at sides, so all rows can test them."""
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA

    current = confirmer.current[known]
    order = np.random.default_rng(seed).permutation(len(points))
    counts = [count for count in _CLUSTER_COUNTS if count * _ROWS_PER_CLUSTER <= len(points)]
    confirmed: dict[bool, list[tuple[float, Group]]] = {True: [], False: []}
    with warnings.catch_warnings(action="ignore"):  # of fewer distinct points than clusters
        pca = PCA(min(_DIMENSIONS, *points.shape), random_state=seed).fit(points[order])
        reduced = _unit(pca.transform(points))
        labellings = [
            KMeans(count, n_init=2, random_state=seed).fit(reduced[order]).predict(reduced) for count in counts
        ]
    candidates: list[tuple[np.ndarray, float]] = []
    for count, labels in zip(counts, labellings, strict=True):
        share = (1 - scanned) / (len(counts) * count * (len(_BALLS) + 1) * 2)
        for cell in (labels == label for label in np.unique(labels)):
            nearness = (points @ _unit(points[cell].mean(axis=0))).round(5)
            candidates += [(one, share) for one in (cell, *(_top(nearness, size * cell.sum()) for size in _BALLS))]
    if scanned:
        random, level = np.random.default_rng(seed), confirmer.level
        balls = dense_balls(_unit(reduced[:, :_SCAN_DIMENSIONS]), random)
        share = level_of_each(balls, current, level * scanned, random) / level
        candidates += [(ball, share) for ball in balls]
    for inside, share in candidates:
        change = float(gain(np.bincount(current, inside, 2), np.bincount(current)))
        if abs(change) > 3 and (p_value := confirmer.confirm(spread(inside, known), share, known, change > 0)):
            score = (points @ _unit(points[inside & (current == (change > 0))].sum(axis=0))).round(5)
            confirmed[change > 0].append(
                (abs(change), Group("cluster", spread(inside, known), known, p_value, spread(score, known)))
            )
    ranked = ([group for _, group in sorted(own, key=lambda one: -one[0])] for own in confirmed.values())
    return [
        group for own in ranked for group in islice(uncovered(own, lambda one: one.inside, 0.3), _MOST_CLUSTERS // 2)
    ]


def best_edge(score: np.ndarray, current: np.ndarray, rose: bool) -> np.ndarray:
    order = np.argsort(-score, kind="stable")
    ends = np.flatnonzero(np.diff(score[order], append=-np.inf))
    counts = np.array([np.cumsum(~current[order]), np.cumsum(current[order])])[:, ends]
    return score >= score[order][ends[np.argmax(gain(counts, np.bincount(current)) * (1 if rose else -1))]]


def _learned(points: np.ndarray, known: np.ndarray, confirmer: Confirmer, seed: int) -> list[Group]:
    """For a change that runs through many clusters: what a model of one half takes to be typical of a side.

    Each half is scored by the other's model. A group is known only on the half on which it was confirmed.
    """
    current, half, random = confirmer.current[known], confirmer.half[known], np.random.default_rng(seed)
    groups = []
    for fitted in (half, ~half):
        if len({*current[fitted]}) < 2 or fitted.all():
            return []
        scores, tested = _scores(points, current, fitted, random), spread(~fitted, known)
        for rose, tail in product((True, False), _TAILS):
            score = scores if rose else -scores
            inside = spread(_top(score, tail * len(score)), tested)
            if p_value := confirmer.confirm(inside, 1 / (4 * len(_TAILS)), tested, rose):
                groups.append(Group("region", inside, tested, p_value, spread(score, tested), weight=0.6))
    ranked = sorted(groups, key=lambda group: group.p_value)
    return distinct(ranked, lambda group, better: group.rose(confirmer.current) == better.rose(confirmer.current))


def _scores(points: np.ndarray, current: np.ndarray, fitted: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Kernel ridge regression of the side, for the rows that it was not fitted on."""
    from sklearn.kernel_ridge import KernelRidge

    rows = random.permutation(np.flatnonzero(fitted))[:_MOST_FITTED_ROWS]
    model = KernelRidge(alpha=3, kernel="rbf", gamma=1).fit(
        points[rows].astype(float), current[rows] - current[rows].mean()
    )
    return model.predict(points[~fitted].astype(float)).round(5)
