"""Turn a cause into a finding, with its shares counted on all rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dsdiff_ops.engines.segments.change import Change
from dsdiff_ops.engines.segments.outcomes.findings import outcome_finding
from dsdiff_ops.engines.segments.rules.diagnosis import Cause, association
from dsdiff_ops.engines.segments.rules.payloads import (
    Infinite,
    LostCategory,
    Missing,
    NewCategory,
    Relation,
    Scale,
    Segment,
    Shift,
)
from dsdiff_ops.model import SIDES, Condition, Finding, Side, Value, matches
from dsdiff_ops.products import pictures
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.coding import Coding, Frames
from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.deduplicate import deduplicate
from dsdiff_ops.stats.subgroups.bins import Term, matching
from dsdiff_ops.stats.subgroups.discovery import rule_weight, value_weight
from dsdiff_ops.stats.subgroups.search import locate

_SAME_AMOUNT = 0.3  # two changes of share that differ by less than this part are one change
_MOST_APART = 3  # more columns with gaps than this are one finding


@dataclass(frozen=True)
class Describer:
    context: Context
    frames: Frames
    coding: Coding
    confirmer: Confirmer  # of the rules

    def finding(self, cause: Cause) -> Finding:
        names = self.coding.names
        columns = [names[column] for column in cause.columns]
        finding = Finding(columns=columns, p_value=cause.p_value, **self.context.counted(self.coding.where(cause.rule)))
        finding = self._with_plainer_rule(finding, cause) if len(columns) == 1 and cause.kind != "outcome" else finding
        change = (
            ("grew" if finding.reference else "new")
            if finding.change > 0
            else "shrank"
            if finding.current
            else "vanished"
        )
        common = {key: [names[column] for column in getattr(cause, key)] for key in ("moved_along", "relations")}
        if cause.kind == "outcome":
            return outcome_finding(self.context, finding).saying(**common)
        if len(columns) == 1 and (finding.current or 0) > 2 * (finding.reference or 0) and not cause.is_broad:
            common["concentrated_in"] = self._concentration(cause)
        payload = self._account(finding, cause, change)
        is_relation = cause.kind == "relation"
        picture = pictures.relation(self.frames, finding.columns[0], names[cause.relations[0]]) if is_relation else None
        return finding.with_payload(payload.but(change=change, **common)).but(picture=picture)

    def _account(self, finding: Finding, cause: Cause, change: str) -> Change:
        name, test = finding.columns[0], finding.where[0]
        if cause.kind == "segment":
            return Segment()
        if cause.kind == "relation":
            strength = association(self.coding.sample, cause.columns[0], cause.relations[0])
            return Relation(association=dict(zip(SIDES, strength, strict=True)))
        if test.op in ("missing", "present"):
            traded = self._traded(name)
            return Missing(**{"filled_with" if finding.change < 0 else "in_place_of": traded})
        if cause.kind == "missing":  # words among the numbers
            return Shift() if finding.reference else NewCategory()
        if cause.kind == "infinite":
            return Infinite()
        if cause.kind == "category":
            kind = {"new": NewCategory, "vanished": LostCategory}.get(change if test.op == "in" else "", Shift)
            new, lost = (self._only_on(side, name) for side in SIDES[::-1])
            return kind(new=new, lost=lost)
        median = {
            side: Value.of(name, _median(table.column(name)), "figure") for side, table in self.context.tables.items()
        }
        payload = Scale(factor=cause.scaling.factor, scaled_share=cause.scaling.share) if cause.scaling else Shift()
        if not cause.scaling and test.op == "in" and (finding.current or 0) > 3 * (finding.reference or 0):
            payload = Shift(value=Value.of(name, test.value[0]))
        return payload.but(median=median)

    def _with_plainer_rule(self, finding: Finding, cause: Cause) -> Finding:
        """One value in place of its bounds, or the gaps that it filled. The plainer rule must pass its own test."""
        name, sample = finding.columns[0], self.confirmer.sample
        if cause.kind == "shift" and (stuck := self._stuck(self.coding.where(cause.rule))):
            distinct = len({*self.frames[0][name], *self.frames[1][name]})
            finding = self._tested(finding, stuck, value_weight(sample, distinct))
        gain = self.frames[1][name].isna().mean() - self.frames[0][name].isna().mean()
        if finding.where[0].op == "present" or (
            abs(finding.change + gain) < _SAME_AMOUNT * abs(gain) and self._traded(name)
        ):
            gaps = (Term(cause.columns[0], (sample.axes[cause.columns[0]].missing,)),)
            finding = self._tested(finding, Condition(column=name, op="missing"), rule_weight(sample, gaps))
        return finding

    def _tested(self, finding: Finding, test: Condition, weight: float) -> Finding:
        counted = self.context.counted([test])
        p_value = self.confirmer.confirm(np.concatenate(self.context.matching(counted["where"], self.frames)), weight)
        return finding.but(p_value=p_value, **counted) if p_value else finding

    def _stuck(self, where: list[Condition]) -> Condition | None:
        """Where the rows that a numeric rule gained all hold one value."""
        before, after = (frame[where[0].column][matches(frame, where)] for frame in self.frames)
        gained = len(after) - len(before) * len(self.frames[1]) / len(self.frames[0])
        is_only = len(where) == 2 and len({*before, *after}) == 1
        if is_only or (gained > 0.7 * len(after) > 0 and after.value_counts().iloc[0] > 0.9 * len(after)):
            return Condition(column=where[0].column, op="in", value=[(after if len(after) else before).mode().iloc[0]])
        return None

    def _traded(self, name: str) -> Value | None:
        """The one value that gained what the column's gaps lost, or that turned into gaps."""
        pair = [frame[name] for frame in self.frames]
        if not (fall := pair[0].isna().mean() - pair[1].isna().mean()) or any(side.isna().all() for side in pair):
            return None
        value, (before, after) = max(
            pictures.category_shares(pair).items(), key=lambda one: (one[1][1] - one[1][0]) * fall
        )
        # Gaps at random thin out a column's commonest value too, but they do not make it go.
        if abs(after - before - fall) >= _SAME_AMOUNT * abs(fall) or (fall < 0 and after > before / 10):
            return None
        (own,) = self.context.grounded([Condition(column=name, op="in", value=[value])])
        return Value.of(name, own.value[0])

    def _only_on(self, side: Side, name: str) -> list[Value]:
        """The categories that are common enough for their absence from the other side to be no accident."""
        counts = {one: table.value_counts(name) for one, table in self.context.tables.items()}
        own = counts.pop(side)
        floor, (other,) = max(self.confirmer.limits.min_change, 8 / min(map(len, self.frames))), counts.values()
        known = {*other.index}
        return Value.each(
            name, (level for level, count in own.items() if count >= floor * own.sum() and level not in known)
        )

    def _concentration(self, cause: Cause) -> Any:
        """A small part of the current data that holds nearly all of the affected rows: where to go and look."""
        sample, limits = self.coding.sample, self.confirmer.limits
        rule = locate(sample.without(cause.columns[0]), sample.current, matching(sample.codes, cause.rule), limits)
        return rule and self.context.grounded(self.coding.where(rule))


