"""Put this run's findings beside the open ones: which go on, which were tested and are gone, and which are unknown."""

import math
from dataclasses import dataclass

import numpy as np

from dsdiff_ops.model import SIDES, Condition, Finding, Observation, Report, Retest, Statistic
from dsdiff_ops.monitor.incidents import Incident, incident_of
from dsdiff_ops.products.base import Context

_SAME_ROWS = 0.5  # a majority
_LIKE_SIZE = 1.5  # a convention
_Z = 2.33  # one-sided, at 1%
_FEWER_ROWS = 3  # a run with this many times fewer rows may simply be too small to see a finding again


def _are_apart(where: list[Condition], other: list[Condition]) -> bool:
    """Whether they name different values of one column, such as two stations."""
    pairs = ((a, b) for a in where for b in other if a.column == b.column and a.op == b.op == "in")
    return any(not {*a.value} & {*b.value} for a, b in pairs)


@dataclass(frozen=True)
class Comparison:
    context: Context  # with the properties of text and media as columns
    report: Report
    open: list[Incident]
    conclusive: bool  # whether finding nothing means anything
    deciders: list[str]
    whole: bool  # whether every product was there
    sound: set[Statistic]
    accepted: list[Incident]
    rolls: bool  # the reference may have taken in the windows of a finding
    reference_runs: set[str]  # the snapshots of the runs that it is made of

    def observation(self, finding: Finding) -> Observation:
        return Observation(finding=finding.bare(), continues=self.other_form(finding))

    def other_form(self, finding: Finding) -> Finding | None:
        """The open finding that has the same cause, where no rule shows that."""
        if any(incident.means(finding) for incident in self.open):
            return None
        same = [incident for incident in self.open if self._same_rows(incident.last.finding, finding)]
        same += [incident for incident in self.open if self._retells(finding, incident)]
        same += [incident for incident in self.open if self._moves_on(finding, incident)]
        return same[0].last.finding if same else None

    def _retells(self, finding: Finding, incident: Incident) -> bool:
        """One change in texts or media can be a rule on their properties one day, and a cluster of them the next."""
        old = incident.last.finding
        if (
            old.kind == finding.kind
            or not (old.payload.is_cluster or finding.payload.is_cluster)
            or old.change * finding.change <= 0
        ):
            return False
        if not all(map(self._is_of_content, (old, finding))) or any(map(incident.means, self.report.deciding)):
            return False
        if not old.where:  # a cluster cannot be found again in other data, so its size is all that there is to go by
            return 1 / _LIKE_SIZE < finding.change / old.change < _LIKE_SIZE
        side = SIDES[finding.change > 0]
        inside = np.isin(finding.rows[side], self.context.tables[side].positions(old.where))
        return bool(inside.sum() > _SAME_ROWS * len(inside))

    def _moves_on(self, finding: Finding, incident: Incident) -> bool:
        """While a column creeps, the rule that shows it best is another one from window to window."""
        old, series = incident.last.finding, self.context.series
        if not (series and series.time and finding.payload.is_of_the_mix and old.payload.is_of_the_mix):
            return False
        shared = {*finding.columns} & {*old.columns}
        return any(map(self.context.schema.is_number, shared)) and not _are_apart(finding.where, old.where)

    def _is_of_content(self, finding: Finding) -> bool:
        if not finding.where:
            return finding.payload.is_cluster
        columns = self.context.schema.columns
        return (
            finding.payload.retested_by == "share"
            and self._can_count(finding)
            and all(columns[test.column].property_of for test in finding.where)
        )

    def _can_count(self, finding: Finding) -> bool:
        schema = self.context.schema

        def is_countable(test: Condition) -> bool:
            if (column := schema.columns.get(test.column)) is None or len(column.names) < 2 or column.kind == "skip":
                return False
            fits = column.kind == "number" and (column.is_temporal or not isinstance(test.value, str))
            has_values = not column.left_out or column.kind in ("id", "text")
            return (test.value is None or has_values) and (test.op not in ("<=", ">") or fits)

        return bool(finding.where) and all(map(is_countable, finding.where))

    def _same_rows(self, a: Finding, b: Finding) -> bool:
        same_sort = (a.payload.retested_by, a.payload.about_cells) == (b.payload.retested_by, b.payload.about_cells)
        same_sort |= {a.payload.retested_by, b.payload.retested_by} == {"share", "statistics"}
        if not (same_sort and self._can_count(a) and self._can_count(b) and a.change * b.change > 0):
            return False
        if "statistics" in (a.payload.retested_by, b.payload.retested_by) and not {*a.columns} & {*b.columns}:
            return False  # two faults of one source
        first, second = (
            np.concatenate([table.matching(one.where) for table in self.context.tables.values()]) for one in (a, b)
        )
        return bool((first & second).sum() > _SAME_ROWS * (first | second).sum())

    def retests(self, observations: list[Observation]) -> list[Retest]:
        """A run that failed, or had too little to go on, tests nothing."""
        if self.report.error:
            return []
        seen = [incident_of(observation, self.open) for observation in observations]
        tested = ((incident, self._retest(incident)) for incident in self.open if incident not in seen)
        return [retest.but(by_acceptance=incident in self.accepted) for incident, retest in tested if retest]

    def _retest(self, incident: Incident) -> Retest | None:
        finding = incident.last.finding
        if finding.payload.retested_by == "statistics":
            statistics = {one for one in incident.own_statistics if not self._is_no_longer_derived(one.column)}
            is_sound = incident in self.accepted or statistics <= self.sound
            return Retest(finding=finding, holds=False) if is_sound else None
        if not self.conclusive:
            return None
        if any(self._is_no_longer_derived(test.column) for test in finding.where):
            return Retest(finding=finding, holds=False)
        if finding.where and finding.payload.retested_by == "share":
            as_then = (self.rolls or self._is_in_the_reference(incident)) and incident not in self.accepted
            return self._recount(finding, as_then) if self._can_count(finding) else None
        if self._is_in_the_reference(incident) and incident not in self.accepted and not self._has_turned(finding):
            return None  # the two sides may be alike because both have it
        return Retest(finding=finding, holds=False) if self._was_sought(incident) else None

    def _is_in_the_reference(self, incident: Incident) -> bool:
        runs = [*(entry for entry, _ in (*incident.seen, *incident.held)), *incident.untested]
        return any(entry.digest in self.reference_runs for entry in runs)

    def _has_turned(self, finding: Finding) -> bool:
        """As when a column that was missing is reported as new."""
        alike = (one for one in self.report.deciding if one.payload.retested_by == finding.payload.retested_by)
        return any({*one.columns} & {*finding.columns} for one in alike)

    def _is_no_longer_derived(self, name: str) -> bool:
        """An element that has become rare on both sides, or a date that has only aged, has no column any more."""
        schema = self.context.schema
        return name not in schema.columns and any(
            name.startswith(f"{one.property_of} (") for one in schema.derived.values()
        )

    def _recount(self, finding: Finding, as_then: bool) -> Retest | None:
        """It is gone if under half of the change is left, and that is clearly less than there was."""
        before, after = (self.context.tables[side].share(finding.where) for side in SIDES)
        was, sign = abs(finding.change), math.copysign(1, finding.change)
        before = (finding.reference or 0.0) if as_then else before
        left = sign * (after - before)
        rows = [len(table.held) for table in self.context.tables.values()]
        spread = [min(max(share, 1 / count), 1 - 1 / count) for share, count in zip((before, after), rows, strict=True)]
        error = math.sqrt(sum(share * (1 - share) / count for share, count in zip(spread, rows, strict=True)))
        if left < was / 2 and sign * (after - before) + _Z * error < abs(finding.change):
            return Retest(finding=finding, holds=False, share=after)
        return Retest(finding=finding, holds=True, share=after) if left > _Z * error else None

    def _was_sought(self, incident: Incident) -> bool:
        """Whether the engine that found it looked as hard this time, and had room to say so."""
        finding, schema = incident.last.finding, self.context.schema
        if finding.payload.retested_by == "silence":
            return all(name not in schema.columns or schema.columns[name].kind != "skip" for name in finding.columns)
        state, engine = self.report.engines.get(finding.engine), self.context.steps.get(finding.engine)
        if state is None or state.status != "ok" or engine is None:
            return False
        if getattr(engine, "role", None) == "guards" or finding.engine not in self.deciders:
            return finding.engine in self.deciders
        said = sum(one.engine == finding.engine for one in self.report.deciding)
        return (
            said < getattr(engine, "max_findings", math.inf)
            and self.whole
            and {*finding.columns} <= {*schema.compared, *schema.contents, *schema.vectors, schema.target}
            and (finding.payload.retested_by == "share" or schema.target is None or schema.labelled)
            and self.context.tables["current"].rows * _FEWER_ROWS >= (incident.seen[-1][0].rows or 0)
        )
