"""LightGBM on coded columns, always predicting rows that it was not fitted on."""

from typing import Any

import numpy as np

from dsdiff_ops.stats.subgroups.sample import Sample
from dsdiff_ops.stats.threads import in_threads

_MOST_FITTED_ROWS = 25_000
_MOST_COLUMNS = 150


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
    import lightgbm

    fixed = {
        "verbosity": -1,
        "deterministic": True,
        "force_col_wise": True,
        "seed": 0,
        "num_threads": 1,
        "num_leaves": 15,
        "lambda_l2": 5,
    }
    predictions = np.zeros((len(labels), params.get("num_class", 1)))

    def predict(fitted: np.ndarray) -> None:
        rows = np.flatnonzero(fitted & fit_on & (sample.weights > 0))
        rows = rows[:: len(rows) // _MOST_FITTED_ROWS + 1]
        if len(rows) and not fitted.all():
            used = _most_telling(sample, columns, labels, rows)
            table = sample.codes[:, used].astype(np.float32)
            table[table == [sample.axes[column].missing for column in used]] = np.nan
            categories = [place for place, column in enumerate(used) if not sample.axes[column].ordered]
            data = lightgbm.Dataset(
                table[rows], labels[rows], weight=sample.weights[rows], categorical_feature=categories, params=fixed
            )
            model = lightgbm.train(fixed | {"min_data_per_group": 20} | params, data, rounds)
            predictions[~fitted] = np.reshape(model.predict(table[~fitted], num_threads=1), (-1, predictions.shape[1]))

    in_threads(predict, (fold, ~fold))
    return predictions


def _most_telling(sample: Sample, columns: list[int], labels: np.ndarray, rows: np.ndarray) -> list[int]:
    """On a very wide table, the columns that say most about the label by themselves, in the fitted rows alone."""
    if len(columns) <= _MOST_COLUMNS:
        return columns
    centred = labels[rows] - labels[rows].mean()

    def between_bins(column: int) -> float:
        bins = sample.axes[column].coarse[sample.codes[rows, column]]
        counts, sums = np.bincount(bins), np.bincount(bins, centred)
        return float(np.sum(sums**2 / np.maximum(counts, 1)) - np.count_nonzero(counts) * centred.var())

    return sorted(sorted(columns, key=between_bins, reverse=True)[:_MOST_COLUMNS])
