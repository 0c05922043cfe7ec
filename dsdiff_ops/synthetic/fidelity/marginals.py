"""One column at a time: its distribution and the digits of its numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack
from scipy.stats import norm

from dsdiff_ops.synthetic.limits import Measured

_SPLITS = 200
_BINS, _MOST_LEVELS = 400, 100
_FINEST, _COARSEST = 7, -4


def distance(first: np.ndarray, second: np.ndarray, ordered: bool) -> np.ndarray:
    """The share of rows that would have to move: Kolmogorov's distance for ordered bins, else total variation."""
    gap = first / first.sum(-1, keepdims=True).clip(1) - second / second.sum(-1, keepdims=True).clip(1)
    return np.abs(gap.cumsum(-1)).max(-1) if ordered else np.abs(gap).sum(-1) / 2


@dataclass(frozen=True)
class Binned:
    bins: np.ndarray  # per row
    people: np.ndarray | None
    size: int

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.bins, minlength=self.size)

    @property
    def by_person(self) -> csr_array:
        people = np.arange(len(self.bins)) if self.people is None else np.unique(self.people, return_inverse=True)[1]
        return csr_array((np.ones(len(people)), (people, self.bins)), shape=(people.max() + 1, self.size))


def _by_chance(first: Binned, second: Binned, ordered: bool, random: np.random.Generator) -> np.ndarray:
    """The distances between random splits of both samples together, which keep each person whole."""
    both = first.counts + second.counts
    if first.people is None:
        drawn = random.multivariate_hypergeometric(both, len(first.bins), _SPLITS)
    else:
        people = vstack([own := first.by_person, second.by_person]).T
        drawn = np.array([people @ (random.permutation(people.shape[1]) < own.shape[0]) for _ in range(_SPLITS)])
    return distance(drawn, both - drawn, ordered)


def compare_bins(
    sets: Sequence[Binned], ordered: bool, tolerance: float, level: float, random: np.random.Generator
) -> Measured:
    """Of the real rows, the synthetic ones and perhaps a holdout."""
    real, synthetic, *held = sets
    if not len(real.bins) or not len(synthetic.bins):
        return Measured(0.0, tolerance, 0.0)
    chance = _by_chance(real, synthetic, ordered, random)
    # Kolmogorov's tail bounds that of any binned column. A sum over categories has a tail close to the normal.
    reach = chance.mean() + (1.3 if real.people is None else 1.5) * norm.isf(level) * chance.std()
    if ordered and real.people is None:
        reach = np.sqrt((1 / len(real.bins) + 1 / len(synthetic.bins)) * np.log(2 / level) / 2)
    natural = 0.0
    if held and len(held[0].bins):
        own_chance = _by_chance(real, held[0], ordered, random)
        # Only what chance cannot explain, or a small holdout would excuse a large fault.
        natural = max(0.0, float(distance(real.counts, held[0].counts, ordered) - np.quantile(own_chance, 0.9)))
    limit = natural + max(tolerance + chance.mean(), reach)
    value = float(distance(real.counts, synthetic.counts, ordered))
    return Measured(value, float(limit), natural + float(chance.mean()), widened=natural)


def compare_values(
    sets: Sequence[Any],
    people: Sequence[np.ndarray | None],
    tolerance: float,
    level: float,
    random: np.random.Generator,
) -> Measured:
    """The same of numbers or of categories, without their gaps."""
    known = [np.asarray(pd.notna(own)) for own in sets]
    sets = [np.asarray(own)[mask] for own, mask in zip(sets, known, strict=True)]
    if ordered := sets[0].dtype != object:
        edges = np.unique(np.quantile(np.concatenate([[0.0], *sets[:2]]), np.linspace(0, 1, _BINS), method="nearest"))
        bins, size = [np.searchsorted(edges, own) for own in sets], len(edges) + 1
    else:
        levels = pd.Series(np.concatenate(sets[:2])).value_counts().index[:_MOST_LEVELS].astype(object)
        bins, size = [levels.get_indexer(own) + 1 for own in sets], len(levels) + 1
    owners = [None if own is None else own[mask] for own, mask in zip(people, known, strict=True)]
    return compare_bins(
        [Binned(*own, size) for own in zip(bins, owners, strict=True)], ordered, tolerance, level, random
    )


def decimals(values: np.ndarray) -> np.ndarray:
    """The decimal places that each number needs: -2 for 1,300, and at most seven. NaN for zero, which needs none."""
    needed = np.full(len(values), float(_FINEST))
    with np.errstate(invalid="ignore", over="ignore"):
        for places in range(_FINEST - 1, _COARSEST - 1, -1):
            needed[np.abs(np.round(values, places) - values) <= 1e-12 * np.abs(values)] = places
    return np.where(np.isfinite(values) & (values != 0), needed, np.nan)
