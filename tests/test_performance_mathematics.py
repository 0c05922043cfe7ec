"""Metrics, intervals and estimates against scikit-learn and against simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn import metrics

from dsdiff_ops.engines.performance.arrival import arrival_of
from dsdiff_ops.engines.performance.calibration import Calibration
from dsdiff_ops.engines.performance.metrics import OF_KIND, Predicted
from dsdiff_ops.engines.performance.own_metrics import drawn
from dsdiff_ops.engines.performance.uncertainty import blocks_of, standard_errors
from dsdiff_ops.products.predictions.task import Task

BINARY = Task("chances", ("0", "1"), (0, 1))
seeds = st.integers(0, 10_000)


def binary(chances):
    return Predicted(BINARY, np.column_stack([1 - chances, chances]))


@given(seeds, st.integers(2, 5), st.sampled_from([1, 2, 12]))
def test_metrics_of_classes_equal_scikit_learns(seed, classes, decimals):
    random = np.random.default_rng(seed)
    scores = random.dirichlet(np.ones(classes), 80).round(decimals) + 1e-3  # with ties
    scores /= scores.sum(axis=1, keepdims=True)
    labels = np.append(np.arange(classes), random.integers(classes, size=80 - classes))
    truth, weights = np.eye(classes)[labels], random.uniform(0.2, 3, 80)
    found = Predicted(Task("chances", tuple(map(str, range(classes)))), scores).measure(
        OF_KIND["chances"], truth, weights
    )
    chances, chosen = (scores[:, 1], scores[:, 1] > 0.5) if classes == 2 else (scores, scores.argmax(axis=1))
    averaged = {"average": "binary" if classes == 2 else "macro", "zero_division": 0, "sample_weight": weights}
    expected = {
        "roc_auc": metrics.roc_auc_score(labels, chances, multi_class="ovr", sample_weight=weights),
        "average_precision": metrics.average_precision_score(labels, chances, sample_weight=weights),
        "accuracy": metrics.accuracy_score(labels, chosen, sample_weight=weights),
        "f1": metrics.f1_score(labels, chosen, **averaged),
        "precision": metrics.precision_score(labels, chosen, **averaged),
        "recall": metrics.recall_score(labels, chosen, **averaged),
        "log_loss": metrics.log_loss(labels, chances, sample_weight=weights),
        "brier": metrics.brier_score_loss(labels, chances, sample_weight=weights),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@given(seeds)
def test_metrics_of_amounts_equal_scikit_learns_and_skip_rows_without_a_label(seed):
    labels, scores, weights = np.random.default_rng(seed).lognormal(size=(3, 50))
    truth = np.where(np.arange(50) < 40, labels, np.nan)[:, None]
    found = Predicted(Task("amounts"), scores[:, None]).measure(OF_KIND["amounts"], truth, weights)
    theirs = metrics.mean_absolute_error, metrics.root_mean_squared_error, metrics.mean_absolute_percentage_error
    assert [*found.values()] == pytest.approx(
        [one(labels[:40], scores[:40], sample_weight=weights[:40]) for one in theirs]
    )


def test_expected_labels_give_the_mean_of_drawn_ones():
    random = np.random.default_rng(0)
    predicted = binary(random.beta(0.5, 6, 300))
    truth, names = binary(predicted.scores[:, 1] ** 1.2).scores, OF_KIND["chances"][:-1]
    draws = [predicted.measure(names, drawn(BINARY, predicted.scores, truth, random)) for _ in range(1_500)]
    means = {name: np.mean([one[name] for one in draws]) for name in names}
    assert predicted.measure(names, truth) == pytest.approx(means, abs=0.012)


@pytest.mark.parametrize(("rows", "copies"), [(600, 1), (15_000, 1), (200, 10)])
def test_standard_errors_match_the_spread_of_repeats(rows, copies):
    random, values, errors = np.random.default_rng(1), [], []
    for _ in range(60):
        chances = random.beta(1, 3, rows)
        truth = np.eye(2)[(random.random(rows) < chances) * 1].repeat(copies, axis=0)
        predicted, blocks = binary(chances.repeat(copies)), blocks_of(rows * copies, np.arange(rows).repeat(copies))
        values.append(predicted.measure(["roc_auc"], truth)["roc_auc"])
        errors.append(standard_errors(predicted, ["roc_auc"], truth, blocks)["roc_auc"])
    assert np.mean(errors) == pytest.approx(np.std(values), rel=0.25)


def test_calibration_recovers_the_chances_of_an_overconfident_model():
    random = np.random.default_rng(2)
    chances = random.beta(2, 5, 20_000)
    scores = binary(expit(3 * logit(chances) + 1)).scores
    found = Calibration.fit(scores, np.eye(2)[(random.random(20_000) < chances) * 1])(scores)
    assert np.abs(found[:, 1] - chances).mean() < 0.01


@pytest.mark.parametrize(
    ("order", "odds", "rate"),
    [
        ("random", 1, lambda chances, labels: 0.4),
        ("random", 3, lambda chances, labels: 0.4),  # the class really became commoner
        ("by_input", 1, lambda chances, labels: chances),
        ("by_label", 1, lambda chances, labels: 0.2 + 0.7 * labels),
        ("one_sided", 1, lambda chances, labels: 0.8 * labels),
    ],
)
def test_the_order_of_labels_is_recognised(order, odds, rate):
    random = np.random.default_rng(3)
    predicted = binary(chances := random.beta(0.7, 2, 6_000))
    labels = (random.random(6_000) < expit(logit(chances) + np.log(odds))) * 1
    truth = np.eye(2)[labels] * (random.random(6_000) < rate(chances, labels))[:, None]
    assert arrival_of(predicted, truth, predicted.scores, (predicted.scores, truth)).order == order
