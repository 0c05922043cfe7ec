"""The test of a property's ends."""

import numpy as np
import pytest
from scipy.stats import fisher_exact

from dsdiff_ops.methods.segments.groups import Trial
from dsdiff_ops.methods.segments.sample import Limits
from dsdiff_ops.methods.segments.tails import changed_tail

CURRENT = np.arange(400) >= 200


def trial(alpha):
    return Trial.of(CURRENT, np.arange(400) % 2 == 0, Limits(alpha, 0.005, 1.3, 0.2, 0.57, 3, 10))


def test_the_p_value_is_fishers_times_the_number_of_tests():
    values = np.where(np.arange(400) >= 380, 6.0, 1.0)[:, None]  # one gap: two ends, each up or down
    tail = changed_tail(values, trial(0.01))
    assert 1 <= tail.cut < 6
    assert tail.p_value == pytest.approx(4 * fisher_exact([[20, 180], [0, 200]], "greater").pvalue)


def test_false_alarms_stay_below_alpha():
    random = np.random.default_rng(0)
    draws = (np.column_stack([random.lognormal(size=400), random.poisson(2, 400)]) for _ in range(300))
    assert np.mean([changed_tail(values, trial(0.1)) is not None for values in draws]) <= 0.1
