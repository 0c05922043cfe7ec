"""Is there a difference at all? A held-out boosted classifier, which also measures how much is left to explain."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.ranks import weighted_auc
from dsdiff_ops.stats.subgroups.boosting import cross_predict
from dsdiff_ops.stats.subgroups.sample import Limits, Sample

_ROUNDS = 60
_CUT_QUANTILES = (0.5, 0.9)  # a grid; its size is paid for in the test


@dataclass(frozen=True)
class DomainClassifier:
    auc: float
    information: float  # the held-out log loss that it saves, in nats per row, with the sides weighted equally
    p_value: float  # adjusted for its own four tests
    scores: np.ndarray


def fit_domain_classifier(sample: Sample, columns: list[int]) -> DomainClassifier:
    totals = np.bincount(sample.current, sample.weights, 2)
    if not columns or totals.min() < 10:
        return DomainClassifier(0.5, 0.0, 1.0, np.zeros(len(sample.current)))
    everywhere = np.ones_like(sample.half)
    chances = cross_predict(sample, columns, sample.current, everywhere, sample.half, _ROUNDS, objective="binary")
    scores = logit(chances[:, 0].clip(1e-6, 1 - 1e-6)) - np.log(totals[1] / totals[0])
    balanced = sample.weights / totals[sample.current.astype(int)] / 2
    signed = np.where(sample.current, scores, -scores)
    # A model that overfits or underfits is judged at its best temperature, not blamed for its confidence.
    information = max(float(balanced @ np.log(2 * expit(signed * heat))) for heat in (0, 0.25, 0.5, 0.75, 1, 1.3, 1.7))
    p_value = min(
        Confirmer(sample, Limits(1.0)).p_value(scores > np.quantile(scores[rows], quantile), rows, rose=True)
        for rows in (sample.half, ~sample.half)
        for quantile in _CUT_QUANTILES
        if rows.any()
    )
    return DomainClassifier(weighted_auc(sample.current, scores, balanced), information, 4 * p_value, scores)
