"""Duplicated rows: the finding, and how the search allows for them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dsdiff_ops.data.window import Window
from dsdiff_ops.engines.segments.budget import TABLE
from dsdiff_ops.engines.segments.duplicates.payloads import Duplicates
from dsdiff_ops.engines.segments.duplicates.rates import (
    DISTINCT_BELOW,
    compare_counted_repeats,
    compare_repeats,
    repeats_earlier,
)
from dsdiff_ops.engines.segments.rules.payloads import Segment
from dsdiff_ops.model import EXAMPLE_ROWS, SIDES, Finding, matches
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.coding import Coding, Frames
from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.subgroups.bins import columns_of
from dsdiff_ops.stats.subgroups.discovery import confirm_rule
from dsdiff_ops.stats.subgroups.sample import Sample
from dsdiff_ops.stats.subgroups.search import locate


@dataclass(frozen=True)
class Duplication:
    finding: Finding
    keys: list[pd.Series]  # per side and position, a number that copies share

    @property
    def rows_are_distinct(self) -> bool:
        """Whether equal rows are rare enough in the reference to be taken for copies."""
        return (self.finding.reference or 0) < DISTINCT_BELOW

    def allowed_for(
        self, context: Context, frames: Frames, coding: Coding, confirmer: Confirmer
    ) -> tuple[Finding, Sample]:
        """The finding, and a sample on which the search is fair: copies taken for independent rows confirm any rule."""
        sample, keys = coding.sample, self.keys[1].loc[frames[1].index].to_numpy()
        rows = np.flatnonzero(sample.current)
        if not self.rows_are_distinct:  # copies cannot be told from rows that are equal by chance, so pair them up
            first, second = rows[np.argsort(keys, kind="stable")][: len(rows) // 2 * 2].reshape(-1, 2).T
            return self.finding, _joined(sample, second, first)
        is_copy = repeats_earlier(keys) & ~self._repeats_on(0, keys)
        among, copied = sample.current.copy(), sample.current.copy()
        among[rows], copied[rows] = ~repeats_earlier(keys) & ~self._repeats_on(0, keys), self._repeats_on(1, keys)
        rule = locate(sample, among, copied, confirmer.limits)
        # The rule's own claim is that the copied rows lie inside it.
        by_copying = confirmer.on(replace(sample, current=copied, weights=among * 1.0)).part(TABLE["duplicates"])
        if rule is None or not (p_value := confirm_rule(by_copying, rule)):
            _, first, original = np.unique(keys, return_index=True, return_inverse=True)
            return self.finding, _joined(sample, rows[is_copy], rows[first[original]][is_copy])
        # Copies that all lie in one segment are said as that segment's growth.
        where = coding.where(rule)
        weights = 1.0 - np.concatenate([self.keys[0].loc[frames[0].index].duplicated(), repeats_earlier(keys)])
        payload = Segment(change="grew", copies=is_copy[matches(frames[1], where)].mean())
        columns = [coding.names[column] for column in columns_of(rule)]
        return Finding(
            payload=payload, columns=columns, p_value=max(p_value, self.finding.p_value or 0), **context.counted(where)
        ), replace(sample, weights=weights)

    def _repeats_on(self, side: int, keys: np.ndarray) -> np.ndarray:
        return np.isin(keys, self.keys[side][self.keys[side].duplicated()])


def _joined(sample: Sample, copies: np.ndarray, originals: np.ndarray) -> Sample:
    unit, half = sample.unit.copy(), sample.half.copy()
    unit[copies], half[copies] = unit[originals], half[originals]
    return replace(sample, unit=unit, half=half)


def find_duplicates(context: Context, confirmer: Confirmer, random: np.random.Generator) -> Duplication | None:
    identities = context.schema.row_identities
    for names in identities:
        if _excess_of_repeats(context, names, confirmer, random) is None:
            continue
        varied = [name for name in names if not _lost_variety(context, name)]
        if found := _excess_of_repeats(context, varied, confirmer, random):
            return replace(found, finding=found.finding.saying(same_ids=names == identities[0]))
    return None


def _excess_of_repeats(
    context: Context, names: list[str], confirmer: Confirmer, random: np.random.Generator
) -> Duplication | None:
    if not names:
        return None
    tables = [context.tables[side] for side in SIDES]
    keys = [pd.Series(table.row_keys(names), table.held) for table in tables]
    before, after = (side.to_numpy() for side in keys)
    rows, counted = [table.rows for table in tables], _counted_repeats(tables, names)
    if counted:
        repeats = compare_counted_repeats(before, after, counted, rows)
    else:  # a sample parts copies, so the current side may not be sampled more densely than the reference
        repeats = compare_repeats(before, after, random, most=round(rows[1] * len(before) / rows[0]))
    p_value = confirmer.adjusted(repeats.p_value, TABLE["duplicates"] / 2)  # with the ids, and without
    if not p_value or not confirmer.limits.sizeable(*repeats.rates):
        return None
    shares = counted or [repeats_earlier(side).mean() for side in (before, after)]
    finding = Finding(
        payload=Duplicates(),
        reference=shares[0],
        current=shares[1],
        p_value=p_value,
        rows={side: _copies(own) for side, own in zip(SIDES, keys, strict=True)},
    )
    return Duplication(finding, keys)


def _counted_repeats(tables: list[Window], names: list[str]) -> list[float] | None:
    """Where a side is sampled, each side's share of all rows that repeat, if `prepare` counted it."""
    if not any(table.is_sampled for table in tables):
        return None
    shares = [1 - count / table.rows for table in tables if (count := table.distinct_rows(names))]
    return shares if len(shares) == len(tables) else None


def _lost_variety(context: Context, name: str) -> bool:
    """A column that went missing or got stuck makes rows equal that are no copies."""
    if context.schema.columns[name].kind == "time":
        return False
    gaps, matching = [], []
    for table in context.tables.values():
        cells = table.column(name)
        counts = cells.value_counts().to_numpy(dtype=float)
        gaps.append(1 - counts.sum() / len(cells))
        matching.append(counts @ (counts - 1) / len(cells) ** 2)  # the chance that two rows hold the same value
    slack = 0.003 + 3 / len(cells)  # the copies themselves add about one match per row
    return bool(gaps[1] > gaps[0] + 0.01 or matching[1] > min(1.5 * matching[0], (1 + matching[0]) / 2) + slack)


def _copies(keys: pd.Series) -> list[int]:
    """Each copy, followed by the row that it repeats."""
    copies = keys[keys.duplicated()].iloc[: EXAMPLE_ROWS // 2]
    return list(dict.fromkeys(int(row) for copy, key in copies.items() for row in (copy, keys.eq(key).idxmax())))
