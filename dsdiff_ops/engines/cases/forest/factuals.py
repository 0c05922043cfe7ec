"""Counter-factuals (Eq. 3) and semi-factuals (Eq. 2), and the rule that settles ties."""

from collections.abc import Callable

import numpy as np

from dsdiff_ops.engines.cases.forest.casebook import Casebook
from dsdiff_ops.engines.cases.forest.rows import Rows, blocks
from dsdiff_ops.engines.cases.forest.spaces import Space


def least(costs: np.ndarray, second_costs: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Per row, the column of least cost. Ties go to the second cost, asked for those rows only, then to the first."""
    tied = _lowest(costs)
    if len(open_ := np.flatnonzero(tied.sum(axis=1) > 1)):
        tied[open_] = _lowest(np.where(tied[open_], second_costs(open_), np.inf))
    return tied.argmax(axis=1)


def _lowest(costs: np.ndarray) -> np.ndarray:
    lowest = costs.min(axis=1, keepdims=True)
    return costs <= lowest + 1e-12 * np.abs(lowest)  # sums of the same terms differ in the last digit


def counterfactuals(book: Casebook, space: Space, rows: Rows, labels: np.ndarray) -> np.ndarray:
    """The nearest training row with another label. Eq. 3 is printed with the same label, against its own prose."""
    return _search(book, space, rows, lambda part: book.labels != labels[part, None], 1)


def semifactuals(book: Casebook, space: Space, rows: Rows, labels: np.ndarray) -> np.ndarray:
    """The farthest training row with the same label."""
    return _search(book, space, rows, lambda part: book.labels == labels[part, None], -1)


def farthest(book: Casebook, space: Space, rows: Rows, allowed: np.ndarray) -> np.ndarray:
    return _search(book, space, rows, lambda _: allowed, -1)


def _search(book: Casebook, space: Space, rows: Rows, allowed: Callable[[slice], np.ndarray], sign: int) -> np.ndarray:
    def search(part: slice) -> np.ndarray:
        costs = np.where(allowed(part), sign * space.distance(rows[part]), np.inf)
        return least(costs, lambda tied: sign * book.l2.distance(rows[part][tied]))

    return np.concatenate([search(part) for part in blocks(len(rows), len(book.train))])
