"""LightGBM on coded columns, always predicting rows that it was not fitted on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dsdiff_ops.stats.subgroups.bins import Axis
from dsdiff_ops.stats.subgroups.sample import Sample
from dsdiff_ops.stats.subgroups.screening import relation_gains
from dsdiff_ops.stats.threads import in_threads

_MOST_FITTED_ROWS = 25_000
_MOST_COLUMNS, _SCREENED_COLUMNS = 150, 80
_FIXED = {
    "verbosity": -1,
    "deterministic": True,
    "force_col_wise": True,
    "seed": 0,
    "num_threads": 1,
    "num_leaves": 15,
    "lambda_l2": 5,
}


@dataclass(frozen=True)
class Booster:
    model: Any
    columns: list[int]
    gaps: list[int]  # per column, the code of a missing value

    @classmethod
    def fit(
        cls,
        sample: Sample,
        columns: list[int],
        labels: np.ndarray,
        rows: np.ndarray,
        rounds: int,
        extra: np.ndarray | None = None,
        start: np.ndarray | None = None,
        **params: Any,
    ) -> "Booster":
        """`extra` holds further columns, of numbers. `start` holds the raw scores that the trees are to correct."""
        from dsdiff_ops.stats import boosted_trees

        rows = rows[:: len(rows) // _MOST_FITTED_ROWS + 1]
        used = _most_telling(sample, columns, labels, rows)
        unfitted = cls(None, used, [sample.axes[column].missing for column in used])
        data = boosted_trees.Dataset(
            unfitted._table(sample.codes[rows], None if extra is None else extra[rows]),
            labels[rows],
            weight=sample.weights[rows],
            init_score=None if start is None else start[rows],
            categorical_feature=[place for place, column in enumerate(used) if not sample.axes[column].ordered],
            params=_FIXED,
        )
        model = boosted_trees.train(_FIXED | {"min_data_per_group": 20} | params, data, rounds)
        return replace(unfitted, model=model)

    def _table(self, codes: np.ndarray, extra: np.ndarray | None) -> np.ndarray:
        table = codes[:, self.columns].astype(np.float32)
        table[table == self.gaps] = np.nan
        return table if extra is None else np.hstack([table, extra], dtype=np.float32)

    def predict(self, codes: np.ndarray, extra: np.ndarray | None = None, raw: bool = False) -> np.ndarray:
        """Rows by outputs."""
        found = self.model.predict(self._table(codes, extra), raw_score=raw, num_threads=1)
        return np.reshape(found, (len(codes), -1))


@dataclass(frozen=True)
class CrossFit:
    """Two models. Each was fitted on one fold, and predicts the other."""

    boosters: list[Booster | None]  # by the fold that it predicts
    outputs: int

    @classmethod
    def fit(
        cls,
        sample: Sample,
        columns: list[int],
        labels: np.ndarray,
        fit_on: np.ndarray,
        fold: np.ndarray,
        rounds: int,
        **params: Any,
    ) -> "CrossFit":
        def fit(fitted: np.ndarray) -> Booster | None:
            rows = np.flatnonzero(fitted & fit_on & (sample.weights > 0))
            return Booster.fit(sample, columns, labels, rows, rounds, **params) if len(rows) > 1 else None

        return cls(in_threads(fit, (fold, ~fold)), params.get("num_class", 1))

    def predict(
        self, codes: np.ndarray, fold: np.ndarray, extra: np.ndarray | None = None, raw: bool = False
    ) -> np.ndarray:
        predictions = np.zeros((len(codes), self.outputs))

        def predict(pair: tuple[Booster | None, np.ndarray]) -> None:
            booster, rows = pair
            if booster and rows.any():
                predictions[rows] = booster.predict(codes[rows], None if extra is None else extra[rows], raw)

        in_threads(predict, zip(self.boosters, (~fold, fold), strict=True))
        return predictions


def cross_predict(
    sample: Sample,
    columns: list[int],
    labels: np.ndarray,
    fit_on: np.ndarray,
    fold: np.ndarray,
    rounds: int,
    **params: Any,
) -> np.ndarray:
    """Each fold's rows, predicted by a model fitted on the `fit_on` rows of the other fold."""
    return CrossFit.fit(sample, columns, labels, fit_on, fold, rounds, **params).predict(sample.codes, fold)


def _most_telling(sample: Sample, columns: list[int], labels: np.ndarray, rows: np.ndarray) -> list[int]:
    """On a very wide table, the columns that say most about the label, in the fitted rows alone."""
    if len(columns) <= _MOST_COLUMNS:
        return columns
    centred, axes = labels[rows] - labels[rows].mean(), [sample.axes[column] for column in columns]
    codes, variance = sample.codes[:, columns].T.take(rows, axis=1), max(centred.var(), 1e-12)

    def alone(axis: Axis, own: np.ndarray) -> float:
        bins = axis.coarse[own]
        counts, sums = np.bincount(bins), np.bincount(bins, centred)
        return float(np.sum(sums**2 / np.maximum(counts, 1)) / variance - np.count_nonzero(counts)) / 2

    gains = np.array([*map(alone, axes, codes)])
    if labels.dtype == bool:  # the sides
        sides = np.column_stack([~labels[rows], labels[rows]]) * sample.weights[rows, None]
        gains = np.maximum(gains, relation_gains(codes.T, axes, sides))
    return sorted(columns[place] for place in np.argsort(-gains, kind="stable")[:_SCREENED_COLUMNS])
