"""Missing values and new categories that are too rare for a sample to confirm, tested on all rows."""

import numpy as np

from dsdiff_ops.data.profile import FEW_NUMBERS, MOST_COUNTED_VALUES
from dsdiff_ops.data.window import Tally
from dsdiff_ops.engines.segments.budget import TABLE
from dsdiff_ops.engines.segments.rules.payloads import Missing, NewCategory
from dsdiff_ops.model import SIDES, Condition, Finding, Payload
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.coding import Frames, watched_for_gaps
from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.deduplicate import deduplicate
from dsdiff_ops.stats.two_sample import share_rose_p_value

_SURE_ROWS = 200  # a fault in more rows of the sample than this is the search's to find


def find_rare_faults(context: Context, frames: Frames, said: list[Finding], confirmer: Confirmer) -> list[Finding]:
    """Nothing is chosen before it is tested: each p-value is multiplied by the number of columns and of values."""
    limits, schema, tables = confirmer.limits, context.schema, [context.tables[side] for side in SIDES]
    unseen = max(table.rows / len(frame) for table, frame in zip(tables, frames, strict=True))
    largest = _SURE_ROWS / min(map(len, frames))
    if unseen == 1 or limits.min_change >= largest:
        return []
    clump = confirmer.sample.design_effect * (
        unseen if schema.group else 1
    )  # a group has that many more rows outside the sample
    names, findings = schema.compared + watched_for_gaps(schema), list[Finding]()
    for name in names:
        earlier = [one for one in said if name in (*one.columns, *one.payload.moved_along)]
        is_coded = name in schema.compared and (
            not schema.is_number(name) or (not earlier and frames[0][name].nunique() <= FEW_NUMBERS)
        )
        before, after = (table.tally(name, is_coded) for table in tables)
        found = [] if name == schema.target else [_gaps(name, before, after, clump, bool(earlier))]
        for finding in filter(None, [*found, _new_values(name, before, after, clump, earlier)]):
            shares = np.array([finding.reference, finding.current])
            p_value = confirmer.adjusted(finding.p_value or 0, TABLE["rare"] / (2 * len(names)))
            is_news = not any(one.kind == finding.kind == "missing" for one in earlier)
            if is_news and p_value and limits.sizeable(*shares) and np.ptp(shares) < 2 * largest:
                counted = context.counted(finding.where)  # its shares stay those of all rows
                findings.append(finding.but(p_value=p_value, where=counted["where"], rows=counted["rows"]))
    # A failed join empties several columns in the same rows.
    groups = deduplicate(
        findings, lambda one, first: (one.kind, one.current, one.rows) == (first.kind, first.current, first.rows)
    )
    return [first.saying(moved_along=[one.columns[0] for one in others]) for first, *others in groups]


def _gaps(name: str, before: Tally, after: Tally, clump: float, varies: bool) -> Finding | None:
    """Where another change can move the share of gaps, only gaps in a column that had none count."""
    if not after.missing or (varies and before.missing):
        return None
    counts = (int(count / clump) for count in (before.missing, before.rows, after.missing, after.rows))
    where = [Condition(column=name, op="missing")]
    return _finding(
        Missing(), where, before.missing / before.rows, after.missing / after.rows, share_rose_p_value(*counts)
    )


def _new_values(name: str, before: Tally, after: Tally, clump: float, earlier: list[Finding]) -> Finding | None:
    if before.values is None or after.values is None or len(before.values) == MOST_COUNTED_VALUES:
        return None
    known = {*before.values.index[before.values > 0]}
    known |= {value for one in earlier for test in one.where if test.op == "in" for value in test.value}
    new = after.values[[value not in known for value in after.values.index]]
    rows, counts = np.array([before.rows, after.rows]) // clump, new.to_numpy() // clump
    # The chance that all rows with a value fall on the current side, for any of the column's values.
    chances = np.array([share_rose_p_value(0, rows[0], count, rows[1]) for count in counts]) * (len(known) + len(new))
    if not len(sure := new[chances < 1e-6]):
        return None
    values = [int(one) if isinstance(one, float) and one.is_integer() else one for one in sure.index.tolist()]
    where = [Condition(column=name, op="in", value=values)]
    return _finding(NewCategory(), where, 0.0, sure.sum() / after.rows, float(chances.min()))


def _finding(payload: Payload, where: list[Condition], before: float, after: float, p_value: float) -> Finding:
    figures = {"reference": before, "current": after, "p_value": p_value}
    return Finding(payload=payload, columns=[where[0].column], where=where, **figures)
