"""Name the cause behind a confirmed rule, by which repair leaves the least difference.

The ratios between gains in this folder only choose how a confirmed change is told, never whether there is one. They
were set by hand, and `benchmarks.segments` measures how often they name a planted change.
"""

from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Literal

import numpy as np

from dsdiff_ops.engines.segments.rules import repairs
from dsdiff_ops.engines.segments.rules.scale import Scaling, find_scaling
from dsdiff_ops.stats.subgroups.bins import Rule, Term, columns_of, matching
from dsdiff_ops.stats.subgroups.objectives import ShareChange
from dsdiff_ops.stats.subgroups.sample import Limits, Sample, table_gain
from dsdiff_ops.stats.subgroups.search import Search

Kind = Literal["segment", "shift", "scale", "missing", "infinite", "category", "relation", "outcome"]
_NOISE = 4.0  # a difference in gain that chance alone brings
CLEAR = 12.0  # a gain that chance brings about once in a million tries


@dataclass
class Cause:
    kind: Kind
    rule: Rule
    columns: list[int]  # the one at fault first
    gain: float = 0.0
    p_value: float = 1.0
    moved_along: list[int] = field(default_factory=list)
    relations: list[int] = field(default_factory=list)  # the columns with which its relation broke
    scaling: Scaling | None = None
    is_broad: bool = False  # it moves other columns too, as when other rows arrive


def diagnose(sample: Sample, rule: Rule, limits: Limits, random: np.random.Generator) -> tuple[Cause, Sample]:
    """The cause, and the sample without it."""
    columns = columns_of(rule)
    if len(columns) == 1:
        return column_cause(sample, rule, limits, random)
    # Gaps make every other condition on their column rarer, and any condition that few old gaps meet sharpens them.
    gaps = {own: sample.rule_gain(own) for own in ((Term(one, (sample.axes[one].missing,)),) for one in columns)}
    if sum(gaps.values()) >= 0.6 * sample.rule_gain(rule) and max(gaps.values()) > CLEAR:
        return column_cause(sample, max(gaps, key=gaps.__getitem__), limits, random)
    as_segment = repairs.reweight(sample, matching(sample.codes, rule).astype(int))
    whole, left_by_segment = _difference(sample, rule), _difference(as_segment, rule)
    own_rules = {column: _own_rule(sample, column, limits) for column in columns}
    own = {column: max(sample.column_gain(column), sample.rule_gain(own_rules[column]) - _NOISE) for column in columns}
    recorded = {
        column: _difference(_rerecord(sample, own_rules[column], random), rule)
        for column in columns
        if own_rules[column] and own[column] > CLEAR / 2
    }
    gain, strongest = sample.rule_gain(rule), max(columns, key=own.__getitem__)
    blamed = min(recorded, key=recorded.__getitem__, default=None)
    unmoved = sum(map(sample.column_gain, columns))
    # Faults in several columns also make their combination rarer. Undoing each by itself then leaves nothing.
    each_undone = reduce(lambda rest, column: _rerecord(rest, own_rules[column], random), recorded, sample)
    is_undone = _difference(each_undone, rule) < max(left_by_segment / 2 - _NOISE, 0.05 * whole)
    if len(recorded) > 1 and own_rules[strongest] and is_undone:
        return column_cause(sample, own_rules[strongest], limits, random)
    if left_by_segment > min([unmoved, *recorded.values()]) + _NOISE:
        if blamed is not None and recorded[blamed] <= 0.25 * whole:
            return column_cause(sample, own_rules[blamed], limits, random)
        if unmoved <= max(_NOISE, 0.3 * gain):
            return _relation(sample, rule)
    # A true segment leaves its neighbours alone. Where they moved too, a column is the simpler account.
    is_crisp = left_by_segment <= max(2 * _NOISE, (0.15 if own[strongest] < 0.7 * gain else 0.02) * whole)
    if not is_crisp and own[strongest] >= 0.4 * gain and own_rules[strongest]:
        return column_cause(sample, own_rules[strongest], limits, random)
    moved = moved_along(sample, as_segment, columns)
    return Cause("segment", rule, columns, moved_along=moved, is_broad=True), as_segment


def _difference(sample: Sample, rule: Rule) -> float:
    """How much the sides differ in the rule's cells and in its columns."""
    cells = sum(matching(sample.codes, (term,)).astype(int) << place for place, term in enumerate(rule))
    return sample.excess(sample.counts(np.asarray(cells))) + sum(map(sample.column_gain, columns_of(rule)))