def _median(values: pd.Series) -> float | None:
    return float(finite.median()) if len(finite := values[np.isfinite(values)]) else None


def with_gaps_grouped(context: Context, findings: list[Finding]) -> list[Finding]:
    """Every column whose gaps moved is named: beside the one that it moved along with, or in one finding for many."""
    gaps = [
        one
        for one in findings
        if isinstance(one.payload, Missing)
        and one.where[0].op == "missing"
        and not (one.payload.filled_with or one.payload.in_place_of)
    ]

    def together(finding: Finding, first: Finding) -> bool:
        same_way = [one for one in gaps if one.change * first.change > 0]
        return finding in same_way and first in same_way and len(same_way) > _MOST_APART

    def shares(name: str) -> dict[Side, float]:
        return {
            side: (tally := table.tally(name, False)).missing / tally.rows for side, table in context.tables.items()
        }

    def grouped(first: Finding, *others: Finding) -> Finding:
        along = {name: shares(name) for one in (first, *others) for name in one.payload.moved_along}
        also = {one.columns[0]: shares(one.columns[0]) for one in others}
        also |= {name: own for name, own in along.items() if (own["current"] - own["reference"]) / first.change > 0.5}
        also[first.columns[0]] = {side: getattr(first, side) for side in SIDES}
        # The fields of a struct that is missing are no news of their own.
        moves = {name: float(np.ptp([*own.values()])) for name, own in also.items()}
        inner = {
            field: name
            for name in sorted(also, reverse=True)
            for field in context.schema.fields(name)
            if np.isclose(moves[name], moves.get(field, moves[name]), _SAME_AMOUNT)
        }
        if struct := inner.get(first.columns[0]):
            first = first.but(columns=[struct], **context.counted([Condition(column=struct, op="missing")]))
        also = {name: own for name, own in also.items() if name not in (*inner, first.columns[0])}
        first = first.saying(moved_along=[name for name in first.payload.moved_along if name not in (*inner, struct)])
        explains = sum(getattr(one.payload, "explains", 0) or 0 for one in (first, *others))
        return first.but(columns=[*first.columns, *also]).saying(also_in=also, explains=explains) if also else first

    return [grouped(*group) if group[0] in gaps else group[0] for group in deduplicate(findings, together)]
