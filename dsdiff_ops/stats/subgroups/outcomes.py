"""Segments in which the same kind of row now has another outcome."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.ranks import mid_ranks
from dsdiff_ops.stats.subgroups.bins import Rule, matching
from dsdiff_ops.stats.subgroups.boosting import cross_predict
from dsdiff_ops.stats.subgroups.discovery import PENALTY, Confirmed, best_confirmed, confirm_score
from dsdiff_ops.stats.subgroups.objectives import Evidence, ScoreChange
from dsdiff_ops.stats.subgroups.sample import Limits, Sample
from dsdiff_ops.stats.subgroups.search import Search
from dsdiff_ops.stats.threads import in_threads

_MOST_CLASSES_SEARCHED = 3
_RANGES = 10


@dataclass(frozen=True)
class LabelModel:
    """What a model of the reference expects of each row's label. A numeric target is cut into ranges for `chances`."""

    labels: np.ndarray
    chances: np.ndarray  # rows by classes
    # How each label departs from it: upwards or downwards, and by how much either way. The second kind finds
    # labels that were swapped while their overall rate stayed the same.
    scores: list[np.ndarray]


def fit_labels(sample: Sample, features: list[int], target: int, fold: np.ndarray) -> LabelModel:
    axis, codes = sample.axes[target], sample.codes[:, target]
    labelled = codes != axis.missing
    reference = labelled & ~sample.current
    if axis.ordered:
        ranks = np.where(labelled, mid_ranks(codes) / labelled.sum(), 0)
        expected = cross_predict(sample, features, ranks, reference, fold, 80, objective="regression")[:, 0]
        labels, guesses = ((values * _RANGES).astype(int).clip(0, _RANGES - 1) for values in (ranks, expected))
        departure = (ranks - expected) * labelled
        return LabelModel(labels, np.eye(_RANGES)[guesses], [departure, np.abs(departure)])
    classes, labels = max(axis.missing, 2), np.where(labelled, codes, 0)
    leaves = int(np.clip(reference.sum() // 400, 3, 15))  # an overfitted model hides changes in its own noise
    if classes == 2:
        chances = cross_predict(sample, features, labels, reference, fold, 60, objective="binary", num_leaves=leaves)
        chances = np.hstack([1 - chances, chances])
    else:
        rounds = max(15, 180 // classes)
        settings = {"objective": "multiclass", "num_class": classes, "learning_rate": 3 / rounds}
        chances = cross_predict(sample, features, labels, reference, fold, rounds, **settings)
    observed = np.eye(classes, dtype=bool)[labels]
    surprise = (chances**2).sum(axis=1) - chances[observed]  # zero on average, if the model is right
    departures = (observed - chances).T[1:] if classes == 2 else (observed - chances).T[:_MOST_CLASSES_SEARCHED]
    return LabelModel(labels, chances, [score * labelled for score in (*departures, surprise)])


def _likelihoods(model: LabelModel, fitted: np.ndarray) -> np.ndarray:
    """Each row's chance of its label, if expected classes turn into observed ones as they do in the fitted rows."""
    chances, observed = model.chances[fitted] + 1e-6, np.eye(model.chances.shape[1])[model.labels[fitted]]
    turns = np.full((observed.shape[1],) * 2, 1 / observed.shape[1])
    for _ in range(25):  # expectation-maximisation
        origins = chances * (observed @ turns.T)
        counts = (origins / origins.sum(axis=1, keepdims=True)).T @ observed + 0.5 / len(turns)
        turns = counts / counts.sum(axis=1, keepdims=True)
    return np.einsum("rk,kr->r", model.chances + 1e-6, turns[:, model.labels])


def _with_true_edges(sample: Sample, model: LabelModel, rule: Rule, limits: Limits) -> Rule:
    """A change in the mean is largest where the model is surest, so that search cuts off rows that changed too.

    Here rows stay unless their labels speak against the change.
    """
    counted, tested = sample.weights > 0, matching(sample.codes, rule)
    usual = _likelihoods(model, ~sample.current & counted)

    def refined(start: Rule) -> tuple[float, Rule]:
        for _ in range(2):
            changed = _likelihoods(model, matching(sample.codes, start) & sample.current & counted)
            objective = Evidence.of(sample, np.log(changed / usual).clip(-4, 4))
            search = Search(sample, sample.current, objective, limits.conditions, PENALTY)
            start = search.polish(start)
        rows = matching(sample.codes, start)
        overlaps = (rows & tested).sum() > 0.5 * min(rows.sum(), tested.sum())
        return (search.score(start), start) if overlaps else (-np.inf, rule)

    # A rule that holds one class only cannot show what became of the others, so also start from wider ones.
    wider = [rule[:place] + rule[place + 1 :] for place in range(len(rule))]
    return max(map(refined, [rule, *filter(None, wider)]))[1]


def best_outcome_change(confirmer: Confirmer, model: LabelModel) -> tuple[Confirmed, np.ndarray] | None:
    """The strongest confirmed rule, with the score that showed it. An empty rule means all rows."""
    sample = confirmer.sample

    def best_of(score: np.ndarray) -> tuple[Confirmed, np.ndarray, ScoreChange] | None:
        objective = ScoreChange.of(sample, score, confirmer.limits)
        confirmed = best_confirmed(confirmer, None, objective, partial(confirm_score, confirmer, score))
        return (confirmed, score, objective) if confirmed else None

    if not (found := [one for one in in_threads(best_of, model.scores) if one]):
        return None
    confirmed, score, objective = max(found, key=lambda one: one[0].gain)
    edged = _with_true_edges(sample, model, confirmed.rule, confirmer.limits)
    inside = matching(sample.codes, edged)
    within, outside = (rows @ objective.stats + 1e-9 for rows in (inside, ~inside))
    changes = [sums[3] / sums[1] - sums[2] / sums[0] for sums in (within, outside)]
    everywhere = abs(objective.gain(outside, within + outside)) > 10 and changes[1] / changes[0] > 0.35
    for rule in [(), edged] if everywhere else [edged]:
        if p_value := confirm_score(confirmer, score, rule):
            return Confirmed(rule, confirmed.gain, p_value), score
    return confirmed, score
