"""Two faults that no rule on common values can show: duplicated rows, and many rare values that are all new."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dsdiff_ops.methods.segments.confirm import event_p_value
from dsdiff_ops.methods.segments.duplicates import compare_repeats, repeats_earlier
from dsdiff_ops.methods.segments.explain import BUDGET
from dsdiff_ops.methods.segments.sample import Limits, Sample
from dsdiff_ops.model import EXAMPLE_ROWS, SIDES, Condition, Finding
from dsdiff_ops.products.base import Context

_MOST_LISTED_VALUES = 2_000


@dataclass(frozen=True)
class Duplication:
    finding: Finding
    keys: list[np.ndarray]  # per side, a number per row that copies share
    repeated: np.ndarray  # per current row


def find_duplicates(context: Context, limits: Limits, random: np.random.Generator) -> Duplication | None:
    """First whole rows; then rows apart from their ids, which a second load may have issued anew."""
    schema = context.schema
    shared = [name for name, column in schema.columns.items() if len(column.names) == 2 and column.kind != "skip"]
    shared = sorted(name for name in shared if name != schema.target or schema.fully_labelled)
    without_ids = [name for name in shared if schema.columns[name].kind != "id" or name == schema.group]
    for names in filter(None, [shared, without_ids if without_ids != shared else []]):
        keys = [context.tables[side].row_keys(names) for side in SIDES]
        repeats = compare_repeats(keys[0], keys[1], random)
        p_value = 2 * repeats.p_value / BUDGET["duplicates"]
        if p_value <= limits.alpha and limits.sizeable(*np.array(repeats.rates)):
            repeated = [repeats_earlier(side) for side in keys]
            finding = Finding(
                kind="duplicates",
                reference=repeated[0].mean(),
                current=repeated[1].mean(),
                p_value=p_value,
                rows={side: _copies(keys[place], repeated[place]) for place, side in enumerate(SIDES)},
                decides=True,
                detail={"same_ids": names == shared, "at_equal_size": dict(zip(SIDES, repeats.rates, strict=True))},
            )
            return Duplication(finding, keys, repeated[1])
    return None


def _copies(keys: np.ndarray, repeated: np.ndarray) -> list[int]:
    """Each copy, followed by the row that it repeats."""
    copies = np.flatnonzero(repeated)[: EXAMPLE_ROWS // 2]
    return list(dict.fromkeys(int(row) for copy in copies for row in (copy, np.argmax(keys == keys[copy]))))


def find_unseen_values(
    context: Context, frames: tuple[pd.DataFrame, pd.DataFrame], sample: Sample, names: list[str], limits: Limits
) -> list[Finding]:
    """Half of the reference says what is known; its other half says how often an unknown value turns up anyway."""
    findings = []
    for name in names:
        values = pd.concat([frame[name].astype(object) for frame in frames])
        known = ~sample.current & sample.half
        unseen = (values.notna() & ~values.isin(values[known])).to_numpy()
        shares = np.array([unseen[~known & side].mean() for side in (~sample.current, sample.current)])
        p_value = event_p_value(sample, unseen, ~known, rose=True) * len(names) / BUDGET["unseen"]
        counts = [context.tables[side].value_counts(name) for side in SIDES]
        new = counts[1].index.difference(counts[0].index, sort=False).tolist()
        if new and p_value <= limits.alpha and limits.sizeable(*shares):
            where = [Condition(column=name, op="in", value=new[:_MOST_LISTED_VALUES])]
            findings.append(
                Finding(
                    kind="new_category",
                    columns=[name],
                    where=where,
                    reference=0.0,
                    current=context.tables["current"].share(where),
                    p_value=p_value,
                    rows={"reference": [], "current": context.tables["current"].examples(where)},
                    decides=True,
                )
            )
    return findings
