"""Try the remedies on rows of the window that they were not fitted on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dsdiff_ops.engines.performance.assessment import Assessment
from dsdiff_ops.engines.performance.calibration import Calibration
from dsdiff_ops.engines.performance.simple_model import fitted_scores, row_losses
from dsdiff_ops.engines.performance.yardstick import Metric
from dsdiff_ops.stats.threads import in_threads

_FEWEST_ROWS = 20  # labelled, in each half
_CLEAR = 1.7  # standard errors, one-sided at 5%
_LEAST_GAIN = 0.03  # of the loss
_ENOUGH = 0.7  # of what retraining gains, for the cheaper remedy to do
_OF_THE_FALL = 0.25


@dataclass
class Remedies:
    """Each half of the window is predicted with the help of the other. Where rows have an order, halves follow it."""

    window: Assessment
    is_mix: bool  # the rows got harder, which a remedy that merely improves the model does not undo

    def __post_init__(self) -> None:
        pair = self.pair = self.window.pair
        self.task, self.recent = self.window.study.task, pair.current & pair.labelled
        self.halves = [self.recent & pair.fold, self.recent & ~pair.fold]
        if min(map(np.sum, self.halves)) < _FEWEST_ROWS:  # the labels so far are all from its start
            self.halves = [self.recent & pair.sample.half, self.recent & ~pair.sample.half]

    @property
    def can_be_tried(self) -> bool:
        return bool(min(map(np.sum, self.halves)) >= _FEWEST_ROWS and self.window.study.has_labels)

    def _joined(self, parts: list[np.ndarray]) -> np.ndarray:
        scores = np.zeros_like(self.pair.predicted.scores)
        scores[self.halves[0]], scores[self.halves[1]] = parts
        return scores[self.recent]

    @property
    def deployed(self) -> np.ndarray:
        return self.pair.predicted.scores[self.recent]

    @cached_property
    def recalibrated(self) -> np.ndarray | None:
        """None where that would turn the predictions' order round."""
        scores, truth, parts = self.pair.predicted.scores, self.pair.truth, []
        for own, other in (self.halves, self.halves[::-1]):
            if self.task.kind == "amounts":
                slope = np.cov(scores[other, 0], truth[other, 0])[0, 1] / max(scores[other].var(), 1e-24)
                parts.append(slope * scores[own] + np.median(truth[other] - slope * scores[other]))
                keeps_the_order = slope > 0
            else:
                parts.append((line := Calibration.fit(scores[other], truth[other], bends=False))(scores[own]))
                keeps_the_order = line.keeps_the_order and self.task.kind == "chances"
            if not keeps_the_order:
                return None
        return self._joined(parts)

    @cached_property
    def simple(self) -> tuple[np.ndarray, np.ndarray]:
        """A simple model's predictions without recent rows, and with them. Those count as much as all older ones."""
        pair, old = self.pair, ~self.pair.current & self.pair.labelled
        balanced = replace(
            pair.sample, weights=np.where(pair.current, max(1.0, 2 * old.sum() / self.recent.sum()) ** 0.5, 1)
        )
        is_recent = pair.current[:, None] * 1.0
        jobs = [(pair.sample, old, self.recent, None)]
        jobs += [(balanced, old | other, own, is_recent) for own, other in (self.halves, self.halves[::-1])]
        without, *parts = in_threads(lambda job: fitted_scores(self.task, job[0], pair.truth, *job[1:]), jobs)
        return without, self._joined(parts)

    def _losses(self, scores: np.ndarray) -> np.ndarray:
        return row_losses(self.task, scores, self.pair.truth[self.recent])

    def gain(self, before: np.ndarray, after: np.ndarray) -> float:
        """In the mean loss; zero unless it is clear and worth having."""
        losses = self._losses(before)
        gains = losses - self._losses(after)
        sums = np.bincount(self.pair.blocks[self.recent[self.pair.current]], gains - gains.mean())
        is_clear = gains.sum() > _CLEAR * np.sqrt(sums @ sums) and gains.mean() >= _LEAST_GAIN * losses.mean()
        return float(gains.mean()) if is_clear else 0.0

    @cached_property
    def _fall(self) -> float:
        pair, old = self.pair, ~self.pair.current & self.pair.labelled
        before = row_losses(self.task, pair.predicted.scores[old], pair.truth[old])
        return float(self._losses(self.deployed).mean() - before.mean())

    @cached_property
    def retraining_helps(self) -> bool:
        """More rows help any model a little. It must also win back much of the fall, or beat the deployed one."""
        if not self.pair.sample.columns or not (gain := self.gain(*self.simple)):
            return False
        if self.is_mix and self._losses(self.simple[1]).mean() > self._losses(self.deployed).mean():
            return False
        return bool(
            gain >= _OF_THE_FALL * self._fall > 0 or (not self.is_mix and self.gain(self.deployed, self.simple[1]))
        )

    @cached_property
    def recalibrating_will_do(self) -> bool:
        if self.recalibrated is None or not (gain := self.gain(self.deployed, self.recalibrated)):
            return False
        if self.is_mix and gain < _OF_THE_FALL * self._fall:
            return False
        return not self.pair.sample.columns or gain >= _ENOUGH * self.gain(self.deployed, self.simple[1])

    @property
    def labels_follow_nothing(self) -> bool:
        """Neither the model nor one that has seen them does better than a constant, where the reference's did."""
        truth = self.pair.truth[self.recent]
        together = np.sum((self.deployed - self.deployed.mean(axis=0)) * (truth - truth.mean(axis=0)), axis=1)
        if abs(together.sum()) > 3 * np.sqrt(together @ together):  # they follow the predictions, if in reverse
            return False
        constant = np.broadcast_to(truth.mean(axis=0) if self.task.classes else np.median(truth), truth.shape)
        tried = [self.deployed, *([] if self.recalibrated is None else [self.recalibrated])]
        tried += self.simple if self.pair.sample.columns else ()
        return all(self._losses(one).mean() >= self._losses(constant).mean() * (1 - _LEAST_GAIN / 3) for one in tried)

    def figure(self, metric: Metric, scores: np.ndarray) -> float:
        predicted = replace(self.pair.predicted, scores=scores)
        weights = self.window.arrival.weights[self.recent[self.pair.current]]
        return predicted.measure([metric.name], self.pair.truth[self.recent], weights)[metric.name]
