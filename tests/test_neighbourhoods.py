"""NSPD and NSDD against brute force, and against the paper's conclusions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dsdiff_ops import audit
from dsdiff_ops.stats.neighbourhoods import assign, compare
from dsdiff_ops.stats.thresholds import roundest
from dsdiff_ops.stats.two_sample import mean_difference, share_interval, share_rose_p_value
from tests.helpers import shared_file, shared_table, thorough


def explain(reference, current, target=None, **prototypes):
    return audit(reference, current, target, ["neighbourhoods"], settings={"prototypes": prototypes})


def kinds(report):
    return {finding.kind for finding in report.deciding}


@given(seed=st.integers(0, 10**6), count=st.integers(1, 6))
def test_nspd_and_nsdd_follow_their_definitions(seed, count):
    random = np.random.default_rng(seed)
    reference, current, prototypes = (
        random.normal(size=(30, 3)),
        random.normal(size=(9, 3)),
        random.normal(size=(count, 3)),
    )

    def neighbours(rows, number):
        distances = [[np.linalg.norm(row - prototype) for prototype in prototypes] for row in rows]
        return [row[number] for row in distances if row[number] == min(row)]

    for number in range(count):
        a, b = neighbours(reference, number), neighbours(current, number)
        figures = compare(assign(reference, prototypes), assign(current, prototypes), number)
        assert figures.nspd == pytest.approx(len(a) / 30 - len(b) / 9)
        assert figures.nsdd == (pytest.approx(np.mean(a) - np.mean(b)) if a and b else None)
        assert figures.nspd_interval[0] <= figures.nspd <= figures.nspd_interval[1]


@given(a=st.integers(0, 40), b=st.integers(0, 25))
def test_share_statistics_equal_scipys(a, b):
    fisher = stats.fisher_exact([[b, 25 - b], [a, 40 - a]], alternative="greater").pvalue
    assert share_rose_p_value(a, 40, b, 25) == pytest.approx(fisher)
    assert share_interval(a, 40) == pytest.approx(stats.binomtest(a, 40).proportion_ci(method="wilson"), abs=1e-6)


def test_the_interval_of_a_mean_difference_is_welchs():
    a, b = np.random.default_rng(0).normal(0, [1, 3], (40, 2)).T
    expected = stats.ttest_ind(a, b[:15], equal_var=False).confidence_interval()
    assert mean_difference(a, b[:15])[0] == pytest.approx(expected)


@given(low=st.floats(-1e9, 1e9, allow_subnormal=False), width=st.floats(1e-4, 1e6))
def test_a_round_threshold_stays_in_its_gap(low, width):
    assert low <= roundest(low, low + width) < low + width


@pytest.mark.parametrize(
    ("gap", "expected"), [((25, 26), 25), ((0.2931, 0.3172), 0.3), ((1340, 1710), 1500), ((-3, 2), 0)]
)
def test_round_thresholds(gap, expected):
    assert roundest(*gap) == expected


def circle(radius, counts, seed):
    angles = np.repeat(np.arange(6) * np.pi / 3 + 0.3, counts)
    points = radius * np.column_stack([np.cos(angles), np.sin(angles)])
    return pd.DataFrame(points + np.random.default_rng(seed).normal(size=points.shape), columns=["x", "y"])


@pytest.mark.parametrize("seed", range(3))
def test_circle_cases_of_appendix_d(seed):
    reference, random = circle(10, 60, seed), np.random.default_rng(seed)
    first = explain(reference, circle(20, 60, seed + 10))
    assert first.metrics["neighbourhoods/prototypes"] == 6
    assert kinds(first) == {"neighbourhood_distance"}
    assert sum(1 + len(finding.detail.get("also_at", ())) for finding in first.deciding) == 6
    second = explain(reference, circle(20, random.multinomial(360, random.dirichlet(np.ones(6))), seed + 10))
    assert kinds(second) == {"neighbourhood_distance", "neighbourhood_share"}


def test_the_users_own_prototypes_and_an_empty_neighbourhood(tmp_path):
    pd.DataFrame({"x": [10, -10, 500], "y": [0, 0, 500]}).to_csv(tmp_path / "own.csv", index=False)
    reference, current = circle(10, 60, 0), circle(10, [200, 0, 0, 100, 0, 0], 1)
    report = explain(reference, current, method="rows", rows=str(tmp_path / "own.csv"))
    assert report.metrics["neighbourhoods/nspd/P1"] == pytest.approx((reference.x > 0).mean() - (current.x > 0).mean())
    assert report.metrics["neighbourhoods/nspd/P3"] == 0
    assert "neighbourhoods/nsdd/P3" not in report.metrics


def test_one_shifted_column_is_one_distance_finding():
    reference, current = (
        circle(10, 200, seed).assign(z=np.random.default_rng(seed).normal(size=1200)) for seed in (0, 1)
    )
    (finding,) = explain(reference, current.assign(z=current.z + 6), method="grid", columns=["x"]).deciding
    assert (finding.columns[0], len(finding.detail["also_at"])) == ("z", 2)


def men_and_women():
    adult = pd.concat([shared_table("adult/adult_train.csv.gz"), shared_table("adult/adult_test.csv.gz")])
    return [adult.loc[adult.sex == sex, ["age", "education_num", "income"]] for sex in ("Male", "Female")]


def shows_fewer_educated_high_earners(finding, men):
    examples = men.iloc[finding["rows"]["reference"]]
    return (
        finding["engine"] == "neighbourhoods"
        and finding["current"] < finding["reference"] / 2
        and (examples.income == ">50K").all()
        and examples.education_num.mean() >= 12.5
    )


@pytest.mark.parametrize("method", ["kmeans", "grid"])
def test_adult_has_fewer_educated_high_earners_among_women(method):
    men, women = men_and_women()
    findings = explain(men, women, "income", method=method).to_dict()["findings"]
    assert any(shows_fewer_educated_high_earners(found, men) and ">50K" in found["text"] for found in findings)


def test_heloc_split_at_70_differs_in_proportion_at_a_similar_distance():
    """3.4.5: some neighbourhood is much commoner above 70, while its rows lie about as far from the prototype."""
    heloc = shared_table("heloc/heloc_dataset_v1.csv").query("ExternalRiskEstimate > 0")
    low, high = heloc.query("ExternalRiskEstimate <= 70"), heloc.query("ExternalRiskEstimate > 70")
    report = audit(low, high, "RiskPerformance", ["neighbourhoods"], ignore=["ExternalRiskEstimate"])
    shares = [finding for finding in report.deciding if finding.kind == "neighbourhood_share"]
    grown = [finding.detail["distance"] for finding in shares if finding.current > 1.25 * finding.reference]
    assert any(distance["current"] == pytest.approx(distance["reference"], rel=0.15) for distance in grown)
    assert any(finding.current < finding.reference / 2 for finding in shares)


@pytest.mark.slow
@thorough
def test_adults_random_split_is_no_drift_with_every_engine():
    report = audit(shared_file("adult/adult_train.csv.gz"), shared_file("adult/adult_test.csv.gz"), "income")
    assert report.verdict == "no_drift"
    assert {state.status for name, state in report.engines.items() if name not in ("attributes", "summary")} == {"ok"}
