"""The past windows whose rows the current ones are compared with."""

from dataclasses import dataclass

import numpy as np

from dsdiff_ops.engines.segments.series.signals import Signals
from dsdiff_ops.model import Period, Series
from dsdiff_ops.model.series import FEWEST_WINDOWS

_MOST, _FEWEST = 14, 3


@dataclass(frozen=True)
class Comparable:
    places: list[np.ndarray]  # in the reference, per window, the nearest first
    columns: set[str]  # those that have seasons, where these windows are all of the current one's


def comparable_windows(signals: Signals) -> Comparable:
    """The nearest at hand. Those without an incident, and then those of the same season, if there are enough."""
    baseline, now = signals.baseline, signals.baseline.series.period
    is_long = len(baseline.at_hand) >= FEWEST_WINDOWS
    windows = sorted(baseline.at_hand if is_long else baseline.shorter, key=lambda one: abs(one[0].start - now.start))
    windows = [one for one in windows if not now.start <= one[0].start + one[0].length / 2 < now.end]
    lasted = max((one.lasted for one in signals.flagged), default=0)
    onset = signals.history.starts[-lasted] - now.length / 2 if lasted else np.inf
    sound = [one for one in windows if _is_sound(one[0], baseline.series) and one[0].start < onset]
    windows = sound if len(sound) >= _FEWEST else windows
    if is_long and signals.seasonal:
        starts = signals.in_season
        alike = [places for own, places in windows if (np.abs(starts - own.start) < now.length / 2).any()]
        if len(alike) >= _FEWEST:
            return Comparable(alike[:_MOST], signals.seasonal)
    return Comparable([places for _, places in windows[: _MOST if is_long else None]], set())


def _is_sound(window: Period, series: Series) -> bool:
    middle, now = window.start + window.length / 2, series.period
    return not any(
        one.first <= middle <= (now.start if one.is_open else one.last) + now.length
        for one in series.episodes
        if not one.accepted
    )
