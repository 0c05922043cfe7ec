"""Values that are new, renamed or gone, and sources that send more or less than they do."""

from collections import defaultdict
from itertools import product

import numpy as np
import pandas as pd

from dsdiff_ops.engines.segments.series.cells import ALL, label_of
from dsdiff_ops.engines.segments.series.diagnosis.case import Case
from dsdiff_ops.engines.segments.series.diagnosis.extents import Extent
from dsdiff_ops.engines.segments.series.measuring import LISTED_VALUES, listed_label
from dsdiff_ops.engines.segments.series.payloads import (
    LevelShift,
    NewValues,
    SourceVolume,
    Stopped,
    StuckValue,
    SwappedValues,
)
from dsdiff_ops.engines.segments.series.signal import Signal
from dsdiff_ops.model import Condition, Scope, Value

_STEADY = 0.9  # the share of windows in which a value must have arrived, for its absence to be news
_MOST_LISTED = 20
_OFF_A_SWAP = 0.2  # of the distance between two shares; a convention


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
    losses: dict[str, float] = defaultdict(float)
    for signal in case.each("share", sign=-1):
        column = signal.column
        gone = [
            one
            for one in case.each("share", sign=-1)
            if (one.column, one.incident) == (column, signal.incident)
            and (_presence(one) >= _STEADY or column in case.signals.turning_over)
            and not case.now.holding(column, [one.statistic.other]).any()
        ]
        if signal not in gone:
            continue
        labels, usual = [one.statistic.other for one in gone], sum(one.usual for one in gone)
        is_source = column in case.signals.baseline.layout.by
        payload = Stopped(
            lost=Value.each(column, [case.value(column, one) for one in labels]), now=0, usual=usual, touched=usual
        )
        scopes_lost = [Scope(column, one) for one in labels]
        tests, scopes = ([], scopes_lost) if is_source else (case.where(scopes_lost), [])
        heir = _heir(case, column, labels, usual)
        case.report(payload.but(gained_by=heir), Extent(gone), [column], tests, scopes=scopes)
        case.also_explains(one for one in case.left if heir and one.scope == Scope(column, label_of(heir.raw)))
        losses[column] += usual
    for column, lost in losses.items():
        _explain_the_mix(case, column, lost, -1)


def _heir(case: Case, column: str, fallen: list[str], lost: float) -> Value | None:
    """The one value that gained those rows. Where a feed stops or thins, all others gain in proportion."""
    before, now = (cells.counts(column) / len(cells) for cells in (case.before, case.now))
    now = now[[label_of(value) not in fallen for value in now.index]]
    before = before[before.index.isin(now.index)]
    excess = (now - before / before.sum() * now.sum()).dropna()
    if len(excess) < 2:
        return None
    heir, size = excess.idxmax(), case.signals.baseline.current.blocks["rows"].figures[1].item()
    is_clear = excess[heir] > 3 * np.sqrt(now[heir] * (1 - now[heir]) / size)
    is_clear &= column not in case.signals.wandering - case.signals.seasonal
    return Value.of(column, heir) if is_clear and 0.7 < (now[heir] - before[heir]) / lost < 1.4 else None


def swapped_values(case: Case) -> None:
    """Two values that each have the other's share, while the rest and the count of rows are as they were."""
    if any(case.each("rows")):
        return
    for fell, rose in product(case.each("share", sign=-1, of_properties=False), case.each("share", sign=1)):
        if fell.column != rose.column or fell not in case.left or rose not in case.left or fell.since or rose.since:
            continue
        off = max(abs(fell.now - rose.usual), abs(rose.now - fell.usual)) / (1 + fell.is_open)
        # Any shift of a nearly even split would look like a swap.
        if fell.usual >= 2 * rose.usual and off < _OFF_A_SWAP * (fell.usual - rose.usual):
            (test,) = case.where([Scope(fell.column, fell.statistic.other)])
            pair = Value.each(fell.column, [case.value(one.column, one.statistic.other) for one in (fell, rose)])
            payload = SwappedValues(pair=pair, usual=fell.usual, touched=fell.usual - fell.now)
            case.report(payload, Extent([fell, rose]), [fell.column], [test])


def mixes_of_a_source(case: Case, of_properties: bool = False) -> None:
    """A value that grew in one source alone, as declined payments do when one provider fails."""
    for signal in case.each("share", sign=1, of_properties=of_properties):
        column, label = signal.column, signal.statistic.other
        if signal.since is None and (scope := _source_of_growth(case, column, label)):
            (test,) = case.where([Scope(column, label)])
            before, now = (cells.holding(column, [label])[cells.inside([scope])] for cells in (case.before, case.now))
            stuck = StuckValue(value=Value.of(column, test.value[0]), usual=before.mean())
            payload = stuck if now.mean() >= 0.9 else LevelShift(usual=before.mean())
            case.report(payload, Extent([signal]), [column], [test], scopes=[scope])
            case.also_explains(one for one in case.each("share") if one.column == column)


def _source_of_growth(case: Case, column: str, label: str) -> Scope | None:
    for by in (by for by in case.signals.baseline.layout.by if by != column):
        before, now = (
            pd.Series(cells.holding(column, [label])).groupby(np.array([*values, None])[codes]).agg(["mean", "size"])
            for cells in (case.before, case.now)
            for codes, values in [cells.coded(by)]
        )
        gains = ((now["mean"] - before["mean"]) * now["size"]).dropna()
        top = gains.idxmax() if len(gains) > 1 else None
        if top is not None and now["size"][top] <= len(case.now) / 2 and gains[top] >= 0.75 * gains.clip(0).sum() > 0:
            return Scope(by, label_of(top))
    return None


def _explain_the_mix(case: Case, column: str, moved: float, sign: float) -> None:
    """A large source that sends less, or more, moves the row count, the other sources' shares and every mean."""
    case.also_explains(
        one
        for one in case.left
        if (
            (one.measure == "share" and one.column == column and one.change * sign < 0)
            or (one.measure == "rows" and abs(np.exp(one.change) - 1) <= 2 * moved / max(1 - moved, 0.3) + 0.15)
            or (
                moved >= 0.1
                and one.measure != "rows"
                and (one.measure, one.column) != ("share", column)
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

    for signal in sorted(case.each("share"), key=lambda one: (not one.is_open, -abs(own_move(one)))):
        if signal not in case.left or signal.column not in by or signal.since is not None:
            continue
        if abs(own_move(signal)) < np.log(1.4) and not signal.is_open:
            continue
        same = [one for one in case.each("share") if (one.column, one.incident) == (signal.column, signal.incident)]
        alike = [signal, *(one for one in same if one is not signal and own_move(one) / own_move(signal) > 0.6)]
        usual, now = sum(one.usual for one in alike), sum(one.now for one in alike)
        scopes = [Scope(one.column, one.statistic.other) for one in alike]
        heir = _heir(case, signal.column, [one.value for one in scopes], usual - now) if now < usual else None
        payload = SourceVolume(now=now, usual=usual, touched=abs(now - usual), gained_by=heir)
        case.report(payload, Extent(alike), [signal.column], scopes=scopes)
        _explain_the_mix(case, signal.column, abs(now - usual), now - usual)
    for signal in case.each("segment"):
        payload = SourceVolume(now=signal.now, usual=signal.usual, touched=abs(signal.now - signal.usual))
        scopes = [Scope("", signal.statistic.other)]
        columns = list(dict.fromkeys(test.column for test in case.where(scopes)))
        case.report(payload, Extent([signal]), columns, scopes=scopes)
