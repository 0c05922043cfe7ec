"""Choose the columns of a very wide table that are worth a closer look."""

from collections.abc import Sequence

import numpy as np

from dsdiff_ops.stats.subgroups.bins import Axis
from dsdiff_ops.stats.subgroups.sample import table_gain

_CHUNK_ROWS = 4_000
_RELATED = 4  # standard errors of a correlation
_MOST_PAIRS = 1_000
_MOST_CELLS = 10_000_000  # of one side; the work grows with the square of the columns


def relation_gains(codes: np.ndarray, axes: Sequence[Axis], weights: np.ndarray) -> np.ndarray:
    """Per column of `codes`, the gain of its most changed relation to another, less what chance gives among so many.

    `weights` is rows by sides. A broken relation leaves each column as it was, so no figure of one column shows it.
    """
    sides = [np.flatnonzero(own)[:: np.count_nonzero(own) * len(axes) // _MOST_CELLS + 1] for own in weights.T]
    if min(map(len, sides)) < 2:
        return np.zeros(len(axes))
    pooled = np.concatenate(sides)[:: sum(map(len, sides)) // _CHUNK_ROWS + 1]
    scores = [_scores(axis, codes[pooled, column], column) for column, axis in enumerate(axes)]
    starts, table = np.cumsum([0, *map(len, scores[:-1])], dtype=np.int32), np.vstack(scores)
    by_row = np.ascontiguousarray(codes)
    moments, variance = [], 0.0
    for rows, own in zip(sides, weights.T, strict=True):
        share, total = own[rows] / own[rows].sum(), np.zeros((2 * len(axes),) * 2, np.float32)
        for some in np.array_split(np.arange(len(rows)), len(rows) // _CHUNK_ROWS + 1):
            points = table.take(by_row[rows[some]] + starts, axis=0).reshape(len(some), -1)
            points *= np.sqrt(share[some, None], dtype=np.float32)
            total += points.T @ points
        moments.append(total)
        variance += 1 / own[rows].sum()
    # The product of two standard scores varies more where they go together, twice as much at most if they are normal.
    gains = (moments[1] - moments[0]) ** 2 / (2 * variance * (1 + ((moments[0] + moments[1]) / 2) ** 2))
    by_pair = _most_per_pair(gains)
    np.fill_diagonal(by_pair, 0)
    best = by_pair.max(axis=1) - np.log(4 * len(axes))
    # A few rows that break a firm relation hardly move its correlation, but fill cells that were empty.
    strength = np.triu(_most_per_pair(np.abs(moments).max(axis=0)), 1).ravel()
    related = np.flatnonzero(strength > _RELATED * np.sqrt(variance))
    for place in related[np.argsort(-strength[related], kind="stable")[:_MOST_PAIRS]]:
        one, other = pair = [*divmod(place, len(axes))]
        cells = axes[one].coarse[codes[:, one]] * (axes[other].coarse[-1] + 1) + axes[other].coarse[codes[:, other]]
        best[pair] = np.maximum(best[pair], _gain_of_cells(np.array([np.bincount(cells, own) for own in weights.T])))
    return best


def _most_per_pair(of_scores: np.ndarray) -> np.ndarray:
    """Each column has two scores, so each pair of columns has four figures."""
    rows = np.maximum(of_scores[::2], of_scores[1::2])
    return np.maximum(rows[:, ::2], rows[:, 1::2])


def _gain_of_cells(counts: np.ndarray) -> float:
    """Of sides by cells, less three standard deviations above what chance gives."""
    half_freedom = np.count_nonzero(counts.any(axis=0)) / 2
    return float(table_gain(counts) - half_freedom - 3 * np.sqrt(half_freedom))


def _scores(axis: Axis, codes: np.ndarray, seed: int) -> np.ndarray:
    """Two standard scores for each code: its rank and how far out that is, or for categories two arbitrary ones."""
    shares = np.bincount(codes, minlength=axis.size) / len(codes)
    scores = np.random.default_rng(seed).normal(size=(axis.size, 2))
    if axis.ordered:
        present = shares[:-1] / max(shares[:-1].sum(), 1e-9)
        ranks = present.cumsum() - present / 2 - 0.5
        scores = np.column_stack([[*ranks, 0], [*np.abs(ranks), 1]])  # a gap has no rank, and lies far out
    scores -= shares @ scores
    # Clipped, as two rare values that meet in one row would look like a relation.
    return (scores / np.sqrt(shares @ scores**2).clip(1e-6)).clip(-4, 4).astype(np.float32)
