"""Metrics of weighted rows whose labels are known, or only expected. On known labels they equal scikit-learn's.

For classes, `truth` has a column per class: a label is a one, an expectation is a chance, and no label is all zeros.
For amounts its first column is the label, or NaN; an expectation adds the absolute, squared and relative error.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from dsdiff_ops.products.predictions.task import Task

OF_KIND = {
    "amounts": ("mae", "rmse", "mape"),
    "classes": ("accuracy", "f1", "precision", "recall"),
    "chances": (
        *("roc_auc", "average_precision", "accuracy", "f1", "precision", "recall"),
        *("log_loss", "brier", "calibration_error"),
    ),
}
LOSSES = ("log_loss", "brier", "calibration_error", "mae", "rmse", "mape")
EPSILON = float(np.finfo(float).eps)
CALIBRATION_BINS = 10
Figures = dict[str, float]


class OwnMetric(Protocol):
    def __call__(self, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float: ...


@dataclass(frozen=True)
class Predicted:
    """Predictions, with all that depends on them alone, so that many sets of labels and weights share one sort."""

    task: Task
    scores: np.ndarray
    own: Mapping[str, OwnMetric] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.scores)

    def take(self, rows: np.ndarray) -> "Predicted":
        return replace(self, scores=self.scores[rows])

    @cached_property
    def judged_classes(self) -> list[int]:
        return [1] if self.task.is_binary else list(range(self.scores.shape[1]))

    @cached_property
    def rankings(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Per class, the rows from the highest score down, and where each run of equal scores starts."""
        found = []
        for scores in (self.scores[:, place] for place in self.judged_classes):
            order = np.argsort(-scores)
            found.append((order, np.flatnonzero(np.diff(scores[order], prepend=np.inf))))
        return found

    @cached_property
    def chosen(self) -> np.ndarray:
        if self.task.is_binary:
            return (self.scores[:, 1] > (self.task.threshold if self.task.kind == "chances" else 0.5)).astype(np.intp)
        return self.scores.argmax(axis=1)

    @cached_property
    def confidence(self) -> np.ndarray:
        """What calibration is about: the chance of the positive class, or of the chosen one."""
        return self.scores[:, 1] if self.task.is_binary else self.scores.max(axis=1)

    @cached_property
    def bins(self) -> np.ndarray:
        return (self.confidence * CALIBRATION_BINS).astype(np.intp).clip(max=CALIBRATION_BINS - 1)

    @cached_property
    def log_losses(self) -> np.ndarray:
        return -np.log(self.scores.clip(EPSILON, 1 - EPSILON))

    @cached_property
    def squared_errors(self) -> np.ndarray:
        """Per row and class, if that were the label."""
        if self.task.is_binary:
            return self.scores[:, ::-1] ** 2
        return 1 - 2 * self.scores + np.sum(self.scores**2, axis=1, keepdims=True)

    def measure(self, names: Iterable[str], truth: np.ndarray, weights: np.ndarray | None = None) -> Figures:
        """NaN for a metric that these rows cannot give."""
        weights = np.ones(len(self)) if weights is None else weights.astype(float)
        kind = _OfAmounts if self.task.kind == "amounts" else _OfClasses
        measures = kind(self, truth, weights)
        with np.errstate(divide="ignore", invalid="ignore"):
            return {
                name: float(
                    self.own[name](self.scores, truth, weights) if name in self.own else getattr(measures, name)()
                )
                if len(self)
                else np.nan
                for name in names
            }


def has_label(truth: np.ndarray, task: Task) -> np.ndarray:
    return ~np.isnan(truth[:, 0]) if task.kind == "amounts" else truth @ np.ones(truth.shape[1]) > 0


