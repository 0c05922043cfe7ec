"""Rank correlations between all pairs of features, with errors that hold for flags and skewed columns too."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import norm, rankdata

from dsdiff_ops.synthetic.limits import Measured
from dsdiff_ops.synthetic.people import design_effect, folds_of

MOST_LOST = 0.5  # a convention: “largely lost” means more than half
_BLOCKS = 100
_WORTH_KEEPING = 3.0  # standard errors; a weaker correlation may be noise


def rank_scores(features: np.ndarray, folded: np.ndarray) -> np.ndarray:
    """Standardised ranks. The `folded` features follow again as their distance from the middle, for U shapes."""
    ranks = (rankdata(features, axis=0) / len(features) - 0.5).astype(np.float32)
    scores = np.hstack([ranks, np.abs(ranks[:, folded])])
    return (scores - scores.mean(axis=0)) / scores.std(axis=0).clip(1e-6)


@dataclass(frozen=True)
class Correlations:
    values: np.ndarray
    variances: np.ndarray  # of one row's contribution
    rows: int
    is_grouped: bool = False

    @classmethod
    def of(cls, scores: np.ndarray, people: np.ndarray | None = None) -> "Correlations":
        values, squares = scores.T @ scores / len(scores), scores**2
        # Two rare flags that never met would otherwise seem to be measured exactly.
        variances = np.maximum(squares.T @ squares / len(scores) - values**2, (1 - values**2) ** 2)
        if people is not None:
            blocks = folds_of(people, len(people), _BLOCKS)
            parts = (scores[blocks == block] for block in np.unique(blocks))
            # The influence function of a correlation, summed over each block of people.
            sums = ((own.T @ own, (own**2).sum(axis=0)) for own in parts)
            between = sum((products - values * (sizes[:, None] + sizes) / 2) ** 2 for products, sizes in sums)
            variances = np.maximum(variances, between / len(scores))
        return cls(values, variances, len(scores), people is not None)

    def error_against(self, other: "Correlations") -> np.ndarray:
        pooled = (self.variances * self.rows + other.variances * other.rows) / (self.rows + other.rows)
        if self.is_grouped:  # one person's many rows may be all that a small side has of a pair
            return np.sqrt(sum(np.maximum(one.variances, pooled) / one.rows for one in (self, other)))
        return np.sqrt(pooled * (1 / self.rows + 1 / other.rows))


def pair_limits(
    real: Correlations, synthetic: Correlations, holdout: Correlations | None, tolerance: float, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Per pair, the largest change in correlation that passes, and what real data shows."""
    error = real.error_against(synthetic)
    natural = np.zeros_like(error)
    if holdout is not None:
        natural = (np.abs(holdout.values - real.values) - 1.5 * real.error_against(holdout)).clip(0)
    return natural + np.maximum(tolerance, norm.isf(level / 2) * error), natural + 0.8 * error


def lost_overall(
    sets: list[np.ndarray], people: list[np.ndarray | None], pairs: np.ndarray, level: float
) -> Measured | None:
    """The part of all dependence that is lost. It shows many weak relations going at once, which no pair does.

    Half of the real people give the pattern; a row scores by how well it follows it. None if there is no pattern.
    """
    half = folds_of(people[0], len(sets[0]), 2) == 0
    learned = Correlations.of(sets[0][half], None if people[0] is None else people[0][half])
    clear = np.abs(learned.values) > _WORTH_KEEPING * np.sqrt(learned.variances / learned.rows)
    pattern = np.where(pairs & clear, learned.values, 0)
    real, theirs, *held = following = [((scores @ pattern) * scores).sum(axis=1) for scores in sets]
    own = np.concatenate([real[~half], *held])
    if not len(own) or own.mean() <= 0:
        return None
    effect = design_effect(*zip(following, people, strict=True))
    error = np.sqrt(effect * (own.var() / len(own) + theirs.var() / len(theirs))) / own.mean()
    return Measured(float(1 - theirs.mean() / own.mean()), float(norm.isf(level) * error), 0.0)
