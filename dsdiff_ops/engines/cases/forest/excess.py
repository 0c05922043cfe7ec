"""Can the forest tell two sides apart, and which rows does one side have in excess?"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

_TAILS = np.array([0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])
# Out-of-bag votes are not independent: two neighbours vote for each other, which up to doubles a score's variance.
_VARIANCE = 2.0


@dataclass(frozen=True)
class Bar:
    """What a group of rows must clear to count as commoner on one side."""

    alpha: float
    min_ratio: float
    min_change: float

    def score(self, group: np.ndarray, own: np.ndarray) -> float:
        """The group's z-score if it clears the bar, else 0. Both arguments are masks over all rows."""
        share, other_share = group[own].mean(), group[~own].mean()
        if share - other_share < max(self.min_change, 1e-12) or share < self.min_ratio * other_share:
            return 0.0
        # The exact tail, since the normal one is far too thin for a handful of rows or very unequal sides.
        chance = stats.hypergeom.sf((group & own).sum() - 1, len(own), own.sum(), group.sum())
        pooled = group.mean() * (1 - group.mean()) * (1 / own.sum() + 1 / (~own).sum())
        clear = stats.norm.isf(chance) / np.sqrt(_VARIANCE) >= stats.norm.isf(self.alpha / (2 * len(_TAILS)))
        return float((share - other_share) / np.sqrt(pooled)) if clear else 0.0

    def ranks_apart(self, auc: float, own: np.ndarray) -> bool:
        """Whether the votes rank the sides apart at all, however slightly: Mann and Whitney's test."""
        variance = _VARIANCE * (len(own) + 1) / (12 * own.sum() * (~own).sum())
        return bool(auc - 0.5 >= stats.norm.isf(self.alpha / (2 * len(_TAILS))) * np.sqrt(variance))


def excess(votes: np.ndarray, own: np.ndarray, bar: Bar) -> np.ndarray:
    """A mask of the rows, of both sides, with the highest votes for `own`; the cut is where the sides differ most.

    A small new group hardly moves the AUC, but it fills the top of the ranking.
    """
    cuts = [*np.quantile(votes, 1 - _TAILS), np.quantile(votes, 1 - own.mean())]
    tails = [votes >= cut for cut in cuts] + [votes > cut for cut in cuts]  # equal rows have equal votes
    scores = [bar.score(tail, own) for tail in tails]
    return tails[int(np.argmax(scores))] if max(scores) else np.zeros(len(votes), dtype=bool)
