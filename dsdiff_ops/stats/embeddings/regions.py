"""Find the regions of an embedding space whose share of the rows changed."""

import warnings

import numpy as np

from dsdiff_ops.stats.embeddings.scan import dense_balls, level_of_each
from dsdiff_ops.stats.groups import Group, Trial, gain

_CLUSTER_COUNTS = (3, 6, 12, 24, 48)
_ROWS_PER_CLUSTER = 15
_BALLS = (0.5, 0.75, 1.0, 1.4)  # times the size of the cluster around whose centre they lie
_TAILS = (0.025, 0.06, 0.15, 0.5)
_DIMENSIONS = 64
_MOST_FITTED_ROWS = 2_000
_MOST_CLUSTERS = 12
_FOLDS = 5
_CLUSTERS_SHARE = 0.6
_WITH_SCAN = 0.9, 0.9  # the share of clusters, and the part of it that the scan gets
_SCAN_DIMENSIONS = 40


def changed_regions(vectors: np.ndarray, known: np.ndarray, trial: Trial, seed: int, scan: bool = False) -> list[Group]:
    """`vectors` has a row for each row of the trial that is `known`. `scan` suits data with many small groups."""
    if np.bincount(trial.current[known], minlength=2).min() < 2 * _FOLDS:
        return []
    # What all examples share says nothing, and would make every cosine nearly 1.
    points = _unit(vectors - vectors.mean(axis=0)).astype(np.float32)
    share, scanned = _WITH_SCAN if scan else (_CLUSTERS_SHARE, 0.0)
    clusters = _clusters(points, known, trial.part(share), seed, scanned)
    return clusters + _learned(points, known, trial.part(1 - share), seed)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6)


def spread(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    full = np.zeros(len(known), dtype=values.dtype)
    full[known] = values
    return full


def _top(scores: np.ndarray, count: float) -> np.ndarray:
    """Equal scores stay together: to part them by position would part them by side."""
    return scores >= np.sort(scores)[-int(np.clip(count, 1, len(scores)))]


def _clusters(points: np.ndarray, known: np.ndarray, trial: Trial, seed: int, scanned: float) -> list[Group]:
    """The clusters are made without looking at sides, so all rows can test them."""
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA

    current = trial.current[known]
    order = np.random.default_rng(seed).permutation(len(points))
    counts = [count for count in _CLUSTER_COUNTS if count * _ROWS_PER_CLUSTER <= len(points)]
    confirmed = []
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
        random, level = np.random.default_rng(seed), trial.limits.alpha * trial.budget
        balls = dense_balls(_unit(reduced[:, :_SCAN_DIMENSIONS]), random)
        share = level_of_each(balls, current, level * scanned, random) / level
        candidates += [(ball, share) for ball in balls]
    for inside, share in candidates:
        change = float(gain(np.bincount(current, inside, 2), np.bincount(current)))
        if abs(change) > 3 and (p_value := trial.confirm(spread(inside, known), known, change > 0, share)):
            confirmed.append((abs(change), change > 0, p_value, inside))
    groups: list[Group] = []
    taken = np.zeros((2, len(points)), dtype=bool)
    for _, rose, p_value, inside in sorted(confirmed, key=lambda one: -one[0]):
        if taken[int(rose)][inside].mean() < 0.3 and len(groups) < _MOST_CLUSTERS:
            sharp, score = _sharpened(points, current, inside, rose)
            taken[int(rose)] |= inside | sharp
            groups.append(Group("cluster", spread(sharp, known), known, p_value, spread(score, known)))
    return groups


def _sharpened(
    points: np.ndarray, current: np.ndarray, tested: np.ndarray, rose: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Centre a confirmed cluster on the side that has more of it, and place its edge again."""
    inside = tested
    for _ in range(2):
        members = inside & (current == rose)
        total = points[members].sum(axis=0)
        # A row is left out of the centre that it is measured by, or each member would draw the centre to itself.
        score = np.einsum("ij,ij->i", points, _unit(total - points * members[:, None])).round(5)
        ball = best_edge(score, current, rose)
        changes = [abs(gain(np.bincount(current, one, 2), np.bincount(current))) for one in (ball, inside)]
        if changes[0] <= changes[1] or (ball & tested).sum() <= 0.5 * min(ball.sum(), tested.sum()):
            break
        inside = ball
    return inside, score


def best_edge(score: np.ndarray, current: np.ndarray, rose: bool) -> np.ndarray:
    order = np.argsort(-score, kind="stable")
    ends = np.flatnonzero(np.diff(score[order], append=-np.inf))
    counts = np.array([np.cumsum(~current[order]), np.cumsum(current[order])])[:, ends]
    return score >= score[order][ends[np.argmax(gain(counts, np.bincount(current)) * (1 if rose else -1))]]


def _learned(points: np.ndarray, known: np.ndarray, trial: Trial, seed: int) -> list[Group]:
    """For a change that runs through many clusters: what a model of one half takes to be typical of a side."""
    current, half, random = trial.current[known], trial.half[known], np.random.default_rng(seed)
    p_values: dict[bool, list[float]] = {True: [], False: []}
    for fitted in (half, ~half):
        if len({*current[fitted]}) < 2 or fitted.all():
            return []
        scores = _scores(points, current, fitted, random)
        for rose, tail in ((rose, tail) for rose in p_values for tail in _TAILS):
            inside = spread(_top(scores if rose else -scores, tail * len(scores)), ~fitted)
            share = 1 / (4 * len(_TAILS))
            if p_value := trial.confirm(spread(inside, known), spread(~fitted, known), rose, share):
                p_values[rose].append(p_value)
    if not any(p_values.values()):
        return []
    unit = trial.sample.unit[known]
    fold, scores = random.permutation(unit.max() + 1)[unit] % _FOLDS, np.zeros(len(points))
    for held_out in (fold == number for number in np.unique(fold)):
        scores[held_out] = _scores(points, current, ~held_out, random)
    groups = []
    for rose, found in p_values.items():
        if found:
            score = scores if rose else -scores
            inside = spread(best_edge(score, current, rose), known)
            groups.append(Group("region", inside, known, min(found), spread(score, known), weight=0.6))
    return groups


def _scores(points: np.ndarray, current: np.ndarray, fitted: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Kernel ridge regression of the side, for the rows that it was not fitted on."""
    from scipy.linalg import solve

    rows = random.permutation(np.flatnonzero(fitted))[:_MOST_FITTED_ROWS]

    def kernel(others: np.ndarray) -> np.ndarray:
        return np.exp(2 * (others @ points[rows].T - 1))

    labels = current[rows] - current[rows].mean()
    weights = solve(kernel(points[rows]).astype(float) + 3 * np.eye(len(rows)), labels, assume_a="pos")
    return (kernel(points[~fitted]) @ weights).round(5)
