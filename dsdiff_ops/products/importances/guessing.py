"""Threshold guessing (McTavish et al., 2022): the splits on which boosted trees rely."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

Split = tuple[int, int]  # a column and a code: the test is `<= code`, or `== code` for a category
_ROUNDS = 40
_SAME = 0.8  # two tests that correlate this much are one
_BOOSTING = {
    "max_depth": 3,
    "num_leaves": 8,
    "learning_rate": 0.2,
    "min_data_in_leaf": 10,
    "min_data_per_group": 10,
    "max_cat_to_onehot": 256,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}


class _Node(NamedTuple):
    split: Split
    gain: float
    above: tuple[Split, ...]


def guess_splits(
    codes: list[np.ndarray], outcomes: list[np.ndarray], categorical: np.ndarray, most: int
) -> list[Split]:
    """The best splits for all sides together, best first.

    Parameters
    ----------
    codes : per side, whole numbers of shape (rows, columns): ranks for numbers, and levels for categories
    outcomes : per side, shape (rows, outputs): an amount, or one indicator per class

    Each side gets a model of its own, as rules that oppose each other would cancel out in a pooled one.
    """
    found = []
    for side, outputs in zip(codes, outcomes, strict=True):
        nodes = [node for outcome in outputs.T for node in _boosted_nodes(side, outcome, categorical)]
        total = len(outputs) * outputs.var(axis=0).sum()  # so a side where nothing predicts gets little say
        found += [node._replace(gain=node.gain / total) for node in nodes]
    return _strongest(found, np.vstack(codes), categorical, most)


def _boosted_nodes(codes: np.ndarray, outcome: np.ndarray, categorical: np.ndarray) -> Iterator[_Node]:
    from dsdiff_ops.stats import boosted_trees

    rows = boosted_trees.Dataset(codes, outcome, categorical_feature=np.flatnonzero(categorical).tolist())
    trees = boosted_trees.train(_BOOSTING, rows, _ROUNDS).dump_model()["tree_info"]
    waiting: list[tuple[dict[str, Any], tuple[Split, ...]]] = [(tree["tree_structure"], ()) for tree in trees]
    while waiting:
        node, above = waiting.pop()
        if "split_feature" in node:
            split = node["split_feature"], int(np.floor(float(node["threshold"])))
            waiting += [(node[child], (*above, split)) for child in ("left_child", "right_child")]
            yield _Node(split, node["split_gain"], above)


def _strongest(nodes: list[_Node], codes: np.ndarray, categorical: np.ndarray, most: int) -> list[Split]:
    """Near copies of a split add to its gain. Kept apart, they would share out its importance at random.

    A split under its own near copy is no copy: the two cut out a narrow band, and share its gain.
    """

    @cache
    def yes_share(column: int, code: int) -> float:
        return float(np.mean(codes[:, column] == code if categorical[column] else codes[:, column] <= code))

    def alike(one: Split, other: Split) -> bool:
        if one[0] != other[0] or categorical[one[0]]:
            return one == other
        low, high = sorted([yes_share(*one), yes_share(*other)])
        return low * (1 - high) >= _SAME**2 * high * (1 - low)  # the correlation of two nested tests

    gains: dict[Split, float] = defaultdict(float)
    for node in sorted(nodes, key=lambda node: -node.gain):
        if 0 < yes_share(*node.split) < 1:
            edges = [split for split in node.above if alike(node.split, split)]
            twins = [split for split in gains if alike(node.split, split)]
            twin = min(twins, key=lambda split: abs(split[1] - node.split[1]), default=node.split)
            credited = [node.split, edges[-1]] if edges else [twin]
            for split in credited:
                gains[split] += node.gain / len(credited)
    return sorted(gains, key=lambda split: -gains[split])[:most]
