"""The ensemble of section 4.1: CART trees of several depths in place of a Rashomon set."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from dsdiff_ops.products.importances.leaf_shap import Leaf

_FEWEST_IN_A_LEAF = 10


def cart_trees(answers: np.ndarray, outcomes: np.ndarray, regularisation: float, depth: int, seed: int) -> list[Any]:
    """Trees one level shallower than `depth`, as deep, and one deeper, for outcomes of shape (rows, outputs).

    Squared error on one column per class is the Gini index, so one kind of tree serves classes and amounts. A split
    must remove the share `regularisation` of the variance, which means as much for rare labels as for common ones.
    """
    from sklearn.tree import DecisionTreeRegressor

    alpha = regularisation * outcomes.var(axis=0).mean()
    return [
        DecisionTreeRegressor(
            max_depth=levels, min_samples_leaf=_FEWEST_IN_A_LEAF, ccp_alpha=alpha, random_state=seed
        ).fit(answers, outcomes)
        for levels in range(max(depth - 1, 1), depth + 2)
    ]


def tree_shap(trees: list[Any], rows: np.ndarray) -> np.ndarray:
    """The trees' mean path-dependent SHAP values from `shap`, in the shape (rows, features, outputs)."""
    from shap import TreeExplainer

    values = np.zeros((*rows.shape, trees[0].n_outputs_))
    for tree in trees:
        if tree.get_n_leaves() > 1:
            values += np.atleast_3d(TreeExplainer(tree).shap_values(rows.astype(float), check_additivity=False))
    return values / len(trees)


def mean_leaves(trees: list[Any]) -> dict[Leaf, np.ndarray]:
    """The mean of the trees as a sum of leaves, each with one value per output."""
    leaves: dict[Leaf, Any] = defaultdict(float)
    for tree in trees:
        for leaf, prediction in _leaves(tree.tree_, 0, ()):
            leaves[leaf] += prediction / len(trees)
    return leaves


def _leaves(tree: Any, node: int, path: Leaf) -> Iterator[tuple[Leaf, np.ndarray]]:
    if tree.children_left[node] < 0:
        yield tuple(sorted(path)), tree.value[node, :, 0]
        return
    for child, answer in ((tree.children_left[node], False), (tree.children_right[node], True)):
        yield from _leaves(tree, child, (*path, (int(tree.feature[node]), answer)))
