"""The `dependence` findings, and the `invented_mode` of rows that break a rule of the real data."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from dsdiff_ops.model import Finding, Value
from dsdiff_ops.model.series import DAY
from dsdiff_ops.products import pictures
from dsdiff_ops.stats.deduplicate import uncovered
from dsdiff_ops.synthetic.failure import OverLimit, members
from dsdiff_ops.synthetic.fidelity.correlations import MOST_LOST, Correlations, lost_overall, pair_limits, rank_scores
from dsdiff_ops.synthetic.fidelity.dates import dated
from dsdiff_ops.synthetic.fidelity.invariants import Invariant, find_invariants
from dsdiff_ops.synthetic.fidelity.payloads import (
    BrokenChoice,
    BrokenLookup,
    BrokenOrder,
    BrokenSum,
    ChangedPair,
    LostRelations,
)
from dsdiff_ops.synthetic.fidelity.samples import Samples
from dsdiff_ops.synthetic.limits import Measured, excess_share

_MOST_ROWS = 20_000
_MOST_LEVELS = 12
_MOST_FOLDED, _MOST_TIED = 200, 0.25
_FEWEST_PEOPLE = 15
_MOST_FINDINGS = 3
_BROKEN: dict[str, type[OverLimit]] = {
    "order": BrokenOrder,
    "sum": BrokenSum,
    "lookup": BrokenLookup,
    "one": BrokenChoice,
    "at most one": BrokenChoice,
}


@dataclass(frozen=True)
class _Features:
    described: list[dict[str, Any]]  # per feature: its column, and the category or the form that it stands for
    scores: list[np.ndarray]  # real, synthetic and perhaps holdout
    rows: list[np.ndarray]  # their places in the samples
    people: list[np.ndarray | None]

    @classmethod
    def of(cls, samples: Samples) -> "_Features":
        frames = samples.frames
        rows = [samples.random.permutation(len(frame))[:_MOST_ROWS] for frame in frames]
        people = [None if own is None else own[chosen] for own, chosen in zip(samples.people, rows, strict=True)]
        described, columns = [], []
        for name in samples.described.schema.compared:
            sides = [frame[name].iloc[chosen] for frame, chosen in zip(frames, rows, strict=True)]
            forms: list[tuple[dict[str, Any], list[Any]]] = [({"form": "missing"}, [side.isna() for side in sides])]
            if sides[0].dtype == float:
                forms.append(({"form": "number"}, [side.fillna(side.median()).fillna(0) for side in sides]))
            else:
                levels = sides[0].value_counts().index[: _MOST_LEVELS if sides[0].nunique() > 2 else 1]
                forms += [
                    ({"form": "is", "value": Value.of(name, one)}, [side.isin([one]) for side in sides])
                    for one in levels
                ]
            for form, values in forms:
                if all(map(_varies, values[:2], people)):
                    described.append({"column": name} | form)
                    columns.append(values)
        folded = np.array([place for place, values in enumerate(columns) if _has_a_middle(values[0])], dtype=int)
        folded = folded[: 0 if len(folded) > _MOST_FOLDED else None]
        described += [described[place] | {"form": "extreme"} for place in folded]
        scores = [rank_scores(np.column_stack(side).astype(float), folded) for side in zip(*columns, strict=True)]
        return cls(described, scores, rows, people)


def _has_a_middle(values: pd.Series) -> bool:
    """Where many rows tie, which ranks are extreme depends on the luck of how many lie below them."""
    shares = values.value_counts(normalize=True)
    return len(shares) > 20 and shares.iloc[0] < _MOST_TIED


def _varies(values: pd.Series, people: np.ndarray | None) -> bool:
    """Whether enough people have another value than its commonest."""
    if people is None:
        return len(values) - values.value_counts().max() >= _FEWEST_PEOPLE
    usual = values.value_counts().idxmax()
    return len(np.unique(people[values != usual])) >= _FEWEST_PEOPLE


def relation_findings(samples: Samples) -> tuple[list[Finding], float]:
    """One finding per column at the centre of changed relations; and the largest change in any correlation."""
    features, rules = _Features.of(samples), samples.rules
    names, owners = np.unique([one["column"] for one in features.described], return_inverse=True)
    if len(names) < 2:
        return [], 0.0
    real, synthetic, *held = map(Correlations.of, features.scores, features.people)
    pairs = owners[:, None] != owners
    level = rules.level / (pairs.sum() / 2)
    limits, natural = pair_limits(real, synthetic, held[0] if held else None, rules.tolerances.dependence, level)
    change = np.abs(synthetic.values - real.values) * pairs

    def finding(a: int, b: int, measured: Measured, kind: type[ChangedPair], others: list[str]) -> Finding:
        first, second = features.described[a], features.described[b]
        lean = np.sign(real.values[a, b] - synthetic.values[a, b])
        masks = [np.zeros(len(frame), dtype=bool) for frame in (samples.real, samples.synthetic)]
        for mask, scores, rows, sign in zip(masks, features.scores, features.rows, (lean, -lean), strict=False):
            mask[rows[np.argsort(-sign * scores[:, a] * scores[:, b])[: max(20, len(rows) // 100)]]] = True
        correlation = {"reference": real.values[a, b], "current": synthetic.values[a, b]}
        return measured.finding(
            kind,
            {"between": [first, second], "correlation": correlation, "relations": others}
            | ({"of_the_target": True} if first["column"] == samples.described.schema.target else {}),
            columns=[first["column"], second["column"]],
            rows=samples.rows(*masks),
            picture=pictures.relation((samples.real, samples.synthetic), first["column"], second["column"]),
        )

    a, b = (int(at) for at in np.unravel_index((change / limits).argmax(), change.shape))
    samples.ledger.enter(ChangedPair, Measured(change[a, b], limits[a, b], natural[a, b]), *names[owners[[a, b]]])
    findings: list[Finding] = []
    excess = (change - limits).clip(0)
    while excess.any() and len(findings) < _MOST_FINDINGS:
        own = owners == _centre(excess, owners, names == samples.described.schema.target)
        a, b = (int(at) for at in np.unravel_index((excess * own[:, None]).argmax(), excess.shape))
        partners = np.argsort(-excess[own].max(axis=0), kind="stable")[: np.count_nonzero(excess[own].max(axis=0))]
        others = [str(name) for name in dict.fromkeys(names[owners[partners]]) if name != names[owners[b]]]
        findings.append(finding(a, b, Measured(change[a, b], limits[a, b], natural[a, b]), ChangedPair, others))
        excess[own], excess[:, own] = 0, 0
    lost = lost_overall(features.scores, features.people, pairs, rules.level)
    lost = lost and replace(lost, limit=max(lost.limit, MOST_LOST, 2 * rules.tolerances.dependence))
    if lost and samples.ledger.enter(LostRelations, lost).fails:
        a, b = (int(at) for at in np.unravel_index((change * np.abs(real.values)).argmax(), change.shape))
        if len(findings) != 1:  # no single column is at fault
            findings = [finding(a, b, lost, LostRelations, [])]
    return findings, float(change.max())


def _centre(excess: np.ndarray, owners: np.ndarray, is_target: np.ndarray) -> int:
    """The column with the most changed relations. Of two that are tied, the target is the one made from the other."""
    by_column = np.zeros((len(is_target), len(is_target)))
    first, second = np.nonzero(excess)
    np.maximum.at(by_column, (owners[first], owners[second]), excess[first, second])
    return int((by_column.sum(axis=1) * (1 + is_target / 100)).argmax())


def broken_rules(samples: Samples) -> list[Finding]:
    schema = samples.described.schema
    own = [name for name in schema.compared if not schema.columns[name].property_of]
    rules = find_invariants(samples.real[own], samples.real_people)
    findings = _broken(samples, samples.all_synthetic(own), rules, {})
    # A date may lie on the day of a timestamp, though its midnight comes before that.
    known: list[tuple[str, ...]] = []
    for dates, whole in filter(None, (dated(samples, step) for step in (1e-3, DAY))):
        rules = find_invariants(dates.real, dates.real_people)
        orders = [rule for rule in rules if rule.form == "order" and rule.columns not in known]
        findings += _broken(dates, whole, orders, {"dates": True})
        known += [rule.columns for rule in orders]
    return findings


def _broken(samples: Samples, whole: pd.DataFrame, rules: list[Invariant], own: dict[str, Any]) -> list[Finding]:
    real, failed = np.zeros(len(samples.real), dtype=bool), []
    for rule in rules:
        rows, tolerance = rule.broken(samples.synthetic), samples.rules.tolerances.invented_mode
        measured = Measured(0.0, tolerance, 0.0)
        if rows.any():
            tolerance += rule.broken(samples.yardstick).mean()
            # The rule was picked, from among many, for holding in the real rows.
            tests = max(len(whole.columns) ** 2, len(rules))
            measured = excess_share(rows, real, tolerance, samples.rules.level, tests, samples.effect(real, rows))
        failed += [(rows, rule, measured)] * samples.ledger.enter(_BROKEN[rule.form], measured, *rule.columns).fails
    said = uncovered(sorted(failed, key=lambda one: -one[0].sum()), lambda one: one[0], 0.7)
    return [
        measured.finding(
            _BROKEN[rule.form],
            own | ({"may_be_none": True} if rule.form == "at most one" else {}),
            columns=rule.columns,
            reference=0.0,
            current=rows.mean(),
            rows=samples.rows(real, rows),
            members=members(rule.broken(whole)),
        )
        for rows, rule, measured in islice(said, _MOST_FINDINGS)
    ]
