"""The user's own metrics, called as scikit-learn's are: with the labels, and then the predictions."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any

import numpy as np

from dsdiff_ops.engines.performance.metrics import Predicted
from dsdiff_ops.errors import InputError, describe
from dsdiff_ops.products.predictions.task import Task

_DRAWS = 8  # of labels, where they are only expected or the rows are weighted
_PROBED_ROWS = 5_000


@dataclass(frozen=True)
class Imported:
    function: Callable[[np.ndarray, np.ndarray], Any]
    task: Task
    takes_classes: bool
    is_loss: bool = False

    @classmethod
    def of(cls, path: str, predicted: Predicted, truth: np.ndarray) -> "Imported":
        """Labelled rows show what it takes, and which way is better: shuffled predictions do worse."""
        try:
            function = resolve_name(path)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(
                f"The metric {path} cannot be imported ({describe(error)}). Install its module where the engine runs."
            ) from None
        rows = np.arange(0, len(truth), len(truth) // _PROBED_ROWS + 1)
        scores, truth, cause = predicted.scores[rows], truth[rows], ""
        for takes_classes in dict.fromkeys([predicted.task.kind == "classes", predicted.task.kind != "amounts"]):
            metric = cls(function, predicted.task, takes_classes)
            try:
                real, shuffled = (
                    metric._call(one, truth) for one in (scores, np.random.default_rng(0).permutation(scores))
                )
            except Exception as error:
                cause = cause or describe(error)
                continue
            return replace(metric, is_loss=real < shuffled)
        raise InputError(f"The metric {path} fails ({cause!r}). It must take (y_true, y_pred), and return one number.")

    def _call(self, scores: np.ndarray, truth: np.ndarray) -> float:
        task = self.task
        if task.kind == "amounts":
            given = truth[:, 0], scores[:, 0]
        else:
            classes = np.arange(2) if task.is_binary else np.array(task.labels)
            chances = scores[:, 1] if task.is_binary else scores
            given = (
                classes[truth.argmax(axis=1)],
                classes[Predicted(task, scores).chosen] if self.takes_classes else chances,
            )
        with warnings.catch_warnings(action="ignore"):
            return float(self.function(*given))

    def __call__(self, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float:
        """It need not take weights, so weighted rows are drawn; and so are labels that are only expected."""
        is_amount = self.task.kind == "amounts"
        weights = weights * (~np.isnan(truth[:, :2]).all(axis=1) if is_amount else truth.any(axis=1))
        rows, random = np.flatnonzero(weights), np.random.default_rng(0)
        is_known = not np.isnan(truth[rows, 0]).any() if is_amount else bool((truth[rows].max(axis=1) == 1).all())
        try:
            if not len(rows) or (is_known and not np.ptp(weights[rows])):
                return self._call(scores[rows], truth[rows]) if len(rows) else np.nan
            edges = np.cumsum(weights[rows]) * len(rows) / weights.sum()
            draws = (rows[np.searchsorted(edges[:-1], np.arange(len(rows)) + random.random())] for _ in range(_DRAWS))
            return float(
                np.mean([self._call(scores[own], drawn(self.task, scores[own], truth[own], random)) for own in draws])
            )
        except (ValueError, ZeroDivisionError):  # as for rows of one class
            return np.nan


def drawn(task: Task, scores: np.ndarray, truth: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Labels as they are expected. An amount's error has the expected size and square, and either sign."""
    if task.kind != "amounts":
        classes = (random.random(len(truth))[:, None] > truth.cumsum(axis=1)[:, :-1]).sum(axis=1)
        return np.eye(truth.shape[1])[classes] * truth.any(axis=1, keepdims=True)
    if truth.shape[1] == 1:
        return truth
    size = np.nan_to_num(truth[:, 1]) + 1e-150
    spread = np.nan_to_num(truth[:, 2] / size**2 - 1).clip(1e-3, 1e3)
    error = random.gamma(1 / spread, size * spread) * random.choice([-1, 1], len(size))
    return np.where(np.isnan(truth[:, 0]), scores[:, 0] + np.where(np.isnan(truth[:, 1]), np.nan, error), truth[:, 0])[
        :, None
    ]
