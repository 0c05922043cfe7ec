"""The mathematics of importances, influence and partial prototypes, each against an independent oracle."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsdiff_ops.engines.influence.leaks import determinations
from dsdiff_ops.engines.influence.scores import Discriminator, alignment, firmness, gap_scores, rank_stability
from dsdiff_ops.engines.influence.short_rule import short_rule
from dsdiff_ops.engines.neighbourhoods.feature_choice import (
    best_features,
    importance_ranks,
    penalties,
    permutation_accuracies,
    triplet_accuracies,
)
from dsdiff_ops.products.importances import rashomon
from dsdiff_ops.products.importances.cart import cart_trees, mean_leaves
from dsdiff_ops.products.importances.fitting import Examples, Recipe, chance_gaps, clear_changes, fit_importances
from dsdiff_ops.products.importances.guessing import guess_splits
from dsdiff_ops.products.importances.leaf_shap import leaf_shap
from dsdiff_ops.products.importances.rashomon import TreeFarmsError, rashomon_set, treefarms_library
from tests.oracles import listed_trees, predictions_of_tree, shap_of_tree

needs_treefarms = pytest.mark.skipif(treefarms_library() is None, reason="TreeFARMS is not installed")
seeds = st.integers(0, 10_000)


def determination(values, labels, seed):
    return next(determinations([values], labels, seed))


def noisy_rule(seed, rows=80, features=5):
    random = np.random.default_rng(seed)
    answers = random.random((rows, features)) < random.uniform(0.3, 0.7, features)
    answers[:, 1] = np.where(random.random(rows) < 0.7, answers[:, 0], answers[:, 1])
    labels = (answers[:, 0] & answers[:, 2] | answers[:, 1] & ~answers[:, 3]) ^ (random.random(rows) < 0.15)
    return answers, labels.astype(int)


@needs_treefarms
@pytest.mark.parametrize("seed", range(8))
def test_the_mean_through_leaves_equals_shap_tree_by_tree(seed):
    answers, labels = noisy_rule(seed)
    found = rashomon_set(answers, labels, regularisation=0.015, bound=0.04, depth=2 + seed % 3)
    trees = listed_trees(found)
    assert len(trees) == found.trees > 1
    expected = np.mean([shap_of_tree(tree, answers[:20], answers) for tree in trees], axis=0)
    background, counts = np.unique(answers, axis=0, return_counts=True)
    assert np.abs(expected).max() > 0.05
    np.testing.assert_allclose(leaf_shap(found.leaves(), answers[:20], background, counts), expected, atol=1e-6, rtol=0)


@needs_treefarms
def test_a_set_respects_its_bound_and_our_numbering_of_features():
    answers, labels = noisy_rule(1, rows=200)
    answers = np.column_stack([np.ones(200, bool), answers[:, 0], answers])  # a constant and a copy come first
    trees = listed_trees(rashomon_set(answers, labels, regularisation=0.01, bound=0.03, depth=3))
    losses = [np.mean(predictions_of_tree(t, answers) != labels) + 0.01 * str(t).count("'prediction'") for t in trees]
    assert min(losses) < 0.25
    assert 0.02 < np.ptp(losses) <= 0.03 + 1e-6


@needs_treefarms
@pytest.mark.parametrize(
    ("limit", "message"), [({"seconds": 0.05}, "took more than"), ({"megabytes": 40}, "40 MB|crashed")]
)
def test_a_runaway_set_is_stopped(limit, message):
    with pytest.raises(TreeFarmsError, match=message):
        rashomon_set(*noisy_rule(0, 2_000, 30), regularisation=0.001, bound=0.2, depth=5, **limit)


def test_a_crash_in_the_child_is_an_error_here(monkeypatch, tmp_path):
    (tmp_path / "child.py").write_text("import os; os.kill(os.getpid(), 9)")
    monkeypatch.setattr(rashomon, "_CHILD", tmp_path / "child.py")
    with pytest.raises(TreeFarmsError, match="crashed"):
        rashomon_set(*noisy_rule(0), regularisation=0.01, bound=0.01, depth=2)


@pytest.mark.parametrize("seed", range(3))
def test_cart_leaves_give_the_values_of_shap(seed):
    shap = pytest.importorskip("shap")
    answers, labels = noisy_rule(seed, rows=100)
    trees, rows = cart_trees(answers, labels[:, None], 0.001, 3, seed), answers.astype(float)
    expected = np.mean([shap.TreeExplainer(tree, rows).shap_values(rows) for tree in trees], axis=0)
    leaves = {leaf: values[0] for leaf, values in mean_leaves(trees).items()}
    np.testing.assert_allclose(leaf_shap(leaves, answers, answers, np.ones(100)), expected, atol=1e-6)


@pytest.mark.parametrize(
    "recipe",
    [pytest.param(Recipe(), marks=needs_treefarms), Recipe(model="cart"), Recipe(model="cart", explainer="shap")],
    ids=["rashomon", "cart", "cart with shap"],
)
def test_a_feature_that_is_the_label_takes_all_the_importance(recipe):
    answers = np.random.default_rng(0).random((1_000, 3)) < [0.5, 0.3, 0.5]
    examples = Examples(answers, answers[:, 1].astype(int))
    fit, share = fit_importances(examples, replace(recipe, bootstraps=3)), answers[:, 1].mean()
    # A row's own class goes from its share of the rows to certainty.
    np.testing.assert_allclose(fit.overall, [0, 2 * share * (1 - share), 0], atol=0.02)
    contrary = fit.applied_to(Examples(answers, 1 - examples.labels), examples)
    np.testing.assert_allclose(contrary, -fit.local, atol=0.03)


def test_refitting_keeps_the_draws():
    examples, recipe = Examples(*noisy_rule(0, rows=600)), Recipe(model="cart", bootstraps=3)
    before = fit_importances(examples, recipe).overall
    paired = fit_importances(examples, recipe, without=np.array([0])).overall
    unpaired = fit_importances(examples[np.arange(1, 600)], replace(recipe, seed=1)).overall
    assert 0 < np.linalg.norm(paired - before) < np.linalg.norm(unpaired - before) / 3


def test_chance_gaps_follow_the_normal_law_and_shrink_for_large_sides():
    resampled = [np.random.default_rng(0).normal(size=(2_000, 1))] * 2
    small, large = (np.percentile(chance_gaps(resampled, [rows] * 2, Recipe()), 95) for rows in (1_000, 50_000))
    assert small == pytest.approx(1.96 * np.sqrt(2), rel=0.07)
    assert large == pytest.approx(1.96 * np.sqrt(2 / 5), rel=0.07)


def test_a_steady_feature_stands_out_beside_two_that_trade_importance():
    random = np.random.default_rng(0)

    def draws(count, third):
        traded = random.uniform(0, 0.4, count)
        return np.column_stack([traded, 0.4 - traded, random.normal(third, 0.002, count)])

    resampled, sizes = [draws(20, 0)] * 2, [1_000] * 2
    assert np.percentile(chance_gaps(resampled, sizes, Recipe()), 95) > 0.3
    assert clear_changes([draws(10, 0), draws(10, 0.05)], resampled, sizes, Recipe()).tolist() == [False, False, True]
    assert not any(clear_changes([draws(10, 0), draws(10, 0)], resampled, sizes, Recipe()).any() for _ in range(50))


@pytest.mark.parametrize("small", [0, 1])
def test_a_small_side_that_lacks_a_rare_rule_is_no_clear_change(small):
    bootstraps, sizes = [np.random.default_rng(0).normal(0.02, 0.002, (10, 1))] * 2, [5_000] * 2
    bootstraps[small], sizes[small] = np.zeros((10, 1)), 300
    assert not clear_changes(bootstraps, [bootstraps[0]] * 2, sizes, Recipe()).any()


@given(seeds)
def test_gap_scores_are_the_fall_in_the_gap_when_a_row_goes(seed):
    random = np.random.default_rng(seed)
    local, other = random.normal(size=(500, 4)), random.normal(3, size=4)
    mean = local.mean(axis=0)
    falls = [alignment(other, mean, np.delete(local, row, axis=0).mean(axis=0)) for row in range(20)]
    scale = 499 * np.sum((mean - other) ** 2)
    np.testing.assert_allclose(gap_scores(local, mean - other)[:20] / scale, falls, atol=1e-5)


def test_firmness_tells_a_steady_gap_from_a_swing():
    steady, swinging = np.tile([0.011, 0.009], 5), np.tile([0.2, 0.0], 5)
    weights = firmness(np.column_stack([steady, swinging, np.zeros(10)]), np.zeros((10, 3)))
    np.testing.assert_allclose(weights, [1, 0, 0], atol=0.02)


def test_equation_4_predicts_the_loss_after_leaving_a_row_out():
    random = np.random.default_rng(0)
    sides = np.arange(300) % 2
    rows = random.normal(sides[:, None] * 0.05, 0.1, (300, 3))
    model = Discriminator.fit(rows, sides)
    refits = [Discriminator.fit(np.delete(rows, row, axis=0), np.delete(sides, row)) for row in range(25)]
    rises = [model.loss(refit.weights) - model.loss(model.weights) for refit in refits]
    np.testing.assert_allclose(model.influences()[:25] / 300, rises, atol=0.1 * np.std(rises))


def test_rank_stability_of_the_same_the_reversed_and_a_tied_order():
    scores, chosen = np.arange(10.0), np.array([9, 8, 7])
    assert rank_stability(scores, scores, chosen) == (1, pytest.approx(1))
    assert rank_stability(scores, scores, chosen - 4) == (1, pytest.approx(1))
    assert rank_stability(scores, scores[::-1], chosen) == (0, pytest.approx(-1))
    assert rank_stability(scores, np.zeros(10), chosen) == (0, None)


def test_guessing_finds_opposed_rules_and_both_edges_of_a_band():
    random = np.random.default_rng(0)
    codes = [random.integers(100, size=(3_000, 3)) for _ in range(2)]
    band = (codes[1][:, 1] > 48) & (codes[1][:, 1] <= 53)
    outcomes = [(codes[0][:, :1] > 30) * 1.0, ((codes[1][:, 0] <= 30) | band)[:, None] * 1.0]
    assert set(guess_splits(codes, outcomes, np.zeros(3, bool), 3)) == {(0, 30), (1, 48), (1, 53)}


@given(seeds)
def test_determination_is_chatterjees_coefficient(seed):
    from scipy import stats

    if not hasattr(stats, "chatterjeexi"):
        pytest.skip("this SciPy has no chatterjeexi")
    values, noise = np.random.default_rng(seed).normal(size=(2, 300))
    amounts = values**2 + noise / 2
    assert determination(values, amounts, 0) == pytest.approx(stats.chatterjeexi(values, amounts).statistic, abs=0.01)


def test_sorted_labels_and_distinct_values_are_no_leak():
    labels, random = np.repeat([0, 1], 500), np.random.default_rng(0)
    assert abs(determination(np.zeros(1_000), labels, 0)) < 0.15
    assert abs(determination(random.random(1_000), labels, 0)) < 0.15
    assert determination(labels + random.random(1_000), labels, 0) == 1


@given(seeds)
def test_a_planted_rule_is_recovered_without_extra_tests(seed):
    answers = np.random.default_rng(seed).random((400, 12)) < 0.5
    assert short_rule(answers, answers[:, 3] & answers[:, 7]) == [3, 7]


@given(seeds)
def test_feature_choice_follows_equation_7(seed):
    random = np.random.default_rng(seed)
    offsets, importances, (c1, c2, c3) = random.random((6, 5)), random.normal(size=(7, 5)), random.random(3)

    def rank(row, feature):
        return 1 + sum(abs(other) > abs(importances[row, feature]) for other in importances[row])

    def score(j):
        return sum(
            c1 * abs(rank(6, j) - rank(i, j)) + c2 * (rank(6, j) + rank(i, j)) / 2 + c3 * offsets[i, j]
            for i in range(6)
        )

    ranks = importance_ranks(importances)
    chosen = best_features(penalties(offsets, ranks[:6], ranks[6]), (c1, c2, c3), 3)
    assert chosen.tolist() == sorted(range(5), key=score)[:3]


def test_accuracies_against_every_triplet_and_a_known_order():
    from itertools import permutations

    random = np.random.default_rng(0)
    points, kept = random.normal(size=(12, 3)), np.array([True, False, False])
    agreed = [
        (np.linalg.norm(a - b) < np.linalg.norm(a - c)) == (abs(a[0] - b[0]) < abs(a[0] - c[0]))
        for a, b, c in permutations(points, 3)
    ]
    assert triplet_accuracies(points, [kept], random) == pytest.approx([np.mean(agreed)], abs=0.05)
    two_swap = np.array([[1, 0, 0], [2, 0, 0], [3, 9, 0], [4, 0, 0]])
    assert permutation_accuracies(two_swap, [kept, ~kept | kept], random) == [0.5, 1]
