"""What `segments` does beyond rules when the rows hold text, media or vectors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from dsdiff_ops.engines.segments.budget import OWN_GROUPS, REGIONS
from dsdiff_ops.engines.segments.duplicates.payloads import Duplicates
from dsdiff_ops.engines.segments.outcomes.payloads import OutcomeChange
from dsdiff_ops.engines.segments.rules.payloads import Missing, Scale, Shift
from dsdiff_ops.engines.segments.rules.repairs import reweight
from dsdiff_ops.model import EXAMPLE_ROWS, MEDIA, SIDES, Condition, Finding, Schema, Side, Typical, Value
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.coding import Coding, Frames
from dsdiff_ops.products.content.payloads import Region, SimilarVectors
from dsdiff_ops.products.content.views import group_name, properties_of, vectors_of
from dsdiff_ops.products.profiles import typical
from dsdiff_ops.products.vectors import MOST_ROWS, table_vectors
from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.embeddings.regions import changed_regions
from dsdiff_ops.stats.groups import Group, overlap, said_once
from dsdiff_ops.stats.subgroups.bins import SAME_ROWS
from dsdiff_ops.stats.subgroups.sample import Sample
from dsdiff_ops.stats.subgroups.search import locate

_TOPIC_WEIGHT = 1.25  # see `Group.weight`; set by hand; see benchmarks.text

_APART = 0.8  # in standard deviations: a property that differs by less does not describe a group


def with_gaps_filled(frames: Frames, schema: Schema, random: np.random.Generator) -> Frames:
    """An absent example or cell is one fact, and not a gap in all that is measured on it.

    It borrows a row from both sides pooled."""
    derived = [name for name in schema.derived if name in frames[0]]
    parents = dict.fromkeys(schema.derived[name].property_of for name in derived)
    together = [[name for name in derived if schema.derived[name].property_of == parent] for parent in parents]
    for names in [*map(schema.properties, schema.contents), *together, *([name] for name in derived)]:
        absent = np.concatenate([frame[names].isna().all(axis=1) for frame in frames])
        if not absent.any():
            continue
        pooled = pd.concat([frame[names].astype(object) for frame in frames], ignore_index=True)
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


def without_norms(findings: list[Finding], schema: Schema) -> list[Finding]:
    """Vectors that moved to another region have another norm too."""
    moved = {one.columns[0] for one in findings if isinstance(one.payload, SimilarVectors)}
    norms = {name for name, one in schema.derived.items() if one.measure == "norm" and one.property_of in moved}
    return [one for one in findings if not norms & {*one.columns}]


@dataclass(frozen=True)
class ContentSearch:
    context: Context  # without the properties as columns
    described: Context  # with them
    frames: Frames
    confirmer: Confirmer
    coding: Coding
    vectors: list[str]  # the columns of them that are searched

    @property
    def schema(self) -> Schema:
        return self.described.schema

    @property
    def sample(self) -> Sample:
        return self.confirmer.sample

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
            confirmer = self.confirmer.part(OWN_GROUPS / len(columns))
            found += [(column, group) for group in product.find_groups(self.context, column, rows, confirmer)]
        if embedded := vectors_of(self.context, rows):
            is_text, confirmer = self.schema.modality == "text", self.confirmer.part(REGIONS)
            regions = changed_regions(*embedded, confirmer, self.context.seed, scan=is_text)
            if is_text:  # a topic reads better than a rule on the style that goes with it
                regions = [replace(one, weight=_TOPIC_WEIGHT) if one.kind == "cluster" else one for one in regions]
                # In short texts an added sentence moves the embeddings too, and its quote is the better account.
                quoted = [group for _, group in found if group.kind == "phrase" and group.literal]
                regions = [one for one in regions if not any(min(overlap(one, other)) > SAME_ROWS for other in quoted)]
            found += [(columns[0], group) for group in regions]
        found += [(column, group) for column in self.vectors for group in self._regions_of(column)]
        return [(column, group) for column, group in found if self.confirmer.is_unusual(group.inside, group.known)]

    def _regions_of(self, column: str) -> list[Group]:
        random, confirmer = np.random.default_rng(self.context.seed), self.confirmer.part(REGIONS / len(self.vectors))
        rows = {side: frame.index.to_numpy() for side, frame in zip(SIDES, self.frames, strict=True)}
        drawn = {side: np.sort(random.permutation(own)[:MOST_ROWS]) for side, own in rows.items()}
        if (embedded := table_vectors(self.context, [column], drawn)) is None:
            return []
        known = np.concatenate([np.isin(rows[side], embedded[side].rows) for side in SIDES])
        vectors = np.vstack([embedded[side].vectors for side in SIDES])
        # What a region holds says more than the norm that moves with it.
        return [
            replace(one, weight=one.weight * _TOPIC_WEIGHT)
            for one in changed_regions(vectors, known, confirmer, self.context.seed)
        ]

    def without_boilerplate(self) -> Sample:
        """An added sentence moves many properties a little, and the search would mix those into other causes' rules."""
        sample, totals = self.sample, np.bincount(self.sample.current, self.sample.weights, 2)
        for _, group in self.groups:
            if group.kind == "phrase" and group.literal:
                thinned = reweight(sample, np.where(group.known, group.inside, 2))
                if (np.bincount(sample.current, thinned.weights, 2) >= totals / 2).all():
                    sample = thinned
        return sample

    def merged(self, findings: list[Finding], scores: np.ndarray) -> tuple[list[Finding], list[Group]]:
        """The rules' findings and the groups' in one order, each cause once; and the groups that are said."""
        current, everywhere = self.sample.current, np.ones(len(self.sample.current), dtype=bool)
        rules = [one for one in findings if one.where and not isinstance(one.payload, OutcomeChange)]
        found = self.groups
        groups = [
            Group("rule", np.concatenate(self.described.matching(one.where, self.frames)), everywhere, 0.0)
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
                finding = rules[place].but(rows=best).saying(modality=self.schema.modality)
                # A property has no unit to mix up, and a clip without a pitch is not an absent one.
                if isinstance(finding.payload, (Scale, Missing) if self.schema.modality in MEDIA else Scale):
                    fields = {key: part for key, part in finding.payload if key in finding.payload.model_fields_set}
                    finding = finding.with_payload(Shift(**fields))
            along = [column for other in others if other < len(rules) for column in rules[other].columns]
            along = [*finding.payload.moved_along, *(one for one in along if one not in finding.columns)]
            finding = finding.saying(
                moved_along=list(dict.fromkeys(along)), medians=self._medians([*finding.columns, *along])
            )
            is_cluster = (
                groups[other].kind == "cluster" and min(overlap(group, groups[other])) > 0.4 for other in others
            )
            if not group.literal and group.score is None and any(is_cluster):
                finding = finding.saying(phrases=self._name(group))
            merged.append(finding)
        merged = without_norms(merged, self.schema)
        first = [one for one in findings if isinstance(one.payload, Duplicates)]
        last = [one for one in findings if not any(one is other for other in first + rules)]
        kept = first + merged[: self.confirmer.limits.max_findings] + last
        return kept, [
            groups[place] for place in list(said)[: self.confirmer.limits.max_findings] if place >= len(rules)
        ]

    def _medians(self, names: list[str]) -> dict[str, list[Value]]:
        numbers = [name for name in names if self.schema.columns[name].property_of and self.schema.is_number(name)]
        return {
            name: Value.each(name, (frame[name].dropna().median() for frame in self.frames), "figure")
            for name in numbers
        }

    def _on_properties(self, finding: Finding) -> bool:
        contents = (*self.schema.contents, *self.vectors)
        return all(self.schema.columns[condition.column].property_of in contents for condition in finding.where)

    def _best(self, group: Group, score: np.ndarray | None) -> dict[Side, list[int]]:
        inside, score = group.inside & group.known, np.zeros(len(group.inside)) if score is None else score
        return {
            side: rows[np.argsort(-score[inside & (self.sample.current == place)], kind="stable")][
                :EXAMPLE_ROWS
            ].tolist()
            for place, (side, rows) in enumerate(self._rows(inside).items())
        }

    def _name(self, group: Group) -> list[Value]:
        fuller = self._fuller_side(group)
        inside, outside = group.known & group.inside & fuller, group.known & ~group.inside
        return group_name(self.context, self._rows(inside), self._rows(outside))

    def _finding(self, column: str, group: Group) -> Finding:
        product, payload = properties_of(self.context), group.payload
        if column in self.vectors:
            # Against the rows of their own side, or any other change between the sides would describe them.
            own_side = self._fuller_side(group)
            profile = self._profile(self.context.schema.compared, group, own_side)
            payload = SimilarVectors(modality="table", profile=profile, concentrated_in=self._concentration(group))
        elif product and group.kind in ("cluster", "region"):
            kind = product.cluster if group.kind == "cluster" else Region
            profile = self._profile(self.schema.properties(column), group)
            payload = kind(modality=self.schema.modality, profile=profile, phrases=self._name(group))
        before, after = group.shares(self.sample.current)
        return Finding(
            payload=payload,
            columns=[column],
            reference=before,
            current=after,
            p_value=group.p_value,
            rows=self._best(group, group.score),
            members=self._rows(group.inside & group.known),
        )

    def _fuller_side(self, group: Group) -> np.ndarray:
        """A mask of the side that has the larger share of the group."""
        return self.sample.current == group.rose(self.sample.current)

    def _concentration(self, group: Group) -> list[Condition] | None:
        """A rule on the table's own columns for the rows that moved."""
        sample, fuller = self.sample, self._fuller_side(group)
        own = tuple(column for column in sample.columns if self.coding.names[column] in self.context.schema.features)
        rule = (
            locate(replace(sample, columns=own), group.known & fuller, group.inside, self.confirmer.limits)
            if own
            else None
        )
        return self.described.grounded(self.coding.where(rule)) if rule else None

    def _profile(self, names: list[str], group: Group, among: np.ndarray | bool = True) -> list[Typical]:
        """Those of these columns that set the group's rows apart most."""
        pooled = pd.concat([frame[frame.columns.intersection(names)] for frame in self.frames], ignore_index=True)
        fuller = self._fuller_side(group)
        inside, outside = pooled[group.known & group.inside & fuller], pooled[group.known & ~group.inside & among]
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
