"""The four distances: original, out-of-bag and GAP proximity (Eq. 4 to 6), and L2.

A forest's proximity matrix is kept as two sparse row-by-leaf factors. Multiplied out, it is as good as dense
wherever classes are easy to part, since one pure leaf then holds most of a class.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from scipy import sparse

from dsdiff_ops.engines.cases.forest.rows import BLOCK_CELLS, Rows, blocks

_DENSITY_ROWS = 2_000


class Space(ABC):
    """Each method that returns rows by training rows is meant for one block of rows at a time."""

    def __init__(self, train: Rows) -> None:
        self.train = train

    @abstractmethod
    def proximity(self, rows: Rows) -> sparse.csr_matrix:
        """Rows by training rows."""

    @abstractmethod
    def distance(self, rows: Rows) -> np.ndarray:
        """Rows by training rows."""

    @abstractmethod
    def affinity(self, rows: Rows, targets: np.ndarray, steps: int) -> np.ndarray:
        """Rows by the training rows `targets`, on a scale of its own; the larger, the nearer."""

    def mutual(self, positions: np.ndarray) -> np.ndarray:
        """The symmetric proximity of these training rows to all training rows."""
        return self.proximity(self.train[positions]).toarray()

    def mean_mutual(self, positions: np.ndarray) -> np.ndarray:
        """Every training row's mean symmetric proximity to these."""
        total = sum(self.mutual(positions[part]).sum(axis=0) for part in blocks(len(positions), len(self.train)))
        return np.asarray(total) / len(positions)

    def density(self, positions: np.ndarray) -> np.ndarray:
        """As `mean_mutual`, to many rows. Where that would take quadratic time, evenly spaced ones stand in."""
        return self.mean_mutual(positions[:: -(-len(positions) // _DENSITY_ROWS)])


class L2Space(Space):
    def __init__(self, train: Rows) -> None:
        super().__init__(train)
        self._squares = np.einsum("ij,ij->i", train.points, train.points)

    def distance(self, rows: Rows, targets: np.ndarray | slice = slice(None)) -> np.ndarray:
        lengths = np.einsum("ij,ij->i", rows.points, rows.points)[:, None] + self._squares[targets]
        squared = lengths - 2 * rows.points @ self.train.points[targets].T
        squared[squared < 1e-12 * lengths] = 0  # equal rows must tie, whatever the rounding
        return np.sqrt(squared, out=squared)

    def proximity(self, rows: Rows) -> sparse.csr_matrix:
        return sparse.csr_matrix(1 / (1 + self.distance(rows)))

    def mutual(self, positions: np.ndarray) -> np.ndarray:
        return 1 / (1 + self.distance(self.train[positions]))

    def affinity(self, rows: Rows, targets: np.ndarray, steps: int) -> np.ndarray:
        return -self.distance(rows, targets)


class ForestSpace(Space):
    """proximity = (rows by leaves) @ (leaves by training rows)."""

    def __init__(self, train: Rows, nodes: int, weights: np.ndarray) -> None:
        super().__init__(train)
        self._nodes = nodes
        self._members = self._by_leaf(train, weights).T.tocsr()

    @abstractmethod
    def _visits(self, rows: Rows) -> sparse.csr_matrix: ...

    def _by_leaf(self, rows: Rows, weights: np.ndarray) -> sparse.csr_matrix:
        used = weights > 0
        starts = np.concatenate([[0], used.sum(axis=1).cumsum()])
        return sparse.csr_matrix((weights[used].astype(float), rows.leaves[used], starts), (len(rows), self._nodes))

    def proximity(self, rows: Rows) -> sparse.csr_matrix:
        return self._visits(rows) @ self._members

    def distance(self, rows: Rows) -> np.ndarray:
        distances = (1 - self.proximity(rows).toarray()).clip(0)
        # GAP gives a row no proximity to itself, which must not make it its own farthest row.
        own = np.flatnonzero(rows.positions >= 0)
        distances[own, rows.positions[own]] = 0
        return distances

    def weighted(self, rows: Rows, values: np.ndarray) -> np.ndarray:
        """proximity(rows) @ values, in a time that does not depend on the size of the leaves."""
        visits = self._visits(rows)
        visited = np.flatnonzero(np.bincount(visits.indices, minlength=self._nodes))
        visits, members = visits[:, visited], self._members[visited]
        parts = blocks(values.shape[1], len(visited), 4 * BLOCK_CELLS)
        return np.hstack([visits @ (members @ values[:, part]) for part in parts])

    def affinity(self, rows: Rows, targets: np.ndarray, steps: int) -> np.ndarray:
        """With two steps: a row's proximity to each training row, times that row's to the target."""
        if steps == 1:
            parts = blocks(len(rows), len(self.train))
            return np.vstack([self.proximity(rows[part])[:, targets].toarray() for part in parts])
        found = []
        for part in blocks(len(targets), len(self.train), 2 * BLOCK_CELLS):
            reach = np.ascontiguousarray(self.mutual(targets[part]).T)
            # GAP's diagonal is zero, which would leave out the path through the target itself.
            reach[targets[part], np.arange(reach.shape[1])] = reach.max(axis=0)
            for _ in range(steps - 2):
                reach = self.weighted(self.train, reach)
            found.append(self.weighted(rows, reach))
        return np.hstack(found)


class OriginalSpace(ForestSpace):
    """Eq. 4: the share of trees in which two rows meet in a leaf."""

    def __init__(self, train: Rows, nodes: int, counts: np.ndarray) -> None:
        super().__init__(train, nodes, np.ones(counts.shape, dtype=bool))

    def _visits(self, rows: Rows) -> sparse.csr_matrix:
        return self._by_leaf(rows, np.full(rows.leaves.shape, 1 / rows.leaves.shape[1]))

    def density(self, positions: np.ndarray) -> np.ndarray:
        return self.weighted(self.train, _evenly(positions, len(self.train))[:, None])[:, 0]


class OutOfBagSpace(ForestSpace):
    """Eq. 5: as Eq. 4, among the trees that drew neither row. With no such tree, it is 0."""

    def __init__(self, train: Rows, nodes: int, counts: np.ndarray) -> None:
        super().__init__(train, nodes, train.out_of_bag)
        self._out_of_bag = train.out_of_bag.T.astype(np.float32)

    def _visits(self, rows: Rows) -> sparse.csr_matrix:
        return self._by_leaf(rows, rows.out_of_bag)

    def proximity(self, rows: Rows) -> sparse.csr_matrix:
        meetings, chances = super().proximity(rows), rows.out_of_bag.astype(np.float32) @ self._out_of_bag
        meetings.data /= chances[np.repeat(np.arange(len(rows)), np.diff(meetings.indptr)), meetings.indices]
        return meetings

    def weighted(self, rows: Rows, values: np.ndarray) -> np.ndarray:
        # Each pair has a denominator of its own, so this proximity has no factors.
        return np.vstack([self.proximity(rows[part]).toarray() @ values for part in blocks(len(rows), len(self.train))])


class GapSpace(ForestSpace):
    """Eq. 6: the weight of each training row in a row's out-of-bag vote. It is not symmetric."""

    def __init__(self, train: Rows, nodes: int, counts: np.ndarray) -> None:
        sizes = np.bincount(train.leaves.ravel(), counts.ravel(), nodes)
        super().__init__(train, nodes, counts / sizes[train.leaves])
        self._visitors, self._memberships = self._visits(train).T.tocsr(), self._members.T.tocsr()

    def _visits(self, rows: Rows) -> sparse.csr_matrix:
        return self._by_leaf(rows, rows.out_of_bag / rows.out_of_bag.sum(axis=1, keepdims=True).clip(1))

    def mutual(self, positions: np.ndarray) -> np.ndarray:
        return (super().mutual(positions) + (self._memberships[positions] @ self._visitors).toarray()) / 2

    def density(self, positions: np.ndarray) -> np.ndarray:
        weights = _evenly(positions, len(self.train))
        return (self._visitors.T @ (self._members @ weights) + self._memberships @ (self._visitors @ weights)) / 2


def _evenly(positions: np.ndarray, rows: int) -> np.ndarray:
    return np.bincount(positions, minlength=rows) / len(positions)


FOREST_SPACES: dict[str, Callable[[Rows, int, np.ndarray], Space]] = {
    "gap": GapSpace,
    "oob": OutOfBagSpace,
    "original": OriginalSpace,
}
DISTANCES = (*FOREST_SPACES, "l2")
