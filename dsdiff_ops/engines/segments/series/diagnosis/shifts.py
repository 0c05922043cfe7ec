"""Relations that broke, and what moved further than is ordinary with no fault to account for it."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from dsdiff_ops.engines.segments.series.cells import ALL
from dsdiff_ops.engines.segments.series.diagnosis.case import Case
from dsdiff_ops.engines.segments.series.diagnosis.extents import Extent
from dsdiff_ops.engines.segments.series.diagnosis.misfits import fit_with_the_past
from dsdiff_ops.engines.segments.series.diagnosis.numbers import dividing_line
from dsdiff_ops.engines.segments.series.measures import MEASURES
from dsdiff_ops.engines.segments.series.payloads import BrokenRelation, Disorder, LevelShift
from dsdiff_ops.engines.segments.series.signal import Signal
from dsdiff_ops.model import SIDES, Condition, Scope, Value
from dsdiff_ops.stats.confirmer import UNUSUAL

_OF_LEVELS = ("level", "rank", "magnitude", "spread")
_APART = 1.0  # standard deviations
_VISIBLE = 0.15  # a little under what the least shift of a normal mean gives


def shuffles(case: Case) -> None:
    """A column that kept its values and lost its partners moves every source's figures, and is none of their doing."""
    moved = {one.column for one in case.left if one.scope == ALL and one.measure not in ("relation", "order")}
    relations(
        case,
        (one for one in case.each("relation", of_properties=False) if one.scope == ALL and not {*one.columns} & moved),
    )


def relations(case: Case, signals: Iterable[Signal] | None = None) -> None:
    for signal in signals or case.each("relation", of_properties=False):
        extent = case.extent(signal)
        broken = [one for one in case.each("relation") if one.scope == extent.lead.scope]
        blamed = Counter(name for one in broken for name in one.columns)
        # The culprit is in the most broken pairs, and in the fewest that held.
        held = Counter(name for pair in signal.judgement.track.keys for name in pair) - blamed
        culprit = max(signal.columns[::-1], key=lambda name: (blamed[name], -held[name]))
        others = [name for one in (signal, *broken) if culprit in one.columns for name in one.columns]
        inside = case.now.inside(extent.scopes)
        columns = list(dict.fromkeys([culprit, *others]))
        fit = fit_with_the_past(case, *columns[:2])
        case.report(BrokenRelation(touched=inside.mean()), extent, columns, rows=inside, order=fit)
        if not extent.scopes:  # where it names the sources, each now holds the others' rows
            case.also_explains(one for one in case.left if one.scope.by == culprit)


def of_sources(case: Case) -> None:
    """No change in the mix of rows sets one source this far apart, so no rule need be sought for it."""
    for signal in case.each("rank"):
        if abs(signal.change) >= _APART:
            _level_shift(case, signal)


def shifts(case: Case) -> None:
    # A creep is the better account, as it has a date.
    for signal in sorted(case.each(*_OF_LEVELS), key=lambda one: (one.since is None, one.measure == "spread")):
        if signal in case.left:
            _level_shift(case, signal)
    for signal in case.each("order", of_properties=False):
        first, second = (case.now.numbers[name] for name in signal.columns)
        extent = case.extent(signal)
        case.report(Disorder(), extent, signal.columns, rows=(first > second) & case.now.inside(extent.scopes))
    for signal in case.each("share"):
        _report(
            case,
            LevelShift(),
            Extent([signal]),
            signal.column,
            case.where([Scope(signal.column, signal.statistic.other)]),
        )
    for signal in case.each("top"):  # of a category, within a source
        extent = case.extent(signal)
        if signal.column in case.now.codes and extent.lead.scope != ALL:
            value = case.now.take(case.now.inside(extent.scopes)).counts(signal.column).index[0]
            _report(
                case,
                LevelShift(),
                extent,
                signal.column,
                [test.but(value=[value]) for test in case.where([Scope(signal.column, "")])],
            )


def _level_shift(case: Case, signal: Signal) -> None:
    extent, column = Extent([signal]) if signal.measure == "level" else case.extent(signal), signal.column
    if signal.measure == "level" and (ranks := [one for one in case.each("rank") if one.column == column]):
        extent = located if _accounts_for(case, located := case.extent(ranks[0]), signal.change) else extent
    before, now = case.sides(column, extent.scopes)
    if extent.lead.since is not None:
        past = case.signals.baseline.before
        before = past.numbers[column][past.inside(extent.scopes)]
    if not np.isfinite(before).any() or not np.isfinite(now).any():
        return
    tests = dividing_line(column, before, now)
    is_spread = signal.measure == "spread" and not signal.is_open
    least = max(_VISIBLE, UNUSUAL / np.sqrt(len(now))) if is_spread else _VISIBLE * (len(now) > len(case.now) / 2)
    is_slight = _effect(tests[0], before, now) < least and (signal.since is None or is_spread)
    if is_slight or len(now) < case.signals.min_change * len(case.now):
        case.take(extent.signals)  # a few rows moved the mean
        return
    along = [one for one in case.each(*_OF_LEVELS) if one.scope == extent.lead.scope and one.column != column]
    rest = [cells.numbers[column][~cells.inside(extent.scopes)] for cells in (case.before, case.now)]
    payload = LevelShift(
        median=_medians(column, [before, now]),
        others_median=_medians(column, rest) if extent.lead.since is None else {},
        is_wider=signal.change > 0 if signal.measure == "spread" else None,
        moved_along=list(dict.fromkeys(one.column for one in along)),
    )
    _report(case, payload, extent, column, tests)
    case.also_explains(one for one in case.each(*_OF_LEVELS) if one.column in payload.moved_along)


def _medians(column: str, sides: list[np.ndarray]) -> dict[str, Value]:
    if not all(np.isfinite(own).any() for own in sides):
        return {}
    return {side: Value.of(column, np.nanmedian(own), "figure") for side, own in zip(SIDES, sides, strict=True)}


def _effect(test: Condition, before: np.ndarray, now: np.ndarray) -> float:
    """Cohen's h of the share above a threshold."""
    shares = [np.mean(own[np.isfinite(own)] > (test.value or 0)) for own in (before, now)]
    return float(np.ptp(MEASURES["share"].scaled(np.array(shares))))


def _accounts_for(case: Case, extent: Extent, change: float) -> bool:
    """Whether the mean of the other rows is as it was."""
    column, scopes = extent.lead.column, extent.scopes
    whole, rest = (
        np.nanmean(case.now.numbers[column][now].clip(*edges))
        - np.nanmean(case.before.numbers[column][before].clip(*edges))
        for edges in [np.nanquantile(case.now.numbers[column], [0.01, 0.99])]
        for before, now in (
            (case.before.inside([]), case.now.inside([])),
            (~case.before.inside(scopes), ~case.now.inside(scopes)),
        )
    )
    return bool(extent.lead.change * change > 0 and abs(rest) < abs(whole) / 2)


def _report(case: Case, payload: LevelShift, extent: Extent, column: str, tests: list) -> None:
    case.report(payload, extent, [column], tests)
    last = case.findings[-1]
    case.findings[-1] = last.saying(touched=abs(last.change))
