"""Many rare categories that are new or lost together, which no rule on common values can show."""

from itertools import product

import numpy as np
import pandas as pd

from dsdiff_ops.engines.segments.budget import TABLE
from dsdiff_ops.engines.segments.rules.payloads import LostCategory, NewCategory
from dsdiff_ops.model import SIDES, Condition, Finding, Value, matches
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.coding import Frames
from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.deduplicate import deduplicate

_MOST_LISTED_VALUES = 2_000


def find_one_sided_values(context: Context, frames: Frames, confirmer: Confirmer, names: list[str]) -> list[Finding]:
    """Half of one side says which values it has; its other half says how often another value turns up anyway."""
    findings, sample = [], confirmer.sample
    for name, (has, lacks) in product(names, (SIDES, SIDES[::-1])):
        values = pd.concat([frame[name].astype(object) for frame in frames])
        lacking = sample.current == (lacks == "current")
        known = lacking & sample.half
        unseen = (values.notna() & ~values.isin(values[known])).to_numpy()
        if not (p_value := confirmer.confirm(unseen, TABLE["unseen"] / (2 * len(names)), ~known, has == "current")):
            continue
        counts = {side: table.value_counts(name) for side, table in context.tables.items()}
        if own := counts[has].index.difference(counts[lacks].index, sort=False).tolist():
            where = [Condition(column=name, op="in", value=own[:_MOST_LISTED_VALUES])]
            payload = NewCategory() if has == "current" else LostCategory()
            findings.append(Finding(payload=payload, columns=[name], p_value=p_value, **context.counted(where)))
    # Values that were respelt are both new and lost, and one finding says so.
    groups = deduplicate(reversed(findings), lambda lost, new: lost.columns == new.columns)[::-1]
    return [
        new.saying(lost=Value.each(new.columns[0], lost[0].where[0].value)) if lost else new for new, *lost in groups
    ]


def new_values_that_moved_along(
    context: Context, frames: Frames, confirmer: Confirmer, findings: list[Finding]
) -> list[Finding]:
    """A column that moved along is searched no further. A new value in it, mostly in other rows, is its own news."""
    named = {name for finding in findings for name in finding.columns}
    along = {name for finding in findings for name in finding.payload.moved_along} - named
    categories = [name for name in context.schema.features if name in along and not context.schema.is_number(name)]
    if not categories:
        return []
    risen = [one for one in findings if one.where and one.change > 0]
    said = np.any(
        [np.zeros(len(frames[1]), dtype=bool), *(context.matching(one.where, frames)[1] for one in risen)], axis=0
    )
    found = find_one_sided_values(context, frames, confirmer, categories)
    rows = [(one, matches(frames[1], one.where)) for one in found if isinstance(one.payload, NewCategory)]
    return [one for one, inside in rows if said[inside].sum() < 0.5 * inside.sum()]
