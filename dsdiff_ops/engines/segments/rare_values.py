"""Many rare categories that are new or lost together, which no rule on common values can show."""

from itertools import product

import numpy as np
import pandas as pd

from dsdiff_ops.methods.segments.confirm import event_p_value
from dsdiff_ops.methods.segments.explain import BUDGET
from dsdiff_ops.methods.segments.sample import Limits, Sample
from dsdiff_ops.model import SIDES, Condition, Finding
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.coding import Frames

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
