"""Each kind of change is named once, and nothing is found where nothing changed."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from benchmarks.planting import CHANGES, TABLES, Pair, period_pair
from demo.data import orders
from dsdiff_ops.model import matches
from dsdiff_ops.products.coding import Coding
from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.subgroups.bins import matching, number_axis, term_of
from dsdiff_ops.stats.subgroups.objectives import ShareChange
from dsdiff_ops.stats.subgroups.sample import Limits, Sample
from dsdiff_ops.stats.subgroups.search import Search
from tests.helpers import calm_pair, drifted_pair, judge, shared_file, shared_table, thorough

ANY_SIZE = Limits(
    alpha=0.01, min_change=0, min_ratio=1, min_outcome_change=0, min_auc=0.5, conditions=2, max_findings=5
)


def only(report):
    (finding,) = report.deciding
    assert finding.p_value <= 0.01
    assert finding.picture is not None
    assert finding.examples is not None
    return finding


def sample_of(values, current):
    axes = [number_axis(column, current) for column in values.T]
    codes = np.column_stack([axis.code(column) for axis, column in zip(axes, values.T, strict=True)])
    rows = np.arange(len(values))
    return Sample(codes, axes, {}, current, rows % 2 == 0, rows, np.ones(len(rows)), tuple(range(len(axes))))


def g_statistic(rows, current):
    table = [[np.sum(inside & side) for inside in (rows, ~rows)] for side in (current, ~current)]
    return stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic / 2


@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_the_rule_that_brute_force_does(seed):
    random = np.random.default_rng(seed)
    values, current = random.integers(5, size=(600, 4)).astype(float), np.arange(600) >= 250
    values[-60:, :2] = random.integers(5, size=2)
    sample = sample_of(values, current)
    search = Search(sample, np.ones(600, bool), ShareChange.of(sample, ANY_SIZE), 2, 0)
    halves = [side for column in values.T for cut in range(4) for side in (column <= cut, column > cut)]
    small = [
        a & b for a, b in combinations(halves, 2) if 0 < min((a & b)[current].mean(), (a & b)[~current].mean()) <= 0.5
    ]
    best = search.best_rules()[0]
    assert abs(search.gain(best)) == pytest.approx(max(g_statistic(rows, current) for rows in small), rel=1e-3)


@given(seed=st.integers(0, 10**6), rose=st.booleans())
def test_on_plain_rows_the_test_is_fishers(seed, rose):
    random = np.random.default_rng(seed)
    current, event = np.arange(90) >= 60, random.random(90) < 0.3
    table = [[np.sum(side & event), np.sum(side & ~event)] for side in (current, ~current)]
    expected = stats.fisher_exact(table, alternative="greater" if rose else "less").pvalue
    assert Confirmer.of(current, current, ANY_SIZE).p_value(event, True, rose) == pytest.approx(expected)


@given(st.lists(st.floats(width=32) | st.integers(-3, 3).map(float), min_size=2, max_size=150))
def test_a_rule_means_the_same_in_codes_and_in_the_users_units(values):
    values = np.array(values)
    sample = sample_of(values[:, None], np.arange(len(values)) % 2 == 0)
    for flags in sample.axes[0].terms:
        rule = (term_of(0, flags),)
        where = Coding(["x"], {}, sample).where(rule)
        assert np.array_equal(matches(pd.DataFrame({"x": values}), where), matching(sample.codes, rule))


def correlated(rows, seed, shift=0.0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(shift, size=(rows, 1)) + 0.6 * random.normal(size=(rows, 10))).add_prefix("c")
    return table.assign(other=random.normal(size=rows))


def test_a_segment_is_named_with_no_idle_condition():
    reference, current = calm_pair(4000)
    finding = only(judge(reference, current[~((current.age <= 35) & (current.channel == "mobile"))]))
    assert [(test.column, test.op, test.value) for test in finding.where] == [
        ("age", "<=", 35),
        ("channel", "in", ["mobile"]),
    ]
    assert (finding.kind, finding.detail["change"], finding.current) == ("segment", "vanished", 0)
    assert len(finding.rows["reference"]) >= 10


def test_a_shifted_column_is_one_finding_and_its_relations_are_detail():
    current = correlated(3000, 2)
    report = judge(correlated(3000, 1), current.assign(c3=current.c3 + 0.6))
    finding = only(report)
    assert (finding.kind, finding.columns, len(finding.where)) == ("shift", ["c3"], 1)
    assert len(finding.detail["relations"]) >= 5
    assert report.metrics["segments/explained_share"] > 0.8


def test_one_cause_behind_ten_columns_is_one_finding():
    finding = only(judge(correlated(3000, 1), correlated(3000, 2, shift=0.8)))
    assert len(finding.columns) == 1
    assert {*finding.columns, *finding.detail["moved_along"]} == {f"c{number}" for number in range(10)}


def test_a_broken_relation_blames_the_shuffled_column():
    current = correlated(2000, 2)
    finding = only(judge(correlated(2000, 1), current.assign(c7=current.c7.to_numpy()[::-1])))
    assert (finding.kind, finding.columns[0]) == ("relation", "c7")
    assert finding.detail["association"]["current"] < 0.2 < 0.6 < finding.detail["association"]["reference"]


@pytest.mark.parametrize(("factor", "share"), [(100, 1), (0.001, 1), (2.205, 1), (100, 0.1), (1 / 60, 0.25)])
def test_a_change_of_unit(factor, share):
    reference, current = calm_pair(4000)
    current.loc[current.index % round(1 / share) == 0, "amount"] *= factor
    finding = only(judge(reference, current, target="returned"))
    assert (finding.kind, finding.columns) == ("scale", ["amount"])
    assert finding.detail["factor"] == pytest.approx(factor, rel=0.05)
    assert finding.detail["scaled_share"] == pytest.approx(share, abs=0.03)


def test_a_segment_is_still_found_among_duplicates():
    reference, current = calm_pair(2000)
    inside = (current.age <= 38) & (current.channel == "mobile")
    report = judge(reference, current.sample(frac=1, replace=True, weights=1 + 2 * inside, random_state=0))
    assert [(found.kind, found.columns) for found in report.deciding] == [
        ("duplicates", []),
        ("segment", ["age", "channel"]),
    ]


def test_a_flag_that_became_commoner():
    reference, current = calm_pair()
    current.loc[::4, "returned"] = True
    finding = only(judge(reference, current))
    assert (finding.where[0].value, finding.current) == ([True], current.returned.mean())
    assert dict(zip(finding.picture.labels, finding.picture.series["current"], strict=True))["True"] == finding.current


def test_a_fault_in_one_feed_says_which():
    reference, current = calm_pair(4000)
    current.loc[(current.channel == "store") & (current.index % 2 == 0), "amount"] = np.nan
    assert "nearly all where channel is store" in only(judge(reference, current)).text


@pytest.mark.parametrize("labels", ["binary", "classes", "amounts"])
def test_a_segment_whose_outcome_changed(labels):
    reference, current = calm_pair(4000)
    for frame in (reference, current):
        by_kind = {"binary": frame.returned, "classes": frame["items"].clip(1, 3).map("abc ".__getitem__)}
        frame["y"] = by_kind.get(labels, frame.amount * 2 + frame.age)
    inside = (current.region == "north") & (current.age > 42)
    changed = {
        "binary": lambda y: ~y,
        "classes": lambda y: y.map({"b": "c", "c": " ", " ": "b"}),
        "amounts": lambda y: y + 150,
    }
    current.loc[inside, "y"] = changed[labels](current.y[inside])
    finding = only(judge(reference, current, target="y", ignore=["returned"]))
    assert (finding.kind, finding.columns) == ("outcome", ["age", "region"])
    assert (matches(current, finding.where) == inside).mean() > 0.98


def test_more_rows_of_one_class_blame_the_target():
    reference, current = calm_pair(6000)
    finding = only(judge(reference, current[current.returned | (current.index % 4 == 0)], target="returned"))
    assert finding.columns == ["returned"]
    assert "items" in finding.detail["moved_along"]


def test_a_difference_without_a_rule_says_so():
    random = np.random.default_rng(0)
    reference, current = (pd.DataFrame(random.normal(shift, size=(2500, 150))) for shift in (0, 0.075))
    report = judge(reference, current)
    finding = report.deciding[-1]
    assert (finding.kind, finding.where) == ("unexplained", [])
    assert report.metrics["segments/explained_share"] < 0.25
    assert current.iloc[finding.rows["current"]].to_numpy().mean() > 0.1


def test_the_models_error_is_split_among_the_findings():
    reference, current = calm_pair(4000)
    for frame in (reference, current):
        frame["score"] = np.where((frame["items"] > 3) & (frame.channel != "store"), 0.7, 0.1)
    current.loc[current.region == "west", "returned"] ^= True
    report = judge(reference, current, target="returned", prediction="score")
    fall, outcome = report.findings
    error = outcome.detail["error"]
    wrong = [(frame.score > 0.5) != frame.returned for frame in (reference, current)]
    assert error["reference"] == pytest.approx(wrong[0][reference.region == "west"].mean())
    assert error["current"] == pytest.approx(wrong[1][current.region == "west"].mean())
    assert error["overall_change"] == pytest.approx(wrong[1].mean() - wrong[0].mean())
    assert error["part_of_change"] == pytest.approx(1, abs=0.1)
    assert (fall.kind, fall.where) == ("performance", outcome.where)
    unharmed = roc_auc_score(current.returned ^ (current.region == "west"), current.score)
    assert outcome.impact.cost == pytest.approx(unharmed - roc_auc_score(current.returned, current.score), abs=0.015)


def customers(seed, count=120):
    """Each customer's 25 orders share an age and a region."""
    people = orders(count, seed).loc[np.repeat(np.arange(count), 25)].reset_index()
    return orders(count * 25, seed + 100).assign(who=people.order_id, age=people.age, region=people.region)


