"""Search all rows for a rule, and make it pay for every rule that the search could have returned.

These are Webb's layered critical values (Machine Learning 71, 2008): each length of rule has a share of the budget,
spread over all rules of that length. A rule's p-value is then its own however it was found, restated or repaired, and
a later round of the search spends nothing more.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.subgroups.bins import Axis, Rule, matching
from dsdiff_ops.stats.subgroups.objectives import Objective, ShareChange
from dsdiff_ops.stats.subgroups.sample import Sample, table_gain
from dsdiff_ops.stats.subgroups.search import Search

# A prior, which favours what people can act on. Any weights that add up to 1 keep the error rate.
_BY_LENGTH = (0.04, 0.5, 0.28, 0.18)
_GAPS, _ONE_SIDED, _RANGE, _EXACT = 0.2, 0.6, 0.05, 0.15  # of one column's weight
_LEVELS = (0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95)  # a grid; its size is paid for in the test
PENALTY = 5.0  # the gain that a further condition must bring: about the most that noise brings among 100 of them


@dataclass(frozen=True)
class Confirmed:
    rule: Rule
    gain: float
    p_value: float


def rule_weight(sample: Sample, rule: Rule) -> float:
    terms = math.prod(_term_weight(sample.axes[column], bins) / len(sample.columns) for column, bins in rule)
    return _BY_LENGTH[len(rule)] * math.factorial(len(rule)) * terms  # its conditions can come in any order


def value_weight(sample: Sample, distinct: int) -> float:
    """Of the rule that a number is exactly one of its values."""
    return _BY_LENGTH[1] * _EXACT / (len(sample.columns) * distinct)


def _term_weight(axis: Axis, bins: tuple[int, ...]) -> float:
    if axis.missing in bins or len(bins) == axis.missing:
        return _GAPS / 2
    if axis.ordered:
        is_one_sided = bins[0] == 0 or bins[-1] == axis.missing - 1
        return _ONE_SIDED / (2 * axis.missing - 2) if is_one_sided else 2 * _RANGE / axis.missing**2
    listed = min(len(bins), axis.missing - len(bins))
    return (1 - _GAPS) * 0.5 ** (listed + 1) * (1 / math.comb(max(axis.levels, axis.missing), listed))


def confirm_rule(confirmer: Confirmer, rule: Rule) -> float | None:
    return confirmer.confirm(matching(confirmer.sample.codes, rule), rule_weight(confirmer.sample, rule))


def confirm_score(
    confirmer: Confirmer,
    score: np.ndarray,
    rule: Rule,
    levels: tuple[float, ...] = _LEVELS,
    among: np.ndarray | None = None,
) -> float | None:
    """An exact test needs an event: a score above one of a few levels, of which the best is paid for."""
    sample = confirmer.sample
    if not (inside := (matching(sample.codes, rule) if among is None else among) & (sample.weights > 0)).any():
        return None
    events = [score > level for level in np.quantile(score[inside], levels)]
    event = max(events, key=lambda one: table_gain(sample.counts(np.where(inside, one, 2), 3)[:, :2]))
    before, after = confirmer.shares(event, inside)
    p_value = confirmer.p_value(event, inside, bool(after > before))
    adjusted = confirmer.adjusted(p_value, rule_weight(sample, rule) / (2 * len(levels)))
    return adjusted if adjusted and confirmer.is_unusual(event, inside) else None


def best_confirmed(
    confirmer: Confirmer,
    columns: tuple[int, ...] | None = None,
    objective: Objective | None = None,
    test: Callable[[Rule], float | None] | None = None,
) -> Confirmed | None:
    """The best rule that passes its test. By default, that its share of the rows moved."""
    sample, limits = confirmer.sample, confirmer.limits
    searched = sample if columns is None else replace(sample, columns=columns)
    objective = objective or ShareChange.of(sample, limits)
    search = Search(searched, np.ones_like(sample.half), objective, limits.conditions, PENALTY)
    if confirmer.window is not None and search.is_hopeless():  # a backtest searches hundreds of quiet windows
        return None
    for rule in search.candidates():
        if p_value := test(rule) if test else confirm_rule(confirmer, rule):
            return Confirmed(rule, abs(search.gain(rule)), p_value)
    return None
