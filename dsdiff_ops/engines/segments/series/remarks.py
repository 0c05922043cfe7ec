"""What is said beside the findings: what was chosen, what only describes, and what could have been seen."""

import numpy as np

from dsdiff_ops.engines.segments.series.baseline import Baseline
from dsdiff_ops.engines.segments.series.cells import ALL
from dsdiff_ops.engines.segments.series.diagnosis.case import Case
from dsdiff_ops.engines.segments.series.layout import BY_TIME
from dsdiff_ops.engines.segments.series.payloads import LoneValue, OrdinaryMove
from dsdiff_ops.engines.segments.series.pictures import trend
from dsdiff_ops.engines.segments.series.signal import Signal
from dsdiff_ops.engines.segments.series.signals import Signals
from dsdiff_ops.model import EXAMPLE_ROWS, Finding, Value
from dsdiff_ops.model.series import FEWEST_WINDOWS
from dsdiff_ops.model.wording import name, names, number

_ABSURD = 5  # times as far from the middle as any earlier value
_HOPELESS = 20  # standard deviations
_MOST_DESCRIBED = 5


def basis(baseline: Baseline) -> str:
    series, count, noun = baseline.series, baseline.count, baseline.series.period.noun
    if not series.time:
        text = f"{count} earlier runs"
    elif baseline.pieces:
        shorter = baseline.pieces[0].period.noun
        text = f"{len(baseline.pieces)} shorter {shorter}s of the reference, dated by {name(series.time)}"
    else:
        text = f"{count or 1} other {noun}{'s' * (count > 1)}, dated by {name(series.time)}"
    return text + f", with {names(baseline.layout.by)} as sources" * bool(baseline.layout.by)


def notes(signals: Signals) -> list[str]:
    unit, calendar = signals.baseline.layout.unit, sorted(signals.calendar)
    together = "Rows of one instant" if unit == BY_TIME else f"Rows with one {name(unit)}"
    return [f"{together} belong together, and did not count as independent."] * bool(unit) + [
        f"One value a day in {names(calendar, most=12)} describes the day, so only gaps and units were judged there."
    ] * bool(calendar)


def lone_values(case: Case) -> list[Finding]:
    """One absurd value moves no statistic, and is worth a word all the same."""
    found, said = [], {column for finding in case.findings for column in finding.columns}
    for column, values in case.now.numbers.items():
        if column in said or column in case.signals.calendar or case.context.schema.columns[column].property_of:
            continue
        lows, highs, levels = (case.signals.series_of(one, column)[:-1] for one in ("lowest", "highest", "level"))
        if not np.isfinite(levels).any() or not np.isfinite(values).any():
            continue
        middle, finite = np.nanmedian(levels), values[np.isfinite(values)]
        for value, nearest in ((finite.min(), np.nanmin(lows)), (finite.max(), np.nanmax(highs))):
            if not abs(value - middle) > _ABSURD * abs(nearest - middle) > 0:
                continue
            rows = np.intersect1d(case.now.positions[values == value], case.context.tables["current"].held)
            if 0 < len(rows) <= EXAMPLE_ROWS:
                ((cell,),) = case.context.tables["current"].shown([column], rows[:1].tolist())
                payload = LoneValue(
                    value=cell, nearest=Value.of(column, float(f"{nearest:.6g}"), "cell"), beyond_chance=True
                )
                found.append(
                    Finding(payload=payload, columns=[column], rows={"reference": [], "current": rows}, decides=False)
                )
    return found


def ordinary_moves(case: Case) -> list[Finding]:
    """The largest moves that a test on rows would have called drift."""
    moved: dict[str, Signal] = {}
    said = {column for one in case.findings for column in (*one.columns, *one.payload.moved_along)}
    said |= case.signals.turning_over | {one.column for finding in case.findings for one in finding.payload.unsound()}
    if case.signals.baseline.count >= FEWEST_WINDOWS:
        said |= case.signals.calendar
    for judgement in filter(None, map(case.signals.judgements.get, ("level", "share"))):
        for key in np.flatnonzero(judgement.moved[0]):
            signal = Signal(judgement, 0, int(key))
            if signal.column not in said and abs(signal.change) > abs(getattr(moved.get(signal.column), "change", 0)):
                moved[signal.column] = signal
    found = []
    for signal in sorted(moved.values(), key=lambda one: -abs(one.change))[:_MOST_DESCRIBED]:
        column, label = signal.column, signal.statistic.other
        now = signal.judgement.track.figures[2, -1][signal.place]
        payload = OrdinaryMove(
            now=Value.of(column, float(now), "figure"),
            usual=Value.of(column, signal.usual, "figure"),
            category=None if label is None else Value.of(column, case.value(column, label)),
            is_judged=bool(signal.judgement.is_judged[signal.place]),
        )
        found.append(
            Finding(payload=payload, columns=[column], picture=trend(signal, is_a_change=False), decides=False)
        )
    return found


def sensitivity(signals: Signals) -> str | None:
    """From the bars that this window really had to pass."""
    parts = []
    if (count := signals.find("rows", ALL)) and np.isfinite(reach := count.judgement.smallest_change()[0, 0]):
        fewest, most = count.expected / np.exp(reach), count.expected * np.exp(reach)
        parts.append(f"a row count {f'under {fewest:,.0f} or ' * bool(fewest > 1.5)}over {most:,.0f}")
    if (gaps := signals.judgements.get("gaps")) and np.isfinite(reach := gaps.smallest_change()[0]).all():
        needed = gaps.measure.unscaled(gaps.measure.scaled(gaps.expected[0]) + reach)
        added = np.max((needed - gaps.expected[0]) / (1 - gaps.expected[0]).clip(0.01))
        parts.append(f"new gaps in {min(np.ceil(100 * added), 100):.0f}% of the rows of any column")
    if levels := signals.judgements.get("level"):
        reaches = np.where(levels.applies, levels.smallest_change(), np.nan)[0]
        columns = (column for column, _ in levels.track.keys)
        known = sorted((one, column) for one, column in zip(reaches, columns, strict=True) if one < _HOPELESS)
        # A constant has no standard deviation to count in.
        varied = {name for _, name in known if signals.series_of("top", name)[-1] != 1} - signals.calendar
        if known := [(np.ceil(10 * one) / 10, column) for one, column in known if column in varied]:
            (least, column), most = known[0], known[-1][0]
            others = f" (up to {number(most, 3)} for {len(known) - 1} other column{'s' * (len(known) > 2)})"
            shift = f"a lone shift of {number(least, 3)} standard deviations in {name(column)}"
            parts.append(shift + others * bool(most > least))
    return f"It would have seen {'; '.join(parts[:-1])}{'; or ' * (len(parts) > 1)}{parts[-1]}." if parts else None