def test_groups_are_split_and_tested_whole():
    reference, current = customers(1), customers(2)
    naive = judge(reference, current, ignore=["who"])
    assert naive.verdict == "drift"
    assert "Set `time` or `group`" in naive.summary
    assert [judge(customers(seed), customers(seed + 10), group="who").verdict for seed in range(5)] == ["no_drift"] * 5
    assert only(judge(reference, current.assign(age=current.age + 15), group="who")).columns == ["age"]
    assert judge(reference, customers(3, count=8), group="who").verdict == "inconclusive"


@pytest.mark.slow
@pytest.mark.parametrize("table", ["bike_sharing", "elec2"])
def test_time_allows_for_ordinary_variation_and_still_finds_a_fault(table):
    shared_file(table)
    for seed, kind in enumerate(["8% missing", "8% times 100", "new category"]):
        pair, time = period_pair(table, days=14, seed=seed)
        if seed == 0:
            assert judge(pair.reference, pair.current, target=pair.target, ignore=[time]).verdict == "drift"
        assert judge(pair.reference, pair.current, target=pair.target, time=time).verdict == "no_drift"
        pair.plant(kind)
        assert pair.is_named(pair.planted[0], judge(pair.reference, pair.current, target=pair.target, time=time))


@pytest.mark.slow
@pytest.mark.parametrize("kind", [kind for kind in CHANGES if kind != "3% segment halved"])
def test_a_slice_of_the_planted_changes(kind):
    shared_file("heloc")
    load, target, unused = TABLES["heloc"]
    pair = Pair.halves(load(), target, unused, seed=7)
    pair.plant(kind)
    report = judge(pair.reference, pair.current, target=target)
    assert pair.is_named(pair.planted[0], report)
    # A cause that is said twice would be confirmed as clearly the second time; chance findings are marginal.
    assert [finding.p_value < 1e-3 for finding in report.deciding].count(True) == 1


