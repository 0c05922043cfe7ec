"""ForestCases as its users meet it."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

from demo.data import orders
from dsdiff_ops import ForestCases, InputError
from dsdiff_ops.report.figures import to_svg


def quick(forest=None, **settings):
    return ForestCases(forest, **{"n_estimators": 30, "n_jobs": 1, "random_state": 0} | settings)


def forest(trees=30, **settings):
    return RandomForestClassifier(trees, random_state=0, **settings)


@pytest.fixture
def shop():
    frame = orders(300, seed=0, bad_day=True).drop(columns="order_id").set_axis(np.arange(300)[::-1])
    return frame.drop(columns="returned"), frame["returned"].map({True: "back", False: "kept"})


@pytest.fixture
def blobs():
    X, cluster = make_blobs(200, centers=[[0, 0], [9, 9], [0, 9], [9, 0]], random_state=0)
    return X, cluster // 2, cluster


@parametrize_with_checks([quick()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", ["k-medoids", "hdp"])
@pytest.mark.parametrize("distance", ["gap", "oob", "original", "l2"])
def test_each_cluster_gets_a_prototype(blobs, method, distance):
    X, y, cluster = blobs
    cases = quick(method=method, distance=distance, n_prototypes=2).fit(X, y)
    assert sorted(cluster[cases.prototypes_]) == [0, 1, 2, 3]
    assert cases.score(X, y) > 0.95


def test_the_count_is_tuned_and_critics_find_what_too_few_prototypes_miss(blobs):
    X, y, cluster = blobs
    tuned = quick().fit(X, y)
    assert set(cluster[tuned.prototypes_]) == {0, 1, 2, 3}
    assert tuned.tuning_scores_[len(tuned.prototypes_)] > tuned.tuning_scores_[2]
    few = quick(n_prototypes=1, n_critics=4).fit(X, y)
    assert len(few.critics_) == 4
    assert not set(cluster[few.critics_]) & set(cluster[few.prototypes_])


def test_any_types_of_column_give_the_same_cases(shop):
    X, y = shop
    X = X.assign(region=X["region"].where(X["items"] < 4), day=pd.to_datetime(X["age"], unit="D"), big=X["items"] > 2)
    untouched, plain = X.copy(), quick().fit(X, y)
    for other in (X.convert_dtypes(), X.convert_dtypes(dtype_backend="pyarrow"), X.astype({"region": "category"})):
        cases = quick(n_jobs=2).fit(other, y.astype("category"))
        assert cases.prototypes_.tolist() == plain.prototypes_.tolist()
        assert cases.counterfactuals(X, y).tolist() == plain.counterfactuals(other, y).tolist()
    assert np.isfinite(list(plain.evaluate(X.head(20), y.head(20)).values())).all()
    assert X.equals(untouched)


def test_training_rows_get_cases_out_of_bag(shop):
    X, y = shop
    cases, labels = quick().fit(X, y), y.to_numpy()
    nearest = (cases.proximities().toarray() * (labels[:, None] != labels)).max(axis=1)
    opposite = cases.counterfactuals(y=y)
    assert (labels[opposite] != labels).all()
    np.testing.assert_allclose(cases.proximities().toarray()[np.arange(len(X)), opposite], nearest)
    assert (cases.semifactuals(y=y) != np.arange(len(X))).all()


def test_unseen_categories_and_new_gaps_are_answered(shop):
    X, y = shop
    cases = quick().fit(X, y)
    queries = X.head(20).assign(region="moon", channel=None, age=np.nan, amount=np.inf)
    np.testing.assert_allclose(cases.proximities(queries).sum(axis=1), 1)
    assert (y.to_numpy()[cases.counterfactuals(queries, y.head(20))] != y.head(20)).all()
    assert np.isfinite(list(cases.evaluate(queries).values())).all()


def test_a_table_of_categories_alone_has_a_robustness(shop):
    X, y = shop
    X = X[["channel", "region", "items"]].astype(str)
    assert quick().fit(X, y).evaluate(X.head(30))["counterfactuals/robustness/l2"] > 0


def test_thousands_of_categories_stay_few_columns():
    codes = np.random.default_rng(0).integers(0, 5_000, 2_000)
    X = pd.DataFrame({"postcode": [f"{code:05}" for code in codes]})
    cases = quick().fit(X, codes < 2_500)
    assert cases.forest_.n_features_in_ < 30
    assert cases.forest_.oob_score_ > 0.95


def test_two_rows_are_enough_even_as_an_array_of_objects():
    X = np.array([["red", 0.0], ["blue", 1.0]], dtype=object)
    assert quick().fit(X, ["a", "b"]).predict(X).tolist() == ["a", "b"]


def test_a_class_of_one_row_is_its_own_prototype(blobs):
    X, y, _ = blobs
    y[5] = 2
    cases = quick().fit(X, y)
    assert cases.prototypes_[cases.prototype_classes_ == 2].tolist() == [5]
    assert cases.semifactuals(X[:2], [2, 2]).tolist() == [5, 5]
    assert not np.isnan(list(cases.evaluate(X, y).values())).any()


@pytest.mark.parametrize("settings", [{}, {"class_weight": "balanced", "max_depth": 3}, {"max_samples": 0.5}])
def test_a_fitted_forest_is_wrapped_and_left_alone(shop, settings):
    X, y = shop[0].select_dtypes("number"), shop[1]
    own = forest(100, **settings).fit(X, y)
    before = dict(vars(own))
    for cases in (quick(own), clone(quick(FrozenEstimator(own)))):
        assert cases.fit(X, y).forest_ is own
        votes = cases.proximities(X.head()) @ (y.to_numpy()[:, None] == cases.classes_)
        assert "class_weight" in settings or np.allclose(votes, own.predict_proba(X.head()))
    assert all(vars(own)[name] is value for name, value in before.items())
    assert vars(own).keys() == before.keys()


def test_a_pipeline_reads_the_users_columns(shop):
    X, y = shop
    columns = make_column_transformer((OneHotEncoder(), ["channel", "region"]), remainder="passthrough")
    pipeline = make_pipeline(columns, forest())
    unfitted = quick(pipeline).fit(X, y)
    assert not hasattr(pipeline[-1], "estimators_")
    assert quick(pipeline.fit(X, y)).fit(X, y).prototypes_.tolist() == unfitted.prototypes_.tolist()


@pytest.mark.parametrize(
    "change",
    [
        lambda X, y: (X[::-1], y[::-1]),
        lambda X, y: (X[:-20], y[:-20]),
        lambda X, y: (np.vstack([X, X[:5] + 1]), np.append(y, y[:5])),
        lambda X, y: (X + 3, y),
        lambda X, y: (X[:, :1], y),
        lambda X, y: (X, 1 - y),
        lambda X, y: (X, y + 1),
    ],
    ids=["order", "fewer", "more", "values", "columns", "labels", "classes"],
)
def test_a_forest_of_other_data_is_refused(blobs, change):
    X, y, _ = blobs
    with pytest.raises(InputError, match="fitted on other data"):
        quick(forest().fit(X, y)).fit(*change(X, y))


def test_without_bootstrap_only_some_distances_exist(blobs):
    X, y, _ = blobs
    own = forest(bootstrap=False).fit(X, y)
    for distance in ("gap", "oob"):
        with pytest.raises(InputError, match="without bootstrap"):
            quick(own, distance=distance).fit(X, y)
    assert quick(own, distance="original").fit(X, y).score(X, y) > 0.95


def test_rows_that_are_never_out_of_bag_are_named_and_still_answered(blobs):
    X, y, _ = blobs
    own = forest(3).fit(X, y)
    never = sorted(set.intersection(*map(set, own.estimators_samples_)))
    with pytest.warns(UserWarning, match=f"{len(never)} training rows are never out of bag"):
        cases = quick(own).fit(X, y)
    assert np.flatnonzero(cases.proximities().getnnz(axis=1) == 0).tolist() == never
    assert (y[cases.counterfactuals(y=y)] != y).all()


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda X, y: quick().fit(X, ["a"] * len(X)), "only one class, 'a'"),
        (lambda X, y: quick().fit(X, y.where(X["items"] > 1)), "y is missing"),
        (lambda X, y: quick().fit(X.head(0), y.head(0)), "empty"),
        (lambda X, y: quick().fit(X.assign(tags=[[1]] * len(X)), y), "Column 'tags'"),
        (lambda X, y: quick(distance="gapp").fit(X, y), "Did you mean 'gap'"),
        (lambda X, y: quick(n_prototypes=0).fit(X, y), "n_prototypes"),
        (lambda X, y: quick(LogisticRegression()).fit(X, y), "LogisticRegression"),
        (lambda X, y: quick().fit(X, y).predict(X.assign(age="old")), "Column 'age'"),
        (lambda X, y: quick().fit(X, y).counterfactuals(X.head(1), ["lost"]), "'lost'"),
        (lambda X, y: quick().fit(X, y).semifactuals(X.head(3), y), "300 labels for 3 rows"),
        (lambda X, y: quick().fit(X, y).picture(X), "one query"),
    ],
)
def test_bad_input_is_named(shop, misuse, message):
    with pytest.raises(InputError, match=message):
        misuse(*shop)


def test_the_picture_marks_the_query_and_its_four_kinds_of_case(blobs):
    X, _, cluster = blobs
    cases = quick(n_prototypes=1).fit(X, cluster // 3)
    picture = cases.picture(X[cluster == 3][:1], critics=1)
    places = dict(zip(picture.marks.labels, np.column_stack([picture.marks.x, picture.marks.y]), strict=True))
    assert set(places) == {"query", "P1", "P2", "C1", "counter-factual", "semi-factual"}
    assert np.linalg.norm(places["query"] - places["P2"]) < np.linalg.norm(places["query"] - places["P1"])
    assert b"counter-factual" in to_svg(picture)


def test_huge_leaves_are_never_multiplied_out():
    X = np.random.default_rng(0).normal(size=(20_000, 2))
    tracemalloc.start()
    cases = quick(forest(25, max_features=None), n_prototypes=1).fit(X, X[:, 0] > 0)
    cases.counterfactuals(X[:300])
    nearest = cases.proximities(X[:300], nearest=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) ** 2  # a byte per pair
    with pytest.raises(InputError, match="nearest="):
        cases.proximities(np.vstack([X, X]))
    assert sparse.issparse(nearest)
    assert (nearest.getnnz(axis=1) == 5).all()
    assert nearest[0].sum() == pytest.approx(np.sort(cases.proximities(X[:1]).data)[-5:].sum())


@pytest.mark.parametrize(
    "unit",
    [lambda x: x + 1.7e9, lambda x: x * 1e-9, lambda x: pd.Timestamp("2024") + pd.to_timedelta(x, "s")],
    ids=["offset", "tiny", "dates"],
)
def test_values_finer_than_float32_still_part_the_classes(unit):
    values = np.random.default_rng(0).normal(size=200)
    X = pd.DataFrame({"x": unit(values)})
    assert quick().fit(X, values > 0).score(X, values > 0) > 0.95


def test_a_series_and_reordered_numbered_columns_are_refused(blobs):
    X = pd.DataFrame(blobs[0])
    cases = quick().fit(X, blobs[1])
    with pytest.raises(InputError, match="another order"):
        cases.predict(X[[1, 0]])
    with pytest.raises(InputError, match="is a Series"):
        cases.counterfactuals(X.iloc[0])
