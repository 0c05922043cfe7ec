"""What proximities need from a fitted forest: the rows that each tree drew, and proof that they are these rows."""

from typing import Any

import numpy as np

from dsdiff_ops.errors import InputError

_REMEDY = "Pass the rows and labels that it was fitted on, in the same order, or pass a forest that is not fitted."


def other_data(cause: str) -> InputError:
    return InputError(f"The forest was fitted on other data: {cause}. {_REMEDY}")


def in_bag_counts(forest: Any, rows: int) -> np.ndarray:
    """c_j(t) of Eq. 6, as rows by trees: how often each tree drew each row."""
    if (seen := getattr(forest, "_n_samples", rows)) != rows:  # scikit-learn has no public name for it
        raise other_data(f"it saw {seen:,} rows, and {rows:,} were given")
    counts = np.empty((rows, len(forest.estimators_)), dtype=np.int32)
    for tree, drawn in enumerate(forest.estimators_samples_):
        counts[:, tree] = np.bincount(drawn, minlength=rows)
    return counts


def check_same_data(forest: Any, leaves: np.ndarray, counts: np.ndarray, labels: np.ndarray) -> None:
    """Refill every leaf from the rows given, and compare with what the tree recorded when it grew."""
    for number, (estimator, leaf, drawn) in enumerate(zip(forest.estimators_, leaves.T, counts.T, strict=True)):
        tree = estimator.tree_
        ends, classes = tree.children_left < 0, tree.value.shape[2]
        if (np.bincount(leaf, drawn > 0, tree.node_count) != tree.n_node_samples)[ends].any():
            raise other_data(f"the rows given do not fill the leaves of tree {number} as its own rows did")
        slots = leaf.astype(np.int64) * classes + labels
        held = np.bincount(slots, drawn, tree.node_count * classes).reshape(-1, classes)[ends]
        recorded, sizes = tree.value[ends, 0], held.sum(axis=1)
        # Weights change a leaf's class shares, but not which classes it holds.
        unweighted = np.allclose(sizes, tree.weighted_n_node_samples[ends]) and forest.class_weight is None
        agrees = np.allclose(held / sizes[:, None], recorded) if unweighted else ((held > 0) == (recorded > 0)).all()
        if not agrees and forest.monotonic_cst is None:
            raise other_data(f"the labels given are not those in the leaves of tree {number}")
