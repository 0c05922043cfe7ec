"""Prototypes with their count tuned out of bag (5.2.2), the nearest-prototype rule (3.2.6) and critics (Eq. 1)."""

import numpy as np
from sklearn.metrics import f1_score

from dsdiff_ops.engines.cases.forest.casebook import Casebook
from dsdiff_ops.engines.cases.forest.factuals import least
from dsdiff_ops.engines.cases.forest.rows import Rows, blocks
from dsdiff_ops.engines.cases.forest.selection import METHODS
from dsdiff_ops.engines.cases.forest.spaces import Space

_COUNTS = (1, 2, 3, 5, 8, 12, 20)  # per class, on average
_MEMBERS = 3_000
_F1_TOLERANCE = 0.002  # a smaller gain is not worth more prototypes to read


def choose_prototypes(
    book: Casebook, space: Space, method: str, per_class: int | None, steps: int, random: np.random.Generator
) -> tuple[np.ndarray, dict[int, float]]:
    """The prototypes, and the weighted F1 on the training rows of each total count that was tried."""
    classes, sizes = len(book.classes), np.bincount(book.labels)
    # A candidate costs a pass over all rows, so large data gets fewer.
    offered = max(int(np.clip(2e7 / len(book.train), 400, 1_000)) // classes, 2 * (per_class or 0), 5)
    members = [
        random.permutation(np.flatnonzero(book.labels == label))[: max(_MEMBERS // classes, offered)]
        for label in range(classes)
    ]
    rows, candidates = np.concatenate(members), np.concatenate([own[:offered] for own in members])
    sample, truth = book.train[rows], book.labels[rows]
    affinity = space.affinity(sample, candidates, steps)
    columns = [np.flatnonzero(book.labels[candidates] == label) for label in range(classes)]
    within = [nearness(affinity[np.ix_(truth == label, own)]) for label, own in enumerate(columns)]
    weights = (sizes / np.bincount(truth))[truth]

    found, scores = {}, {}
    for plan in _plans(sizes, per_class):
        picked = np.concatenate([columns[c][METHODS[method](within[c], plan[c])] for c in range(classes)])
        count = len(picked)
        found[count] = candidates[picked]
        guessed = book.labels[found[count][_nearest(book, sample, found[count], affinity[:, picked])]]
        # A prototype is trivially nearest to itself, which would reward large counts.
        judged = ~np.isin(rows, found[count])
        if not judged.any():
            scores[count] = 0.0
            break
        scores[count] = float(
            f1_score(truth[judged], guessed[judged], average="weighted", sample_weight=weights[judged])
        )
    best = max(scores.values())
    return found[next(count for count, score in scores.items() if score >= best - _F1_TOLERANCE)], scores


def _plans(sizes: np.ndarray, per_class: int | None) -> list[np.ndarray]:
    """Counts per class to try. They follow the classes' sizes: with equal counts, a small class claims too much."""
    if per_class:
        return [np.full(len(sizes), per_class)]
    shared_out = [np.rint(count * sizes / sizes.mean()).astype(int).clip(1) for count in _COUNTS[1:]]
    return [np.full(len(sizes), _COUNTS[0]), *shared_out]


def nearness(affinity: np.ndarray) -> np.ndarray:
    """Put every member's affinities on one scale, from 0 to 1 at its nearest candidate. L2 distances stay as they are.

    A row's GAP proximities sum to one, so unscaled, the centre of ten rows would be worth as much as that of 10,000.
    """
    if (affinity < 0).any():
        return affinity
    scaled = affinity / affinity.max(axis=1, keepdims=True).clip(np.finfo(float).tiny)
    np.fill_diagonal(scaled, 1.0)
    return scaled


def nearest_prototype(book: Casebook, space: Space, rows: Rows, prototypes: np.ndarray, steps: int) -> np.ndarray:
    """Per row, a place in `prototypes`."""
    parts = (rows[part] for part in blocks(len(rows), max(len(prototypes), rows.leaves.shape[1])))
    return np.concatenate([_nearest(book, part, prototypes, space.affinity(part, prototypes, steps)) for part in parts])


def _nearest(book: Casebook, rows: Rows, prototypes: np.ndarray, affinity: np.ndarray) -> np.ndarray:
    return least(-affinity, lambda tied: book.l2.distance(rows[tied], prototypes))


def witness(space: Space, prototypes: np.ndarray, population: np.ndarray) -> np.ndarray:
    """Eq. 1 for every training row, on symmetric proximities: with GAP's own, the first term is constant."""
    return space.density(population) - space.mean_mutual(prototypes)


def choose_critics(
    book: Casebook, space: Space, prototypes: np.ndarray, population: np.ndarray, count: int
) -> np.ndarray:
    """The rows of the largest witness, best first. Ties go to the row farthest by L2 from every prototype."""
    others = np.setdiff1d(population, prototypes)
    remoteness = np.concatenate(
        [
            book.l2.distance(book.train[part], prototypes).min(axis=1)
            for part in blocks(len(book.train), len(prototypes))
        ]
    )
    scores = witness(space, prototypes, population).round(14)
    return others[np.lexsort((-remoteness[others], -scores[others]))[:count]]
