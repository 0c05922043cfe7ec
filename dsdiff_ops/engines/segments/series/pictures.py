"""A statistic over time and from source to source, and the trend of every column."""

import numpy as np

from dsdiff_ops.engines.segments.series.history import History
from dsdiff_ops.engines.segments.series.signal import Signal
from dsdiff_ops.engines.segments.series.signals import Signals
from dsdiff_ops.model import Bars, ColumnTrend, Curve, Scope, Trends, Value
from dsdiff_ops.model.trends import SHOWN_WINDOWS
from dsdiff_ops.model.wording import name
from dsdiff_ops.products.pictures import by_window

_MOST_SOURCES = 16
_MOST_VALUES = 6
_ERRORS = 3
_IN_POWERS_OF_TEN = ("magnitude", "spread")


def _nearest(history: History, most: int = SHOWN_WINDOWS) -> np.ndarray:
    """The places of the past windows that are drawn, and then of the current one."""
    return np.append(np.sort(np.argsort(np.abs(history.slots), kind="stable")[:most]), -1).astype(int)


def _in_own_units(signal: Signal, figures: np.ndarray) -> np.ndarray:
    return 10**figures if signal.measure in _IN_POWERS_OF_TEN else figures


def _axis(signal: Signal) -> str:
    return "standard deviation" if signal.measure == "spread" else signal.judgement.measure.title


def _subject(signal: Signal) -> str:
    columns = " and ".join(map(name, filter(None, signal.columns)))
    return f"{columns}: {_axis(signal)}" if columns else _axis(signal).capitalize()


def _is_percent(signal: Signal) -> bool:
    return signal.judgement.measure.scale == "share" or signal.measure == "silence"


def _plotted(signal: Signal) -> list[str]:
    is_unitless = signal.judgement.measure.scale in ("share", "log", "correlation")
    return [] if is_unitless else [*filter(None, signal.columns)]


def _expected(signal: Signal, shown: np.ndarray, errors: float) -> np.ndarray:
    """Per window, its forecast give or take so many errors, or less if less would be flagged.

    The forecasts for the windows of an incident lie between the others.
    """
    judgement, (row, key) = signal.judgement, signal.place
    centres, slots = judgement.forecasts(row, key), np.append(judgement.history.slots, 0)
    known = np.flatnonzero(np.isfinite(centres))
    if not len(known):
        return np.full((len(shown), 2), np.nan)
    known = known[np.argsort(slots[known], kind="stable")]
    error = judgement.error[row, key]
    reach = np.minimum(judgement.smallest_change()[row, key] - 0.84 * error, errors * error)
    ends = np.interp(slots[shown], slots[known], centres[known])[:, None] + np.array([-reach, reach])
    deviation = np.broadcast_to(judgement.deviations, judgement.change.shape)[row, key]
    return _in_own_units(signal, judgement.measure.unscaled(ends * deviation))


def _began(signal: Signal) -> float:
    history = signal.judgement.history
    if signal.since is not None or signal.lasted:
        return float(history.starts[-signal.lasted if signal.since is None else signal.since])
    return history.episodes[signal.incident - 1].first if signal.incident else history.period.start


def trend(signal: Signal, is_a_change: bool = True) -> Curve:
    history = signal.judgement.history
    shown = _nearest(history, SHOWN_WINDOWS * (1 if signal.since is None else 2))
    values = _in_own_units(signal, signal.judgement.track.figures[2, shown, signal.row, signal.key])
    bands = _expected(signal, shown, _ERRORS if is_a_change else np.inf)
    width = "three times its usual error" if is_a_change else "what is too little to raise an alert"
    caption = f"The band is the forecast from other windows, give or take {width}." * bool(np.isfinite(bands).any())
    caption += " It crept, so no single window need leave the band." * (signal.since is not None)
    by, label = signal.scope
    segment = f", in the segment {name(label)}" * bool(label and not by)
    starts = np.append(history.starts, history.period.start)[shown]
    return by_window(history.period, starts, values, bands, _began(signal) if is_a_change else None).but(
        title=f"{_subject(signal)}, over time{segment}",
        within=Value.of(by, label) if by else None,
        caption=caption.strip(),
        plots=_plotted(signal),
        y_axis=_axis(signal),
        percent=_is_percent(signal),
        is_log=signal.measure in _IN_POWERS_OF_TEN and bool(np.fmax.reduce(values) > 30 * np.fmin.reduce(values) > 0),
    )


def among_sources(signal: Signal, affected: list[Scope]) -> list[Bars]:
    """Nothing where the statistic is not taken on the affected sources."""
    judgement, track = signal.judgement, signal.judgement.track
    by = affected[0].by if affected else ""
    rows = [row for row, scope in enumerate(track.scopes) if by and scope.by == by]
    rows.sort(
        key=lambda row: (track.scopes[row] not in affected, -np.nan_to_num(track.figures[1, -1, row, signal.key]))
    )
    marked = sum(track.scopes[row] in affected for row in rows)
    shown = rows[: max(_MOST_SOURCES, min(marked + 4, 2 * _MOST_SOURCES))]
    if len(shown) < 2:
        return []
    usual, now = (_in_own_units(signal, one[shown, signal.key]) for one in (judgement.usual, track.figures[2, -1]))
    bars = Bars(
        title=f"{_subject(signal)}, by {name(by)}",
        caption=f"{len(rows) - len(shown)} smaller sources are not drawn." * (len(rows) > len(shown)),
        plots=_plotted(signal),
        labels=[Value.of(by, track.scopes[row].value) for row in shown],
        series={"reference": usual, "current": now},
        percent=_is_percent(signal),
        rows=[(0, round(size)) for size in np.nan_to_num(track.figures[1, -1, shown, signal.key])],
        marked=[*range(min(marked, len(shown)))],
    )
    return [bars]


def column_trends(signals: Signals) -> Trends | None:
    history = signals.history
    if len(history.past) < 2:
        return None
    shown, shares = _nearest(history), dict[str, dict[str, np.ndarray]]()
    if track := history.track("share"):
        for place, (column, label) in enumerate(track.keys):  # today's commonest come first
            if len(own := shares.setdefault(column, {})) < _MOST_VALUES:
                own[label] = track.figures[2, shown, 0, place]
    columns = {
        column: ColumnTrend(
            gaps=signals.series_of("gaps", column)[shown],
            mean=signals.series_of("level", column)[shown],
            shares=shares.get(column, {}),
        )
        for column in signals.baseline.now.names
    }
    rows = np.nan_to_num(signals.series_of("rows", "")[shown]).round().astype(int)
    return Trends(periods=[history.summaries[place].period for place in shown], rows=rows, columns=columns)