def errors_of(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Absolute, squared and relative, by column."""
    size = np.abs(truth[:, 0] - scores[:, 0])
    known = np.column_stack([size, size**2, size / np.maximum(np.abs(truth[:, 0]), EPSILON)])
    return known if truth.shape[1] == 1 else np.where(np.isnan(truth[:, :1]), truth[:, 1:], known)


def mixed(rows: np.ndarray, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """One truth in these rows, and another in the rest."""
    width = max(inside.shape[1], outside.shape[1])
    inside, outside = (
        np.pad(one, [(0, 0), (0, width - one.shape[1])], constant_values=np.nan) for one in (inside, outside)
    )
    return np.where(rows[:, None], inside, outside)


@dataclass
class _OfAmounts:
    predicted: Predicted
    truth: np.ndarray
    weights: np.ndarray

    @cached_property
    def _means(self) -> np.ndarray:
        errors = errors_of(self.predicted.scores, self.truth)
        weights = self.weights * ~np.isnan(errors[:, 0])
        return weights @ np.nan_to_num(errors) / weights.sum()

    def mae(self) -> float:
        return self._means[0]

    def rmse(self) -> float:
        return np.sqrt(self._means[1])

    def mape(self) -> float:
        """scikit-learn divides by a tiny number where a label is zero, and gives a figure that means nothing."""
        return np.nan if ((self.truth[:, 0] == 0) & (self.weights > 0)).any() else self._means[2]


@dataclass
class _OfClasses:
    predicted: Predicted
    truth: np.ndarray
    weights: np.ndarray

    def __post_init__(self) -> None:
        self.mass = self.truth * self.weights[:, None]
        self.rows = self.mass @ np.ones(self.mass.shape[1])
        self.totals, self.total = np.ones(len(self.mass)) @ self.mass, self.rows.sum()

    @cached_property
    def _curves(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Per class that has rows and others beside them: its mass, all mass and its own doubt, by falling score."""
        curves = []
        for place, (order, starts) in zip(self.predicted.judged_classes, self.predicted.rankings, strict=True):
            if 0 < self.totals[place] < self.total * (1 - 1e-12):
                hits, rows = self.mass[:, place][order], self.rows[order]
                parts = hits, rows, hits * (rows - hits)
                own = parts if len(starts) == len(order) else [np.add.reduceat(part, starts) for part in parts]
                curves.append((own[0], own[1], own[2]))
        return curves

    def roc_auc(self) -> float:
        """Of each class against the rest, averaged. A row is never paired with itself."""
        areas = []
        for hits, rows, doubt in self._curves:
            pairs = hits.sum() * (rows - hits).sum() - doubt.sum()
            areas.append(((rows - hits) @ (np.cumsum(hits) - hits / 2) - doubt.sum() / 2) / pairs)
        return np.mean(areas) if areas else np.nan

    def average_precision(self) -> float:
        """Where a row's label is only expected, it is still a hit in the precision that counts for it."""
        areas = [
            np.nansum((hits * np.cumsum(hits) + doubt) / np.cumsum(rows)) / hits.sum()
            for hits, rows, doubt in self._curves
        ]
        return np.mean(areas) if areas else np.nan

    @cached_property
    def _right(self) -> np.ndarray:
        return np.take_along_axis(self.mass, self.predicted.chosen[:, None], axis=1)[:, 0]

    @cached_property
    def _confusion(self) -> tuple[np.ndarray, np.ndarray]:
        """Per class, the mass that was rightly chosen, and all that was chosen."""
        right, chosen = (np.bincount(self.predicted.chosen, one, len(self.totals)) for one in (self._right, self.rows))
        return right, chosen

    def _averaged(self, of: np.ndarray) -> float:
        """That of the positive class, or the mean over the classes that occur or were chosen."""
        right, chosen = self._confusion
        if np.count_nonzero(self.totals) < 2 and not (self.predicted.task.is_binary and self.totals[1]):
            return np.nan
        shares = np.nan_to_num(right / of)
        return shares[1] if self.predicted.task.is_binary else shares[self.totals + chosen > 0].mean()

    def accuracy(self) -> float:
        return self._confusion[0].sum() / self.total

    def precision(self) -> float:
        return self._averaged(self._confusion[1])

    def recall(self) -> float:
        return self._averaged(self.totals)

    def f1(self) -> float:
        return self._averaged((self.totals + self._confusion[1]) / 2)

    def log_loss(self) -> float:
        return np.einsum("rk,rk->", self.mass, self.predicted.log_losses) / self.total

    def brier(self) -> float:
        return np.einsum("rk,rk->", self.mass, self.predicted.squared_errors) / self.total

    def reliability(self) -> np.ndarray:
        """Per bin of chances: its mass, and the sums of those chances and of what came true."""
        hits = self.mass[:, 1] if self.predicted.task.is_binary else self._right
        parts = self.rows, self.rows * self.predicted.confidence, hits
        return np.array([np.bincount(self.predicted.bins, part, CALIBRATION_BINS) for part in parts])

    def calibration_error(self) -> float:
        _, promised, happened = self.reliability()
        return np.abs(promised - happened).sum() / self.total


def reliability(predicted: Predicted, truth: np.ndarray) -> np.ndarray:
    return _OfClasses(predicted, truth, np.ones(len(predicted))).reliability()
