"""Forest cases against the paper's equations, read literally with loops and dense matrices."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.metrics import f1_score

from dsdiff_ops import ForestCases
from dsdiff_ops.engines.cases.forest import measures
from dsdiff_ops.engines.cases.forest.casebook import Casebook
from dsdiff_ops.engines.cases.forest.picture import classical_mds
from dsdiff_ops.engines.cases.forest.selection import high_density_points, k_medoids
from tests.helpers import calm_pair

pytestmark = pytest.mark.filterwarnings("ignore:.*(never out of bag|do not have OOB|low number)")
PROXIMITIES = ("original", "oob", "gap")
seeds = st.integers(0, 10_000)


def table(seed, rows=40, classes=2):
    random = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    return random.normal(size=(rows, 3)) + y[:, None], y, random.normal(size=(6, 3)) + 0.5


def by_the_equations(distance, forest, X, queries=None):
    leaves, bags = forest.apply(X), [bag.tolist() for bag in forest.estimators_samples_]
    asked, trees = leaves if queries is None else forest.apply(queries), range(len(bags))
    found = np.zeros((len(asked), len(X)))
    for i, j in np.ndindex(found.shape):
        meet = [t for t in trees if asked[i, t] == leaves[j, t]]
        s_i = [t for t in trees if queries is not None or i not in bags[t]]
        if distance == "original":
            found[i, j] = len(meet) / len(trees)
        elif distance == "oob":
            both = [t for t in s_i if j not in bags[t]]
            found[i, j] = sum(t in meet for t in both) / len(both) if both else 0
        else:
            for t in set(s_i) & set(meet):
                found[i, j] += bags[t].count(j) / sum(leaves[k, t] == asked[i, t] for k in bags[t]) / len(s_i)
    return found


def fitted(seed, distance, **settings):
    X, y, queries = table(seed)
    cases = ForestCases(distance=distance, n_estimators=12, n_jobs=1, random_state=seed, **settings).fit(X, y)
    return cases, X, y, queries


def l2(X, a, b):
    return cdist(a, b, "seuclidean", V=X.var(axis=0))


@pytest.mark.parametrize("distance", PROXIMITIES)
@given(
    seed=seeds,
    rows=st.integers(4, 25),
    classes=st.integers(2, 4),
    trees=st.integers(1, 8),
    leaf=st.integers(1, 5),
    drawn=st.sampled_from([None, 0.6]),
    kind=st.sampled_from([RandomForestClassifier, ExtraTreesClassifier]),
)
def test_proximities_equal_equations_4_to_6(distance, seed, rows, classes, trees, leaf, drawn, kind):
    X, y, queries = table(seed, rows, classes)
    X = X.round(seed % 2)  # equal rows and tied values
    forest = kind(trees, min_samples_leaf=leaf, bootstrap=True, max_samples=drawn, random_state=seed).fit(X, y)
    cases = ForestCases(forest, distance=distance, n_prototypes=1).fit(X, y)
    np.testing.assert_allclose(cases.proximities().toarray(), by_the_equations(distance, forest, X))
    np.testing.assert_allclose(cases.proximities(queries).toarray(), by_the_equations(distance, forest, X, queries))


def test_gap_votes_are_the_forests_own_with_default_settings():
    train, test = (frame.drop(columns="order_id") for frame in calm_pair(400))
    for frame in (train, test):
        frame.loc[::7, "amount"], frame.loc[::11, "region"] = np.nan, None
    cases = ForestCases(random_state=0).fit(train.drop(columns="channel"), train["channel"])
    labels, queries = train["channel"].to_numpy()[:, None] == cases.classes_, test.drop(columns="channel")
    np.testing.assert_allclose(cases.proximities() @ labels, cases.forest_.oob_decision_function_, atol=1e-12)
    votes = cases.forest_.predict_proba(cases.encode(queries))
    np.testing.assert_allclose(cases.proximities(queries) @ labels, votes, atol=1e-12)
    assert not cases.proximities().diagonal().any()


@pytest.mark.parametrize("distance", [*PROXIMITIES, "l2"])
@pytest.mark.parametrize("seed", range(3))
def test_factuals_are_the_nearest_unlike_and_the_farthest_like_row(distance, seed):
    cases, X, y, queries = fitted(seed, distance)
    second = l2(X, queries, X)
    first = second if distance == "l2" else (1 - by_the_equations(distance, cases.forest_, X, queries)).round(10)
    for given_labels in (None, np.arange(len(queries)) % 2):
        labels = cases.forest_.predict(queries) if given_labels is None else given_labels
        ranked = [sorted(range(len(X)), key=lambda j, i=i: (first[i, j], second[i, j])) for i in range(len(queries))]
        unlike = [next(j for j in order if y[j] != label) for order, label in zip(ranked, labels, strict=True)]
        like = [next(j for j in order[::-1] if y[j] == label) for order, label in zip(ranked, labels, strict=True)]
        assert cases.counterfactuals(queries, given_labels).tolist() == unlike
        assert cases.semifactuals(queries, given_labels).tolist() == like


@pytest.mark.parametrize("distance", PROXIMITIES)
@pytest.mark.parametrize("steps", [1, 2, 3])
def test_nearest_prototypes_and_critics(distance, steps):
    cases, X, y, queries = fitted(steps, distance, steps=steps, n_prototypes=2, n_critics=5)
    direct = by_the_equations(distance, cases.forest_, X)
    mutual, prototypes = (direct + direct.T) / 2, cases.prototypes_
    last = np.maximum(mutual, np.diag(mutual.max(axis=0)))
    onward = np.eye(len(X)) if steps == 1 else np.linalg.matrix_power(direct, steps - 2) @ last
    affinity = (by_the_equations(distance, cases.forest_, X, queries) @ onward)[:, prototypes].round(12)
    nearest = prototypes[np.lexsort((l2(X, queries, X[prototypes]), -affinity))[:, 0]]
    assert cases.nearest_prototypes(queries).tolist() == nearest.tolist()
    assert cases.predict(queries).tolist() == y[nearest].tolist()

    witness = mutual.mean(axis=1) - mutual[:, prototypes].mean(axis=1)
    np.testing.assert_allclose(witness[cases.critics_], np.sort(np.delete(witness, prototypes))[:-6:-1])


@given(seed=seeds, rows=st.integers(1, 14), count=st.integers(1, 4))
def test_no_single_swap_improves_the_medoids(seed, rows, count):
    points = np.random.default_rng(seed).normal(size=(rows, 2))
    distances = cdist(points, points)
    medoids = k_medoids(-distances, count).tolist()
    assert len(set(medoids)) == min(count, rows)
    swaps = ([*kept, new] for kept in combinations(medoids, len(medoids) - 1) for new in range(rows))
    best = min(distances[:, swap].min(axis=1).sum() for swap in swaps)
    assert distances[:, medoids].min(axis=1).sum() == pytest.approx(best)


@given(seed=seeds, rows=st.integers(8, 20), count=st.integers(1, 4))
def test_high_density_points_follow_the_papers_recipe(seed, rows, count):
    near, left, expected = np.random.default_rng(seed).random((rows, rows)), set(range(rows)), []
    for _ in range(count):
        neighbours = {p: sorted(left - {p}, key=lambda i, p=p: -near[i, p])[: rows // count - 1] for p in left}
        expected.append(max(left, key=lambda p, own=neighbours: near[own[p], p].sum()))
        left -= {expected[-1], *neighbours[expected[-1]]}
    assert high_density_points(near, count).tolist() == expected


@pytest.mark.parametrize("under", ["gap", "l2"])
def test_measures_follow_section_3(under):
    X, y, queries = table(0)
    X[:, 2], queries[:, 2] = X[:, 2] > 0, queries[:, 2] > 0
    cases = ForestCases(n_estimators=40, n_prototypes=2, random_state=0).fit(X, y)
    truth = np.arange(len(queries)) % 2
    figures = cases.evaluate(queries, truth)
    gap = by_the_equations("gap", cases.forest_, X)
    within, across = 1 - gap, 1 - by_the_equations("gap", cases.forest_, X, queries)
    if under == "l2":
        within, across = l2(X, X, X), l2(X, queries, X)
    np.fill_diagonal(within, 0)
    proximity = (gap + gap.T) / 2 if under == "gap" else 1 / (1 + within)

    factuals = {"counterfactuals": cases.counterfactuals(queries), "semifactuals": cases.semifactuals(queries)}
    expected = {"prototypes/f1": f1_score(truth, cases.predict(queries), average="weighted")}
    for kind, found in factuals.items():
        expected[f"{kind}/distance/{under}"] = np.mean([across[i, e] for i, e in enumerate(found)])
        expected[f"{kind}/sparsity"] = np.mean([1 / (q != X[e]).sum() for q, e in zip(queries, found, strict=True)])
    for kind, found in (factuals | {"prototypes": cases.prototypes_, "critics": cases.critics_}).items():
        squares = [sum(proximity[e, j] ** 2 for j in range(len(X)) if j != e and y[j] == y[e]) for e in found]
        outlier = sorted(20 / np.array(squares))[(len(found) - 1) // 2]
        expected[f"{kind}/outlier_score/{under}"], expected[f"{kind}/confusability/{under}"] = outlier, 1 - outlier
        expected[f"{kind}/ood_distance/{under}"] = np.mean([np.delete(within[e], e).min() for e in found])
        expected[f"{kind}/diversity/{under}"] = np.mean([within[a, b] for a, b in permutations(found, 2)])
    nearest = cases.nearest_prototypes()
    expected[f"prototypes/compactness/{under}"] = np.mean(
        [within[p, (nearest == p) & (y == y[p]) & (np.arange(len(X)) != p)].mean() for p in cases.prototypes_]
    )
    assert {key: figures[key] for key in expected} == pytest.approx(expected)


def test_robustness_is_the_largest_jump_per_step():
    X, y, queries = table(0)
    book = Casebook(pd.DataFrame(X), y, RandomForestClassifier(5, random_state=0))
    rows, *copies = (book.new_rows(pd.DataFrame(queries[:2] + step * X.std(axis=0) / 3**0.5)) for step in (0, 0.1, 0.5))
    found = measures.robustness(book.l2, rows, copies, np.array([[0, 1], [2, 1], [3, 1]]))
    assert found == pytest.approx([max(l2(X, X[:1], X[2:4])[0] / [0.1, 0.5]), 0])


@given(seed=seeds)
def test_mds_recovers_a_flat_layout(seed):
    points = np.random.default_rng(seed).normal(3, size=(12, 2))
    np.testing.assert_allclose(pdist(classical_mds(points @ points.T)), pdist(points), atol=1e-7)
