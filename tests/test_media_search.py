"""The two tests that use all rows of media: a property's tails, and pockets of neighbours."""

import numpy as np
import pytest
from scipy.stats import fisher_exact

from dsdiff_ops.engines.segments.content.tails import changed_tail
from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.embeddings.pockets import changed_pockets, leaning, neighbour_graphs, pocket_p_value
from dsdiff_ops.stats.subgroups.sample import Limits

CURRENT = np.arange(400) >= 200


def trial(alpha):
    return Confirmer.of(CURRENT, np.arange(400) % 2 == 0, Limits(alpha, 0.005, 1.3, 0.2, 0.57, 3, 10))


def test_the_p_value_is_fishers_times_the_number_of_tests():
    values = np.where(np.arange(400) >= 380, 6.0, 1.0)[:, None]  # one gap: two ends, each up or down
    tail = changed_tail(values, trial(0.01))
    assert 1 <= tail.cut < 6
    assert tail.p_value == pytest.approx(4 * fisher_exact([[20, 180], [0, 200]], "greater").pvalue)


def test_false_alarms_stay_below_alpha():
    random = np.random.default_rng(0)
    draws = (np.column_stack([random.lognormal(size=400), random.poisson(2, 400)]) for _ in range(300))
    assert np.mean([changed_tail(values, trial(0.1)) is not None for values in draws]) <= 0.1


def test_pockets_in_many_kinds_are_found_and_copies_are_not():
    random = np.random.default_rng(0)
    kinds = 5 * random.normal(size=(4, 30))[np.arange(400) % 4]
    vectors, everywhere = kinds + random.normal(size=(400, 30)), np.ones(400, dtype=bool)
    copied = np.vstack([vectors[:360], vectors[[360] * 20 + [361] * 20]])
    assert changed_pockets([copied], everywhere, trial(0.01), 0) == []
    vectors[-60:] += 1.5 * random.normal(size=(4, 30))[np.arange(60) % 4]  # a style of its own in each kind
    (group,) = changed_pockets([vectors], everywhere, trial(0.01), 0)
    assert group.rose(CURRENT) and np.mean(np.argsort(-group.score)[:40] >= 340) > 0.9


def test_pocket_p_values_are_fair_even_among_ties(monkeypatch):
    monkeypatch.setattr("dsdiff_ops.stats.embeddings.pockets._SHUFFLES", 250)
    random = np.random.default_rng(0)
    draws = (random.integers(2, size=(120, 3)).astype(float) for _ in range(200))
    p_values = np.array(
        [pocket_p_value(neighbour_graphs(vectors), np.arange(120) >= 60, 1.0, random) for vectors in draws]
    )
    assert np.mean(p_values <= 0.1) == pytest.approx(0.1, abs=0.06)


def test_a_rows_leaning_ignores_its_own_side():
    vectors, flipped = np.random.default_rng(0).normal(size=(400, 5)), CURRENT.copy()
    flipped[7] = True
    change = leaning(vectors, flipped) - leaning(vectors, CURRENT)
    assert abs(change[7]) < 0.01 < 0.05 < change.max()
