"""The error budget: what the weights add up to, and what shuffling the sides says of the level."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.planting import Pair, sparse_table
from demo.data import orders
from dsdiff_ops.engines.segments import budget
from dsdiff_ops.model import matches
from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.subgroups.bins import Term, category_axis, matching, number_axis
from dsdiff_ops.stats.subgroups.discovery import best_confirmed, rule_weight, value_weight
from dsdiff_ops.stats.subgroups.sample import Limits
from tests.helpers import judge, thorough
from tests.test_segments import sample_of


def test_the_shares_of_alpha_add_up_to_one():
    assert sum(budget.TABLE.values()) == pytest.approx(1)
    assert budget.OWN_GROUPS + budget.REGIONS < 1


@given(values=st.integers(2, 5), levels=st.integers(1, 4))
def test_the_weights_of_all_rules_add_up_to_at_most_one(values, levels):
    axes = [number_axis(np.arange(values, dtype=float), np.arange(values) > 0), category_axis(levels)]
    sample = replace(sample_of(np.zeros((2, 2)), np.array([False, True])), axes=axes)
    terms = [Term(column, (axis.missing,)) for column, axis in enumerate(axes)]
    terms += [Term(0, tuple(range(low, high))) for low, high in combinations(range(values + 1), 2)]
    terms += [Term(1, bins) for size in range(1, levels + 1) for bins in combinations(range(levels), size)]
    rules = [rule for length in range(4) for rule in combinations(terms, length)]
    assert 0.2 < sum(rule_weight(sample, rule) for rule in rules) + values * value_weight(sample, values) <= 1


def test_with_shuffled_sides_the_search_is_confirmed_less_often_than_its_level():
    """At a level this lax, a search that did not pay for itself is confirmed far more often."""
    random = np.random.default_rng(0)
    values, limits, confirmed, plain = random.normal(size=(400, 5)).round(1), Limits(alpha=0.2), 0, 0
    for _ in range(100):
        confirmer = Confirmer(sample_of(values, random.permutation(400) < 150), limits)
        confirmed += best_confirmed(confirmer) is not None
        plain += (
            best_confirmed(confirmer, test=lambda rule, own=confirmer: own.confirm(matching(own.sample.codes, rule), 1))
            is not None
        )
    assert confirmed <= 20 and plain > 40


def test_each_printed_p_value_is_that_of_its_own_rule():
    """Its adjustment can only raise it, and by no more than the number of rules of its length."""
    reference, current = orders(3000, 1), orders(3000, 2)
    current = current[~((current.age <= 35) & (current.channel == "web")) | (current.index % 3 == 0)].copy()
    current.loc[current.index % 25 == 0, "weight_kg"] = 7.25
    current.loc[current.index % 40 == 1, "region"] = None
    findings = judge(reference, current).deciding
    assert len(findings) == 3
    for finding in findings:
        inside = [matches(frame, finding.where) for frame in (reference, current)]
        table = [[one.sum(), (~one).sum()] for one in inside]
        own = stats.fisher_exact(table, alternative="less" if finding.change > 0 else "greater").pvalue
        assert 10 < finding.p_value / own < 1e6 * 1e3 ** (len(finding.where) - 1)


@pytest.mark.slow
@thorough
def test_the_false_alarm_rate_is_under_five_percent():
    """A true rate of 5% passes this one time in 100; one of 0.5% passes it 19 times in 20."""
    runs, most = 160, 2
    assert stats.binom.cdf(most, runs, 0.05) < 0.015 and stats.binom.cdf(most, runs, 0.005) > 0.95
    tables, alarms = [(orders(1600, 1), "returned"), (sparse_table(1200, 16), "bought")], 0
    for seed in range(runs):
        pair = Pair.halves(*tables[seed % 2], [], seed)
        current = pair.current.head([100, 300, 800][seed % 3])
        alarms += judge(pair.reference, current, target=pair.target, seed=seed).verdict != "no_drift"
    assert alarms <= most
