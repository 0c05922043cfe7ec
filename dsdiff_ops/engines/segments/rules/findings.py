"""Turn a cause into a finding, with its shares counted on all rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dsdiff_ops.data.rules import matches
from dsdiff_ops.engines.segments.rules.diagnosis import Cause, association
from dsdiff_ops.model import EXAMPLE_ROWS, SIDES, Condition, Finding
from dsdiff_ops.products import pictures
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.coding import Coding, Frames
from dsdiff_ops.stats.subgroups.bins import matching
from dsdiff_ops.stats.subgroups.sample import Limits
from dsdiff_ops.stats.subgroups.search import locate

_ALMOST_NONE = 0.03  # of the other side's share


@dataclass(frozen=True)
class Describer:
    context: Context
    frames: Frames
    coding: Coding
    limits: Limits

    def finding(self, cause: Cause) -> Finding:
        names, tables = self.coding.names, self.context.tables
        where = self._plainer(self.coding.where(cause.rule), cause)
        columns = [names[column] for column in cause.columns]
        before, after = (tables[side].share(where) for side in SIDES)
        change = "grew" if after > before else "shrank"
        if min(before, after) <= min(_ALMOST_NONE * max(before, after), 0.002):
            change = "new" if after > before else "vanished"
        fields: dict[str, Any] = {
            "kind": cause.kind,
            "columns": columns,
            "where": where,
            "reference": before,
            "current": after,
            "rows": {side: tables[side].examples(where) for side in SIDES},
        }
        detail: dict[str, Any] = {
            "change": change,
            "moved_along": [names[column] for column in cause.moved_along],
            "relations": [names[column] for column in cause.relations],
        }
        if cause.kind in ("shift", "scale"):
            self._number(cause, fields, detail)
        elif cause.kind == "category":
            self._category(fields, detail)
        elif cause.kind == "relation":
            strength = association(self.coding.sample, cause.columns[0], cause.relations[0])
            detail["association"] = dict(zip(SIDES, strength, strict=True))
            fields["picture"] = pictures.relation(self.frames, columns[0], detail["relations"][0])
        elif cause.kind == "outcome":
            self._outcome(fields, detail)
        if len(columns) == 1 and cause.kind != "outcome" and after > 2 * before and not cause.is_broad:
            detail["concentrated_in"] = self._concentration(cause)
        return Finding(**fields, p_value=cause.p_value, decides=True, detail=detail)

    def _pair(self, name: str) -> pictures.Pair:
        return [frame[name] for frame in self.frames]

    def _number(self, cause: Cause, fields: dict[str, Any], detail: dict[str, Any]) -> None:
        pair = self._pair(fields["columns"][0])
        detail["median"] = {side: _median(values) for side, values in zip(SIDES, pair, strict=True)}
        fields["picture"] = pictures.distribution(pair, "The column on both sides")
        if cause.scaling:
            detail |= {"factor": cause.scaling.factor, "scaled_share": cause.scaling.share}
        elif fields["where"][0].op == "in" and fields["current"] > 3 * fields["reference"]:
            detail["value"] = fields["where"][0].value[0]

    def _plainer(self, where: list[Condition], cause: Cause) -> list[Condition]:
        """Where the rows that a numeric rule gained all hold one value, name the value in place of its bounds."""
        if cause.kind != "shift" or where[0].op not in ("<=", ">"):
            return where
        before, after = (frame[where[0].column][matches(frame, where)] for frame in self.frames)
        counts = after.value_counts()
        gained = len(after) - len(before) * len(self.frames[1]) / len(self.frames[0])
        is_only = len(where) == 2 and len({*before, *after}) == 1
        if not is_only and not (gained > 0.7 * len(after) > 0 and counts.iloc[0] > 0.9 * len(after)):
            return where
        value = float((after if len(after) else before).mode().iloc[0])
        return [Condition(column=where[0].column, op="in", value=[int(value) if value.is_integer() else value])]

    def _category(self, fields: dict[str, Any], detail: dict[str, Any]) -> None:
        (name,) = fields["columns"]
        fields["picture"] = pictures.distribution(self._pair(name), "The categories that moved most")
        shares = pictures.category_shares(self._pair(name))
        # Common enough that its absence from the other side is no accident.
        floor = max(self.limits.min_change, 8 / min(map(len, self.frames)))
        detail["new"] = [level for level, (before, after) in shares.items() if after >= floor and not before]
        detail["lost"] = [level for level, (before, after) in shares.items() if before >= floor and not after]
        kinds = {"new": "new_category", "vanished": "lost_category"}
        fields["kind"] = kinds.get(detail["change"], "shift") if fields["where"][0].op == "in" else "shift"

    def _outcome(self, fields: dict[str, Any], detail: dict[str, Any]) -> None:
        target = self.context.schema.target
        assert target is not None
        labels = [frame[target][matches(frame, fields["where"])].dropna() for frame in self.frames]
        picture = pictures.distribution(labels, "The outcome in these rows")
        fields["picture"] = picture.model_copy(update={"axis": f"share of these rows, by {target}"})
        fields["columns"] = fields["columns"] or [target]
        del detail["change"]
        if self.context.schema.is_number(target):
            figures = [side[np.isfinite(side)].mean() for side in labels]
            ranked = [side.sort_values(ascending=bool(figures[1] < figures[0]), kind="stable") for side in labels]
            detail |= {"target": target, "mean": dict(zip(SIDES, figures, strict=True))}
            detail["deviation"] = {side: values.std() for side, values in zip(SIDES, labels, strict=True)}
        else:
            rates = pictures.category_shares(labels)
            label = max(rates, key=lambda level: rates[level][1] - rates[level][0])
            risen = label
            if len(rates) == 2 and min(rates[label]) > 0.5:  # people track the rarer of two labels
                label = next(level for level in rates if level != risen)
            ranked = [labels[0][labels[0] != risen], labels[1][labels[1] == risen]]
            detail |= {"target": target, "label": label, "rate": dict(zip(SIDES, rates[label], strict=True))}
        fields["rows"] = {
            side: best.index.union(rest.index, sort=False)[:EXAMPLE_ROWS]
            for side, best, rest in zip(SIDES, ranked, labels, strict=True)
        }

    def _concentration(self, cause: Cause) -> list[dict[str, Any]] | None:
        """A small part of the current data that holds nearly all of the affected rows: where to go and look."""
        sample = self.coding.sample
        rule = locate(sample.without(cause.columns[0]), sample.current, matching(sample.codes, cause.rule), self.limits)
        return [condition.model_dump() for condition in self.coding.where(rule)] if rule else None


def _median(values: pd.Series) -> float | None:
    finite = values[np.isfinite(values)]
    return float(np.quantile(finite, 0.5, method="nearest")) if len(finite) else None
