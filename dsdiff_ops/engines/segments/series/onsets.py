"""Faults that were under way before a monitor's first run, so that no incident marks their windows."""

from dataclasses import replace

import numpy as np

from dsdiff_ops.engines.segments.series.history import History, Track
from dsdiff_ops.engines.segments.series.measures import Measure
from dsdiff_ops.model.series import FEWEST_WINDOWS
from dsdiff_ops.stats.forecasts import high_quantile

_MEASURES = ("gaps", "zeros", "top", "negatives", "whole", "repeats", "share", "magnitude")
_LONGEST = 14  # windows; what has lasted longer is how the table is
_RANGES = 2  # of the windows before, by which a fault lies beyond them


def with_onsets(measure: Measure, history: History, track: Track) -> Track:
    """Marks the last windows as unsound where they, and the current one, all lie far beyond those before them."""
    recent = min(_LONGEST, len(history.past) // 3)
    if measure.name not in _MEASURES or len(history.past) - recent < FEWEST_WINDOWS or history.slots[-1] >= 0:
        return track
    values = measure.scaled(track.figures[0])
    early = np.where(track.unsound, np.nan, values[:-1])[:-recent]
    low, high = -high_quantile(-early, 1), high_quantile(early, 1)
    reach = np.fmax(_RANGES * (high - low), 0.5 if measure.name == "magnitude" else 1.25 * measure.least)
    sides = np.sign(values[-recent - 1 :] - high) * (np.fmax(values - high, low - values)[-recent - 1 :] > reach)
    is_standing = (sides[-1] * measure.sign >= 0) & (sides[-1] != 0) & ~track.is_open
    is_standing &= (np.isfinite(early).sum(0) >= FEWEST_WINDOWS) & (track.figures[1, -1] >= 12)
    held = np.logical_and.accumulate(sides[-2::-1] == sides[-1])[::-1] & is_standing & ~track.unsound[-recent:].any(0)
    if not held.any():
        return track
    unsound = track.unsound.copy()
    unsound[-recent:] |= held
    return replace(track, unsound=unsound, lasted=held.sum(0))
