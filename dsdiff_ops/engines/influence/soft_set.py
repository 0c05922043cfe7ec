"""A quick estimate of the GiFIM without some rows, by which to choose the few removals that are worth a refit.

A Rashomon set counts the trees within a bound of the best. Here every small tree counts, by exp(-objective / T). Such
weights multiply over leaves, so one pass up and one down the conjunctions of thresholds give each leaf's share.
"""

from functools import cache
from itertools import combinations

import numpy as np
from scipy import sparse

from dsdiff_ops.products.importances.fitting import Examples, Recipe
from dsdiff_ops.products.importances.leaf_shap import cells_of, shap_per_cell

MOST_THRESHOLDS = 12  # the work grows with their cube
_DEEPEST = 3
_TEMPERATURE = 0.35  # of the Rashomon bound; between 0.2 and 0.4, the estimates order removals alike
_COLDEST = 0.001  # below this, the weights would underflow


class SoftSet:
    """For a target with two classes. Arrays over conjunctions go by depth, then by thresholds, then by answers."""

    def __init__(self, examples: Examples, recipe: Recipe) -> None:
        rows, width = examples.answers.shape
        self._recipe, self._width, self._depth = recipe, width, min(recipe.depth, _DEEPEST, width)
        self._labels = examples.labels
        answers, self._kinds, _ = examples.distinct
        holds = [np.ones((1, len(answers)), bool)]
        for depth in range(1, self._depth + 1):
            cells = cells_of(answers, _tested(width, depth))
            holds.append((cells[:, None] == np.arange(2**depth)[:, None]).reshape(-1, len(answers)))
        self._holds, self._ends = np.vstack(holds), np.cumsum([*map(len, holds)])[:-1]
        draws = [np.bincount(recipe.drawn(rows, number), minlength=rows) for number in range(recipe.bootstraps)]
        self._times = np.column_stack([*draws, np.ones(rows)]).astype(np.float32)  # the last is the side itself
        self._counts = self._counted(np.arange(rows))

    def without(self, rows: np.ndarray) -> np.ndarray:
        counts = self._counts - self._counted(rows)
        overall, own = np.zeros(self._width), np.split(counts[..., -1], self._ends, axis=1)
        for depth, shares in enumerate(self._leaf_shares(counts[..., :-1]), 1):
            zeros, ones = own[depth].reshape(2, -1, 2**depth) / own[0].sum()
            values = shap_per_cell(shares.reshape(-1, 2**depth), zeros + ones, depth)
            towards_labels = np.einsum("tfc,tc->tf", values, ones - zeros)
            overall += np.bincount(_tested(self._width, depth).ravel(), towards_labels.ravel(), self._width)
        return overall

    def _counted(self, rows: np.ndarray) -> np.ndarray:
        """Of shape (label, conjunction, bootstrap)."""
        kinds, places = np.unique(self._kinds[rows], return_inverse=True)
        times = np.zeros((2, len(kinds), self._times.shape[1]), np.float32)
        np.add.at(times, (self._labels[rows], places), self._times[rows])
        return (self._holds[:, kinds].astype(np.float32) @ times).astype(float)

    def _leaf_shares(self, counts: np.ndarray) -> list[np.ndarray]:
        """From depth 1 on, the share of trees in which each conjunction is a leaf that predicts 1.

        As in TreeFARMS, a leaf holds some rows and predicts their majority, and two sister leaves predict differently.
        """
        objective = counts.min(axis=0) / counts[:, 0].sum(axis=0) + self._recipe.regularisation
        weights = np.exp(-objective / max(_TEMPERATURE * self._recipe.bound, _COLDEST)) * counts.any(axis=0)
        says_one = counts[1] > counts[0]
        ones, zeros = np.split(weights * says_one, self._ends), np.split(weights * ~says_one, self._ends)
        below = np.split(weights, self._ends)  # all subtrees that start there
        for depth in reversed(range(self._depth)):
            no, yes = _children(self._width, depth)[0]
            pairs = [table[depth + 1][no] * table[depth + 1][yes] for table in (below, ones, zeros)]
            below[depth] = below[depth] + (pairs[0] - pairs[1] - pairs[2]).sum(axis=1)
        around, shares = 1 / below[0], []  # all ways to complete a tree
        for depth in range(self._depth):
            children, gather = _children(self._width, depth)
            around, beside_a_one = (
                gather @ (around[:, None] * table[depth + 1][children[::-1]]).reshape(-1, around.shape[1])
                for table in (below, ones)
            )
            shares.append(((around - beside_a_one) * ones[depth + 1]).mean(axis=1))
        return shares


@cache
def _tested(width: int, depth: int) -> np.ndarray:
    return np.array([*combinations(range(width), depth)], int)


@cache
def _children(width: int, depth: int) -> tuple[np.ndarray, sparse.csr_array]:
    """Places one level down, by (answer, conjunction, further threshold), and the matrix that sums by those places."""

    def conjunctions(length: int) -> list[dict[int, int]]:
        sets = combinations(range(width), length)
        return [{one: cell >> at & 1 for at, one in enumerate(some)} for some in sets for cell in range(2**length)]

    places = {frozenset(one.items()): place for place, one in enumerate(conjunctions(depth + 1))}
    children = np.array(
        [
            [
                [places[frozenset({*parent.items(), (one, answer)})] for one in range(width) if one not in parent]
                for parent in conjunctions(depth)
            ]
            for answer in (0, 1)
        ]
    )
    return children, sparse.csr_array((np.ones(children.size), (children.ravel(), np.arange(children.size))))
