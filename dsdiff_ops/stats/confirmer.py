"""The one owner of an engine's error budget, and of the rows on which its claims are tested."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import chdtrc

from dsdiff_ops.stats.forecasts import spread
from dsdiff_ops.stats.subgroups.sample import Limits, Sample
from dsdiff_ops.stats.two_sample import share_rose_p_value

UNUSUAL = 5.0  # in deviations between windows; as Auto-Validate-by-History, it trusts no tail to be normal


@dataclass(frozen=True)
class Confirmer:
    """A weighted Bonferroni correction. Every claim that could be made has a weight, and they add up to 1 at most.

    A claim that was picked by looking at the sides pays for all that it was picked from, or is tested on the `half`
    that the search did not see. The p-values that come back are adjusted, and so compare with alpha itself.
    """

    sample: Sample
    limits: Limits
    budget: float = 1.0  # its share of alpha
    window: np.ndarray | None = None  # per row, which earlier window it is of; -1 for the current rows

    @classmethod
    def of(cls, current: np.ndarray, half: np.ndarray, limits: Limits, unit: np.ndarray | None = None) -> Self:
        """For rows without columns. They are independent, unless `unit` groups them."""
        rows = len(current)
        unit = np.arange(rows) if unit is None else unit
        return cls(Sample(np.zeros((rows, 0)), [], {}, current, half, unit, np.ones(rows), ()), limits)

    @property
    def current(self) -> np.ndarray:
        return self.sample.current

    @property
    def half(self) -> np.ndarray:
        return self.sample.half

    @property
    def level(self) -> float:
        return self.limits.alpha * self.budget

    def on(self, sample: Sample) -> Self:
        return replace(self, sample=sample)

    def part(self, share: float) -> Self:
        return replace(self, budget=self.budget * share)

    def adjusted(self, p_value: float, weight: float = 1.0) -> float | None:
        """None where the claim is not confirmed."""
        return max(p_value / (self.budget * weight), 1e-300) if p_value <= self.level * weight else None

    def shares(self, inside: np.ndarray, among: np.ndarray | bool = True) -> np.ndarray:
        weights = self.sample.weights * among
        return np.bincount(self.current, weights * inside, 2) / np.maximum(np.bincount(self.current, weights, 2), 1e-9)

    def confirm(
        self, inside: np.ndarray, weight: float, among: np.ndarray | bool = True, rose: bool | None = None
    ) -> float | None:
        """Whether the share of these rows moved clearly and by enough: the way that `rose` says, or else either way."""
        before, after = self.shares(inside, among)
        if not self.limits.sizeable(before, after):
            return None
        if rose is None:
            rose, weight = after > before, weight / 2
        p_value = self.adjusted(self.p_value(inside, among, bool(rose)), weight)
        return p_value if p_value and self.is_unusual(inside, among) else None

    def is_unusual(self, score: np.ndarray, among: np.ndarray | bool = True) -> bool:
        """Whether the current rows' mean is further from the windows' than they are from each other.

        Where they differ no more than random samples do, the test on rows has said all that there is to say.
        """
        if self.window is None:
            return True
        weights = self.sample.weights * among
        sizes, sums = (np.bincount(self.window + 1, weights * one) for one in (1, score))
        if not sizes[0] or np.count_nonzero(sizes[1:]) < 3:
            return False
        means, sizes = sums[sizes > 0] / sizes[sizes > 0], sizes[sizes > 0]
        pooled = np.average(means[1:], weights=sizes[1:])
        variance = np.average((score - pooled) ** 2, weights=weights * ~self.current) * self.sample.design_effect
        if not variance or chdtrc(len(means) - 2, sizes[1:] @ (means[1:] - pooled) ** 2 / variance) > 0.05:
            return True
        errors = means - np.median(means[1:])
        return bool(abs(errors[0]) > UNUSUAL * max(float(spread(errors[1:])), np.sqrt(variance / sizes[0])))

    def p_value(self, event: np.ndarray, among: np.ndarray | bool, rose: bool) -> float:
        """Fisher's one-sided test that an event's share among these rows moved, not yet adjusted.

        Weights and groups make the rows worth less than their number. The counts are divided by the design effect: the
        variance of the difference with groups as the independent units, over its variance with plain rows.
        """
        sample = self.sample
        rows = among & (sample.weights > 0)
        event, weights, current = event[rows], sample.weights[rows], sample.current[rows]
        sizes, totals = np.bincount(current, minlength=2), np.bincount(current, weights, 2)
        if not sizes.all() or event.all() or not event.any():
            return 1.0
        shares = np.bincount(current, weights * event, 2) / totals
        centred, side = event - np.average(event, weights=weights), current.astype(int)
        parts = np.bincount(2 * sample.unit[rows] + side, centred * weights / totals[side])
        effect = max(1.0, round(float(parts @ parts / np.sum((centred / sizes[side]) ** 2)), 9))
        worth = np.maximum(np.round(sizes / effect), 1).astype(int)
        sides = [(round(share * count), int(count)) for share, count in zip(shares, worth, strict=True)]
        return share_rose_p_value(*sides[not rose], *sides[rose])
