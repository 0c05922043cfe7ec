"""Set each statistic of the current window against its forecast, in units of that forecast's usual error."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dsdiff_ops.engines.segments.series.history import History, Track
from dsdiff_ops.engines.segments.series.measures import Measure
from dsdiff_ops.model.series import FEWEST_WINDOWS
from dsdiff_ops.stats.forecasts import Forecast, median, spread

TELLING = 20  # independent rows, below which a source is mostly noise
_WANDERS = 2.0  # times the sampling error
_NEAREST = 8  # windows


@dataclass(frozen=True)
class Residuals:
    """Its arrays are scopes by keys, on the measure's scale."""

    measure: Measure
    history: History
    track: Track
    deviations: np.ndarray | float = 1.0  # per key, where the measure is in those of its column
    shorter: "Residuals | None" = None  # the same statistics in shorter windows, where the past has too few like this

    @cached_property
    def scaled(self) -> np.ndarray:
        """Of all windows."""
        values = self.measure.scaled(self.track.figures[0]) / self.deviations
        values[~np.isfinite(values) | ~(self.track.figures[1] > 0)] = np.nan
        if self.measure.name == "rank":
            values[:, 0] = np.nan
        return values

    def _sound(self, values: np.ndarray) -> np.ndarray:
        return np.where(self.track.unsound, np.nan, values[:-1])

    @cached_property
    def compared(self) -> np.ndarray:
        """A source's, less what all sources did in that window. That cancels weather and season."""
        values = self.scaled.copy()
        if self.measure.is_relative:
            moves = values - median(self._sound(values))
            for own in (one for one in self._families if self.track.scopes[one[0]].by):
                sizes = self.track.figures[1][:, own]
                least = np.minimum(TELLING, np.nanmax(sizes, 1, keepdims=True, initial=0) / 30)
                telling = np.where(sizes >= least, moves[:, own], np.nan)
                # Of two sources, the median cannot tell which one moved.
                neutral = np.where(np.isfinite(telling).sum(1, keepdims=True) < 3, 0.0, np.nan)
                values[:, own] -= median(np.concatenate([telling, neutral], 1), 1)[:, None]
        return values

    @cached_property
    def past(self) -> np.ndarray:
        return self._sound(self.compared)

    @cached_property
    def _forecast(self) -> Forecast:
        shape, past = self.past.shape[1:], self.past.reshape(len(self.past), -1)
        varies = np.isfinite(self.compared[-1]).ravel() & (np.fmax.reduce(past) > np.fmin.reduce(past))
        tested, first = self.history.forecaster.tested, np.fmax.reduce(past)
        still = Forecast(
            first, past[tested] * 0, past[tested] * 0, np.isfinite(past).sum(0), first * 0 + 1, first > np.inf
        )
        parts = vars(still)
        if varies.any():
            for name, part in vars(self.history.forecaster.forecast(past[:, varies])).items():
                parts[name][..., varies] = part
        return Forecast(**{name: part.reshape(*part.shape[:-1], *shape) for name, part in parts.items()})

    @property
    def count(self) -> np.ndarray:
        return self._forecast.count

    @cached_property
    def change(self) -> np.ndarray:
        return self.compared[-1] - self._forecast.expected

    def forecasts(self, row: int, key: int) -> np.ndarray:
        """Of one statistic in every window, on the measure's scale. NaN where none was made."""
        errors = np.full(len(self.scaled), np.nan)
        errors[self.history.forecaster.tested] = self._forecast.errors[:, row, key]
        errors[-1] = self.change[row, key]
        return self.scaled[:, row, key] - errors

    @cached_property
    def was(self) -> np.ndarray:
        """The change in the last windows of an incident."""
        held = np.where(self.track.unsound, self.compared[:-1], np.nan)[-FEWEST_WINDOWS:]
        return median(held) - self._forecast.expected

    @cached_property
    def is_open(self) -> np.ndarray:
        """It is part of an open incident, and still on that side of its forecast."""
        is_open = self.track.is_open
        return is_open & ~(self.was * self.change < 0) if is_open.any() else is_open

    @cached_property
    def _families(self) -> list[np.ndarray]:
        """All rows by themselves; the sources of each column; and the watched segments."""
        by = np.array([scope.by for scope in self.track.scopes[1:]])
        return [np.array([0]), *(np.flatnonzero(by == name) + 1 for name in sorted({*by}))]

    def _nearest(self, values: np.ndarray) -> np.ndarray:
        values = self._sound(values)[np.argsort(np.abs(self.history.slots), kind="stable")]
        return median(np.where(np.isfinite(values).cumsum(0) <= _NEAREST, values, np.nan)[:60])

    @cached_property
    def own_change(self) -> np.ndarray:
        """Against its own past alone."""
        if not self.measure.is_relative:
            return self.change
        own = self.scaled[-1] - self._nearest(self.scaled)
        own[0] = self.change[0]
        return own

    @cached_property
    def now(self) -> np.ndarray:
        """In the measure's own units."""
        return self.track.figures[0, -1]

    @cached_property
    def expected(self) -> np.ndarray:
        return self.measure.unscaled((self.scaled[-1] - self.own_change) * self.deviations)

    @cached_property
    def usual(self) -> np.ndarray:
        """What a reader who counts rows would expect."""
        is_weighed = self.history.current.layout and self.history.current.layout.unit and self.measure.name != "rows"
        return self._nearest(self.track.figures[2]) if is_weighed else self.expected

    @cached_property
    def _shrinking(self) -> np.ndarray:
        """Per window, how much more a statistic errs for having fewer rows than it usually has."""
        sizes = self.track.figures[1]
        if self.measure.name in ("rows", "silence"):  # having fewer is the very thing that they measure
            return np.ones_like(sizes)
        return np.sqrt((median(sizes[:-1]) / sizes.clip(1e-9)).clip(1))

    @cached_property
    def sampling(self) -> np.ndarray:
        """The error that chance alone gives."""
        sizes = self.track.figures[1]
        usual = median(sizes[:-1])
        now = usual if self.measure.name in ("rows", "silence") else sizes[-1]
        return self.measure.noise * np.sqrt(1 / now.clip(1e-9) + 1 / (usual * self.count).clip(1e-9))

    @cached_property
    def _errors(self) -> np.ndarray:
        return self._forecast.errors / self._shrinking[self.history.forecaster.tested]

    @cached_property
    def _usual_error(self) -> np.ndarray:
        """That of one window, forecast from the one before."""
        return np.fmax(spread(self._errors), self._past_sampling)

    @cached_property
    def _past_sampling(self) -> np.ndarray:
        return self.measure.noise / np.sqrt(median(self.track.figures[1, :-1]).clip(1e-9))

    @cached_property
    def dispersion(self) -> np.ndarray:
        """How much more the windows differ than random samples would."""
        return self._dispersion(self._forecast.overall_errors / self._shrinking[self.history.forecaster.tested])

    def _dispersion(self, errors: np.ndarray) -> np.ndarray:
        count = np.isfinite(errors).sum(0).clip(1)
        return np.nan_to_num(spread(errors, 0.8) * 1.645 / 1.282 / (1 + 4 / count) / self._past_sampling)

    @cached_property
    def wanders(self) -> np.ndarray:
        """Windows differ by more than chance, and by enough to matter."""
        if self.shorter:
            return self.shorter.wanders
        wanders = (self.dispersion > _WANDERS) & (self.dispersion * self._past_sampling > self.measure.least / 5)
        layout = self.history.current.layout
        return wanders | [
            self.history.is_shorter and bool(layout and key[0] in layout.serial) for key in self.track.keys
        ]

    @cached_property
    def is_seasonal(self) -> np.ndarray:
        """It wanders by the calendar alone, so that windows of one phase are like random samples again."""
        is_forecast = (self._dispersion(self._errors) <= _WANDERS) & ~self._forecast.follows
        return self.wanders & is_forecast & (self.count >= 2 * FEWEST_WINDOWS)

    @cached_property
    def is_as_forecast(self) -> np.ndarray:
        """Per past window, whether it was what the current one is expected to be."""
        return np.abs(self.past - self._forecast.expected) <= 1.5 * _WANDERS * self._past_sampling

    @cached_property
    def error_of_a_longer_window(self) -> np.ndarray:
        """Two stretches of a random walk differ twice as much as its pieces do, and more with a gap between them."""
        slots, length = self.history.slots, self.history.period.length / self.history.step
        reach = np.sqrt(4 + 6 * (np.abs(slots).min() + length / 2) / (np.ptp(slots) + 1))
        walk = np.fmax(spread(self._forecast.overall_errors), self._past_sampling) * reach
        return np.where(self.wanders, walk, self.sampling * self.dispersion)

    @cached_property
    def is_judged(self) -> np.ndarray:
        """The past shows how much it varies."""
        return (self.shorter or self).count >= FEWEST_WINDOWS

    @cached_property
    def error(self) -> np.ndarray:
        """That of the current forecast. A series that wanders is harder to forecast the further away it was seen."""
        if self.shorter:
            return np.fmax(self.shorter.error_of_a_longer_window, self.sampling)
        forecast, error = self._forecast, self._usual_error
        if not self.measure.is_fault:
            far = error * np.sqrt(np.where(self.wanders, forecast.horizon, 1))
            held = np.where(forecast.follows, np.minimum(far, np.fmax(error, spread(forecast.overall_errors))), error)
            error = np.where(self.track.unsound.any(0), held, far)
        if self.measure.name == "gaps":  # outages in a few past windows do not make a large one ordinary
            is_large = np.abs(self.change) >= 2 * self.measure.gross
            error = np.where(is_large, np.fmin(error, spread(self._errors, 0.7) * 1.645 / 1.036), error)
        return np.fmax(error * self._shrinking[-1], self.sampling)

    @cached_property
    def score(self) -> np.ndarray:
        return np.nan_to_num(self.change / self.error)
