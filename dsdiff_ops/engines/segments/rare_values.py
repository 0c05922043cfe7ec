"""Many rare categories that are new or lost together, which no rule on common values can show."""

from itertools import product

import numpy as np
import pandas as pd

from dsdiff_ops.data.rules import matches
from dsdiff_ops.engines.segments.rules.causes import BUDGET
from dsdiff_ops.model import SIDES, Condition, Finding
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.coding import Frames
from dsdiff_ops.stats.subgroups.discovery import event_p_value
from dsdiff_ops.stats.subgroups.sample import Limits, Sample

_MOST_LISTED_VALUES = 2_000


def find_one_sided_values(
    context: Context, frames: Frames, sample: Sample, names: list[str], limits: Limits
) -> list[Finding]:
    """Half of one side says which values it has; its other half says how often another value turns up anyway."""
    findings = []
    for name, (has, lacks) in product(names, (SIDES, SIDES[::-1])):
        values = pd.concat([frame[name].astype(object) for frame in frames])
        lacking = sample.current == (lacks == "current")
        known = lacking & sample.half
        unseen = (values.notna() & ~values.isin(values[known])).to_numpy()
        shares = np.array([unseen[~known & side].mean() for side in (lacking, ~lacking)])
        p_value = event_p_value(sample, unseen, ~known, rose=has == "current") * 2 * len(names) / BUDGET["unseen"]
        if p_value > limits.alpha or not limits.sizeable(*shares):
            continue
        counts = {side: table.value_counts(name) for side, table in context.tables.items()}
        if own := counts[has].index.difference(counts[lacks].index, sort=False).tolist():
            where = [Condition(column=name, op="in", value=own[:_MOST_LISTED_VALUES])]
            finding = Finding(
                kind="new_category" if has == "current" else "lost_category",
                columns=[name],
                where=where,
                reference=context.tables["reference"].share(where),
                current=context.tables["current"].share(where),
                p_value=p_value,
                rows={side: table.examples(where) for side, table in context.tables.items()},
                decides=True,
            )
            findings.append(finding)
    # Values that were respelt are both new and lost, and one finding says so.
    new = {finding.columns[0]: finding for finding in findings if finding.kind == "new_category"}
    for lost in [finding for finding in findings if finding.kind == "lost_category" and finding.columns[0] in new]:
        new[lost.columns[0]].detail["lost"] = lost.where[0].value
        findings.remove(lost)
    return findings


def new_values_that_moved_along(
    context: Context, frames: Frames, sample: Sample, findings: list[Finding], limits: Limits
) -> list[Finding]:
    """A column that moved along is searched no further. A new value in it, mostly in other rows, is its own news."""
    named = {name for finding in findings for name in finding.columns}
    along = {name for finding in findings for name in finding.detail.get("moved_along", ())} - named
    categories = [name for name in context.schema.features if name in along and not context.schema.is_number(name)]
    if not categories:
        return []
    risen = [one for one in findings if one.where and (one.current or 0) > (one.reference or 0)]
    said = np.any([np.zeros(len(frames[1]), dtype=bool), *(matches(frames[1], one.where) for one in risen)], axis=0)
    found = find_one_sided_values(context, frames, sample, categories, limits)
    rows = [(one, matches(frames[1], one.where)) for one in found if one.kind == "new_category"]
    return [one for one, inside in rows if said[inside].sum() < 0.5 * inside.sum()]
