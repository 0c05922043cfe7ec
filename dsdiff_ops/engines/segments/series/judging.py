"""Which residuals are large enough to be news. The constants were set in benchmarks.streams."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from dsdiff_ops.engines.segments.series.residuals import TELLING, Residuals
from dsdiff_ops.model import Statistic
from dsdiff_ops.model.series import FEWEST_WINDOWS
from dsdiff_ops.stats.confirmer import UNUSUAL
from dsdiff_ops.stats.forecasts import high_quantile, median

_ABOVE_THE_FAMILY = 1.5  # times the usual largest score of a window; this pays for the number of statistics
_HIGHEST_BAR = 2.5 * UNUSUAL
_HIGHEST_BAR_OF_A_SHIFT = 5 * UNUSUAL
_ALWAYS_AN_OUTAGE = 0.1, 0.25  # new gaps in this share of all rows, or of a source's, however common outages are
_HOLDS = 0.5  # an open incident lasts while half of what would open it is left
_FEWEST_UNITS = 2.5  # two invoices can be anything


@dataclass(frozen=True, kw_only=True)
class Judgement(Residuals):
    min_change: float | np.ndarray  # per key
    gross: float | None = None  # in place of the measure's
    applies: np.ndarray | bool = True

    def _is_news(self, change: np.ndarray) -> np.ndarray:
        if self.measure.name == "relation":  # one that weakens or turns
            return change * self._forecast.expected < 0
        return change * self.measure.sign >= 0

    @cached_property
    def bar(self) -> np.ndarray:
        """Of the score. Real outages are common enough to raise that of gaps past the next one, so they do not."""
        bars = np.full(self.change.shape, UNUSUAL)
        errors = self._errors
        counts = (np.abs(errors) >= self.measure.least) & self._is_news(errors) & (self.count >= FEWEST_WINDOWS)
        scores = np.where(counts, np.abs(errors) / self._usual_error, 0)
        highest = _HIGHEST_BAR if self.measure.is_fault else _HIGHEST_BAR_OF_A_SHIFT
        for family in self._families if self.measure.name != "gaps" else ():
            largest = scores[:, family].max(1)
            of_all_keys = np.clip(_ABOVE_THE_FAMILY * high_quantile(largest.max(1)), UNUSUAL, _HIGHEST_BAR)
            bars[family] = np.clip(_ABOVE_THE_FAMILY * high_quantile(largest, 1), of_all_keys, highest)
        if self.measure.name == "relation":  # it has long tails, as has the level of what wanders
            return np.fmax(bars, _ABOVE_THE_FAMILY * UNUSUAL)
        if self.shorter:  # the error of a walk is wide enough; that of a few calm pieces may be luck
            return np.fmax(bars, _ABOVE_THE_FAMILY * UNUSUAL * ~self.wanders)
        if not self.measure.is_fault:
            bars = np.fmax(bars, _ABOVE_THE_FAMILY * UNUSUAL * self.wanders)
        for family in (one for one in self._families if len(one) > 2):
            # Further off than the worst of its peers ever is needs no more than the usual score.
            worst = high_quantile(np.nan_to_num(np.abs(errors[:, family])).max(1), 1)
            bars[family] = np.fmin(bars[family], np.fmax(UNUSUAL, _ABOVE_THE_FAMILY * worst / self.error[family]))
        return bars

    @cached_property
    def least_share(self) -> np.ndarray:
        """Where short outages come and go in one source or another, one more like them is no news."""
        least = np.full(self.change.shape, self.min_change)
        if self.measure.name != "gaps" or len(self.past) < FEWEST_WINDOWS:
            return least
        shares = self._sound(self.track.figures[0])
        rises = np.where(self.track.figures[1, :-1] >= TELLING, np.nan_to_num(shares - median(shares)), 0)
        for family in self._families:
            usual = _ABOVE_THE_FAMILY * high_quantile(rises[:, family].max(1), 0.95)
            least[family] = np.clip(
                usual, self.min_change, np.maximum(self.min_change, _ALWAYS_AN_OUTAGE[int(family[0] > 0)])
            )
        return least

    @cached_property
    def least(self) -> np.ndarray:
        least = np.full(self.change.shape, self.measure.least)
        least[1:] *= self.measure.in_a_source
        if self.measure.is_relative and not self.measure.is_fault and len(least) > 3:
            # Where one source or another jumps in most windows, as batteries are charged, one more jump is no news.
            jumps = np.where(np.abs(self._errors) >= UNUSUAL * self._past_sampling, np.abs(self._errors), 0)
            for family in (one for one in self._families if len(one) > 2):
                least[family] = np.fmax(least[family], _ABOVE_THE_FAMILY * high_quantile(jumps[:, family].max(1), 0.7))
        return least

    @cached_property
    def is_sizeable(self) -> np.ndarray:
        part = np.where(self.is_open, _HOLDS, 1)
        sizeable = np.abs(self.change) >= part * self.least
        if self.measure.scale == "share":
            low, high = np.fmin(self.now, self.expected), np.fmax(self.now, self.expected)
            sizeable |= (high / self.measure.ratio**part > low) & (not self.shorter)
            sizeable &= (high - low >= part * self.least_share) & (self.change * self.own_change > 0)
        if self.measure.name == "relation":  # half of it is lost; in a source, where it varies more, three quarters
            lost = np.where(np.arange(len(part))[:, None] > 0, 0.75, 0.5) * np.abs(self.expected)
            sizeable &= (np.abs(self.expected) >= 0.25) & (np.abs(self.now - self.expected) >= part * lost)
        if self.measure.is_relative:
            sizeable[1:] &= self.track.figures[1, -1, 1:] >= _FEWEST_UNITS
        return sizeable & self.applies & self._is_news(self.change)

    @cached_property
    def moved(self) -> np.ndarray:
        """By more than chance, whether or not that is ordinary."""
        return self.is_sizeable & (np.abs(self.change) >= UNUSUAL * self.sampling)

    @cached_property
    def is_gross(self) -> np.ndarray:
        """Beyond the past windows, by what cannot be ordinary. One of several may have been bad itself."""
        steps = (self.compared[-1] - self.past) * np.sign(self.change)
        steps.sort(0)
        nearest, second = steps[0], steps[min(1, len(steps) - 1)]
        # Where the world moves it too, a window like this one may be a weekend's other day.
        but_one = second if self.measure.is_fault else np.fmin(second, np.abs(nearest))
        beyond: np.ndarray = np.where(self.count > 3, but_one, nearest)
        gross = np.full(self.change.shape, self.gross or self.measure.gross)
        gross[1:] *= 2 if self.measure.name in ("gaps", "far", "repeats") else 1
        if self.measure.name in ("top", "zeros"):  # a dry day after a wet one
            gross[self.expected > 0.3] = np.inf
        return self.moved & (beyond >= gross * np.where(self.is_open, _HOLDS, 1))

    @cached_property
    def is_unheard_of(self) -> np.ndarray:
        """Far beyond what any source of that size ever had. A few baskets show that, though they confirm no shift."""
        found, sizes = np.zeros(self.change.shape, dtype=bool), self.track.figures[1]
        is_far = (np.abs(self.own_change) >= self.measure.unheard_of) & self._is_news(self.own_change) & self.applies
        for family in self._families[1:]:
            for place, key in np.argwhere((is_far & (sizes[-1] >= 1.5))[family]):
                row, sign = family[place], np.sign(self.own_change[family[place], key])
                is_like = (sizes[:-1, family, key] >= sizes[-1, row, key] / 2) & ~self.track.unsound[:, family, key]
                theirs = np.sort(sign * self.scaled[:-1, family, key][is_like])
                theirs = theirs[np.isfinite(theirs)]
                beyond = sign * self.scaled[-1, row, key] - theirs[-2] if len(theirs) >= TELLING else 0
                found[row, key] = beyond >= self.measure.unheard_of and self.change[row, key] * sign > 0
        if self.measure.name == "relation":  # gone, where it never came near that
            weakest = np.fmin.reduce(self._sound(self.track.figures[0]) * np.sign(self.expected))
            is_gone = np.abs(self.now) < np.minimum(weakest - self.measure.least / 2, np.abs(self.expected) / 5)
            found |= self.moved & is_gone & (self.count >= FEWEST_WINDOWS) & (np.abs(self.expected) >= 0.5)
        if self.measure.name in ("top", "zeros") and len(self.past) >= FEWEST_WINDOWS:  # every row, for the first time
            highest = np.fmax.reduce(self._sound(self.track.figures[0]))
            found |= self.moved & (self.now == 1) & (highest < 0.95) & (self.count >= FEWEST_WINDOWS)
        return found

    @cached_property
    def flagged(self) -> np.ndarray:
        if not self.moved.any() and not self.is_open.any() and self.measure.name != "share":
            return self.is_unheard_of
        bar = np.where(self.is_open, _HOLDS * UNUSUAL, self.bar)
        is_long = self.count >= FEWEST_WINDOWS
        flagged = (self.is_judged & self.is_sizeable & (np.abs(self.score) >= bar)) | (~is_long & self.is_gross)
        for place in zip(*np.nonzero(flagged & is_long & ~self.is_open), strict=True):
            flagged[place] = not self._has_precedent(self.compared[:, place[0], place[1]], self.change[place])
        return flagged | self.is_unheard_of

    def _has_precedent(self, values: np.ndarray, change: float) -> bool:
        """Whether the windows at the same place in the week, the month or the year stood out alike.

        A month may end on any weekday, so each window is held against all its neighbours, and against its weekday's.
        """
        slots = np.append(self.history.slots, 0)

        def standing_out(place: int, cycle: int) -> float:
            steps = slots[:-1] - slots[place]
            near = np.argsort(np.abs(steps + 0.25), kind="stable")
            near = near[(steps[near] % cycle == 0) & (near != place)][: FEWEST_WINDOWS if cycle == 1 else 4]
            return float(values[place] - median(values[near]))

        for (places, alone), cycle in product(self.history.analogues(), (1, *self.history.cycles)):
            own, *others = (standing_out(place, cycle) for place in (len(slots) - 1, *places))
            theirs = np.array(others)[np.isfinite(others)]
            if len(theirs) >= (1 if alone and (not self.measure.is_fault or self.measure.name == "relation") else 2):
                alike = np.abs(own - theirs) <= abs(change) / 2
                if alike.mean() > 0.5 and median(theirs) * change > 0:
                    return True
        return False

    def statistic(self, row: int, column: int) -> Statistic:
        return Statistic(self.track.scopes[row], self.measure.name, *self.track.keys[column])

    def smallest_change(self) -> np.ndarray:
        """What would be flagged four times in five."""
        least = self.least
        if self.measure.scale == "share":
            least = np.fmax(
                least, self.measure.scaled(self.expected + self.least_share) - self.measure.scaled(self.expected)
            )
        needed = np.maximum(self.bar * self.error, least) + 0.84 * self.error
        return np.where(self.is_judged, needed, np.nan)
