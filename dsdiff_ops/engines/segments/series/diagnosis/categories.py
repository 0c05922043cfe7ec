"""Values that are new, renamed or gone, and sources that send more or less than they do."""

import numpy as np

from dsdiff_ops.engines.segments.series.cells import ALL, label_of
from dsdiff_ops.engines.segments.series.diagnosis.case import Case, Extent
from dsdiff_ops.engines.segments.series.measuring import LISTED_VALUES, listed_label
from dsdiff_ops.engines.segments.series.payloads import NewValues, SourceVolume, Stopped
from dsdiff_ops.engines.segments.series.signal import Signal
from dsdiff_ops.model import Condition, Scope, Value

_STEADY = 0.9  # the share of windows in which a value must have arrived, for its absence to be news
_MOST_LISTED = 20


def _presence(signal: Signal) -> float:
    past = signal.judgement.past[:, signal.row, signal.key]
    return float(np.mean(past[np.isfinite(past)] > 0))


def new_values(case: Case) -> None:
    for signal in case.each("novel"):
        column, known = signal.column, case.signals.baseline.known_values
        counts, past = case.now.counts(column)[:LISTED_VALUES], case.before.counts(column) / len(case.before)
        new = counts[[listed_label(value, False) not in known[column] for value in counts.index]]
        if not signal.is_open:  # a rare value may have been there without being listed
            new = new[past.reindex(new.index, fill_value=0) < new / len(case.now) / 5]
        if new.sum() / counts.sum() < (signal.now - signal.expected) / 3 or new.empty:
            case.take([signal])
            continue
        new = new[new >= new.iloc[0] / 10][:_MOST_LISTED]
        rows = case.now.holding(column, [*map(label_of, new.index)])
        scopes = _only_in(case, rows, column)
        before, now = (cells.take(cells.inside(scopes)) for cells in (case.before, case.now))
        usual, present = before.counts(column) / max(len(before), 1), now.counts(column) / len(now)
        gone = usual[(present.reindex(usual.index, fill_value=0) <= usual / 10) & (usual * len(now) >= 3)]
        gone = gone[gone >= new.iloc[-1] / len(now) / 4][: len(new)]
        is_renamed = 0.4 < gone.sum() / (new.sum() / len(now)) < 2.5
        lost = Value.each(column, gone.index.tolist()) if is_renamed else []
        payload = NewValues(new=Value.each(column, new.index.tolist()), lost=lost, usual=0)
        test = Condition(column=column, op="in", value=[case.value(column, label_of(one)) for one in new.index])
        case.report(payload, Extent([signal]), [column], [test], scopes=scopes)
        case.also_explains(one for one in case.each("share") if one.column == column)
    # In a column that always gets some, a new value is no news.
    case.take(one for one in case.left if one.measure == "share" and not _presence(one))


def _only_in(case: Case, rows: np.ndarray, column: str) -> list[Scope]:
    """The one source that has nearly all of these rows, and is far from having all rows."""
    for by in (by for by in case.signals.baseline.layout.by if by != column):
        counts = case.now.take(rows).counts(by)
        if len(counts) and counts.iloc[0] >= 0.95 * rows.sum():
            scopes = [Scope(by, label_of(counts.index[0]))]
            if case.now.inside(scopes).mean() <= 0.5:
                return scopes
    return []


def lost_values(case: Case) -> None:
    for signal in case.each("share", sign=-1):
        column = signal.column
        gone = [
            one
            for one in case.each("share", sign=-1)
            if (one.column, one.is_open) == (column, signal.is_open)
            and _presence(one) >= _STEADY
            and not case.now.holding(column, [one.statistic.other]).any()
        ]
        if signal not in gone:
            continue
        labels, usual = [one.statistic.other for one in gone], sum(one.usual for one in gone)
        is_source = column in case.signals.baseline.layout.by
        payload = Stopped(
            lost=Value.each(column, [case.value(column, one) for one in labels]), now=0, usual=usual, touched=usual
        )
        tests = [] if is_source else case.where([Scope(column, one) for one in labels])
        case.report(payload, Extent(gone), [column], tests, scopes=[Scope(column, one) for one in labels] * is_source)
        _explain_the_mix(case, column, usual)


def _explain_the_mix(case: Case, column: str, moved: float) -> None:
    """A large source that sends less, or more, moves the row count, the other sources' shares and every mean."""
    case.also_explains(
        one
        for one in case.left
        if (
            (one.measure == "share" and one.column == column)
            or (one.measure == "rows" and abs(np.exp(one.change) - 1) <= 2 * moved / max(1 - moved, 0.3) + 0.15)
            or (
                moved >= 0.1
                and one.measure != "rows"
                and (one.scope == ALL or not one.judgement.measure.is_fault)
                and one.measure != "gaps"
            )
        )
    )
    case.is_misdelivered = True


def source_volumes(case: Case) -> None:
    """Shares add up to one, so the source to blame is the one whose own count moved."""
    count = case.signals.find("rows", ALL)
    total = count.change if count and count.strength > 2 else 0.0
    by = case.signals.baseline.layout.by

    def own_move(signal: Signal) -> float:
        return float(np.log((signal.now + 1e-4) / (signal.expected + 1e-4)) + total)

    for signal in sorted(case.each("share"), key=lambda one: -abs(own_move(one))):
        if signal not in case.left or signal.column not in by or signal.since is not None:
            continue
        if abs(own_move(signal)) < np.log(1.4) and not signal.is_open:
            continue
        same = [one for one in case.each("share") if (one.column, one.is_open) == (signal.column, signal.is_open)]
        alike = [signal, *(one for one in same if one is not signal and own_move(one) / own_move(signal) > 0.6)]
        usual, now = sum(one.usual for one in alike), sum(one.now for one in alike)
        scopes = [Scope(one.column, one.statistic.other) for one in alike]
        case.report(
            SourceVolume(now=now, usual=usual, touched=abs(now - usual)), Extent(alike), [signal.column], scopes=scopes
        )
        _explain_the_mix(case, signal.column, abs(now - usual))
    for signal in case.each("segment"):
        payload = SourceVolume(now=signal.now, usual=signal.usual, touched=abs(signal.now - signal.usual))
        scopes = [Scope("", signal.statistic.other)]
        columns = list(dict.fromkeys(test.column for test in case.where(scopes)))
        case.report(payload, Extent([signal]), columns, scopes=scopes)
