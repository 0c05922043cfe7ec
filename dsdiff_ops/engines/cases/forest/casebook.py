"""The training rows, the forest that was fitted on them, and the distances between them."""

import warnings
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from dsdiff_ops.engines.cases.forest.bags import check_same_data, in_bag_counts, other_data
from dsdiff_ops.engines.cases.forest.encoding import Encoder
from dsdiff_ops.engines.cases.forest.rows import Rows, blocks
from dsdiff_ops.engines.cases.forest.spaces import DISTANCES, FOREST_SPACES, L2Space, Space
from dsdiff_ops.errors import InputError, listed, suggestion


def unwrapped(model: Any) -> tuple[Any, Any]:
    """The model without a FrozenEstimator around it, and the forest at its end."""
    model = model.estimator if isinstance(model, FrozenEstimator) else model
    forest = model[-1] if isinstance(model, Pipeline) else model
    if not isinstance(forest, RandomForestClassifier | ExtraTreesClassifier):
        raise InputError(
            f"`forest` is a {type(forest).__name__}. Pass a RandomForestClassifier, an ExtraTreesClassifier, "
            "or a Pipeline that ends in one."
        )
    return model, forest


class Casebook:
    """Fits `model` in place, unless it is fitted already."""

    def __init__(self, frame: pd.DataFrame, y: np.ndarray, model: Any, *, fills_gaps: bool = False) -> None:
        self.classes, self.labels = np.unique(y, return_inverse=True)
        self.encoder = Encoder(frame, fills_gaps)
        self._model, self.forest = unwrapped(model)
        fitted = hasattr(self.forest, "estimators_")
        self._encodes = not fitted and self._model is self.forest  # any other model reads the user's own columns
        cells = self.encoder.cells(frame)
        if not fitted:
            self._model.fit(self.encoder.for_forest(cells) if self._encodes else frame, y)
        elif self.forest.n_outputs_ != 1 or not np.array_equal(self.forest.classes_, self.classes):
            raise other_data(f"its classes are not {listed(self.classes.tolist())}")
        sizes = [tree.tree_.node_count for tree in self.forest.estimators_]
        self._first_nodes = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
        self._node_votes = np.vstack([tree.tree_.value[:, 0] for tree in self.forest.estimators_])
        self._counts = in_bag_counts(self.forest, len(frame))
        try:
            leaves = self._leaves(frame, cells)
        except ValueError as error:
            raise other_data(f"it cannot read these columns ({str(error).splitlines()[0]})") from error
        if not self._encodes:
            check_same_data(self.forest, leaves - self._first_nodes, self._counts, self.labels)
        self.train = Rows(cells, self.encoder.as_points(cells), leaves, self._counts == 0, np.arange(len(frame)))
        self.l2 = L2Space(self.train)
        self._spaces: dict[str, Space] = {"l2": self.l2}

    def space(self, name: str) -> Space:
        if name not in DISTANCES:
            raise InputError(f"There is no distance {name!r}. {suggestion(str(name), DISTANCES)}")
        if name not in self._spaces:
            if name != "original":
                self._check_out_of_bag(name)
            self._spaces[name] = FOREST_SPACES[name](self.train, len(self._node_votes), self._counts)
        return self._spaces[name]

    @cached_property
    def importances(self) -> np.ndarray:
        """The impurity importance of each of the user's columns, for a forest that was fitted here."""
        widths = self.encoder.forest_widths
        return np.bincount(np.repeat(np.arange(len(widths)), widths), self.forest.feature_importances_)

    def new_rows(self, frame: pd.DataFrame) -> Rows:
        cells = self.encoder.cells(frame)
        leaves, unknown = self._leaves(frame, cells), np.full(len(frame), -1)
        return Rows(cells, self.encoder.as_points(cells), leaves, np.ones(leaves.shape, dtype=bool), unknown)

    def edited(self, positions: np.ndarray, cells: np.ndarray) -> Rows:
        """Training rows with other cells, still judged only by the trees that never drew them."""
        leaves = self.forest.apply(self.encoder.for_forest(cells)) + self._first_nodes
        return replace(self.train[positions], cells=cells, points=self.encoder.as_points(cells), leaves=leaves)

    def votes(self, rows: Rows) -> np.ndarray:
        """Class probabilities from the trees in which each row is out of bag, or from all if there is none."""
        voting = rows.out_of_bag | ~rows.out_of_bag.any(axis=1, keepdims=True)
        parts = blocks(len(rows), voting.shape[1] * len(self.classes))
        totals = [np.einsum("rt,rtc->rc", voting[part], self._node_votes[rows.leaves[part]]) for part in parts]
        return np.vstack(totals) / voting.sum(axis=1, keepdims=True)

    def forest_input(self, frame: pd.DataFrame, cells: np.ndarray) -> Any:
        if self._encodes:
            return self.encoder.for_forest(cells)
        piped = isinstance(self._model, Pipeline) and len(self._model) > 1
        names = getattr(self._model, "feature_names_in_", None)
        if names is not None and isinstance(frame.columns, pd.RangeIndex):
            frame = frame.set_axis(names, axis=1)
        if piped:
            return self._model[:-1].transform(frame)
        return frame.to_numpy() if names is None else frame

    def _leaves(self, frame: pd.DataFrame, cells: np.ndarray) -> np.ndarray:
        return self.forest.apply(self.forest_input(frame, cells)).astype(np.int32) + self._first_nodes

    def _check_out_of_bag(self, name: str) -> None:
        if not self.forest.bootstrap:
            raise InputError(
                f"The {name!r} proximity needs out-of-bag rows, and the forest was fitted without bootstrap. "
                "Fit it with bootstrap=True, or use the 'original' or 'l2' distance."
            )
        if never := np.flatnonzero(~self.train.out_of_bag.any(axis=1)).tolist():
            warnings.warn(
                f"{len(never):,} training rows are never out of bag (positions {listed(never, 5)}), so their rows of "
                f"{name!r} proximities are empty and L2 picks their cases. Fit more trees.",
                stacklevel=4,
            )
