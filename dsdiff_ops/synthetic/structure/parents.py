"""The `dependence` between a parent's columns and what its children are like."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm

from dsdiff_ops.model import EXAMPLE_ROWS, Finding, Value
from dsdiff_ops.products.base import Context
from dsdiff_ops.stats.draws import drawn
from dsdiff_ops.synthetic.fidelity.correlations import MOST_LOST, Correlations, pair_limits, rank_scores
from dsdiff_ops.synthetic.ledger import Ledger
from dsdiff_ops.synthetic.limits import Measured
from dsdiff_ops.synthetic.people import design_effect, folds_of, parent_rows, people_of, sets_of
from dsdiff_ops.synthetic.structure.cardinality import private_parents
from dsdiff_ops.synthetic.structure.payloads import ChangedParentPair, LostParents

_MOST_PARENTS = 20_000
_FEWEST_PARENTS = 20
_PARENT_LEVELS, _CHILD_LEVELS = 12, 250
_MOST_FEATURES = 500
_FOLDS = 10
_RIDGE = 3.0  # times the number of parents; the features are many, and each tells little
_MORE_ALPHA = 4  # parents are few, and this check alone sees weak relations
_NONE = np.zeros(0, dtype=int)


def _features(context: Context, levels: int) -> list[dict[str, Any]]:
    """Numbers, and each column's commonest categories."""
    schema, real = context.schema, context.tables["reference"]
    names = [name for name in schema.compared if name not in context.rules.intended]
    found: list[dict[str, Any]] = [{"column": name, "form": "number"} for name in names if schema.is_number(name)]
    counts = {name: real.value_counts(name).index[:levels] for name in names if not schema.is_number(name)}
    flags = [
        (at, name, level)
        for name, own in counts.items()
        for at, level in enumerate(own[: 1 if len(own) == 2 else None])
    ]
    found += [
        {"column": name, "form": "is", "value": Value.of(name, level)}
        for _, name, level in sorted(flags, key=lambda one: one[0])
    ]
    return found[:_MOST_FEATURES]


def _values(cells: pd.Series, feature: dict[str, Any]) -> np.ndarray:
    if feature["form"] == "is":
        return cells.isin([feature["value"].raw]).to_numpy()
    return cells.rank(pct=True).fillna(0.5).to_numpy()


@dataclass(frozen=True)
class _Families:
    """Of the parents that have children: their own features, and the number and the means of their children's."""

    parents: np.ndarray
    children: np.ndarray
    people: np.ndarray | None
    first_child: np.ndarray


def _families(context: Context, column: str, described: list[list[dict[str, Any]]]) -> Iterator[_Families]:
    for own, side in sets_of(context):
        parent, rows = own.parents[column], parent_rows(own, side, column) + 1
        found, first, counts = np.unique(rows, return_index=True, return_counts=True)
        chosen = drawn(np.flatnonzero(found), _MOST_PARENTS, context.seed)
        kept, people = found[chosen] - 1, people_of(parent, side)
        theirs = [_values(parent.tables[side].column(one["column"]), one)[kept] for one in described[0]]
        sums = [
            np.bincount(rows, _values(own.tables[side].column(one["column"]), one))[kept + 1] for one in described[1]
        ]
        children = np.column_stack([counts[chosen], *(one / counts[chosen] for one in sums)])
        yield _Families(np.column_stack(theirs), children, None if people is None else people[kept], first[chosen])