def _own_rule(sample: Sample, column: int, limits: Limits) -> Rule:
    """The best rule on this column alone."""
    alone = replace(sample, columns=(column,))
    search = Search(alone, np.ones_like(sample.half), ShareChange.of(sample, limits), 1, 0.0)
    return next((_as_gaps(sample, rule) for rule in search.best_rules()), ())


def _as_gaps(sample: Sample, rule: Rule) -> Rule:
    """A rule that nearly every value meets can fall only because the values went missing."""
    if not rule:
        return rule
    gaps = (Term(rule[0].column, (sample.axes[rule[0].column].missing,)),)
    is_nearly_all = (sample.shares(rule) >= 0.7 * (1 - sample.shares(gaps))).all()
    return gaps if is_nearly_all and sample.rule_gain(gaps) >= 0.8 * sample.rule_gain(rule) > 0 else rule


def _is_about_missing(sample: Sample, rule: Rule) -> bool:
    missing = sample.axes[rule[0].column].missing
    return len(rule) == 1 and rule[0].bins in ((missing,), tuple(range(missing)))


def _rerecord(sample: Sample, rule: Rule, random: np.random.Generator) -> Sample:
    column = rule[0].column
    if _is_about_missing(sample, rule):
        return repairs.match_share(sample, column, (sample.axes[column].missing,), random)
    return repairs.shift_values(sample, column, random)


def fault_kind(sample: Sample, rule: Rule) -> Kind:
    """The kind of a rule on one column, as far as the rule alone shows it."""
    if _is_about_missing(sample, rule):
        return "missing"
    if (values := sample.values.get(rule[0].column)) is None:
        return "category"
    return "infinite" if np.isinf(values[matching(sample.codes, rule)]).mean() > 0.8 else "shift"


def column_cause(sample: Sample, rule: Rule, limits: Limits, random: np.random.Generator) -> tuple[Cause, Sample]:
    column, axis = rule[0].column, sample.axes[rule[0].column]
    codes, values, rule = sample.codes[:, column], sample.values.get(column), _as_gaps(sample, rule)
    rule = (Term(column, (axis.missing,)),) if _is_about_missing(sample, rule) else _rarer_form(sample, rule)
    inside = matching(sample.codes, rule)
    cause = Cause(fault_kind(sample, rule), rule, [column])
    rerecorded = _rerecord(sample, rule, random)
    cells = inside.astype(int) if cause.kind in ("missing", "infinite") else axis.coarse[codes] * 2 + inside
    if values is not None and cause.kind == "infinite":
        cause.rule = (Term(column, (int(codes[inside & np.isinf(values)][0]),)),)  # its bin holds nothing finite
        rerecorded = repairs.match_share(sample, column, cause.rule[0].bins, random)
    elif (
        values is not None
        and cause.kind == "shift"
        and (scaling := find_scaling(values[~sample.current], values[sample.current]))
    ):
        cause.kind, cause.scaling = "scale", scaling
        if scaling.share < 1:
            rerecorded = repairs.rescale(sample, column, scaling.factor, scaling.share, random)
    if cause.kind == "shift":  # all values moved a little, or some rows were overwritten
        overwritten = repairs.match_share(sample, column, tuple(np.unique(codes[inside]).tolist()), random)
        rerecorded = min((rerecorded, overwritten), key=lambda repaired: _left_behind(repaired, column))
    selected = repairs.reweight(sample, cells)
    if (kept := _power_kept(sample, selected)) > 0.1:
        moved, left = moved_along(sample, selected, [column]), _left_behind(selected, column) / kept
        lead = _left_behind(rerecorded, column) - left
        # In doubt, reweight a shift: a wrong guess at new values would break relations that are sound.
        if lead > _NOISE if moved or cause.kind not in ("shift", "category") else lead > -_NOISE:
            cause.moved_along, cause.is_broad = moved, bool(moved)
            if not moved:
                return cause, selected
            cause.kind, cause.scaling = "shift" if cause.scaling else cause.kind, None
            # The same kinds of row may have other values in all of these columns, as when a business grows.
            together = rerecorded
            for other in moved:
                together = repairs.shift_values(together, other, random)
            return cause, together if cause.kind == "shift" and _left_behind(together, column) < left / 2 else selected
    cause.relations = changed_relations(sample, rerecorded, column)
    return cause, rerecorded


