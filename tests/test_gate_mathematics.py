"""The gate's measures against SciPy and brute force."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import fisher_exact, ks_2samp, spearmanr
from sklearn.metrics import roc_auc_score
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.proportion import confint_proportions_2indep

from dsdiff_ops.synthetic.fidelity.correlations import Correlations, rank_scores
from dsdiff_ops.synthetic.fidelity.marginals import decimals, distance
from dsdiff_ops.synthetic.limits import excess_share
from dsdiff_ops.synthetic.nearness import nearness, own_nearness
from dsdiff_ops.synthetic.people import design_effect
from dsdiff_ops.synthetic.privacy.neighbours import best_agreeing, nearest
from dsdiff_ops.synthetic.privacy.population import rarity_of
from dsdiff_ops.synthetic.privacy.risk import Allowance, People, Trial, judge
from dsdiff_ops.synthetic.privacy.twins import Holdings
from dsdiff_ops.synthetic.utility.skill import agreement

seeds = st.integers(0, 1000)


@given(seeds)
def test_the_distance_is_kolmogorovs(seed):
    random = np.random.default_rng(seed)
    a, b = random.integers(12, size=80), random.integers(3, 12, size=50)
    counts = [np.bincount(side, minlength=12) for side in (a, b)]
    assert distance(*counts, ordered=True) == pytest.approx(ks_2samp(a, b, method="asymp").statistic)


@given(seeds)
def test_correlations_are_spearmans(seed):
    values = np.random.default_rng(seed).poisson(3, size=(60, 4)).astype(float)
    ours = Correlations.of(rank_scores(values, np.array([], dtype=int))).values
    assert ours == pytest.approx(spearmanr(values).statistic, abs=1e-5)


@given(st.integers(0, 60), st.integers(0, 20))
def test_a_share_fails_just_when_fishers_test_rejects(flagged, flagged_real):
    measured = excess_share(np.arange(100) < flagged, np.arange(150) < flagged_real, 0.0, 0.01)
    p_value = fisher_exact([[flagged, 100 - flagged], [flagged_real, 150 - flagged_real]], "greater").pvalue
    assert measured.fails == (p_value <= 0.01)


@given(seeds)
def test_nearness_by_brute_force(seed):
    real, rows = np.random.default_rng(seed).integers(4, size=(2, 40, 3)).astype(float)
    closest = np.sort(cdist(rows, np.unique(real, axis=0)), axis=1)
    found = nearness(real, rows)
    assert (found.first, found.second) == (pytest.approx(closest[:, 0]), pytest.approx(closest[:, 1]))
    assert own_nearness(real, np.arange(40)).first == pytest.approx(np.sort(cdist(real, real), axis=1)[:, 1])


@given(seeds)
def test_the_searches_by_brute_force(seed):
    random = np.random.default_rng(seed)
    codes, person = random.integers(4, size=(60, 4)).astype(np.int32), random.integers(25, size=60)
    queries, targets, rarity = np.arange(30), np.arange(60) % 3 > 0, rarity_of(codes)
    allowed = targets & (person[queries, None] != person)
    (found,) = nearest(codes.astype(np.float32), person, queries, [targets], 10**6, seed)
    distances = np.where(allowed, cdist(codes[queries], codes), np.inf).min(axis=1)
    assert np.exp(-found.strength) == pytest.approx(distances, abs=2e-3)
    shared = rarity[queries, None] * (codes[queries, None] == codes)
    best = np.where(allowed, shared.sum(axis=2) - shared.max(axis=2), -np.inf).max(axis=1)
    (found,) = best_agreeing(codes, rarity, person, queries, [targets], seed)
    assert allowed[queries, found.row].all() and (found.strength <= best + 1e-4).all()
    assert np.isclose(found.strength, best, atol=1e-4).mean() > 0.8


def test_the_trees_find_near_copies():
    random = np.random.default_rng(0)
    real = random.normal(size=(4_000, 15))
    points = np.vstack([real, real + 0.1 * random.normal(size=real.shape)]).astype(np.float32)
    (found,) = nearest(points, np.arange(8_000), np.arange(4_000), [np.arange(8_000) >= 4_000], 200_000, 0)
    assert np.mean(found.row == np.arange(4_000, 8_000)) > 0.95


@given(st.integers(0, 60), st.integers(0, 20))
def test_a_risk_is_the_excess_with_fishers_test_and_newcombes_interval(picks, control_picks):
    trial = Trial(np.arange(100) < picks, np.ones(100, dtype=bool), control_picks, 150, control_picks / 150)
    measured, left = judge([trial], Allowance(0, 1, 0, 0.01)).measured, 1 - control_picks / 150
    p_value = fisher_exact([[picks, 100 - picks], [control_picks, 150 - control_picks]], "greater").pvalue
    assert (measured.fails, measured.p_value) == (p_value <= 0.01, pytest.approx(p_value))
    assert measured.value == pytest.approx(max(picks / 100 - control_picks / 150, 0) / left)
    ends = confint_proportions_2indep(picks, 100, control_picks, 150, method="newcomb")
    assert measured.interval == pytest.approx(np.clip(np.divide(ends, left), 0, 1), abs=1e-6)


@pytest.mark.parametrize("sizes", [(300, 300, 300), (300, 0, 3_000), (300, 30, 30)])
@pytest.mark.parametrize("values", [500, 30_000])
def test_fresh_rows_that_match_by_chance_rarely_fail(sizes, values):
    random, side = np.random.default_rng(0), np.repeat([0, 1, 2], sizes)
    people, rows = People(side, np.full(len(side), 0.5), np.ones(len(side), dtype=bool)), np.arange(len(side))
    draws = (Holdings(rows, rows, side, random.integers(values, size=len(side))) for _ in range(60))
    assert sum(judge(one.trials(people), Allowance(0, 2, 0.15, 0.01)).measured.fails for one in draws) <= 2


@given(seeds)
def test_agreement_is_twice_the_auc_less_one_at_any_base_rate(seed):
    random = np.random.default_rng(seed)
    labels = np.arange(80) % 4 == 0
    scores = (labels + random.normal(size=80)).round(1)
    found = agreement(np.exp(scores[:, None] + 3), labels[:, None].astype(float)).mean()
    assert found == pytest.approx(2 * roc_auc_score(labels, scores) - 1)


@given(seeds)
def test_the_design_effect_is_that_of_cluster_robust_errors(seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=20)[people := random.integers(20, size=200)] + random.normal(size=200)
    model = OLS(values, np.ones(200))
    clustered = model.fit(cov_type="cluster", cov_kwds={"groups": people, "use_correction": False}).bse
    assert design_effect((values, people)) == pytest.approx(max(1, (clustered / model.fit(cov_type="HC0").bse)[0] ** 2))


def test_decimals():
    assert decimals(np.array([1300, 7, 0.1 + 0.2, 12.345, np.pi])).tolist() == [-2, 0, 1, 3, 7]
