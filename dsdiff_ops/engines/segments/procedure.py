"""The order of the work: one method per subject, each of which adds to the findings."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from dsdiff_ops.engines.segments import dependence
from dsdiff_ops.engines.segments.budget import OWN_GROUPS, TABLE, table_share
from dsdiff_ops.engines.segments.content.groups import ContentSearch, with_gaps_filled
from dsdiff_ops.engines.segments.content.media import MediaFindings, with_leaning
from dsdiff_ops.engines.segments.duplicates.findings import find_duplicates
from dsdiff_ops.engines.segments.explanation import explain
from dsdiff_ops.engines.segments.outcomes.model_error import ModelErrors
from dsdiff_ops.engines.segments.rare_faults import find_rare_faults
from dsdiff_ops.engines.segments.rare_values import find_one_sided_values, new_values_that_moved_along
from dsdiff_ops.engines.segments.remarks import caveats_of, explained_bars, smallest_change, time_notes
from dsdiff_ops.engines.segments.rules.findings import Describer, with_gaps_grouped
from dsdiff_ops.engines.segments.rules.payloads import LostCategory, NewCategory, Shift, Unexplained
from dsdiff_ops.engines.segments.rules.repairs import reweight
from dsdiff_ops.engines.segments.variation import cut_windows
from dsdiff_ops.errors import NotApplicableError
from dsdiff_ops.model import EXAMPLE_ROWS, MEDIA, SIDES, Finding, Result, Schema
from dsdiff_ops.products import pictures
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.coding import code_frames, watched_for_gaps
from dsdiff_ops.products.content.views import content_notes, described, embeddings_of
from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.groups import Group
from dsdiff_ops.stats.subgroups.classifier import fit_domain_classifier
from dsdiff_ops.stats.subgroups.sample import Limits

_FEWEST_SEARCHED_ROWS = 6
_FEWEST_GROUPS = 30  # the usual least number of clusters for a cluster-robust variance


def run(source: Context, limits: Limits, min_rows: int, sample_rows: int) -> Result:
    fewest = min(table.rows for table in source.tables.values())
    if fewest < _FEWEST_SEARCHED_ROWS:
        return Result(rows_needed=max(min_rows, _FEWEST_SEARCHED_ROWS))
    work = Procedure(source, limits, sample_rows)
    work.find_rules()
    work.find_in_content()
    work.measure_the_rest()
    work.measure_the_model()
    sample, found = work.whole.sample, work.found
    units = min(len(np.unique(sample.unit[side])) for side in (sample.current, ~sample.current))
    by_rules = found.causes and not work.groups
    return Result(
        findings=work.findings,
        metrics=work.metrics | {"auc": found.before.auc, "findings": len(work.findings)},
        evidence=[
            explained_bars(work.findings, found)
            if by_rules
            else pictures.scores(found.before.scores, sample.current, source.terms)
        ],
        notes=source.sampling_notes(sample_rows) + content_notes(source) + time_notes(work.windows),
        rows_needed=min_rows if fewest < min_rows else None,
        groups_needed=_FEWEST_GROUPS if source.schema.group is not None and units < _FEWEST_GROUPS else None,
        smallest_change=smallest_change(work.table),
        caveat=" ".join(work.caveats + caveats_of(work.schema, work.coding, found)) or None,
    )


class Procedure:
    def __init__(self, source: Context, limits: Limits, sample_rows: int) -> None:
        self.source, self.context = source, described(source)
        self.schema = schema = self.context.schema
        self.findings, self.groups, self.caveats = list[Finding](), list[Group](), list[str]()
        self.metrics: dict[str, float | None] = {}
        random, targets = np.random.default_rng(source.seed), [] if schema.target is None else [schema.target]
        self.frames = frames = self.context.samples(schema.features + watched_for_gaps(schema) + targets, sample_rows)
        current = np.repeat([False, True], [len(frame) for frame in frames])
        times = None if schema.time is None else np.concatenate([frame[schema.time] for frame in frames])
        self.windows = None if times is None else cut_windows(times, current)
        self.schema = schema = self._with_transient_as_ids()
        units = dependence.group_units(frames, schema.group)
        self.coding = code_frames(with_gaps_filled(frames, schema, random), schema, units, random)
        self.whole = Confirmer(self.coding.sample, limits)
        self.duplication, self.copies, sample = find_duplicates(source, self.table, random), None, self.coding.sample
        if self.duplication:
            self.copies, sample = self.duplication.allowed_for(self.context, frames, self.coding, self.table)
        self.whole = self.whole.on(dependence.with_design_effect(sample))

    def _with_transient_as_ids(self) -> Schema:
        """New values are no news in a column that has new ones in every window. It can still have gaps or stick."""
        columns = dict(self.schema.columns)
        for name in self.schema.features:
            if (
                self.windows
                and not self.schema.is_number(name)
                and self.frames[0][name].nunique() > 3 * self.windows.count
                and self.windows.is_transient(pd.concat([frame[name].astype(object) for frame in self.frames]))
            ):
                columns[name] = columns[name].but(kind="id", left_out="an id")
                self.caveats.append(f"{name} has new values in every period, so only its gaps were compared.")
        return self.schema.but(columns=columns)

    @property
    def table(self) -> Confirmer:
        return self.whole.part(table_share(self.schema))

    @cached_property
    def search(self) -> ContentSearch:
        return ContentSearch(self.source, self.context, self.frames, self.whole, self.windows)

    def find_rules(self) -> None:
        context, frames, schema = self.context, self.frames, self.schema
        rare = [] if self.windows else find_one_sided_values(context, frames, self.table, self._many_valued())
        for finding in rare:
            weights = self.whole.sample.weights * ~np.concatenate(context.matching(finding.where, frames))
            self.whole = self.whole.on(replace(self.whole.sample, weights=weights))
        target = len(self.coding.names) - 1 if schema.labelled else None
        start = self.search.without_boilerplate() if schema.contents else None
        self.found = explain(self.table, target, self.windows, context.seed, start)
        said = {finding.columns[0] for finding in rare}
        findings = [
            one
            for one in self._causes()
            if one.columns[0] not in said or not isinstance(one.payload, Shift | NewCategory | LostCategory)
        ] + rare
        if not self.windows:
            findings += new_values_that_moved_along(context, frames, self.table, findings)
        own = schema.but(columns={name: schema.columns[name] for name in self.source.schema.columns})  # no properties
        findings += find_rare_faults(
            replace(self.source, schema=own), frames, findings, self.table, is_timed=bool(self.windows)
        )
        # Where most rows repeat anyway, any change in the mix moves their rate.
        if self.duplication and self.copies and (self.duplication.rows_are_distinct or not findings):
            findings.insert(0, self.copies)
        self.findings = with_gaps_grouped(context, findings)

    def _many_valued(self) -> list[str]:
        """The categories whose rarer values the search sees as one."""
        coding = self.coding
        pooled = [
            column for column, levels in coding.levels.items() if coding.sample.axes[column].missing > len(levels)
        ]
        return [coding.names[column] for column in pooled if coding.names[column] in self.schema.features]

    def _causes(self) -> Iterator[Finding]:
        describer = Describer(self.context, self.frames, self.coding, self.table.part(TABLE["rules"]))
        total = sum(cause.gain for cause in self.found.causes)
        for cause in self.found.causes:
            finding = describer.finding(cause).saying(explains=self.found.explained_share * cause.gain / total)
            if self.windows and cause.kind != "outcome":
                inside = np.concatenate(self.context.matching(finding.where, self.frames))
                finding = finding.saying(ordinary_range=[*self.windows.share_range(self.coding.sample, inside)])
            yield finding

    def find_in_content(self) -> None:
        if not self.schema.contents:
            return
        scores, is_media = self.found.before.scores, self.schema.modality in MEDIA
        scores = with_leaning(self.source, self.frames, scores) if is_media and self.findings else scores
        self.findings, self.groups = self.search.merged(self.findings, scores)
        if self.groups:
            cells = (np.where(group.known, group.inside, 2) for group in self.groups)
            rest = reduce(reweight, cells, self.found.repaired)
            self.found = replace(self.found, after=fit_domain_classifier(rest, rest.compared))
        if is_media:
            media = MediaFindings(self.context, self.frames, scores)
            self.findings = media.restated(
                self.findings or ([] if self.windows else media.tail(self.whole.part(OWN_GROUPS)))
            )
        if self.schema.modality != "table" and embeddings_of(self.source) is None:
            self.caveats.append("There were no embeddings, so a change in meaning or style alone may have gone unseen.")

    def measure_the_rest(self) -> None:
        """What a classifier still sees once the findings are taken out."""
        found, left, current = self.found, self.found.after, self.whole.current
        is_left = not self.windows and left.auc >= self.whole.limits.min_auc
        p_value = self.table.adjusted(left.p_value, TABLE["classifier"]) if is_left else None
        explained = found.explained_share if found.causes or self.groups else float(not p_value)
        if p_value and (not self.findings or (found.causes and not self.groups and explained < 0.25)):
            ranks = np.argsort(left.scores[~current], kind="stable"), np.argsort(-left.scores[current], kind="stable")
            rows = {
                side: frame.index[rank[:EXAMPLE_ROWS]]
                for side, frame, rank in zip(SIDES, self.frames, ranks, strict=True)
            }
            picture = pictures.scores(left.scores, current, self.source.terms)
            self.findings.append(
                Finding(payload=Unexplained(auc=left.auc), p_value=p_value, rows=rows, picture=picture)
            )
        elif p_value and explained < 0.8:
            self.caveats.insert(
                0, f"The findings explain {explained:.0%} of the difference; no rule describes the rest."
            )
        self.metrics |= {"explained_share": explained, "auc_left": left.auc} if self.findings else {}

    def measure_the_model(self) -> None:
        if self.schema.prediction is None or not self.schema.labelled:
            return
        try:
            errors = ModelErrors.of(self.frames, self.schema)
        except NotApplicableError as reason:
            self.caveats.append(f"The model's error is not given, as {reason}.")
            return
        self.findings = errors.attributed(self.context, self.findings)
        self.metrics |= {f"error/{side}": error for side, error in errors.overall.items()}
        self.caveats[:0] = errors.remarks(self.table.level)
