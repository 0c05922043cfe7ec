"""The `missing_mode` and `invented_mode` findings: kinds of row that one set has and the other lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dsdiff_ops.model import EXAMPLE_ROWS, SIDES, Condition, Finding, Side, matches
from dsdiff_ops.products import pictures
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.coding import Coding, code_frames
from dsdiff_ops.products.content.base import Embedded
from dsdiff_ops.products.content.views import embeddings_of, group_name
from dsdiff_ops.products.vectors import table_vectors
from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.embeddings.regions import changed_regions
from dsdiff_ops.stats.subgroups.bins import columns_of, matching
from dsdiff_ops.stats.subgroups.classifier import fit_domain_classifier
from dsdiff_ops.stats.subgroups.discovery import best_confirmed
from dsdiff_ops.stats.subgroups.objectives import ShareChange
from dsdiff_ops.stats.subgroups.sample import Limits, Sample, split_in_halves, with_design_effect
from dsdiff_ops.stats.subgroups.search import locate
from dsdiff_ops.synthetic.fidelity.columns import ColumnCheck
from dsdiff_ops.synthetic.fidelity.payloads import (
    Distribution,
    FarRows,
    InventedCluster,
    InventedRows,
    MissingCluster,
    MissingRows,
    Precision,
    Separable,
)
from dsdiff_ops.synthetic.fidelity.samples import Samples
from dsdiff_ops.synthetic.intended import judged_rows
from dsdiff_ops.synthetic.limits import Measured, excess_share
from dsdiff_ops.synthetic.people import design_effect, people_of

_MOST_PER_KIND = 3
_MOST_ROUNDS = 6
_UNREAL_RATIO = 10  # a kind of row is invented if real rows have it this much more rarely
_FAR = 1.25  # times the distance within which 99% of real rows have a real neighbour


def _embedded(context: Context) -> dict[Side, Embedded] | None:
    return embeddings_of(context) or table_vectors(context, context.schema.vectors)


def _units(people: Sequence[np.ndarray | None], rows: int) -> np.ndarray:
    """For the real rows and then the synthetic ones."""
    if people[0] is None or people[1] is None:
        return np.arange(rows)
    return np.unique(np.concatenate([2 * people[0], 2 * people[1] + 1]), return_inverse=True)[1]


@dataclass(frozen=True)
class Modes:
    samples: Samples
    coding: Coding
    sample: Sample

    @classmethod
    def of(cls, samples: Samples) -> "Modes":
        frames, schema = (samples.real, samples.synthetic), samples.described.schema
        coding = code_frames(frames, schema, _units(samples.people[:2], sum(map(len, frames))), samples.random)
        compared = tuple(place for place, name in enumerate(coding.names) if name in schema.compared)
        return cls(samples, coding, with_design_effect(replace(coding.sample, columns=compared, target=None)))

    def _limits(self, invented: bool) -> Limits:
        allowed = self.samples.rules.tolerances
        size = allowed.invented_mode if invented else allowed.smallest_mode * allowed.missing_mode
        ratio = _UNREAL_RATIO if invented else 1 / max(1 - allowed.missing_mode, 1e-6)
        return Limits(2 * self.samples.rules.level, size, ratio)

    def told_from(self, marginal: list[Finding]) -> tuple[list[Finding], list[Finding], list[Finding]]:
        """The marginal findings that no missing kind of row accounts for, the missing kinds, and the invented."""
        missing = [*self._by_rule(marginal, invented=False)]
        invented = [*self._by_rule(marginal, invented=True)]
        regions = [*self._by_region()]
        # For text and media a cluster is the truer account; its properties only go with it.
        missing = [one for one in regions if one.kind == "missing_mode"] or missing
        invented = [one for one in regions if one.kind == "invented_mode"] or invented or [*self._far(marginal)]
        gone = [one.where for one in missing if one.where]
        return [one for one in marginal if not gone or self._outlives(one, gone)], missing, invented

    def _outlives(self, marginal: Finding, rules: list[list[Condition]]) -> bool:
        if not isinstance(marginal.payload, Distribution):
            return True
        kept = [~np.any([matches(frame, where) for where in rules], axis=0) for frame in self.samples.frames]
        return ColumnCheck.of(self.samples.among(kept), marginal.columns[0]).distribution().fails

    def _by_rule(self, marginal: list[Finding], invented: bool) -> Iterator[Finding]:
        limits, found = self._limits(invented), 0
        sample = self.sample if invented else replace(self.sample, current=~self.sample.current)
        kind, enter = InventedRows if invented else MissingRows, self.samples.ledger.enter
        enter(kind, Measured(0.0, getattr(self.samples.rules.tolerances, kind.kind), 0.0))  # until a rule is confirmed
        for _ in range(_MOST_ROUNDS):
            if found == _MOST_PER_KIND or not sample.columns or np.bincount(sample.current, sample.weights).min() < 20:
                return
            objective = ShareChange.of(sample, limits, rises_only=True)
            if (best := best_confirmed(Confirmer(sample, limits), None, objective)) is None:
                return
            where = self.coding.where(best.rule)
            if column := self._column_at_fault(where, marginal, invented):
                sample = sample.without(self.coding.names.index(column))
                continue
            sample = replace(sample, weights=sample.weights * ~matching(sample.codes, best.rule))
            counted = self.samples.counted(where)
            held = matches(self.samples.yardstick, where).mean()
            measured = self._measured(counted["reference"], counted["current"], held, best.p_value / 2, invented)
            columns = [self.coding.names[column] for column in columns_of(best.rule)]
            if enter(kind, measured, *columns).fails:
                found += 1
                own = {"of_a_label": len(columns) > 1 and self.samples.context.schema.target in columns}
                yield measured.finding(kind, own, columns=columns, **counted)

    def _column_at_fault(self, where: list[Condition], marginal: list[Finding], invented: bool) -> str | None:
        """A rule on one number is that column's fault if the column is off elsewhere too, as when it is shifted."""
        if len({test.column for test in where}) > 1 or not self.samples.described.schema.is_number(where[0].column):
            return None
        own = [one for one in marginal if one.columns == [where[0].column] and not isinstance(one.payload, Precision)]
        return where[0].column if any(invented or self._outlives(one, [where]) for one in own) else None

    def _measured(self, real: float, synthetic: float, held: float, p_value: float, invented: bool) -> Measured:
        allowed = self.samples.rules.tolerances
        if invented:
            usual = max(real, held)
            return Measured(synthetic, max(usual + allowed.invented_mode, _UNREAL_RATIO / 2 * usual), usual, p_value)
        natural = max(0.0, 1 - held / max(real, 1e-9))
        limit = 1 - (1 - natural) * (1 - allowed.missing_mode) if real >= allowed.smallest_mode else 1.0
        return Measured(1 - synthetic / max(real, 1e-9), limit, natural, p_value)

    def _by_region(self) -> Iterator[Finding]:
        context = self.samples.context
        if (embedded := _embedded(context)) is None:
            return
        judged = [own[embedded[side].rows] for own, side in zip(judged_rows(context), SIDES, strict=False)]
        vectors = np.vstack([embedded[side].vectors[own] for side, own in zip(SIDES, judged, strict=True)])
        placed = [embedded[side].rows[own] for side, own in zip(SIDES, judged, strict=True)]
        rows, current = np.concatenate(placed), np.repeat([False, True], [*map(len, placed)])
        people = [people_of(context, side) for side in SIDES]
        unit = _units([None if own is None else own[at] for own, at in zip(people, placed, strict=True)], len(rows))
        limits, enter = replace(self._limits(invented=False), alpha=self.samples.rules.level), self.samples.ledger.enter
        confirmer = Confirmer.of(current, split_in_halves(unit, current, self.samples.random), limits, unit)
        for kind in (MissingCluster, InventedCluster):
            enter(kind, Measured(0.0, getattr(self.samples.rules.tolerances, kind.kind), 0.0))
        held = context.holdout and _embedded(context.holdout)
        said = np.zeros(len(rows), dtype=bool)
        for group in changed_regions(vectors, np.ones(len(rows), dtype=bool), confirmer, context.seed):
            (before, after), invented = group.shares(current), group.rose(current)
            # A holdout example belongs where its nearest neighbour does.
            usual = (
                group.inside[group.known][(held["current"].vectors @ vectors[group.known].T).argmax(axis=1)].mean()
                if held
                else before
            )
            measured = self._measured(before, after, usual, group.p_value, invented)
            kind = InventedCluster if invented else MissingCluster
            if enter(kind, measured).fails and said[group.inside].mean() < 0.5 and group.score is not None:
                said |= group.inside
                order = np.argsort(-group.score, kind="stable")
                inside, outside = (
                    {side: rows[order][(chosen & (current == place))[order]] for place, side in enumerate(SIDES)}
                    for chosen in (group.inside, group.known & ~group.inside)
                )
                yield measured.finding(
                    kind,
                    {"phrases": group_name(context, inside, outside), "modality": context.schema.modality}
                    | self._searched(len(placed[1])),
                    columns=context.schema.vectors or context.schema.contents,
                    reference=before,
                    current=after,
                    rows={side: found[:EXAMPLE_ROWS] for side, found in inside.items()},
                    members={side: np.sort(found) for side, found in inside.items()},
                )

    def _searched(self, rows: int) -> dict[str, Any]:
        return {"searched": rows} if rows < self.samples.context.tables["current"].rows else {}

    def _far(self, marginal: list[Finding]) -> Iterator[Finding]:
        """Rows far from every real row, unless one faulty column puts them there."""
        samples, distances = self.samples, self.samples.distances
        edge = _FAR * np.quantile(distances.own.first, 0.99) + 1e-3
        far, usual = distances.current.first > edge, distances.yardstick(samples.context).first > edge
        judged, people = judged_rows(samples.context)[1][distances.rows], people_of(samples.context, "current")
        effect = design_effect((far[judged], None if people is None else people[distances.rows[judged]]))
        measured = excess_share(
            far[judged], usual, samples.rules.tolerances.invented_mode, samples.rules.level, 1, effect
        )
        rows = samples.synthetic.index.isin(distances.rows[far])
        blamed = {
            one.columns[0]
            for one in marginal
            if one.where and rows.any() and matches(samples.synthetic[rows], one.where).mean() > 0.6
        }
        if not samples.ledger.enter(FarRows, measured).fails or len(blamed) == 1:
            return
        real = np.zeros(len(samples.real), dtype=bool)
        looked_at = np.concatenate([real, samples.synthetic.index.isin(distances.rows)])
        rule = locate(self.sample, looked_at, np.concatenate([real, rows]), self._limits(invented=True))
        place = samples.described.grounded(self.coding.where(rule)) if rule else None
        yield measured.finding(
            FarRows,
            {"concentrated_in": place} | self._searched(len(far)),
            reference=measured.yardstick,
            current=measured.value,
            rows=samples.rows(real, rows),
            members={"reference": [], "current": distances.rows[far]},
        )

    def separation(self) -> tuple[float, list[Finding]]:
        """A classifier's AUC, and a finding for when it sees what every other check has missed."""
        samples, found = self.samples, fit_domain_classifier(self.sample, list(self.sample.columns))
        usual, tolerance = 0.5, samples.rules.tolerances.separation
        if found.auc > usual + tolerance and samples.holdout is not None:
            held = Modes.of(replace(samples, frames=samples.frames[::2], people=samples.people[::2])).sample
            usual = max(usual, fit_domain_classifier(held, list(held.columns)).auc)
        limit = min(1.0, max(usual + tolerance, found.auc * (found.p_value > samples.rules.level)))
        if not (measured := samples.ledger.enter(Separable, Measured(found.auc, limit, usual, found.p_value))).fails:
            return found.auc, []
        real, synthetic = np.split(found.scores, [len(samples.real)])
        rows = samples.rows(real <= np.quantile(real, 0.05), synthetic >= np.quantile(synthetic, 0.95))
        picture = pictures.scores(found.scores, self.sample.current, samples.context.terms)
        return found.auc, [measured.finding(Separable, rows=rows, picture=picture)]
