"""What a search maximises. Each objective turns sums over a rule's rows into a signed gain; positive means "rose"."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from dsdiff_ops.stats.subgroups.sample import Limits, Sample

_TINY = np.float32(1e-6)
_PRIOR_ROWS = 50


class Objective(Protocol):
    @property
    def stats(self) -> np.ndarray:
        """Rows by statistics."""

    def gain(self, sums: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """`sums` has one statistic per entry of its first axis; `totals` are the same over all rows searched."""


def of_any_size(objective: Any) -> Objective:
    return replace(objective, limits=Limits(objective.limits.alpha)) if hasattr(objective, "limits") else objective


def _side_weights(sample: Sample) -> np.ndarray:
    return np.column_stack([~sample.current, sample.current]) * (sample.weights / sample.design_effect)[:, None]


@dataclass(frozen=True)
class ShareChange:
    """A rule whose share of rows differs: the likelihood ratio of its two-by-two table."""

    stats: np.ndarray
    limits: Limits
    rises_only: bool

    @classmethod
    def of(cls, sample: Sample, limits: Limits, *, rises_only: bool = False) -> "ShareChange":
        return cls(_side_weights(sample), limits, rises_only)

    def gain(self, sums: np.ndarray, totals: np.ndarray) -> np.ndarray:
        rows_before, rows_after = np.maximum(totals, _TINY).tolist()
        before, after = sums[0] / rows_before, sums[1] / rows_after
        pooled = (sums[0] + sums[1]) / (rows_before + rows_after)
        gain = rows_before * _divergence(before, pooled) + rows_after * _divergence(after, pooled)
        # A rule for most rows would join unrelated changes into one: "rows with neither fault became rarer".
        counts = self.limits.sizeable(before, after) & (np.minimum(before, after) <= 0.5)
        counts &= (after > before) | (not self.rises_only)
        return np.where(counts, np.copysign(gain, after - before), 0)


def _divergence(share: np.ndarray, pooled: np.ndarray) -> np.ndarray:
    rest, pooled_rest = np.maximum(1 - share, 0), np.maximum(1 - pooled, 0)
    return share * np.log((share + _TINY) / (pooled + _TINY)) + rest * np.log((rest + _TINY) / (pooled_rest + _TINY))


@dataclass(frozen=True)
class ScoreChange:
    """A rule within which the mean of a per-row score differs, under a normal model."""

    stats: np.ndarray
    spread: float
    limits: Limits

    @classmethod
    def of(cls, sample: Sample, score: np.ndarray, limits: Limits) -> "ScoreChange":
        weights = _side_weights(sample)
        spread = float(np.sqrt(np.cov(score, aweights=sample.weights + 1e-12)))
        return cls(np.hstack([weights, weights * score[:, None]]), max(spread, 1e-3), limits)

    def gain(self, sums: np.ndarray, totals: np.ndarray) -> np.ndarray:
        # The scores are a model's errors, so on few reference rows their overall mean is the better guess.
        before, after = sums[0] + _PRIOR_ROWS, np.maximum(sums[1], _TINY)
        change = sums[3] / after - (sums[2] + _PRIOR_ROWS * float(totals[2] / max(totals[0], 1e-6))) / before
        gain = (change / self.spread) ** 2 / (1 / before + 1 / after) / 2
        touched = np.abs(change) * after / max(float(totals[1]), 1e-6)
        sizeable = (np.abs(change) >= self.limits.min_outcome_change * self.spread) & (
            touched >= self.limits.min_change / 2
        )
        return np.where(sizeable & (np.minimum(sums[0], after) >= 3), np.copysign(gain, change), 0)


@dataclass(frozen=True)
class Evidence:
    """A rule that gathers the rows with positive evidence, given per row as a log-likelihood ratio."""

    stats: np.ndarray

    @classmethod
    def of(cls, sample: Sample, evidence: np.ndarray) -> "Evidence":
        weights = _side_weights(sample)
        return cls(np.column_stack([weights, weights[:, 1] * evidence]))

    def gain(self, sums: np.ndarray, totals: np.ndarray) -> np.ndarray:
        return np.maximum(sums[2], 0)
