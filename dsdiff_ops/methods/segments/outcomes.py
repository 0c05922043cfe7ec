"""Segments in which the same kind of row now has another outcome."""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from dsdiff_ops.methods.segments.bins import Rule, matching
from dsdiff_ops.methods.segments.boosting import cross_predict
from dsdiff_ops.methods.segments.confirm import Confirmed, Test, best_confirmed, event_p_value
from dsdiff_ops.methods.segments.objectives import ScoreChange
from dsdiff_ops.methods.segments.sample import Limits, Sample, table_gain

_MOST_CLASSES_SEARCHED = 3


def outcome_scores(sample: Sample, features: list[int], target: int, fold: np.ndarray) -> list[np.ndarray]:
    """How each label departs from a model of the reference: upwards or downwards, and by how much either way.

    The second kind finds labels that were swapped while their overall rate stayed the same.
    """
    axis, codes = sample.axes[target], sample.codes[:, target]
    labelled = codes != axis.missing
    reference = labelled & ~sample.current
    if axis.ordered:
        ranks = np.where(labelled, rankdata(codes) / labelled.sum(), 0)
        departure = ranks - cross_predict(sample, features, ranks, reference, fold, 80, objective="regression")[:, 0]
        return [departure * labelled, np.abs(departure) * labelled]
    classes, labels = max(axis.missing, 2), np.where(labelled, codes, 0)
    if classes == 2:
        chances = cross_predict(sample, features, labels, reference, fold, 60, objective="binary")
        chances = np.hstack([1 - chances, chances])
    else:
        rounds = max(15, 180 // classes)
        settings = {"objective": "multiclass", "num_class": classes, "learning_rate": 6 / rounds / 2}
        chances = cross_predict(sample, features, labels, reference, fold, rounds, **settings)
    departures = np.eye(classes)[labels] - chances
    # Squashed, so that a segment's uncertain rows count nearly as much as its certain ones.
    own = chances[np.arange(len(labels)), labels]
    rival = np.where(np.eye(classes, dtype=bool)[labels], 0, chances).max(axis=1)
    surprise = (1 + np.tanh(3 * (rival - own))) / 2
    searched = departures.T[1:] if classes == 2 else departures.T[:_MOST_CLASSES_SEARCHED]
    return [score * labelled for score in (*searched, surprise)]


def _score_test(sample: Sample, score: np.ndarray) -> Test:
    """An exact test needs an event, so the searched half also picks the level of the score to count from."""

    def test(rule: Rule, rose: bool, searched: np.ndarray) -> float:
        inside = matching(sample.codes, rule) & (sample.weights > 0)
        levels = np.quantile(score[inside & searched], [0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95])

        def evidence(level: float) -> float:
            counts = sample.counts(np.where(inside & searched, score > level, 2), 3)[:, :2]
            return table_gain(counts) * ((counts[1, 1] * counts[0, 0] > counts[0, 1] * counts[1, 0]) == rose)

        return event_p_value(sample, score > max(levels, key=evidence), inside & ~searched, rose)

    return test


def best_outcome_change(
    sample: Sample, scores: list[np.ndarray], limits: Limits, budget: float
) -> tuple[Confirmed, np.ndarray] | None:
    """The strongest confirmed rule, with the score that showed it. An empty rule means all rows."""
    found = []
    for score in scores:
        objective = ScoreChange.of(sample, score, limits)
        if confirmed := best_confirmed(sample, objective, _score_test(sample, score), limits, budget / len(scores)):
            found.append((confirmed, score, objective))
    if not found:
        return None
    confirmed, score, objective = max(found, key=lambda one: one[0].gain)
    inside = matching(sample.codes, confirmed.rule)
    within, outside = (rows @ objective.stats + 1e-9 for rows in (inside, ~inside))
    changes = [sums[3] / sums[1] - sums[2] / sums[0] for sums in (within, outside)]
    if abs(objective.gain(outside, within + outside)) > 10 and changes[1] / changes[0] > 0.35:
        confirmed = replace(confirmed, rule=())  # the other rows moved the same way
    return confirmed, score