@pytest.mark.slow
def test_a_real_shift_in_a_few_findings():
    heloc = shared_table("heloc/heloc_dataset_v1.csv")
    high = heloc.pop("ExternalRiskEstimate") > 70
    report = judge(heloc[~high], heloc[high], target="RiskPerformance")
    assert sum(finding.detail["explains"] for finding in report.deciding[:5]) >= 0.8


def labelled_pair(rows, *label_rules):
    random = np.random.default_rng(0)
    return [frame.assign(y=rule(random, rows)) for frame, rule in zip(calm_pair(rows), label_rules, strict=True)]


def rate(share):
    return lambda random, rows: (random.random(rows) < share).astype(int)


def classes(*labels):
    return lambda random, rows: random.choice(labels, rows)


def claims(factor):
    return lambda random, rows: factor * random.lognormal(5, 0.5, rows) * (random.random(rows) < 0.08)


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (rate(0.01), rate(0), "y has lost 1"),
        (rate(0.01), rate(0.024), "y is 1 rose from 0.9% to 2.3%"),
        (rate(0.04), rate(0.12), "y = 1 rose from"),
        (classes(*"abcdefgh"), classes(*"abcdefg"), "y has lost h"),
        (classes(0, 1), classes(*[0, 1] * 12, -1), "new value, -1"),
        (claims(1), claims(10), "multiplied by 10 in all rows"),
    ],
)
def test_the_target_is_a_column_too(before, after, words):
    assert words in only(judge(*labelled_pair(12_000, before, after), target="y")).text


