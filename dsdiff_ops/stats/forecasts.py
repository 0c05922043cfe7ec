"""Forecast many short series at once by medians, and measure how far off such forecasts usually are.

Arrays hold a window per row and a series per column. NaN is a value that is unknown, or must not be learned from.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

_NEIGHBOURS = 4  # their median shrugs off one bad window
_TESTED = 56  # past windows whose errors are measured: eight weeks of days
_FEWEST_ERRORS = 5
_Q90_OF_A_NORMAL = 1.645  # of its absolute value, in deviations


def order_statistic(values: np.ndarray, places: np.ndarray, axis: int = 0) -> np.ndarray:
    return np.take_along_axis(np.sort(values, axis), np.expand_dims(places.clip(0), axis), axis).squeeze(axis)


def median(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """`np.nanmedian`, many times sooner on short axes, and without its warning."""
    if not values.shape[axis]:
        return np.full(np.delete(values.shape, axis), np.nan)
    ordered, last = np.sort(values, axis), np.expand_dims(np.isfinite(values).sum(axis) - 1, axis).clip(0)
    low, high = (np.take_along_axis(ordered, place, axis) for place in (last // 2, (last + 1) // 2))
    return ((low + high) / 2).squeeze(axis)


def high_quantile(values: np.ndarray, share: float = 0.9) -> np.ndarray:
    """Never the largest, which would let one bad window hide the next."""
    count = np.isfinite(values).sum(0)
    return order_statistic(values, np.minimum(np.ceil(share * count) - 1, count - 2).astype(int))


def spread(errors: np.ndarray, share: float = 0.9) -> np.ndarray:
    """As a standard deviation. Few errors understate it, by about as much as Student's t exceeds the normal."""
    count = np.isfinite(errors).sum(0).clip(1)
    return high_quantile(np.abs(errors), share) / _Q90_OF_A_NORMAL * (1 + 4 / count)


@dataclass(frozen=True)
class Forecast:
    expected: np.ndarray
    errors: np.ndarray  # of the same forecaster, in the tested windows
    overall_errors: np.ndarray  # of the plain median
    count: np.ndarray  # the windows with a value
    horizon: np.ndarray  # how many windows away the nearest of them is
    follows: np.ndarray  # whether the series wanders, so that its last windows forecast it clearly best


@dataclass(frozen=True)
class Forecaster:
    slots: np.ndarray  # each past window's distance from the current one, in windows, ascending
    cycles: Sequence[int] = ()  # the lengths of the seasons, in windows

    @cached_property
    def tested(self) -> np.ndarray:
        return np.sort(np.argsort(np.abs(self.slots), kind="stable")[:_TESTED])

    def _neighbours(self, cycle: int) -> np.ndarray:
        """Per window, the nearest earlier ones of its phase; a row past the end where there are too few."""
        places = np.full((len(self.slots), _NEIGHBOURS), len(self.slots))
        for phase in np.unique(self.slots % cycle):
            own = np.flatnonzero(self.slots % cycle == phase)
            for lag in range(1, _NEIGHBOURS + 1):
                places[own[lag:], lag - 1] = own[:-lag]
        return places

    @cached_property
    def _seasons(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Per cycle: each tested window's neighbours, and the current window's, the nearest first."""
        nearest = np.argsort(np.abs(self.slots + 0.25), kind="stable")
        return [
            (self._neighbours(cycle)[self.tested], nearest[self.slots[nearest] % cycle == 0])
            for cycle in (1, *self.cycles)
        ]

    def forecast(self, past: np.ndarray) -> Forecast:
        """By the median of all windows, the last few, or the last few of the same phase: whichever erred least."""
        padded, tested, overall = np.vstack([past, np.full(past.shape[1], np.nan)]), past[self.tested], median(past)
        candidates = [(overall, tested - overall)]
        for neighbours, nearest in self._seasons:
            candidates.append((_of_the_first(past[nearest]), tested - median(padded[neighbours], 1)))
        for expected, errors in candidates[2:]:  # a season on top of growth: add how far off it has been lately
            lately = np.full((len(errors) + _NEIGHBOURS, past.shape[1]), np.nan)
            lately[_NEIGHBOURS:] = errors
            drift = median(np.stack([lately[lag : lag + len(errors) + 1] for lag in range(_NEIGHBOURS)]))
            if self.slots[-1] < 0:
                candidates.append((expected + drift[-1], errors - drift[:-1]))
        forecasts, errors = (np.stack(part) for part in zip(*candidates, strict=True))
        losses = np.stack([_loss(one) for one in errors])
        losses[0] *= 0.9  # the plainest wins a near tie
        losses[1:][~np.isfinite(forecasts[1:])] = np.inf
        best, columns, known = losses.argmin(0), np.arange(past.shape[1]), np.isfinite(past)
        horizon = np.where(known, np.abs(self.slots)[:, None], np.inf).min(0).clip(1)
        follows = losses[1] < 0.8 * losses[0]
        return Forecast(forecasts[best, columns], errors[best, :, columns].T, errors[0], known.sum(0), horizon, follows)


def _of_the_first(values: np.ndarray) -> np.ndarray:
    """The median of each column's first few values."""
    taken = np.isfinite(values).cumsum(0) <= _NEIGHBOURS
    return median(np.where(taken, values, np.nan)[: max(taken.sum(0).max(initial=0), 1)])


def _loss(errors: np.ndarray) -> np.ndarray:
    sizes = np.abs(errors)
    count = np.isfinite(sizes).sum(0)
    total = np.nansum(np.minimum(sizes, high_quantile(sizes)), 0)
    return np.where(count >= _FEWEST_ERRORS, total / count.clip(1), np.inf)


def creep_start(slots: np.ndarray, values: np.ndarray, calm: int) -> int | None:
    """Where a flat series began to slope, if that fits it better than a step does, and after `calm` windows or more."""
    centred, count = values - values.mean(), len(values)
    starts = np.arange(count - 3)
    ramps = (slots[None, :] - slots[starts, None]).clip(0).astype(float)
    steps = (np.arange(count)[None, :] > np.arange(count - 1)[:, None]).astype(float)

    def explained(shapes: np.ndarray) -> np.ndarray:
        shapes = shapes - shapes.mean(1, keepdims=True)
        return (shapes @ centred) ** 2 / (shapes**2).sum(1).clip(1e-12)

    by_ramp = explained(ramps)
    start = int(by_ramp.argmax())
    return start + 1 if by_ramp[start] > explained(steps).max() and start + 1 >= calm else None
