"""A statistic over time and from source to source, and the trend of every column."""

from collections import defaultdict
from typing import Any

import numpy as np

from dsdiff_ops.engines.segments.series.cells import Cells
from dsdiff_ops.engines.segments.series.history import History
from dsdiff_ops.engines.segments.series.signal import Signal
from dsdiff_ops.engines.segments.series.signals import Signals
from dsdiff_ops.model import Bars, ColumnTrend, Curve, Scope, Trends, Value
from dsdiff_ops.model.trends import SHOWN_WINDOWS
from dsdiff_ops.model.wording import name
from dsdiff_ops.products.pictures import by_window

_MOST_SOURCES, _FEWEST_OTHERS = 16, 5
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
    return f"{columns}: {_axis(signal)}" if columns and signal.measure != "share" else _axis(signal).capitalize()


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


def _rows_behind(signal: Signal) -> np.ndarray:
    """Per window, the rows of its source that have a value. Its own sizes count a basket of many rows as few."""
    history, (by, label) = signal.judgement.history, signal.scope

    def figures(measure: str, scope: Scope, column: str, other: object = None) -> np.ndarray:
        track = history.track(measure, keys=[(column, other)])
        return track.figures[2, :, track.scopes.index(scope), 0] if track else np.full(len(history.summaries), np.nan)

    rows = figures("rows", Scope(), "")
    if label is not None:
        rows = rows * figures("share" if by else "segment", Scope(), by, label)
    for column in filter(None, signal.columns) if signal.measure not in ("gaps", "share") else ():
        rows = rows * (1 - np.nan_to_num(figures("gaps", signal.scope, column)))
    return np.nan_to_num(np.fmax(rows, signal.judgement.track.figures[1, :, signal.row, signal.key])).round()


def _began(signal: Signal) -> float:
    history = signal.judgement.history
    if signal.onset is not None:
        return signal.onset
    return history.episodes[signal.incident - 1].first if signal.incident else history.period.start


def trend(signal: Signal, is_a_change: bool = True) -> Curve:
    history = signal.judgement.history
    shown = _nearest(history, SHOWN_WINDOWS * (1 if signal.since is None else 2))
    values = _in_own_units(signal, signal.judgement.track.figures[2, shown, signal.row, signal.key])
    bands = _expected(signal, shown, _ERRORS if is_a_change else np.inf)
    bands = bands.clip(0, 1) if _is_percent(signal) else bands
    width = "three times its usual error" if is_a_change else "what is too little to raise an alert"
    caption = f"The band is the forecast from other windows, give or take {width}." * bool(np.isfinite(bands).any())
    caption += " It crept, so no single window need leave the band." * (signal.since is not None)
    by, label = signal.statistic.site
    segment = f", in the segment {name(label)}" * bool(label and not by)
    starts = np.append(history.starts, history.period.start)[shown]
    return by_window(history.period, starts, values, bands, _began(signal) if is_a_change else None).but(
        title=f"{_subject(signal)}, over time{segment}",
        within=Value.of(by, label) if by else None,
        caption=caption.strip(),
        plots=_plotted(signal),
        rows=[] if signal.measure in ("rows", "silence") else _rows_behind(signal)[shown].astype(int),
        y_axis=_axis(signal),
        percent=_is_percent(signal),
        is_log=signal.measure in _IN_POWERS_OF_TEN and bool(np.fmax.reduce(values) > 30 * np.fmin.reduce(values) > 0),
    )


def among_sources(signal: Signal, affected: list[Scope], now: Cells) -> list[Bars]:
    """Nothing where the statistic is not taken on the affected sources."""
    judgement, track = signal.judgement, signal.judgement.track
    by = affected[0].by if affected else ""
    rows = [row for row, scope in enumerate(track.scopes) if by and scope.by == by]
    rows.sort(
        key=lambda row: (track.scopes[row] not in affected, -np.nan_to_num(track.figures[1, -1, row, signal.key]))
    )
    marked = sum(track.scopes[row] in affected for row in rows)
    is_lively = any(
        np.nan_to_num([judgement.usual[row, signal.key], judgement.now[row, signal.key]]).any() for row in rows[marked:]
    )
    shown = rows[: max(_MOST_SOURCES * is_lively, min(marked + _FEWEST_OTHERS, 2 * _MOST_SOURCES))]
    if len(shown) < 2:
        return []
    measured = [column for column in signal.columns if column and signal.measure != "gaps"]
    has_a_value = ~np.any([np.zeros(len(now), bool), *map(now.gaps, measured)], axis=0)
    usual, today = (_in_own_units(signal, one[shown, signal.key]) for one in (judgement.usual, track.figures[2, -1]))
    bars = Bars(
        title=f"{_subject(signal)}, by {name(by)}",
        caption=f"{len(rows) - len(shown)} smaller sources are not drawn." * (len(rows) > len(shown)),
        plots=_plotted(signal),
        labels=[Value.of(by, track.scopes[row].value) for row in shown],
        series={"reference": usual, "current": today},
        percent=_is_percent(signal),
        rows=[(0, max(int((now.inside([track.scopes[row]]) & has_a_value).sum()), 1)) for row in shown],
        marked=[*range(min(marked, len(shown)))],
    )
    return [bars]


def column_trends(signals: Signals) -> Trends | None:
    history = signals.history
    if len(history.past) < 2:
        return None
    shown, lines = _nearest(history), defaultdict[str, dict[str, Any]](lambda: {"shares": {}})
    for measure, line in (("gaps", "gaps"), ("level", "mean"), ("share", "shares")):
        if (track := history.track(measure)) is None:
            continue
        for place, (column, label) in enumerate(track.keys):
            figures = track.figures[2, shown, 0, place]  # by plain rows, as a reader counts them
            if label is None:
                lines[column][line] = figures
            elif len(lines[column][line]) < _MOST_VALUES:  # today's commonest come first
                lines[column][line][label] = figures
    nothing = {"gaps": [None] * len(shown), "mean": [None] * len(shown)}
    columns = {column: ColumnTrend(**nothing | own) for column, own in lines.items()}
    rows = np.nan_to_num(signals.series_of("rows", "")[shown]).round().astype(int)
    return Trends(periods=[history.summaries[place].period for place in shown], rows=rows, columns=columns)
