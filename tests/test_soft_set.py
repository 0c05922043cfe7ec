"""The estimate by which `influence` chooses rows, against listing every tree and against TreeFARMS."""

from itertools import product

import numpy as np
import pytest

from benchmarks import influence_cases
from dsdiff_ops.engines.influence import soft_set
from dsdiff_ops.engines.influence.alternatives import by_estimate
from dsdiff_ops.engines.influence.soft_set import SoftSet
from dsdiff_ops.products.importances.fitting import Examples, Recipe
from dsdiff_ops.products.importances.rashomon import treefarms_library
from tests.helpers import shared_file
from tests.oracles import predictions_of_tree, shap_of_tree


def every_tree(answers, labels, depth, tested=()):
    """Each with its number of leaves."""
    trees = [({"prediction": int(labels.mean() > 0.5)}, 1)]
    for feature in sorted({*range(answers.shape[1])} - {*tested}) if depth else ():
        if 0 < (yes := answers[:, feature]).sum() < len(yes):
            sides = (every_tree(answers[rows], labels[rows], depth - 1, (*tested, feature)) for rows in (yes, ~yes))
            trees += [
                ({"feature": feature, "true": left, "false": right}, a + b)
                for (left, a), (right, b) in product(*sides)
                if a + b > 2 or left != right
            ]
    return trees


@pytest.mark.parametrize(("seed", "width", "depth"), [(0, 3, 2), (1, 3, 3), (2, 4, 2), (3, 1, 3)])
def test_the_estimate_is_the_weighted_mean_over_every_tree(seed, width, depth):
    random = np.random.default_rng(seed)
    answers = random.random((60, width)) < 0.5
    labels = ((answers[:, 0] & (answers[:, -1] | answers[:, width // 2])) ^ (random.random(60) < 0.2)).astype(int)
    recipe, kept = Recipe(regularisation=0.01, bound=0.1, depth=depth, bootstraps=2, seed=seed), np.arange(60) >= 7
    expected = []
    for number in range(recipe.bootstraps):
        drawn = (drawn := recipe.drawn(60, number))[kept[drawn]]
        trees, leaves = zip(*every_tree(answers[drawn], labels[drawn], depth), strict=True)
        errors = [np.mean(predictions_of_tree(tree, answers[drawn]) != labels[drawn]) for tree in trees]
        weights = np.exp(-(errors + recipe.regularisation * np.array(leaves)) / (soft_set._TEMPERATURE * recipe.bound))
        values = [(2 * labels[kept] - 1) @ shap_of_tree(tree, answers[kept], answers[kept]) for tree in trees]
        expected.append(np.average(values, axis=0, weights=weights) / kept.sum())
    assert np.max(expected) > 0.05
    found = SoftSet(Examples(answers, labels), recipe).without(np.flatnonzero(~kept))
    np.testing.assert_allclose(found, np.mean(expected, axis=0), atol=1e-6)


def test_the_search_finds_a_leaf_that_counts_only_once_most_of_its_rows_are_gone():
    answers = np.random.default_rng(0).random((400, 5)) < 0.5
    in_leaf = answers[:, 1] & ~answers[:, 3]

    def estimate(rows):
        assert len(set(rows)) == 30
        return in_leaf[rows].mean() ** 4

    examples, order = Examples(answers, np.zeros(400, int)), np.arange(400)
    assert in_leaf[by_estimate(order, examples, 30, estimate, 0)[0]].all()
    assert by_estimate(np.argsort(~in_leaf, kind="stable"), examples, 30, estimate, 0) == []


@pytest.mark.slow
@pytest.mark.skipif(treefarms_library() is None, reason="TreeFARMS is not installed")
def test_the_search_closes_more_of_a_real_gap_than_the_ranking():
    shared_file("adult/adult_train.csv.gz")
    case = influence_cases.adult(seed=12)
    assert case.explain(tries=0).metrics["alignment"] < 0.25
    assert case.explain().metrics["alignment"] >= 0.3
