"""The `missing_mode` and `invented_mode` findings: kinds of row that one set has and the other lacks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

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
from dsdiff_ops.stats.subgroups.sample import Limits, Sample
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
from dsdiff_ops.synthetic.limits import Measured, excess_share

_MOST_PER_KIND = 3
_MOST_ROUNDS = 6
_UNREAL_RATIO = 10  # a kind of row is invented if real rows have it this much more rarely
_FAR = 1.25  # times the distance within which 99% of real rows have a real neighbour


def _embedded(context: Context) -> dict[Side, Embedded] | None:
    return embeddings_of(context) or table_vectors(context, context.schema.vectors)


@dataclass(frozen=True)
class Modes:
    samples: Samples
    coding: Coding
    sample: Sample

    @classmethod
    def of(cls, samples: Samples) -> "Modes":
        frames, schema = (samples.real, samples.synthetic), samples.described.schema
        coding = code_frames(frames, schema, np.arange(sum(map(len, frames))), samples.random)
        compared = tuple(place for place, name in enumerate(coding.names) if name in schema.compared)
        return cls(samples, coding, replace(coding.sample, columns=compared, target=None))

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
        frames = self.samples.real, self.samples.synthetic
        kept = [~np.any([matches(frame, where) for where in rules], axis=0) for frame in frames]
        return ColumnCheck.of(self.samples, marginal.columns[0]).distribution(*kept).fails

    def _by_rule(self, marginal: list[Finding], invented: bool) -> Iterator[Finding]:
        limits, found = self._limits(invented), 0
        sample = self.sample if invented else replace(self.sample, current=~self.sample.current)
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
            if measured.fails:
                found += 1
                columns = [self.coding.names[column] for column in columns_of(best.rule)]
                own = {"of_a_label": len(columns) > 1 and self.samples.context.schema.target in columns}
                yield measured.finding(InventedRows if invented else MissingRows, own, columns=columns, **counted)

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
        vectors = np.vstack([embedded[side].vectors for side in SIDES])
        rows = np.concatenate([embedded[side].rows for side in SIDES])
        current = np.repeat([False, True], [len(embedded[side].rows) for side in SIDES])
        limits = replace(self._limits(invented=False), alpha=self.samples.rules.level)
        confirmer = Confirmer.of(current, self.samples.random.random(len(rows)) < 0.5, limits)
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
            if measured.fails and said[group.inside].mean() < 0.5 and group.score is not None:
                said |= group.inside
                order = np.argsort(-group.score, kind="stable")
                inside, outside = (
                    {side: rows[order][(chosen & (current == place))[order]] for place, side in enumerate(SIDES)}
                    for chosen in (group.inside, group.known & ~group.inside)
                )
                yield measured.finding(
                    InventedCluster if invented else MissingCluster,
                    {"phrases": group_name(context, inside, outside), "modality": context.schema.modality},
                    columns=context.schema.vectors or context.schema.contents,
                    reference=before,
                    current=after,
                    rows={side: found[:EXAMPLE_ROWS] for side, found in inside.items()},
                )

    def _far(self, marginal: list[Finding]) -> Iterator[Finding]:
        """Rows far from every real row, unless one faulty column puts them there."""
        samples, distances = self.samples, self.samples.distances
        edge = _FAR * np.quantile(distances.own.first, 0.99) + 1e-3
        far, usual = distances.current.first > edge, distances.yardstick(samples.context).first > edge
        measured = excess_share(far, usual, samples.rules.tolerances.invented_mode, samples.rules.level)
        rows = samples.synthetic.index.isin(distances.rows[far])
        blamed = {
            one.columns[0]
            for one in marginal
            if one.where and rows.any() and matches(samples.synthetic[rows], one.where).mean() > 0.6
        }
        if not measured.fails or len(blamed) == 1:
            return
        real = np.zeros(len(samples.real), dtype=bool)
        looked_at = np.concatenate([real, samples.synthetic.index.isin(distances.rows)])
        rule = locate(self.sample, looked_at, np.concatenate([real, rows]), self._limits(invented=True))
        place = samples.described.grounded(self.coding.where(rule)) if rule else None
        yield measured.finding(
            FarRows,
            {"concentrated_in": place},
            reference=measured.yardstick,
            current=measured.value,
            rows=samples.rows(real, rows),
        )

    def separation(self) -> tuple[float, list[Finding]]:
        """A classifier's AUC, and a finding for when it sees what every other check has missed."""
        samples, found = self.samples, fit_domain_classifier(self.sample, list(self.sample.columns))
        usual, tolerance = 0.5, samples.rules.tolerances.separation
        if found.auc > usual + tolerance and samples.holdout is not None:
            held = Modes.of(replace(samples, synthetic=samples.holdout)).sample
            usual = max(usual, fit_domain_classifier(held, list(held.columns)).auc)
        measured = Measured(found.auc, min(1.0, usual + tolerance), usual, found.p_value)
        if not measured.fails or found.p_value > samples.rules.level:
            return found.auc, []
        real, synthetic = np.split(found.scores, [len(samples.real)])
        rows = samples.rows(real <= np.quantile(real, 0.05), synthetic >= np.quantile(synthetic, 0.95))
        picture = pictures.scores(found.scores, self.sample.current, samples.context.terms)
        return found.auc, [measured.finding(Separable, rows=rows, picture=picture)]
