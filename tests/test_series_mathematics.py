"""The statistics of a window and their forecasts, against plain loops and libraries."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from dsdiff_ops.data.clock import Clock
from dsdiff_ops.data.periods import cut, first_period, holding, shifted
from dsdiff_ops.engines.segments.series import associations
from dsdiff_ops.model.series import DAY, HOUR, MONTH, WEEK
from dsdiff_ops.sources.types import TEXT
from dsdiff_ops.stats.forecasts import Forecaster, creep_start, high_quantile, median, spread

SEEDS = st.integers(0, 10_000)


def with_gaps(random, shape):
    return np.where(random.random(shape) < 0.2, np.nan, random.normal(size=shape))


@given(SEEDS, st.integers(1, 12))
def test_the_median_is_pandas(seed, windows):
    values = with_gaps(np.random.default_rng(seed), (windows, 5))
    np.testing.assert_allclose(median(values), pd.DataFrame(values).median())


@given(SEEDS, st.integers(3, 60))
def test_one_bad_window_never_sets_the_scale(seed, windows):
    errors = np.random.default_rng(seed).random((windows, 1))
    assert high_quantile(np.vstack([errors, [1e9]]))[0] <= errors.max()


def test_the_spread_of_normal_errors_is_their_deviation():
    assert spread(np.random.default_rng(0).normal(0, 3, (4000, 1)))[0] == pytest.approx(3, rel=0.04)


@given(SEEDS, st.integers(42, 90), st.floats(-2, 2))
def test_a_week_on_top_of_growth_is_forecast(seed, windows, growth):
    random, slots = np.random.default_rng(seed), np.arange(-windows, 1)
    series = 30 * random.permutation(7)[slots % 7] + growth * slots + random.normal(0, 0.1, len(slots))
    series[random.integers(21, windows - 7)] += 1_000
    forecast = Forecaster(slots[:-1], [7]).forecast(series[:-1, None])
    assert forecast.expected[0] == pytest.approx(series[-1], abs=1 + 7 * abs(growth))


@given(SEEDS, st.integers(15, 45))
def test_a_ramp_is_dated_and_a_step_is_no_creep(seed, start):
    slots, noise = np.arange(60), np.random.default_rng(seed).normal(0, 0.3, 60)
    assert creep_start(slots, noise + (slots - start).clip(0), 10) == pytest.approx(start + 1, abs=1)
    assert creep_start(slots, noise + 9 * (slots > start), 10) is None


@given(SEEDS)
def test_means_and_correlations_within_scopes_are_pandas(seed):
    random = np.random.default_rng(seed)
    values, scope = with_gaps(random, (90, 2)), np.arange(90) % 3
    member, groups = sparse.csr_array(np.eye(3)[scope].T), pd.DataFrame(values).groupby(scope)
    np.testing.assert_allclose(associations.means(member, values)[0], groups.mean())
    found = associations.correlations(member, values[:, :1], values[:, 1:])[0][:, 0]
    np.testing.assert_allclose(found, [own[0].corr(own[1]) for _, own in groups])


@given(SEEDS)
def test_associations_with_a_key_are_those_of_all_pairs_of_rows(seed):
    random, member = np.random.default_rng(seed), sparse.csr_array(np.ones((1, 40)))
    key, scores = random.integers(6, size=40), random.normal(size=40)
    other, pairs = (key + random.integers(2, size=40)) % 3, [*permutations(range(40), 2)]
    paired = [(a, b) for a, b in pairs if key[a] == key[b]]
    agreed, chance = (np.mean([other[a] == other[b] for a, b in own]) for own in (paired, pairs))
    assert associations.agreement(member, key, other)[0][0] == pytest.approx((agreed - chance) / (1 - chance))
    centred = scores + key - np.mean(scores + key)
    expected = np.mean([centred[a] * centred[b] for a, b in paired]) / centred.var()
    assert associations.intraclass(member, key, scores + key)[0][0] == pytest.approx(min(expected, 1))


@given(SEEDS, st.sampled_from([(HOUR, "h"), (DAY, "D"), (WEEK, "W"), (MONTH, "M")]))
def test_windows_are_the_calendars(seed, every):
    times = np.random.default_rng(seed).integers(1.7e9, 1.7e9 + 30 * every[0], 200).astype(float)
    like, periods = first_period(times[0], every[0]), pd.to_datetime(times, unit="s").to_period(every[1])
    found = {period.start: sorted(places) for period, places in cut(times, like, 400)}
    expected = pd.Series(times).groupby(periods).indices
    assert found == {period.start_time.timestamp(): sorted(places) for period, places in expected.items()}
    assert holding(like, shifted(like, 5).start + 1) == shifted(like, 5)


@pytest.mark.parametrize(
    "spelled",
    [
        lambda days: days,
        lambda days: days.dt.strftime("%d.%m.%Y").astype(TEXT),
        lambda days: days.dt.strftime("%Y%m%d").astype(int),
        lambda days: days.map(pd.Timestamp.timestamp).astype(int) * 1000,
    ],
)
def test_every_spelling_of_a_date_is_one_clock(spelled):
    days = pd.Series(pd.date_range("2026-03-01", periods=20, tz="UTC"))
    clock = Clock.of(spelled(days), "day", None)
    assert (clock.is_dated, clock.times.tolist()) == (True, [*map(pd.Timestamp.timestamp, days)])
