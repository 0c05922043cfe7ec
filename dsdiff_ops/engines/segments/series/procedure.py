"""The order of the work on a window of a series: faults, then the search for rules, then what else is unusual."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dsdiff_ops.engines.segments.content.groups import without_norms
from dsdiff_ops.engines.segments.procedure import Search, compare
from dsdiff_ops.engines.segments.series import remarks
from dsdiff_ops.engines.segments.series.baseline import Baseline
from dsdiff_ops.engines.segments.series.comparable import Comparable, comparable_windows
from dsdiff_ops.engines.segments.series.diagnosis import delivery, find_faults, shifts
from dsdiff_ops.engines.segments.series.diagnosis.case import Case
from dsdiff_ops.engines.segments.series.diagnosis.locating import located
from dsdiff_ops.engines.segments.series.layout import BY_TIME
from dsdiff_ops.engines.segments.series.pictures import column_trends
from dsdiff_ops.engines.segments.series.precedents import stands_out
from dsdiff_ops.engines.segments.series.signals import Signals
from dsdiff_ops.model import Finding, Result, Series
from dsdiff_ops.model.schema import UNCOUNTED
from dsdiff_ops.model.series import FEWEST_WINDOWS
from dsdiff_ops.model.wording import names
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.content.views import described

_ROWS_PER_CURRENT_ROW = 3  # more rows of the past add little power


def judge(source: Context, series: Series, search: Search) -> Result:
    baseline = Baseline(described(source), series)
    is_plain = series.is_plain or (series.time is None and baseline.count < FEWEST_WINDOWS)
    work = Procedure(source, baseline, search)
    result = work.beside_two_samples() if is_plain else work.in_series()
    sound = work.signals.sound() + [delivery.MISDATED] * (not series.is_misdated)
    return result.but(sound=sound, memory=baseline.remembered(), trends=column_trends(work.signals))


def _described(finding: Finding) -> Finding:
    return finding.but(decides=False).saying(beyond_chance=True)


def _restates(finding: Finding, case: Case) -> bool:
    """Whether a finding about texts or media is of the rows whose properties were already reported."""
    table, rows = case.context.tables["current"], finding.rows.get("current")
    if not rows or not all(case.content_of(name) or name in case.context.schema.contents for name in finding.columns):
        return False
    said = (one.where for one in case.findings if one.where and any(map(case.content_of, one.columns)))
    return any(table.matching(where)[table.places(np.array(rows))].mean() > 0.5 for where in said)


@dataclass
class Procedure:
    source: Context
    baseline: Baseline
    search: Search

    def __post_init__(self) -> None:
        self.signals = Signals(self.baseline, self.search.limits.min_change)

    def _case(self) -> Case:
        windows = self._comparable.places
        before = self.baseline.before.take(np.concatenate(windows)) if windows else self.baseline.before
        return Case(self.baseline.context, self.signals, before, list(self.signals.flagged))

    @cached_property
    def _comparable(self) -> Comparable:
        return comparable_windows(self.signals)

    def beside_two_samples(self) -> Result:
        """Earlier runs can still tell a row count that is off."""
        self.signals = Signals(self.baseline, self.search.limits.min_change, ("rows",))
        result, case = compare(self.source, self.search), self._case()
        delivery.row_count(case)
        return result.but(findings=case.findings + result.findings)

    def in_series(self) -> Result:
        case, is_short = self._case(), self.baseline.count < FEWEST_WINDOWS and not self.baseline.pieces
        find_faults(case)
        faults, rules = len(case.findings), self._search(case, is_short)
        said = {name for one in rules.findings for name in (*one.columns, *one.payload.moved_along)}
        if not is_short:
            confirmed = (one for one in rules.findings if "decides" not in one.model_fields_set)
            named = {name for one in confirmed for name in (*one.columns, *one.payload.moved_along)}
            case.take(one for one in case.left if one.since is None and not one.is_open and {*one.columns} & named)
        shifts.shifts(case)
        crept = {name for one in case.findings[faults:] for name in one.columns}
        found = [_described(one) if is_short else one for one in rules.findings if not {*one.columns} & crept]
        found = [one for one in found if not _restates(one, case)]
        findings = [located(case, one, self.search.limits) for one in case.findings] + found
        findings = without_norms(findings, case.context.schema)
        ordinary = [one for one in remarks.ordinary_moves(case) if one.columns[0] not in said]
        is_unsure = is_short and bool(found or ordinary or rules.rows_needed)
        deciding = sum("decides" not in one.model_fields_set for one in findings)
        return Result(
            findings=findings + remarks.lone_values(case) + ordinary,
            metrics=rules.metrics | {"findings": deciding, "windows": self.baseline.count},
            evidence=rules.evidence if any("decides" not in one.model_fields_set for one in found) else [],
            notes=remarks.notes(self.signals) + rules.notes,
            windows_needed=FEWEST_WINDOWS if is_unsure else None,
            basis=remarks.basis(self.baseline),
            sensitivity=" ".join(filter(None, [remarks.sensitivity(self.signals), rules.sensitivity])) or None,
            caveat=rules.caveat,
        )

    def _search(self, case: Case, is_short: bool) -> Result:
        """On the columns whose windows are like random samples, as only there does a test on rows mean anything."""
        context, layout = self.baseline.context, self.baseline.layout
        faulty = {name for one in case.findings for name in one.columns}
        faulty |= {one.column for one in self.signals.history.open_statistics}
        aside = faulty | self.signals.calendar | {*layout.transient, *filter(None, [layout.unit])}
        wandering = self.signals.wandering - self._comparable.columns
        if not is_short:
            aside |= wandering | self.signals.gappy
        if case.is_misdelivered or not (
            {*context.schema.compared} - aside or context.schema.contents or context.schema.vectors
        ):
            return Result()
        group = None if layout.unit == BY_TIME else layout.unit
        search = replace(self.search, aside=frozenset(aside), group=group, with_duplicates=False)
        if self.baseline.series.time and not is_short:
            # Ids, dates and nested cells are searched for their gaps alone, and those were judged window by window.
            keys = {name for name, column in context.schema.columns.items() if column.kind in ("id", *UNCOUNTED)}
            search = replace(search, windows=self._windows(), aside=search.aside | keys)
            if not search.windows:
                return Result()
        result = compare(self.source, search)
        if search.windows and result.findings:
            windows = [self.baseline.before.take(places) for places in sorted(self._comparable.places, key=self._start)]
            is_lively = bool(layout.unit or wandering)
            found = [one if stands_out(one, windows, is_lively) else _described(one) for one in result.findings]
            result = result.but(findings=found)
        searched = sorted({*context.schema.compared} - aside)
        if (
            result.smallest_change
            and not result.rows_needed
            and not result.groups_needed
            and not is_short
            and not search.windows
        ):
            which = "" if not aside else f" of {names(searched, most=3)}"
            grown = f"{0.1 + result.smallest_change:.0%}"
            result = result.but(sensitivity=f"It would have seen a segment{which} growing from 10% to {grown}.")
        return result

    def _start(self, places: np.ndarray) -> float:
        assert self.baseline.before.times is not None
        return float(self.baseline.before.times[places[0]])

    def _windows(self) -> list[np.ndarray]:
        """The positions of the comparable rows, by window."""
        table = self.baseline.context.tables["reference"]
        positions = [self.baseline.before.positions[places] for places in self._comparable.places]
        if table.is_sampled:
            positions = [own[np.isin(own, table.measured, kind="table")] for own in positions]
        wanted = min(self.search.sample_rows, max(_ROWS_PER_CURRENT_ROW * len(self.baseline.now), 4_000))
        step = max(1.0, sum(map(len, positions)) / wanted)
        random = np.random.default_rng(self.source.seed)
        return [random.choice(own, round(len(own) / step), replace=False) for own in positions]
