"""Gaps that came, and gaps that were filled."""

import numpy as np
from scipy import sparse

from dsdiff_ops.engines.segments.series.associations import agreement
from dsdiff_ops.engines.segments.series.diagnosis.case import Case
from dsdiff_ops.engines.segments.series.diagnosis.extents import Extent
from dsdiff_ops.engines.segments.series.payloads import Gaps
from dsdiff_ops.model import Condition, Scope, Value


def gaps(case: Case) -> None:
    for signal in case.each("gaps", sign=1):
        extent = case.extent(signal)
        if case.is_a_blip(case.now.gaps(signal.column), extent.scopes):
            case.take(extent.signals)
            continue
        extent = _with_other_columns(case, extent)
        columns = list(dict.fromkeys(one.column for one in extent.signals))
        scopes = [scope for scope in extent.scopes if case.signals.find("gaps", scope, columns[0])]
        missing = Condition(column=columns[0], op="missing")
        case.report(Gaps(key=_key_of(case, columns)), extent, columns, [missing], scopes=scopes)
        case.also_explains(one for one in case.each("share") if one.column in columns)
    for signal in case.each("gaps", sign=-1):
        extent = case.extent(signal)
        fall = extent.mean(lambda one: one.usual - one.now)
        payload = Gaps(filled_with=_filler(case, signal.column, extent.scopes, fall))
        was_usual = signal.judgement.is_judged[signal.place]
        is_whole = not extent.scopes
        if (
            signal.is_open
            or ((was_usual or is_whole) and payload.filled_with)
            or (is_whole and fall >= (0.1 if was_usual else 0.25))
        ):
            case.report(payload, extent, [signal.column], [Condition(column=signal.column, op="missing")])
        else:  # an outage that ended is no news
            case.take(extent.signals)


def _with_other_columns(case: Case, first: Extent) -> Extent:
    """One outage empties several columns in the same rows. The column with the most sources leads."""
    extents, rows = [first], case.now.gaps(first.lead.column) & case.now.inside(first.scopes)
    for signal in case.each("gaps", sign=1):
        if signal.column in [one.lead.column for one in extents] or signal.incident != first.lead.incident:
            continue
        other = case.extent(signal)
        theirs = case.now.gaps(signal.column) & case.now.inside(other.scopes)
        is_same_place = {*other.scopes} & {*first.scopes} or (not other.scopes and not first.scopes)
        if is_same_place or (not other.scopes and (rows & theirs).sum() > theirs.sum() / 2):
            extents.append(other if is_same_place else Extent([]) if first.scopes else other)
            extents = [one for one in extents if one.signals]
    extents.sort(key=lambda one: -len(one.scopes))
    return Extent([signal for one in extents for signal in one.signals], [s for one in extents for s in one.along])


def _key_of(case: Case, columns: list[str]) -> str | None:
    """A column of many values that settles all of these, as a product does its brand and its department."""
    before, layout = case.before, case.signals.baseline.layout
    member = sparse.csr_array(np.ones((1, len(before))))
    for key in (name for name in before.codes if name not in (*columns, layout.unit, *layout.row_ids)):
        codes = before.coded(key)[0]
        if codes.max(initial=0) >= 20 and not case.now.gaps(key).mean() > 0.5:
            found = [agreement(member, codes, before.coded(name)[0]) for name in columns[:5]]
            if all(strength[0] > 0.95 and rows[0] > len(before) / 5 for strength, rows in found):
                return key
    return None


def _filler(case: Case, column: str, scopes: list[Scope], fall: float) -> Value | None:
    """The value that gained about what the gaps lost."""
    before, now = (cells.take(cells.inside(scopes)) for cells in (case.before, case.now))
    gained = (now.counts(column) / len(now)).sub(before.counts(column) / max(len(before), 1), fill_value=0)
    if not len(gained) or gained.max() < fall / 2 or gained.max() * len(now) < 5:
        return None
    if gained.nlargest(2).sum() > 1.5 * gained.max():  # other values gained as well, so the mix moved
        return None
    (test,) = case.context.grounded([Condition(column=column, op="in", value=[gained.idxmax()])])
    value = test.value[0]
    return Value.of(column, int(value) if isinstance(value, float) and value.is_integer() else value)
