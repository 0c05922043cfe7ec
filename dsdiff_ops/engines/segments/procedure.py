"""The order of the work: one method per subject, each of which adds to the findings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from dsdiff_ops.engines.segments import dependence
from dsdiff_ops.engines.segments.budget import OWN_GROUPS, TABLE, table_share
from dsdiff_ops.engines.segments.content.groups import ContentSearch, with_gaps_filled
from dsdiff_ops.engines.segments.content.media import MediaFindings, with_leaning
from dsdiff_ops.engines.segments.duplicates.findings import find_duplicates
from dsdiff_ops.engines.segments.explanation import explain
from dsdiff_ops.engines.segments.outcomes.model_error import ModelErrors
from dsdiff_ops.engines.segments.rare_faults import find_rare_faults
from dsdiff_ops.engines.segments.rare_values import find_one_sided_values, new_values_that_moved_along
from dsdiff_ops.engines.segments.remarks import caveats_of, explained_bars, smallest_change
from dsdiff_ops.engines.segments.rules.diagnosis import Cause
from dsdiff_ops.engines.segments.rules.findings import Describer, with_gaps_grouped
from dsdiff_ops.engines.segments.rules.payloads import LostCategory, NewCategory, Shift, Unexplained
from dsdiff_ops.engines.segments.rules.repairs import reweight
from dsdiff_ops.model import EXAMPLE_ROWS, MEDIA, SIDES, Evidence, Finding, Result, Schema
from dsdiff_ops.products import pictures
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.coding import code_frames, watched_for_gaps
from dsdiff_ops.products.content.views import content_notes, described, embeddings_of
from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.groups import Group
from dsdiff_ops.stats.subgroups.bins import matching
from dsdiff_ops.stats.subgroups.discovery import rule_weight
from dsdiff_ops.stats.subgroups.sample import Limits, with_design_effect

_FEWEST_SEARCHED_ROWS = 6
_FEWEST_GROUPS = 30  # the usual least number of clusters for a cluster-robust variance


@dataclass(frozen=True)
class Search:
    limits: Limits
    min_rows: int
    sample_rows: int
    group: str | None = None

    # In a series of windows.
    aside: frozenset[str] = frozenset()  # the columns that are not searched
    windows: list[np.ndarray] | None = None  # the positions of the reference's rows that are, by window
    with_duplicates: bool = True


def compare(source: Context, search: Search) -> Result:
    fewest, min_rows = min(table.rows for table in source.tables.values()), search.min_rows
    if fewest < _FEWEST_SEARCHED_ROWS:
        return Result(rows_needed=max(min_rows, _FEWEST_SEARCHED_ROWS))
    work = Procedure(source, search)
    work.find_rules()
    work.find_in_content()
    work.measure_the_rest()
    work.measure_the_model()
    sample, found = work.whole.sample, work.found
    units = min(len(np.unique(sample.unit[side])) for side in (sample.current, ~sample.current))
    metrics, evidence = work.metrics | {"findings": len(work.findings)}, list[Evidence]()
    if work.findings or search.windows is None:  # any two windows can be told apart
        metrics["auc"] = found.before.auc
    if work.findings and found.causes and not work.groups:
        evidence = [explained_bars(work.findings, found)]
    elif work.findings:
        evidence = [pictures.scores(found.before.scores, sample.current, source.terms)]
    in_series = bool(search.aside or search.windows) or not search.with_duplicates
    return Result(
        findings=work.findings,
        metrics=metrics,
        evidence=evidence,
        notes=source.sampling_notes(search.sample_rows) * (search.windows is None) + content_notes(source),
        rows_needed=min_rows if fewest < min_rows else None,
        groups_needed=_FEWEST_GROUPS if search.group is not None and units < _FEWEST_GROUPS else None,
        smallest_change=smallest_change(work.table),
        caveat=" ".join(work.caveats + caveats_of(work.schema, work.coding, found, in_series)) or None,
    )


def _without(schema: Schema, aside: frozenset[str]) -> Schema:
    """A target that is set aside still has outcomes, though its own values are not compared."""
    columns = {
        name: column.but(kind="skip", left_out="set aside") if name in aside - {schema.target} else column
        for name, column in schema.columns.items()
    }
    return schema.but(columns=columns, fully_labelled=schema.fully_labelled and schema.target not in aside)


def _constant(context: Context) -> set[str]:
    """Most dates are all valid, and most vectors of one length. The search need not pay for those."""
    derived = (name for name in context.schema.derived if name in context.schema.columns)
    return {
        name
        for name in derived
        if len({one for table in context.tables.values() for one in table.column(name).dropna().unique()[:2]}) < 2
    }


class Procedure:
    def __init__(self, source: Context, search: Search) -> None:
        self.source, self.context = source, described(source)
        self.findings, self.groups, self.caveats = list[Finding](), list[Group](), list[str]()
        self.metrics: dict[str, float | None] = {}
        self.schema = schema = _without(self.context.schema, search.aside | _constant(self.context)).but(
            group=search.group
        )
        random = np.random.default_rng(source.seed)
        roles = filter(None, [schema.target, *schema.predictions, search.group])
        properties = (name for content in schema.contents for name in schema.properties(content))
        names = [*schema.features, *watched_for_gaps(schema), *roles, *properties]
        frames, window = self.context.samples(dict.fromkeys(names), search.sample_rows), None
        if search.windows:
            positions = np.concatenate(search.windows)
            order = np.argsort(positions)
            frames = self.context.tables["reference"].take(frames[0].columns, positions[order]), frames[1]
            window = np.repeat(np.arange(len(search.windows)), [*map(len, search.windows)])[order]
            window = np.append(window, np.full(len(frames[1]), -1))
        self.frames, units = frames, dependence.group_units(frames, schema.group)
        self.coding = code_frames(with_gaps_filled(frames, self.context.schema, random), schema, units, random)
        self.whole = Confirmer(self.coding.sample, search.limits, window=window)
        self.duplication = find_duplicates(source, self.table, random) if search.with_duplicates else None
        self.copies, sample = None, self.coding.sample
        if self.duplication:
            self.copies, sample = self.duplication.allowed_for(self.context, frames, self.coding, self.table)
        self.whole = self.whole.on(with_design_effect(sample))

    @property
    def by_windows(self) -> bool:
        """Tests that no window can check are then left out: the statistics per window see those faults."""
        return self.whole.window is not None

    @property
    def table(self) -> Confirmer:
        return self.whole.part(table_share(self.schema))

    @cached_property
    def search(self) -> ContentSearch:
        return ContentSearch(self.source, self.context, self.frames, self.whole, self.coding, self.schema.vectors)

    def find_rules(self) -> None:
        context, frames, schema = self.context, self.frames, self.schema
        rare = [] if self.by_windows else find_one_sided_values(context, frames, self.table, self._many_valued())
        for finding in rare:
            weights = self.whole.sample.weights * ~np.concatenate(context.matching(finding.where, frames))
            self.whole = self.whole.on(replace(self.whole.sample, weights=weights))
        target = len(self.coding.names) - 1 if schema.labelled else None
        start = self.search.without_boilerplate() if schema.contents else None
        self.found = explain(self.table, target, context.seed, start)
        said = {finding.columns[0] for finding in rare}
        findings = [
            one
            for one in self._causes()
            if one.columns[0] not in said or not isinstance(one.payload, Shift | NewCategory | LostCategory)
        ] + rare
        if not self.by_windows:
            findings += new_values_that_moved_along(context, frames, self.table, findings)
            own = schema.but(columns={name: schema.columns[name] for name in self.source.schema.columns})
            findings += find_rare_faults(replace(self.source, schema=own), frames, findings, self.table)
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
            if self._holds_without_borrowed_cells(cause):
                yield describer.finding(cause).saying(explains=self.found.explained_share * cause.gain / total)

    def _holds_without_borrowed_cells(self, cause: Cause) -> bool:
        """Those that fill a derived column's gaps go with no other column, which can look like a broken relation."""
        derived = [name for term in cause.rule if (name := self.coding.names[term.column]) in self.schema.derived]
        own = np.concatenate([frame[derived].notna().all(axis=1) for frame in self.frames])
        inside = matching(self.coding.sample.codes, cause.rule)
        return bool(own.all() or self.table.confirm(inside, rule_weight(self.coding.sample, cause.rule), own))

    def find_in_content(self) -> None:
        if not self.schema.contents and not self.schema.vectors:
            return
        scores, is_media = self.found.before.scores, self.schema.modality in MEDIA
        scores = with_leaning(self.source, self.frames, scores) if is_media and self.findings else scores
        self.findings, self.groups = self.search.merged(self.findings, scores)
        if self.groups:
            cells = (np.where(group.known, group.inside, 2) for group in self.groups)
            rest = reduce(reweight, cells, self.found.repaired)
            self.found = replace(self.found, repaired=rest, has_groups=True)
        if is_media:
            media = MediaFindings(self.context, self.frames, scores)
            self.findings = media.restated(
                self.findings or ([] if self.by_windows else media.tail(self.whole.part(OWN_GROUPS)))
            )
        if self.schema.modality != "table" and embeddings_of(self.source) is None:
            self.caveats.append("There were no embeddings, so a change in meaning or style alone may have gone unseen.")

    def measure_the_rest(self) -> None:
        """What a classifier still sees once the findings are taken out."""
        if self.by_windows and not self.findings:
            return
        found, left, current = self.found, self.found.after, self.whole.current
        is_left = not self.by_windows and left.auc >= self.whole.limits.min_auc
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
        is_scored = self.schema.predictions and self.schema.labelled
        if errors := ModelErrors.of(self.source, self.frames) if is_scored else None:
            self.findings = errors.attributed(self.context, self.findings)
            self.metrics |= {f"error/{side}": error for side, error in errors.overall.items()}