def _lost(sets: list[_Families], level: float) -> Measured | None:
    """The part of what the children tell of their parent that is lost. None if they tell nothing.

    A ridge regression learns it from the real parents, and scores each of them in a fold that it has not seen.
    """
    from sklearn.linear_model import Ridge

    ends = np.cumsum([len(one.parents) for one in sets])[:-1]
    parents, children = (
        [
            own - own.mean(axis=0)
            for own in np.split(rank_scores(np.vstack([getattr(one, key) for one in sets]), _NONE), ends)
        ]
        for key in ("parents", "children")
    )
    labels, features = (np.vstack([own[0], *own[2:]]) for own in (parents, children))
    folds = np.concatenate([folds_of(one.people, len(one.parents), _FOLDS) for one in (sets[0], *sets[2:])])
    real, synthetic = np.zeros(len(labels)), np.zeros(len(parents[1]))
    for fold in np.unique(folds):
        held = folds == fold
        model = Ridge(alpha=_RIDGE * len(labels)).fit(features[~held], labels[~held])
        real[held] = (model.predict(features[held]).reshape(-1, labels.shape[1]) * labels[held]).sum(axis=1)
        synthetic += (model.predict(children[1]).reshape(-1, labels.shape[1]) * parents[1]).sum(axis=1) * held.mean()
    if real.mean() <= 0:
        return None
    effect = design_effect((real[: len(parents[0])], sets[0].people), (synthetic, sets[1].people))
    # A real parent is both scored and learned from, which doubles its variance at most.
    spread = max(synthetic.var(), real.var() * (len(synthetic) < len(real) / 4))
    error = np.sqrt(effect * (2 * real.var() / len(real) + spread / len(synthetic))) / real.mean()
    return Measured(float(1 - synthetic.mean() / real.mean()), float(max(MOST_LOST, norm.isf(level) * error)), 0.0)


def parent_findings(context: Context, ledger: Ledger) -> Iterator[Finding]:
    rules = context.rules
    for column in private_parents(context):
        parent = context.parents[column]
        assert parent.keys is not None
        described = [_features(parent, _PARENT_LEVELS), _features(context, _CHILD_LEVELS)]
        sets = [*_families(context, column, described)] if described[0] else []
        if not sets or min(len(one.parents) for one in sets[:2]) < _FEWEST_PARENTS:
            ledger.not_checked.append(
                f"Its relations with {parent.keys.name}, which has too few parents or no column to compare."
            )
            continue
        sets, count = sets[:2] + [one for one in sets[2:] if len(one.parents) >= _FEWEST_PARENTS], len(described[0])
        scores = [rank_scores(np.hstack([one.parents, one.children]), _NONE) for one in sets]
        real, synthetic, *held = (Correlations.of(own, one.people) for own, one in zip(scores, sets, strict=True))
        level = rules.level / (count * sets[0].children.shape[1])
        limits, natural = pair_limits(real, synthetic, next(iter(held), None), rules.tolerances.dependence, level)
        varies = np.logical_and(*(_varies(own) for own in scores[:2]))
        change = (np.abs(synthetic.values - real.values) * np.outer(varies, varies))[:count, count:]
        a, b = np.unravel_index((change / limits[:count, count:]).argmax(), change.shape)
        checks: dict[type[ChangedParentPair], Measured] = {}
        lost = _lost(sets, _MORE_ALPHA * rules.level)
        if lost is None or lost.limit >= 1:
            ledger.not_checked.append(f"Weak relations with {parent.keys.name}: too few parents show them.")
        if lost:
            checks[LostParents] = Measured(lost.value, max(lost.limit, 2 * rules.tolerances.dependence), 0.0)
        checks[ChangedParentPair] = Measured(change[a, b], limits[a, count + b], natural[a, count + b])
        for kind in [kind for kind, one in checks.items() if ledger.enter(kind, one, column).fails][:1]:
            if kind is LostParents:
                # Among so many pairs the strongest is luck, unless the holdout has it too.
                strength = (real.values * (held[0] if held else real).values).clip(0)[:count, count:]
                a, b = np.unravel_index((change * strength**2).argmax(), change.shape)
            of_children = [None, *described[1]][b]
            own = {"parent": parent.keys.name, "of_parent": described[0][a], "of_children": of_children}
            own["correlation"] = {"reference": real.values[a, count + b], "current": synthetic.values[a, count + b]}
            odd = np.argsort(np.sign(real.values[a, count + b]) * scores[1][:, a] * scores[1][:, count + b])
            rows = {"reference": [], "current": sets[1].first_child[odd[:EXAMPLE_ROWS]]}
            yield checks[kind].finding(
                kind, own, columns=[column, *([of_children["column"]] if of_children else [])], rows=rows
            )


def _varies(scores: np.ndarray) -> np.ndarray:
    """In enough rows for a correlation to mean something."""
    return (scores != np.median(scores, axis=0)).sum(axis=0) >= _FEWEST_PARENTS / 2
