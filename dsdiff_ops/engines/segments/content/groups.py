"""What `segments` does beyond rules when the rows hold text or media."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dsdiff_ops.data.rules import matches
from dsdiff_ops.engines.segments.rules.repairs import reweight
from dsdiff_ops.engines.segments.variation import TimeWindows
from dsdiff_ops.model import EXAMPLE_ROWS, SIDES, Finding, Schema, Side
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.coding import Frames
from dsdiff_ops.products.content.views import group_name, properties_of, vectors_of
from dsdiff_ops.products.profiles import typical
from dsdiff_ops.stats.embeddings.regions import changed_regions
from dsdiff_ops.stats.groups import Group, Trial, overlap, said_once
from dsdiff_ops.stats.subgroups.sample import Limits, Sample

# Shares of alpha. What is left goes to the rules and the other tests of a table.
OWN_GROUPS = 0.25
_REGIONS = 0.3
_TOPIC_WEIGHT = 1.25
_SAME_TEXTS = 0.6
_APART = 0.8  # in standard deviations: a property that differs by less does not describe a group


def table_share(schema: Schema) -> float:
    """The share of alpha for the tests that a plain table has too."""
    return 1 - OWN_GROUPS * bool(schema.contents) - _REGIONS * (schema.modality != "table")


def with_gaps_filled(frames: Frames, schema: Schema, random: np.random.Generator) -> Frames:
    """An absent example is one fact, and not a gap in each property. It borrows a row from both sides pooled."""
    for column in schema.contents:
        names = schema.properties(column)
        pooled = pd.concat([frame[names].astype(object) for frame in frames], ignore_index=True)
        absent = pooled.isna().all(axis=1).to_numpy()
        if not absent.any():
            continue
        source = np.arange(len(pooled))
        if not absent.all():
            source[absent] = random.choice(np.flatnonzero(~absent), absent.sum())
        filled = [
            pooled.iloc[rows].astype({name: float if schema.is_number(name) else "category" for name in names})
            for rows in np.split(source, [len(frames[0])])
        ]
        before, after = (frame.assign(**part.set_axis(frame.index)) for frame, part in zip(frames, filled, strict=True))
        frames = before, after
    return frames


@dataclass(frozen=True)
class ContentSearch:
    context: Context  # without the properties as columns
    schema: Schema  # with them
    frames: Frames
    sample: Sample
    limits: Limits
    windows: TimeWindows | None

    def _rows(self, chosen: np.ndarray) -> dict[Side, np.ndarray]:
        parts = np.split(chosen, [len(self.frames[0])])
        return {side: frame.index.to_numpy()[at] for side, frame, at in zip(SIDES, self.frames, parts, strict=True)}

    @cached_property
    def groups(self) -> list[tuple[str, Group]]:
        """Confirmed groups, each with its content column."""
        product, columns, found = properties_of(self.context), self.schema.contents, []
        rows = self._rows(np.ones(len(self.sample.current), dtype=bool))
        for column in columns if product else ():
            assert product is not None
            trial = Trial(self.sample, self.limits, OWN_GROUPS / len(columns))
            found += [(column, group) for group in product.find_groups(self.context, column, rows, trial)]
        if embedded := vectors_of(self.context, rows):
            is_text, trial = self.schema.modality == "text", Trial(self.sample, self.limits, _REGIONS)
            regions = changed_regions(*embedded, trial, self.context.seed, scan=is_text)
            if is_text:  # a topic reads better than a rule on the style that goes with it
                regions = [replace(one, weight=_TOPIC_WEIGHT) if one.kind == "cluster" else one for one in regions]
                # In short texts an added sentence moves the embeddings too, and its quote is the better account.
                quoted = [group for _, group in found if group.kind == "phrase" and group.literal]
                regions = [
                    one for one in regions if not any(min(overlap(one, other)) > _SAME_TEXTS for other in quoted)
                ]
            found += [(columns[0], group) for group in regions]
        return [(column, group) for column, group in found if not self._is_ordinary(group)]

    def without_boilerplate(self) -> Sample:
        """An added sentence moves many properties a little, and the search would mix those into other causes' rules."""
        sample, totals = self.sample, np.bincount(self.sample.current, self.sample.weights, 2)
        for _, group in self.groups:
            if group.kind == "phrase" and group.literal:
                thinned = reweight(sample, np.where(group.known, group.inside, 2))
                if (np.bincount(sample.current, thinned.weights, 2) >= totals / 2).all():
                    sample = thinned
        return sample

    def _is_ordinary(self, group: Group) -> bool:
        """Whether the reference's own windows of time differ as much."""
        if self.windows is None:
            return False
        rows = group.known & ~self.sample.current & (self.windows.window >= 0)
        window = self.windows.window[rows]
        sizes = np.bincount(window)
        shares = np.bincount(window, group.inside[rows])[sizes > 0] / sizes[sizes > 0]
        before, after = group.shares(self.sample.current)
        return bool(abs(after - before) <= self.windows.margin * np.abs(shares - before).max(initial=0))

    def merged(self, findings: list[Finding], scores: np.ndarray) -> tuple[list[Finding], list[Group]]:
        """The rules' findings and the groups' in one order, each cause once; and the groups that are said."""
        current, everywhere = self.sample.current, np.ones(len(self.sample.current), dtype=bool)
        rules = [one for one in findings if one.where and one.kind != "outcome"]
        found = self.groups
        groups = [
            Group("rule", np.concatenate([matches(frame, one.where) for frame in self.frames]), everywhere, 0.0)
            for one in rules
        ]
        # A column of the user's own, or a gap, is a fact whatever goes with it.
        groups = [
            replace(group, literal=not self._on_properties(one)) for group, one in zip(groups, rules, strict=True)
        ]
        groups += [group for _, group in found]
        said = said_once(groups, current, settled=len(rules))
        merged = []
        for place, others in said.items():
            group = groups[place]
            if place >= len(rules):
                finding = self._finding(found[place - len(rules)][0], group)
            elif group.literal:
                finding = rules[place]
            else:
                best = self._best(group, scores if group.rose(current) else -scores)
                kind = (
                    "shift" if rules[place].kind == "scale" else rules[place].kind
                )  # a property has no unit to mix up
                finding = rules[place].model_copy(update={"rows": best, "kind": kind})
                finding.detail["modality"] = self.schema.modality
            along = [column for other in others if other < len(rules) for column in rules[other].columns]
            along = [*finding.detail.get("moved_along", ()), *(one for one in along if one not in finding.columns)]
            finding.detail["moved_along"] = list(dict.fromkeys(along))
            if medians := self._medians([*finding.columns, *along]):
                finding.detail["medians"] = medians
            is_cluster = (
                groups[other].kind == "cluster" and min(overlap(group, groups[other])) > 0.4 for other in others
            )
            if not group.literal and group.score is None and any(is_cluster):
                finding.detail.update(self._name(group))
            merged.append(finding)
        first = [one for one in findings if one.kind == "duplicates"]
        last = [one for one in findings if not any(one is other for other in first + rules)]
        kept = first + merged[: self.limits.max_findings] + last
        return kept, [groups[place] for place in list(said)[: self.limits.max_findings] if place >= len(rules)]

    def _medians(self, names: list[str]) -> dict[str, list[float]]:
        numbers = [name for name in names if self.schema.columns[name].property_of and self.schema.is_number(name)]
        return {name: [float(frame[name].median()) for frame in self.frames] for name in numbers}

    def _on_properties(self, finding: Finding) -> bool:
        return all(self.schema.columns[condition.column].property_of for condition in finding.where)

    def _best(self, group: Group, score: np.ndarray | None) -> dict[Side, list[int]]:
        inside, score = group.inside & group.known, np.zeros(len(group.inside)) if score is None else score
        return {
            side: rows[np.argsort(-score[inside & (self.sample.current == place)], kind="stable")][
                :EXAMPLE_ROWS
            ].tolist()
            for place, (side, rows) in enumerate(self._rows(inside).items())
        }

    def _name(self, group: Group) -> dict[str, Any]:
        fuller = self.sample.current == group.rose(self.sample.current)
        inside, outside = group.known & group.inside & fuller, group.known & ~group.inside
        return group_name(self.context, self._rows(inside), self._rows(outside))

    def _finding(self, column: str, group: Group) -> Finding:
        product, kind, detail = properties_of(self.context), group.kind, dict(group.detail)
        assert product is not None
        if kind in ("cluster", "region"):
            detail |= {"profile": self._profile(column, group)} | self._name(group)
            kind = product.group_kind if kind == "cluster" else kind
        before, after = group.shares(self.sample.current)
        return Finding(
            kind=kind,
            columns=[column],
            reference=before,
            current=after,
            p_value=group.p_value,
            rows=self._best(group, group.score),
            decides=True,
            detail=detail | {"modality": self.schema.modality},
        )

    def _profile(self, column: str, group: Group) -> list[dict[str, Any]]:
        """The properties that set the group's rows apart most."""
        pooled = pd.concat([frame[self.schema.properties(column)] for frame in self.frames], ignore_index=True)
        fuller = self.sample.current == group.rose(self.sample.current)
        inside, outside = pooled[group.known & group.inside & fuller], pooled[group.known & ~group.inside]
        gaps = {}
        for name in pooled if len(inside) and len(outside) else ():
            a, b = inside[name], outside[name]
            if not self.schema.is_number(name):
                commonest = a.mode().iloc[0] if a.notna().any() else None
                a, b = a == commonest, b == commonest
            gaps[name] = np.nan_to_num(abs(a.mean() - b.mean()) / max(np.sqrt((a.var() + b.var()) / 2), 1e-9))
        return [
            typical(inside[name]) for name in sorted(gaps, key=lambda name: -gaps[name])[:2] if gaps[name] >= _APART
        ]
