"""Boosted trees on the features, as a stand-in for the user's own training."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dsdiff_ops.engines.performance.metrics import Figures, Predicted, has_label
from dsdiff_ops.engines.performance.study import Study
from dsdiff_ops.products.predictions.task import Task
from dsdiff_ops.stats.subgroups.boosting import Booster
from dsdiff_ops.stats.subgroups.sample import Sample
from dsdiff_ops.stats.threads import in_threads

_ROUNDS = 70
_SUREST, _SUREST_CLASS = 1e-3, 0.05  # so that one sure mistake does not outweigh all other rows
_FLATTERED = 0.75  # a model whose loss on its training rows is below this share of a simple one's has memorised them


@dataclass(frozen=True)
class SimpleModel:
    task: Task
    booster: Booster

    @classmethod
    def fit(
        cls, task: Task, sample: Sample, truth: np.ndarray, rows: np.ndarray, extra: np.ndarray | None = None
    ) -> "SimpleModel":
        settings: dict[str, Any] = {"objective": "regression_l1", "learning_rate": 0.2}
        labels, rounds = np.nan_to_num(truth[:, 0]), _ROUNDS
        if task.classes:
            labels, settings = truth.argmax(axis=1), {"objective": "binary", "learning_rate": 0.12}
        if task.classes and not task.is_binary:
            rounds = max(15, 2 * _ROUNDS // len(task.classes))
            settings = {"objective": "multiclass", "num_class": len(task.classes), "learning_rate": 5 / rounds}
        settings |= {"num_leaves": int(np.clip(rows.sum() // 300, 4, 15)), "extra": extra}
        return cls(task, Booster.fit(sample, [*sample.columns], labels, np.flatnonzero(rows), rounds, **settings))

    def __call__(self, codes: np.ndarray, extra: np.ndarray | None = None) -> np.ndarray:
        scores = self.booster.predict(codes, extra)
        return np.hstack([1 - scores, scores]) if self.task.is_binary else scores


def fitted_scores(
    task: Task, sample: Sample, truth: np.ndarray, fit_on: np.ndarray, rows: np.ndarray, extra: np.ndarray | None = None
) -> np.ndarray:
    return SimpleModel.fit(task, sample, truth, fit_on, extra)(
        sample.codes[rows], None if extra is None else extra[rows]
    )


def row_losses(task: Task, scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """One that any improvement of the predictions shows in."""
    if task.kind == "amounts":
        return np.abs(scores - truth)[:, 0]
    return -np.sum(truth * np.log(scores.clip(_SUREST if task.kind == "chances" else _SUREST_CLASS)), axis=1)


def flattered_figures(study: Study, measured: Figures) -> Figures | None:
    """The simple model's on unseen rows of the reference, if the model does far better there than that."""
    task, truth, fold = study.task, study.past_truth, study.past_fold
    labelled = has_label(truth, task)
    if not study.past.columns or min((labelled & own).sum() for own in (fold, ~fold)) < 10:
        return None
    scores = np.zeros_like(study.past_predicted.scores)
    scores[fold], scores[~fold] = in_threads(
        lambda own: fitted_scores(task, study.past, truth, labelled & ~own, own), (fold, ~fold)
    )
    scores = np.eye(scores.shape[1])[scores.argmax(axis=1)] if task.kind == "classes" else scores
    own, simple = (row_losses(task, one, truth)[labelled].mean() for one in (study.past_predicted.scores, scores))
    if own > _FLATTERED * simple:
        return None
    predicted: Predicted = replace(study.past_predicted, scores=scores)
    return measured | predicted.measure(study.names, truth)