@pytest.mark.parametrize(("rows", "value"), [(slice(None, None, 10), None), (slice(None), None), (slice(None), 0)])
def test_columns_that_lost_their_variety_make_no_duplicates(rows, value):
    reference, current = calm_pair(3000)
    current.loc[rows, ["age", "amount", "weight_kg"]] = value
    report = judge(reference, current)
    assert {finding.kind for finding in report.deciding} == {"missing" if value is None else "shift"}


@pytest.mark.parametrize("cities", [100, 300])
def test_lost_categories_among_many_are_named(cities):
    reference, current = labelled_pair(20_000, *[classes(*(f"c{number}" for number in range(cities)))] * 2)
    gone = {f"c{number}" for number in range(cities // 10)}
    finding = only(judge(reference, current[~current.y.isin(gone)]))
    assert (finding.kind, set(finding.where[0].value)) == ("lost_category", gone)


def test_stuck_ids_and_predictions():
    reference, current = (frame.assign(score=1 / frame.amount.clip(2)) for frame in calm_pair())
    assert only(judge(reference, current.assign(order_id="none yet"))).where[0].value == ["none yet"]
    stores = judge(reference.assign(store_id=reference.index % 199), current.assign(store_id=7))
    assert (only(stores).where[0].op, only(stores).where[0].value) == ("in", [7])
    dead = judge(reference, current.assign(score=1.0), target="returned", prediction="score")
    assert only(dead).columns == ["score"]
    assert "The model is worse: its ROC AUC is 0.500" in dead.summary


def test_gaps_that_became_a_placeholder_are_one_finding():
    reference, current = calm_pair()
    reference.loc[::3, "region"], current.loc[::3, "region"] = None, "NULL"
    assert only(judge(reference, current)).columns == ["region"]


@pytest.mark.slow
def test_the_next_fortnight_with_a_stuck_sensor():
    bikes = shared_table("bike_sharing/hour.csv")
    reference, current = bikes[bikes.dteday < "2012-06-04"], bikes[bikes.dteday.between("2012-06-04", "2012-06-17")]
    assert judge(reference, current, time="dteday").verdict == "no_drift"
    (finding,) = judge(reference, current.assign(windspeed=0), time="dteday").deciding
    assert finding.text.startswith("windspeed is stuck on 0 in every row")


def test_a_new_value_is_not_lost_in_a_column_that_moved_along():
    reference, current = drifted_pair()
    current.loc[::9, "channel"] = "kiosk"
    stuck, new = judge(reference, current).deciding
    assert (stuck.columns, new.kind, new.where[0].value) == (["age"], "new_category", ["kiosk"])


@pytest.mark.parametrize("share", [0.3, 0.5, 0.7])
@pytest.mark.parametrize("column", ["amount", "age", "region"])
def test_many_gaps_are_said_as_gaps_and_not_as_fewer_values(column, share):
    reference, current = orders(4000, 1), orders(2000, 2)
    current[column] = current[column].mask(np.random.default_rng(0).random(2000) < share)
    assert [(found.kind, found.columns) for found in judge(reference, current).deciding] == [("missing", [column])]


def test_with_time_a_sentinel_just_outside_the_range_is_a_fault():
    random, hours = np.random.default_rng(0), np.arange(24 * 7 * 41)
    weather = np.repeat(random.normal(0.6, 0.25, 41), 24 * 7) + random.normal(0, 0.1, len(hours))
    table = pd.DataFrame({"hour": hours, "humidity": weather.clip(0, 1).round(2), "wind": random.random(len(hours))})
    reference, current = table[: -24 * 7], table[-24 * 7 :].copy()
    assert judge(reference, current, time="hour").verdict == "no_drift"
    current.loc[current.index[::5], "humidity"] = -1
    assert [found.columns for found in judge(reference, current, time="hour").deciding] == [["humidity"]]


@pytest.mark.slow
@thorough
def test_a_halved_segment_of_three_conditions_is_named_three_times_in_four():
    named = 0
    for seed in range(8):
        pair = Pair.halves(orders(30_000, 50 + seed), "returned", ["order_id"], seed)
        pair.plant("3% segment halved")
        named += pair.is_named(pair.planted[0], judge(pair.reference, pair.current))
    assert named >= 6
