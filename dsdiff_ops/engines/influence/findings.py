"""The engine's findings, as structured values."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from dsdiff_ops.engines.influence.attribution import Attribution, Removal
from dsdiff_ops.engines.influence.leaks import determinations
from dsdiff_ops.engines.influence.payloads import ImportanceGap, InfluentialRows, Leak
from dsdiff_ops.engines.influence.short_rule import short_rule
from dsdiff_ops.model import SIDES, Condition, Finding, Side
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.importances.labels import as_numbers, thinned
from dsdiff_ops.products.importances.product import FittedImportances
from dsdiff_ops.products.importances.thresholds import answers_to, opposite
from dsdiff_ops.products.profiles import leading
from dsdiff_ops.stats.draws import rows_within
from dsdiff_ops.stats.thresholds import roundest

if TYPE_CHECKING:
    import pandas as pd

_MOST_NAMED = 3
_GIVES_AWAY = 0.9  # a convention: nine tenths of the label's variance
_LEAK_CELLS, _FEWEST_LEAK_ROWS, _LEAK_ROWS = 500_000, 2_000, 5_000
_MOST_CLASSES_TRIED = 10


def comparison(
    attribution: Attribution,
    gap: float,
    chance: float,
    *,
    beyond_chance: bool,
    clear: dict[str, bool],
    flat: list[Side],
) -> dict[str, Any]:
    """What the first finding says whether or not it has rows."""
    importances = attribution.importances
    before, after = (
        dict(zip(importances.columns, importances.per_column(importances.fits[side].overall), strict=True))
        for side in SIDES
    )
    # By threshold, as the gap is: a column can keep its weight while its cut moves.
    moved = dict(
        zip(
            importances.columns, np.sqrt(importances.per_column(attribution.gap**2 * attribution.firmness)), strict=True
        )
    )
    gross = dict(zip(importances.columns, importances.per_column(np.abs(attribution.gap)), strict=True))
    cuts_moved = {
        name: bool(abs(after[name] - before[name]) < gross[name] / 2) and not clear.get(name) for name in gross
    }
    changed = [name for name in leading(moved, floor=0.25) if moved[name] > 0]
    if clear:  # beside these, a column whose thresholds only traded importance is no news
        sure = leading({name: moved[name] for name in clear}, floor=0.1)
        changed = [*sure, *(name for name in changed if name not in clear and not cuts_moved[name])][:_MOST_NAMED]
    return {
        "target": attribution.context.schema.target,
        "side": attribution.side,
        "model": importances.recipe.model,
        "beyond_chance": beyond_chance,
        "gap": gap,
        "gap_by_chance": chance,
        "beyond_chance_alone": list(clear),
        "flat": flat,
        "changes": [
            {
                "column": name,
                "reference": before[name],
                "current": after[name],
                "cuts_moved": cuts_moved[name],
            }
            for name in changed
        ],
    }


def without_rows(shared: dict[str, Any], same: bool) -> Finding:
    gap = ImportanceGap(**shared, same=same)
    return Finding(payload=gap, columns=[] if same or len(gap.flat) == 2 else [one.column for one in gap.changes])


def influential_rows(attribution: Attribution, shared: dict[str, Any], removal: Removal, at_random: Removal) -> Finding:
    where, matching = _describe(attribution, removal.chosen, removal.segment)
    lowest = attribution.scores[removal.chosen[-1]]
    payload = InfluentialRows(
        **shared,
        count=len(removal.chosen),
        matching=matching,
        alignment=removal.alignment,
        alignment_random=at_random.alignment,
        labels_changed=bool(removal.segment),
        unlisted_ties=0 if removal.segment else np.sum(np.delete(attribution.scores, removal.chosen) == lowest),
    )
    columns = list(dict.fromkeys([test.column for test in where] or [one.column for one in payload.changes]))
    rows = {attribution.side: attribution.trimmed.rows[removal.chosen], attribution.other: []}
    return Finding(
        payload=payload, columns=columns, **(attribution.context.counted(where) if where else {}) | {"rows": rows}
    )


def _describe(attribution: Attribution, chosen: np.ndarray, segment: list[Condition]) -> tuple[list[Condition], int]:
    """A short rule for the chosen rows, and how many of them it fits."""
    importances, trimmed = attribution.importances, attribution.trimmed
    # A column that matters on neither side would only describe which of many like rows made the cut.
    weights = np.max([np.abs(importances.per_column(fit.overall)) for fit in importances.fits.values()], axis=0)
    mattering = leading(dict(zip(importances.columns, weights, strict=True)), len(weights), floor=0.03)
    thresholds = [test for test in importances.thresholds if test.column in mattering]
    tests = [*(segment or [*thresholds, *map(opposite, thresholds)]), *_label_tests(attribution, chosen)]
    frame = attribution.context.tables[attribution.side].take({test.column for test in tests}, trimmed.rows)
    answers = answers_to(tests, frame)
    rule = short_rule(answers, np.isin(np.arange(len(frame)), chosen))
    where = [_plainest(tests[place], frame[tests[place].column]) for place in rule]
    return where, int(answers[chosen][:, rule].all(axis=1).sum())


def _plainest(test: Condition, cells: pd.Series) -> Condition:
    """With one value left, name it: "is true" for "is not false"."""
    if test.op != "not in":
        return test
    left = [level for level in cells.dropna().unique().tolist() if level not in test.value]
    return Condition(column=test.column, op="in", value=left) if len(left) == 1 else test


def _label_tests(attribution: Attribution, chosen: np.ndarray) -> list[Condition]:
    labels = attribution.trimmed.labels
    target = str(labels.name)
    if not attribution.context.schema.is_number(target):
        counts = labels.iloc[chosen].value_counts(sort=False).sort_values(ascending=False, kind="stable")
        return [Condition(column=target, op="in", value=[label]) for label in counts.index[:_MOST_CLASSES_TRIED]]
    edges = np.unique(np.quantile(labels, [0.01, 0.03, *np.linspace(0.1, 0.9, 9), 0.97, 0.99], method="nearest"))
    cuts = [roundest(float(low), float(high)) for low, high in pairwise(edges)]
    return [Condition(column=target, op=op, value=cut) for cut in cuts for op in ("<=", ">")]


def leaks(context: Context, importances: FittedImportances) -> list[Finding]:
    """The columns from which the label can be read off, on either side."""
    strengths: dict[str, dict[Side, float]] = {name: {} for name in context.schema.features}
    limit = rows_within(_LEAK_CELLS, len(strengths), _FEWEST_LEAK_ROWS, _LEAK_ROWS)
    for side in SIDES:
        labels = thinned(importances.sides[side].labels, limit, context.seed)
        frame = context.tables[side].take(context.schema.features, labels.index)
        columns = (
            np.asarray(cells if context.schema.is_number(name) else cells.cat.codes) for name, cells in frame.items()
        )
        for name, strength in zip(frame, determinations(columns, as_numbers(labels), context.seed), strict=True):
            strengths[name][side] = strength
    return [
        Finding(payload=Leak(target=context.schema.target, sides=sides, strength=both), columns=[name])
        for name, both in strengths.items()
        if (sides := [side for side in SIDES if both[side] >= _GIVES_AWAY])
    ]
