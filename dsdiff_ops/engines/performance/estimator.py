"""What each row's label is expected to be, as learned on the reference.

The predictions are calibrated, as in CBPE, or given an expected error, as in DLE. Boosted trees on the features then
correct that where the model errs by segment, as far as they help on rows that they have not seen.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from dsdiff_ops.engines.performance.calibration import Calibration, Smoothing
from dsdiff_ops.engines.performance.metrics import errors_of
from dsdiff_ops.products.predictions.task import Task
from dsdiff_ops.stats.subgroups.boosting import CrossFit
from dsdiff_ops.stats.subgroups.sample import Sample

_FEWEST_BOOSTED = 300
_MOST_BOOSTED_CLASSES = 12
_TRUST = (0, 0.2, 0.4, 0.6, 0.8, 1, 1.25)
_ROUNDS = 50


@dataclass(frozen=True)
class Estimator:
    task: Task
    base: Calibration | Smoothing
    trees: CrossFit | None = None
    trust: float = 0.0
    others: tuple[Smoothing, Smoothing] | None = None  # an amount's squared and relative error, given its size

    @classmethod
    def fit(cls, task: Task, sample: Sample, scores: np.ndarray, truth: np.ndarray, fold: np.ndarray) -> "Estimator":
        """On labelled rows."""
        settings: dict[str, Any]
        if task.kind == "amounts":
            errors = errors_of(scores, truth)
            plain = cls(task, Smoothing.fit(scores[:, 0], errors[:, 0] + 1e-9 * errors[:, 0].mean() + 1e-150))
            labels, settings = errors[:, 0] / plain.base(scores[:, 0]).mean(), {"objective": "poisson"}
        else:
            plain, labels = cls(task, Calibration.fit(scores, truth)), truth.argmax(axis=1)
            settings = (
                {"objective": "binary"} if task.is_binary else {"objective": "multiclass", "num_class": truth.shape[1]}
            )
        fitted, shift = plain, np.zeros((len(scores), 1))
        if (
            sample.columns
            and len(scores) >= _FEWEST_BOOSTED
            and truth.shape[1] <= _MOST_BOOSTED_CLASSES
            and np.ptp(labels)
        ):
            start = plain._start(scores)
            start = start - np.log(np.exp(start).mean()) if task.kind == "amounts" else start
            rounds = _ROUNDS if start.shape[1] == 1 else max(15, 2 * _ROUNDS // start.shape[1])
            settings |= {"extra": plain._extra(scores), "start": start[:, 0] if start.shape[1] == 1 else start}
            settings |= {"num_leaves": int(np.clip(len(scores) // 500, 4, 15)), "min_data_in_leaf": 30}
            settings |= {"learning_rate": 0.15 if task.kind == "amounts" else 0.08}
            trees = CrossFit.fit(sample, [*sample.columns], labels, np.ones_like(fold), fold, rounds, **settings)
            shift = trees.predict(sample.codes, fold, plain._extra(scores), raw=True)
            trust = min(_TRUST, key=lambda one: plain._loss(scores, truth, one * shift))
            fitted, shift = replace(plain, trees=trees if trust else None, trust=trust), trust * shift
        if task.kind != "amounts":
            return fitted
        size = plain._shifted(scores, shift)[:, 0]
        relative = np.where(truth[:, 0] == 0, 0, errors[:, 2])
        others = Smoothing.fit(size, errors[:, 1] / size**2, 5), Smoothing.fit(scores[:, 0], relative / size)
        return replace(fitted, others=others)

    def _extra(self, scores: np.ndarray) -> np.ndarray:
        return scores[:, 1:] if self.task.is_binary else scores

    def _start(self, scores: np.ndarray) -> np.ndarray:
        if isinstance(self.base, Smoothing):
            return np.log(self.base(scores[:, 0]))[:, None]
        logs = np.log(self.base(scores))
        return logs[:, 1:] - logs[:, :1] if self.task.is_binary else logs

    def _shifted(self, scores: np.ndarray, shift: np.ndarray) -> np.ndarray:
        raw = self._start(scores) + shift
        if self.task.kind == "amounts":
            return np.exp(raw)
        return softmax(np.hstack([np.zeros_like(raw), raw]) if self.task.is_binary else raw, axis=1)

    def _loss(self, scores: np.ndarray, truth: np.ndarray, shift: np.ndarray) -> float:
        expected = self._shifted(scores, shift)
        if self.task.kind == "amounts":
            return float(np.mean(expected - np.abs(truth - scores) * np.log(expected)))
        return float(-np.sum(truth * np.log(expected + 1e-12)))

    def _as_truth(self, scores: np.ndarray, expected: np.ndarray) -> np.ndarray:
        if self.others is None:
            return expected
        size, (squared, relative) = expected[:, 0], self.others
        return np.column_stack(
            [np.full(len(size), np.nan), size, squared(size) * size**2, relative(scores[:, 0]) * size]
        )

    def by_scores(self, scores: np.ndarray) -> np.ndarray:
        is_amount = isinstance(self.base, Smoothing)
        return self._as_truth(scores, self.base(scores[:, 0])[:, None] if is_amount else self.base(scores))

    def expected(self, scores: np.ndarray, codes: np.ndarray, fold: np.ndarray | None = None) -> np.ndarray:
        """`fold` is for the rows that it was fitted on. Others get the mean of both models."""
        if self.trees is None:
            return self.by_scores(scores)
        folds = [np.full(len(codes), one) for one in (True, False)] if fold is None else [fold]
        shift = np.mean([self.trees.predict(codes, one, self._extra(scores), raw=True) for one in folds], axis=0)
        return self._as_truth(scores, self._shifted(scores, self.trust * shift))
