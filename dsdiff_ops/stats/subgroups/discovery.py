"""Test on the half of the rows that the search never saw."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dsdiff_ops.stats.subgroups.bins import Rule, matching
from dsdiff_ops.stats.subgroups.objectives import Objective
from dsdiff_ops.stats.subgroups.sample import Limits, Sample
from dsdiff_ops.stats.subgroups.search import Search
from dsdiff_ops.stats.threads import in_threads
from dsdiff_ops.stats.two_sample import share_rose_p_value

# A weighted Bonferroni correction: the best candidate is nearly always the right one, so it gets most of the budget.
RANK_SHARES = (0.4, 0.22, 0.14, 0.09, 0.06, 0.05, 0.04)
_LEAST_SEARCH_GAIN = 4.0
_SEARCH_PENALTY = 3.5
FINAL_PENALTY = 5.0

# Given a rule, whether it rose, and the rows that were searched: its p-value on the other rows.
Test = Callable[[Rule, bool, np.ndarray], float]


@dataclass(frozen=True)
class Confirmed:
    rule: Rule
    gain: float  # on all rows
    p_value: float  # adjusted


def event_p_value(sample: Sample, event: np.ndarray, rows: np.ndarray, rose: bool) -> float:
    """Fisher's one-sided test that an event's share among these rows moved.

    Weights and groups make the rows worth less than their number. The counts are divided by the design effect: the
    variance of the difference with groups as the independent units, over its variance with plain rows.
    """
    rows = rows & (sample.weights > 0)
    event, weights, current = event[rows], sample.weights[rows], sample.current[rows]
    sizes, totals = np.bincount(current, minlength=2), np.bincount(current, weights, 2)
    if not sizes.all() or event.all() or not event.any():
        return 1.0
    shares = np.bincount(current, weights * event, 2) / totals
    centred, side = event - np.average(event, weights=weights), current.astype(int)
    parts = np.bincount(2 * sample.unit[rows] + side, centred * weights / totals[side])
    effect = max(1.0, round(float(parts @ parts / np.sum((centred / sizes[side]) ** 2)), 9))
    worth = np.maximum(np.round(sizes / effect), 1).astype(int)
    sides = [(round(share * count), int(count)) for share, count in zip(shares, worth, strict=True)]
    return share_rose_p_value(*sides[not rose], *sides[rose])


def share_test(sample: Sample, limits: Limits) -> Test:
    def test(rule: Rule, rose: bool, searched: np.ndarray) -> float:
        event = matching(sample.codes, rule)
        counts = sample.counts(np.where(searched, 2, event), 3)[:, :2]
        before, after = counts[:, 1] / np.maximum(counts.sum(axis=1), 1e-9)
        return event_p_value(sample, event, ~searched, rose) if limits.sizeable(before, after, slack=0.6) else 1.0

    return test


def best_confirmed(sample: Sample, objective: Objective, test: Test, limits: Limits, budget: float) -> Confirmed | None:
    """Search each half and test on the other, within `budget`, a share of alpha.

    The rule that is returned has its edges placed on all rows. It carries the p-value of the tested rule that it
    overlaps, and so is returned only if there is one.
    """
    tested, halves = dict[Rule, float](), (sample.half, ~sample.half)
    searches = [Search(sample, searched, objective, limits.conditions, _SEARCH_PENALTY) for searched in halves]
    for searched, search, rules in zip(halves, searches, in_threads(Search.candidates, searches), strict=True):
        for rule, share in zip(rules, RANK_SHARES, strict=False):
            if abs(search.gain(rule)) >= _LEAST_SEARCH_GAIN:
                p_value = test(rule, search.gain(rule) > 0, searched) / (budget * share / 2)
                if p_value <= limits.alpha:
                    tested[rule] = min(p_value, tested.get(rule, 1.0))
    if not tested:
        return None
    search = Search(sample, np.ones_like(sample.half), objective, limits.conditions, FINAL_PENALTY)
    for rule in sorted([*search.best_rules(seeds=tested), *tested], key=search.score, reverse=True):
        rows, gain = matching(sample.codes, rule), search.gain(rule)
        p_values = [
            p_value
            for other, p_value in tested.items()
            if _same_change(rows, matching(sample.codes, other), gain * search.gain(other) > 0)
        ]
        if gain and p_values:
            return Confirmed(rule, abs(gain), min(p_values))
    return None


def _same_change(rows: np.ndarray, tested: np.ndarray, same_direction: bool) -> bool:
    tested = tested if same_direction else ~tested  # "these rose" and "the others fell" are one statement
    return bool((rows & tested).sum() > 0.5 * min(rows.sum(), tested.sum()))
