"""Describe the outcome in the rows of a confirmed rule."""

import numpy as np

from dsdiff_ops.engines.segments.outcomes.payloads import OutcomeChange
from dsdiff_ops.model import EXAMPLE_ROWS, SIDES, Finding, Value
from dsdiff_ops.products import pictures
from dsdiff_ops.products.base import Context


def outcome_finding(context: Context, finding: Finding) -> Finding:
    target = context.schema.target
    assert target is not None
    labels = [table.column(target)[table.matching(finding.where)].dropna() for table in context.tables.values()]
    picture = pictures.distribution(labels, "The outcome in these rows")
    if context.schema.is_number(target):
        means, spreads = (
            {
                side: Value.of(target, own[np.isfinite(own)].agg(how), "figure")
                for side, own in zip(SIDES, labels, strict=True)
            }
            for how in ("mean", "std")
        )
        payload, fell = (
            OutcomeChange(target=target, mean=means, deviation=spreads),
            means["current"].amount < means["reference"].amount,
        )
        ranked = [side.sort_values(ascending=fell, kind="stable") for side in labels]
    else:
        rates = pictures.category_shares(labels)
        label = risen = max(rates, key=lambda level: rates[level][1] - rates[level][0])
        if len(rates) == 2 and min(rates[label]) > 0.5:  # people track the rarer of two labels
            label = next(level for level in rates if level != risen)
        payload = OutcomeChange(
            target=target, label=Value.of(target, label), rate=dict(zip(SIDES, rates[label], strict=True))
        )
        ranked = [labels[0][labels[0] != risen], labels[1][labels[1] == risen]]
    rows = {
        side: best.index.union(rest.index, sort=False)[:EXAMPLE_ROWS]
        for side, best, rest in zip(SIDES, ranked, labels, strict=True)
    }
    return finding.with_payload(payload).but(columns=finding.columns or [target], rows=rows, picture=picture)
