"""Find a change that is scattered over many small pockets of an embedding space.

A new camera photographs every kind of object, so no one cluster holds it, but its pictures are one another's nearest
neighbours. The graph of neighbours is made without looking at sides, so shuffling the sides gives an exact test.
"""

from itertools import product

import numpy as np
from scipy import sparse

from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.embeddings.regions import best_edge, spread
from dsdiff_ops.stats.groups import Group

_NEIGHBOURS = (10, 20)
_PURITY, _IN_POCKETS = 0.97, 0.05  # the alternative: this share of rows has neighbours nearly all of one side
_LEADING_VARIANCE = 0.75  # set by hand; see benchmarks.media
_SHUFFLES, _AT_ONCE = 10_000, 250
_FEWEST_ROWS = 100
_CELLS_AT_ONCE = 10_000_000
_SHARES = {True: 0.7, False: 0.3}  # of the budget, for pockets that rose and that fell


def neighbour_graphs(vectors: np.ndarray) -> list[sparse.csr_matrix]:
    """The leading axes say what an example shows. They are levelled, so that how it looks counts too."""
    centred = (vectors - vectors.mean(axis=0)).astype(np.float32)
    variances, axes = (part[..., ::-1] for part in np.linalg.eigh(centred.T @ centred))
    floor = variances[np.searchsorted(variances.cumsum(), _LEADING_VARIANCE * variances.sum())]
    points = centred @ axes / np.sqrt(variances.clip(0) + floor + 1e-12)
    points /= np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)
    # Ties go by a shuffled order: by position, they would go by side.
    order = np.random.default_rng(0).permutation(len(points))
    shuffled, places, size, found = points[order].T, np.argsort(order), len(points), []
    for rows in np.array_split(np.arange(size), size * size // _CELLS_AT_ONCE + 1):
        distances = -(points[rows] @ shuffled)
        distances[np.arange(len(rows)), places[rows]] = 2
        some = np.argpartition(distances, max(_NEIGHBOURS) - 1, axis=1)[:, : max(_NEIGHBOURS)]
        found.append(np.take_along_axis(some, np.take_along_axis(distances, some, 1).argsort(axis=1), 1))
    nearest = order[np.vstack(found)]
    return [
        sparse.csr_matrix((np.ones(size * k, np.int8), nearest[:, :k].ravel(), np.arange(size + 1) * k), (size, size))
        for k in _NEIGHBOURS
    ]


def leaning(vectors: np.ndarray, current: np.ndarray) -> np.ndarray:
    """Per row, how far its neighbours, and theirs, lean to the current side. Its own side plays no part."""
    if len(vectors) <= max(_NEIGHBOURS):
        return np.zeros(len(vectors))
    graph = neighbour_graphs(vectors)[0].astype(float)
    linked = graph + graph.T
    step = sparse.diags(1 / np.asarray(linked.sum(axis=1)).ravel()) @ linked
    sides, returning = current - current.mean(), np.asarray(step.multiply(step.T).sum(axis=1)).ravel()
    return np.round(step @ sides + 2 * (step @ (step @ sides) - returning * sides), 6)


def pocket_p_value(
    graphs: list[sparse.csr_matrix], marked: np.ndarray, level: float, random: np.random.Generator
) -> float:
    """Whether more rows have a neighbourhood full of marked rows than by chance. It gives up once above `level`."""
    share = marked.mean()
    purity = max(_PURITY, (1 + share) / 2)

    def statistic(marks: np.ndarray) -> np.ndarray:
        total = np.zeros(marks.shape[1])
        for graph, count in zip(graphs, _NEIGHBOURS, strict=True):
            hits = np.arange(count + 2)
            ratio = (purity / share) ** hits * ((1 - purity) / (1 - share)) ** hits[::-1]
            total += np.log1p(_IN_POCKETS * (ratio - 1))[graph @ marks + marks].sum(axis=0)
        return total

    marks = np.tile(marked.astype(np.int8)[:, None], _AT_ONCE)
    observed, as_large = statistic(marks[:, :1])[0] - 1e-6, 1
    for _ in range(_SHUFFLES // _AT_ONCE):
        as_large += int(np.sum(statistic(random.permuted(marks, axis=0)) >= observed))
        if as_large > level * (_SHUFFLES + 1):
            return 1.0
    return as_large / (_SHUFFLES + 1)


def changed_pockets(spaces: list[np.ndarray], known: np.ndarray, confirmer: Confirmer, seed: int) -> list[Group]:
    """Each space has a row for each row of the confirmer that is `known`, and an equal share of the budget."""
    current, random = confirmer.current[known], np.random.default_rng(seed)
    # Copies, and the rows of a group, are a pocket by nature, so one of each is tested.
    tested = random.permutation(len(current))
    for keys in (confirmer.sample.unit[known], np.unique(spaces[0], axis=0, return_inverse=True)[1].ravel()):
        tested = tested[np.sort(np.unique(keys[tested], return_index=True)[1])]
    if len(tested) < _FEWEST_ROWS or len({*current[tested]}) < 2:
        return []
    graphs = [neighbour_graphs(vectors[tested]) for vectors in spaces]
    for (rose, whole), (vectors, own) in product(_SHARES.items(), zip(spaces, graphs, strict=True)):
        share = whole / len(spaces)
        found = pocket_p_value(own, current[tested] == rose, confirmer.level * share, random)
        if p_value := confirmer.adjusted(found, share):
            score = leaning(vectors, current) * (1 if rose else -1)
            inside = spread(best_edge(score, current, rose), known)
            if confirmer.limits.sizeable(*confirmer.shares(inside, known)):
                # One side's pockets push the other side's rows together, so the second test would only echo the first.
                return [Group("region", inside, known, p_value, spread(score, known), weight=0.6)]
    return []