def _left_behind(repaired: Sample, column: int) -> float:
    """How much the sides still differ in single columns, and in this column's relations."""
    margins = (repaired.column_gain(other) - _NOISE for other in {*repaired.compared, column})
    return sum(max(gain, 0) for gain in [*margins, *_relation_gains(repaired, column).values()])


def _power_kept(sample: Sample, repaired: Sample) -> float:
    """Thinning the rows lowers every gain by this factor, which is no sign that anything was explained."""
    before, after = (np.bincount(version.current, version.weights, 2).clip(1e-9) for version in (sample, repaired))
    return float((1 / before).sum() / (1 / after).sum())


def _rarer_form(sample: Sample, rule: Rule) -> Rule:
    """New rows above a threshold say more than fewer rows below it."""
    if len(rule) > 1:
        return rule
    column, bins = rule[0]
    other = (Term(column, tuple(sorted(set(range(sample.axes[column].missing)) - set(bins)))),)
    is_same_change = sample.rule_gain(other) >= 0.8 * sample.rule_gain(rule)
    if sample.axes[column].ordered:
        is_rarer = sample.shares(other).min() < sample.shares(rule).min()
    else:
        is_rarer = (len(other[0].bins), sample.shares(other)[0]) < (len(bins), sample.shares(rule)[0])
    return other if is_same_change and is_rarer else rule


def moved_along(sample: Sample, repaired: Sample, own: list[int]) -> list[int]:
    """The columns that differed clearly, and that the repair has brought much closer."""
    gains = {column: sample.column_gain(column) for column in sample.compared if column not in own}
    kept = _power_kept(sample, repaired)
    moved = [c for c, gain in gains.items() if gain > CLEAR and repaired.column_gain(c) < 0.55 * kept * gain]
    return sorted(moved, key=lambda column: -gains[column])


def _joint_counts(sample: Sample, a: int, b: int) -> np.ndarray:
    first, second = (sample.axes[column].coarse[sample.codes[:, column]] for column in (a, b))
    shape = sample.axes[a].coarse[-1] + 1, sample.axes[b].coarse[-1] + 1
    return sample.counts(first * shape[1] + second, shape[0] * shape[1]).reshape(2, *shape)


def association(sample: Sample, a: int, b: int) -> np.ndarray:
    """Per side, how closely two columns go together, from 0 to 1: for normal data, the size of their correlation."""
    strengths = []
    for table in _joint_counts(sample, a, b):
        chance = (np.count_nonzero(table.sum(axis=0)) - 1) * (np.count_nonzero(table.sum(axis=1)) - 1) / 2
        information = max(0.0, table_gain(table) - chance) / max(table.sum(), 1e-9)
        strengths.append(np.sqrt(1 - np.exp(-2 * information)))
    return np.array(strengths)


def _relation_gains(sample: Sample, column: int) -> dict[int, float]:
    """Per other column, how much the pair's table differs beyond what its margins do."""
    gains = {}
    for other in sample.compared:
        if other != column:
            table = _joint_counts(sample, column, other)
            margins = table_gain(table.sum(axis=1)) + table_gain(table.sum(axis=2))
            chance = np.count_nonzero(table.sum(axis=0)) / 2
            gains[other] = (
                (table_gain(table.reshape(2, -1)) - margins) / sample.design_effect - chance - 2 * np.sqrt(chance)
            )
    return gains


def changed_relations(sample: Sample, repaired: Sample, column: int) -> list[int]:
    gains, left = _relation_gains(sample, column), _relation_gains(repaired, column)
    broken = [other for other in gains if max(gains[other], left[other]) > CLEAR]
    return sorted(broken, key=lambda other: -gains[other])


def _relation(sample: Sample, rule: Rule) -> tuple[Cause, Sample]:
    """The column at fault is the one whose relations changed with the most others."""
    gains = {column: _relation_gains(sample, column) for column in columns_of(rule)}
    columns = sorted(gains, key=lambda column: -round(sum(max(gain, 0) for gain in gains[column].values()), 6))
    own = gains[columns[0]]
    relations = sorted((c for c in own if own[c] > CLEAR or c in columns), key=lambda other: -own[other])
    return Cause("relation", rule, columns, relations=relations), sample.without(columns[0])
