"""Deliveries that are stale, doubled or partial."""

import numpy as np

from dsdiff_ops.data.clock import Clock
from dsdiff_ops.engines.segments.series.cells import ALL, label_of
from dsdiff_ops.engines.segments.series.diagnosis.case import Case
from dsdiff_ops.engines.segments.series.diagnosis.extents import Extent
from dsdiff_ops.engines.segments.series.measuring import (
    astray,
    content_hashes,
    delivered_before,
    identities,
    repeats_earlier,
)
from dsdiff_ops.engines.segments.series.payloads import Misdated, Repeats, RowCount, Stale
from dsdiff_ops.engines.segments.series.pictures import trend
from dsdiff_ops.model import EXAMPLE_ROWS, Finding, Scope, Statistic

MISDATED = Statistic(ALL, "lag")


def stale(case: Case) -> None:
    baseline, period = case.signals.baseline, case.signals.history.period
    if baseline.series.is_misdated and case.now.times is not None:
        low, high = map(period.clock, Clock(case.now.times, period.is_dated).span)
        taken = case.take(case.left)
        payload = Stale(dated=(low, high), now=1, touched=1, statistics=[MISDATED], along=taken)
        rows = {"reference": [], "current": case.context.tables["current"].held[:EXAMPLE_ROWS]}
        case.findings.append(Finding(payload=payload, rows=rows))
        case.is_misdelivered = True
    for signal in case.each("astray"):
        assert case.now.times is not None and baseline.series.time
        extent = case.extent(signal)
        rows = astray(case.now, period) & case.now.inside(extent.scopes)
        if rows.any():
            dated = period.clock(case.now.times[rows].min()), period.clock(case.now.times[rows].max())
            case.report(Misdated(dated=dated), extent, [baseline.series.time], rows=rows)
            case.also_explains(case.each("astray"))
    for signal in case.each("seen"):
        hashes = content_hashes(case.now, baseline.layout, case.context.schema)
        overlaps = [(one, *delivered_before(hashes, one)) for one in baseline.deliveries]
        earlier, known, held = max(overlaps, key=lambda one: one[2].sum() / (one[1].sum() + 10))
        scopes = _holding_most(case, held, known)
        share = float(held[case.now.inside(scopes)].sum() / known[case.now.inside(scopes)].sum())
        is_dated = earlier.period.length and (baseline.series.time or baseline.series.runs)
        payload = Stale(now=share, touched=signal.now, same_as=period.label(earlier.period.start) if is_dated else None)
        case.report(payload, Extent([signal]), [], rows=held, scopes=scopes)
        case.also_explains(one for one in case.left if signal.now > 0.5 or one.scope in scopes)
        case.is_misdelivered = True


def _holding_most(case: Case, marked: np.ndarray, among: np.ndarray) -> list[Scope]:
    """The sources that are mostly marked, if they hold most marked rows and are not most rows."""
    for by in case.signals.baseline.layout.by:
        codes, values = case.now.coded(by)
        hits, rows = (np.bincount(codes + 1, one, len(values) + 1)[1:] for one in (marked, among))
        full = (hits >= 0.7 * rows) & (hits >= 3)
        if hits[full].sum() >= 0.7 * marked.sum() and hits[~full].sum() < 0.2 * rows[~full].sum():
            return [Scope(by, label_of(value)) for value in values[full].tolist()]
    return []


def duplicates(case: Case) -> None:
    kinds = identities(case.now, case.signals.baseline.layout, case.context.schema)
    for signal in sorted(case.each("repeats"), key=lambda one: [*kinds].index(one.statistic.other)):
        if signal not in case.left:
            continue
        extent, same = case.extent(signal), signal.statistic.other
        if not signal.is_open and _lost_variety(case, extent, kinds[same]):
            case.also_explains(case.each("repeats"))
            continue
        hashes, inside = case.now.hashes(kinds[same], same != "id"), case.now.inside(extent.scopes)
        copies = repeats_earlier(hashes) & inside
        shown = np.isin(hashes, hashes[copies][: EXAMPLE_ROWS // 2])
        payload = Repeats(same=same, now=copies.sum() / inside.sum())
        case.report(payload, extent, [], rows=shown, order=hashes)  # copy by copy
        case.also_explains(
            one
            for one in case.left
            if one.measure in ("repeats", "rows")
            or (one.measure == "share" and extent.scopes)
            or (not one.judgement.measure.is_fault and (not extent.scopes or one.scope in extent.scopes))
        )
        case.is_misdelivered = True


def _lost_variety(case: Case, extent: Extent, names: list[str]) -> bool:
    """A column that went missing or got stuck makes rows equal that are no copies, and adds none."""
    grown = case.signals.find("rows", ALL)
    has_grown = grown is not None and np.exp(grown.change) - 1 > (extent.lead.now - extent.lead.expected) / 2
    are_added = has_grown and not extent.scopes and len(names) > 1
    return any({*one.columns} & {*names} for one in case.findings) and not are_added


def row_count(case: Case) -> None:
    count, period = case.signals.find("rows", ALL), case.signals.history.period
    for signal in [*case.each("silence"), *case.each("rows")][:1]:
        if count is None or (signal.measure == "silence" and count.change > -signal.change / 3 and not signal.is_open):
            case.take(case.each("silence"))
            return row_count(case) if count else None  # the rows are there, at other times
        judgement, silent = count.judgement, None
        if signal.measure == "silence" and case.now.times is not None:
            inner = case.now.times[(case.now.times >= period.start) & (case.now.times < period.end)]
            edges = np.array([period.start, *np.sort(inner), period.end])
            longest = len(edges) - 2 if signal.statistic.other == "last" else int(np.diff(edges).argmax())
            silent = period.clock(edges[longest]), period.clock(edges[longest + 1])
        known = judgement.track.figures[2, :-1, 0, 0][np.isfinite(judgement.past[:, 0, 0])]
        payload = RowCount(
            rows=case.context.tables["current"].rows,
            usual=round(count.expected),
            range=(round(known.min()), round(known.max())),
            runs=len(known),
            change="shrank" if count.change < 0 else "grew",
            silent=silent,
            now=case.context.tables["current"].rows,
            touched=min(1.0, abs(np.exp(count.change) - 1)),
        )
        case.report(payload, Extent([signal, *(one for one in case.each("rows") if one is not signal)]), [])
        if silent:
            case.amend_the_last(more_pictures=[trend(count)])
        # Part of a day has other customers and other weather than the whole of it.
        case.also_explains(
            one
            for one in case.left
            if one.measure == "silence" or (bool(silent) and not one.judgement.measure.is_fault)
        )
        case.is_misdelivered |= bool(silent)
    return None
