"""Statistics that were calm, and have sloped away since by a step too small for any one window."""

from collections.abc import Iterator

import numpy as np

from dsdiff_ops.engines.segments.series.judging import Judgement
from dsdiff_ops.engines.segments.series.signal import Signal
from dsdiff_ops.stats.confirmer import UNUSUAL
from dsdiff_ops.stats.forecasts import creep_start, median, spread

_LAST = 5  # windows, which a creep must hold for
_CALM = 10  # windows before a creep, or it is the series' ordinary trend


def creeps(judgement: Judgement) -> Iterator[Signal]:
    earlier = np.append(judgement.history.slots < 0, True)
    values, slots = judgement.compared[earlier], np.append(judgement.history.slots, 0)[earlier]
    if len(values) < _CALM + 2 * _LAST:
        return
    first = values[: max(_CALM, len(values) // 3)]
    moves, errors = values[-_LAST:] - median(first), np.fmax(spread(first - median(first)), judgement.sampling)
    move = median(moves)
    serial = judgement.history.current.layout.serial if judgement.history.current.layout else []
    is_lively = (errors > 1.5 * judgement.sampling) | [column in serial for column, _ in judgement.track.keys]
    is_lively[0] = False
    least = judgement.least * np.where(is_lively, 2, 1)  # such sources have seasons too
    is_far = np.abs(move) >= np.maximum(least, (UNUSUAL - 1) * errors)
    is_far &= (moves * np.sign(move) > np.abs(move) / 2).all(0)
    is_calm = errors <= np.maximum(judgement.measure.least / 2, 1.5 * judgement.sampling)
    for row, key in np.argwhere(is_far & is_calm & (np.isfinite(first).sum(0) >= _CALM)).tolist():
        known = np.flatnonzero(np.isfinite(values[:, row, key]))
        is_accepted = judgement.track.unsound[:, row, key].any() and not judgement.track.is_open[row, key]
        if not is_accepted and (start := creep_start(slots[known], values[known, row, key], _CALM)):
            yield Signal(judgement, row, key, int(known[start]), float(move[row, key]))
