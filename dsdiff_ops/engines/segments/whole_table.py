"""Two faults that no rule on common values can show: duplicated rows, and many rare values that are all new."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dsdiff_ops.data.rules import matches
from dsdiff_ops.engines.segments.coding import Coding, Frames
from dsdiff_ops.methods.segments.confirm import event_p_value
from dsdiff_ops.methods.segments.duplicates import compare_repeats, repeats_earlier
from dsdiff_ops.methods.segments.explain import BUDGET
from dsdiff_ops.methods.segments.sample import Limits, Sample
from dsdiff_ops.methods.segments.search import locate
from dsdiff_ops.model import EXAMPLE_ROWS, SIDES, Condition, Finding
from dsdiff_ops.products.base import Context

_MOST_LISTED_VALUES = 2_000


@dataclass(frozen=True)
class Duplication:
    finding: Finding
    keys: list[np.ndarray]  # per side, a number per row that copies share

    @property
    def rows_are_distinct(self) -> bool:
        """Whether equal rows are rare enough in the reference to be taken for copies."""
        return bool(self.finding.detail["at_equal_size"]["reference"] < 0.2)

    def taken_out(self, sample: Sample, frames: Frames) -> Sample:
        """With copies in both halves, the held-out half would confirm any rule."""
        if self.rows_are_distinct:
            repeated = [repeats_earlier(keys[frame.index]) for keys, frame in zip(self.keys, frames, strict=True)]
            return replace(sample, weights=sample.weights * ~np.concatenate(repeated))
        # Copies cannot be told from rows that are equal by chance, so equal rows are taken as pairs.
        keys = self.keys[1][frames[1].index]
        unit, half = sample.unit.copy(), sample.half.copy()
        rows = np.flatnonzero(sample.current)[np.argsort(keys, kind="stable")]
        first, second = rows[: len(rows) // 2 * 2].reshape(-1, 2).T
        unit[second], half[second] = unit[first], half[first]
        return replace(sample, unit=unit, half=half, inflation=2 * sample.inflation)

    def located(self, context: Context, frames: Frames, coding: Coding, limits: Limits) -> Finding:
        """Copies that all lie in one segment are said as that segment's growth."""
        keys, sample = self.keys[1][frames[1].index], coding.sample
        usual = np.isin(keys, self.keys[0][repeats_earlier(self.keys[0])])
        among, copied = sample.current.copy(), sample.current.copy()
        among[sample.current] = ~repeats_earlier(keys) & ~usual
        copied[sample.current] = np.isin(keys, self.keys[1][repeats_earlier(self.keys[1])])
        if not self.rows_are_distinct or (rule := locate(sample, among, copied, limits)) is None:
            return self.finding
        where = coding.where(rule)
        update = {
            "kind": "segment",
            "columns": list(dict.fromkeys(condition.column for condition in where)),
            "where": where,
            "rows": {side: table.examples(where) for side, table in context.tables.items()},
            "detail": {"change": "grew", "copies": float(repeats_earlier(keys[matches(frames[1], where)]).mean())},
        }
        return self.finding.model_copy(update=update | {str(side): context.tables[side].share(where) for side in SIDES})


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
        if p_value <= limits.alpha and limits.sizeable(*repeats.own_rates):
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
            return Duplication(finding, keys)
    return None


def _copies(keys: np.ndarray, repeated: np.ndarray) -> list[int]:
    """Each copy, followed by the row that it repeats."""
    copies = np.flatnonzero(repeated)[: EXAMPLE_ROWS // 2]
    return list(dict.fromkeys(int(row) for copy in copies for row in (copy, np.argmax(keys == keys[copy]))))


def find_unseen_values(
    context: Context, frames: Frames, sample: Sample, names: list[str], limits: Limits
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
