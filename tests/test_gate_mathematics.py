"""The gate's measures against SciPy and brute force."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import fisher_exact, ks_2samp, spearmanr

from dsdiff_ops.synthetic.fidelity.correlations import Correlations, rank_scores
from dsdiff_ops.synthetic.fidelity.marginals import decimals, distance
from dsdiff_ops.synthetic.limits import excess_share
from dsdiff_ops.synthetic.nearness import nearness, own_nearness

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
    nearest = np.sort(cdist(rows, np.unique(real, axis=0)), axis=1)
    found = nearness(real, rows)
    assert (found.first, found.second) == (pytest.approx(nearest[:, 0]), pytest.approx(nearest[:, 1]))
    assert own_nearness(real, np.arange(40)).first == pytest.approx(np.sort(cdist(real, real), axis=1)[:, 1])


def test_decimals():
    assert decimals(np.array([1300, 7, 0.1 + 0.2, 12.345, np.pi])).tolist() == [-2, 0, 1, 3, 7]
