"""Exact SHAP values of a weighted sum of leaves on binary features.

SHAP is linear in the model, and a tree is the sum of its leaves. So the mean over any number of trees is one sum
over their distinct leaves, each weighted by the share of trees that hold it.
"""

from collections import defaultdict
from collections.abc import Mapping
from math import comb

import numpy as np

Leaf = tuple[tuple[int, bool], ...]  # the (feature, answer) pairs that lead to it, sorted by feature


def leaf_shap(leaves: Mapping[Leaf, float], rows: np.ndarray, background: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Interventional SHAP values (Lundberg and Lee, 2017) of the model that adds up the leaves a row falls in.

    Parameters
    ----------
    leaves : per leaf, its prediction times its weight
    rows, background : boolean arrays of shapes (n, features) and (m, features)
    counts : how often each background row occurs

    Returns
    -------
    ndarray of shape (n, features)
    """
    values = np.zeros(rows.shape[::-1])
    for features, tables in _tables_by_depth(leaves):
        shares = np.array([np.bincount(cells, counts, tables.shape[1]) for cells in cells_of(background, features)])
        per_cell = shap_per_cell(tables, shares / counts.sum(), features.shape[1])
        for tested, cells, table in zip(features, cells_of(rows, features), per_cell, strict=True):
            values[tested] += table.take(cells, axis=1)
    return values.T


def _tables_by_depth(leaves: Mapping[Leaf, float]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Leaves that test the same d features merge into one table with 2^d cells."""
    tables: dict[int, dict[tuple[int, ...], np.ndarray]] = defaultdict(dict)
    for leaf, value in leaves.items():
        if leaf and value:
            features = tuple(feature for feature, _ in leaf)
            table = tables[len(leaf)].setdefault(features, np.zeros(2 ** len(leaf)))
            table[sum(answer << place for place, (_, answer) in enumerate(leaf))] += value
    return [(np.array(list(group)), np.array(list(group.values()))) for group in tables.values()]


def cells_of(rows: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Per table and row, the cell that the row falls in."""
    columns = np.ascontiguousarray(rows.T, dtype=np.uint8)
    return np.bitwise_or.reduce([columns[tested] << place for place, tested in enumerate(features.T)])


def shap_per_cell(tables: np.ndarray, shares: np.ndarray, depth: int) -> np.ndarray:
    """Shapley's formula over the 2^depth coalitions, in the shape (table, feature, cell)."""
    cells = np.arange(2**depth)
    values = np.zeros((len(tables), depth, len(cells)))
    for known in range(2**depth):
        # The row gives the known features, and a background row the rest.
        worth = np.einsum("trb,tb->tr", tables[:, (cells[:, None] & known) | (cells & ~known)], shares)
        for place in range(depth):
            inside = known >> place & 1
            values[:, place] += worth * (2 * inside - 1) / (depth * comb(depth - 1, known.bit_count() - inside))
    return values
