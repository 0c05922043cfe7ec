"""What the labels are expected to be from the predictions alone."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

_KNOTS = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)
_RIDGE = 0.1, 8.0  # on the line, and on its bends
_SURE = 1e-6
_RANGES = 20
_FEWEST_IN_A_RANGE = 40


def _log_odds(chances: np.ndarray) -> np.ndarray:
    return logit(chances.clip(_SURE, 1 - _SURE))


def _logistic(design: np.ndarray, labels: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    """Newton's method. scikit-learn has no penalty per column, and the bends need more than the line."""
    weights = np.zeros(design.shape[1])
    for _ in range(30):
        chances = expit(design @ weights)
        curvature = (design.T * (chances * (1 - chances))) @ design + np.diag(ridge)
        weights += (step := np.linalg.solve(curvature, design.T @ (labels - chances) - ridge * weights))
        if np.abs(step).max() < 1e-4:
            break
    return weights


@dataclass(frozen=True)
class Calibration:
    """Per class, a line from the log odds of its score to those of its label, with a few bends."""

    curves: list[tuple[np.ndarray, np.ndarray]]

    @classmethod
    def fit(cls, scores: np.ndarray, truth: np.ndarray, bends: bool = True) -> "Calibration":
        curves = []
        for place in range(int(scores.shape[1] == 2), scores.shape[1]):
            odds = _log_odds(scores[:, place])
            knots = np.unique(np.quantile(odds, _KNOTS)) if bends else np.zeros(0)
            points = np.unique([*_log_odds(np.array([0.0, 1.0])), *knots])
            centre, scale = odds.mean(), max(odds.std(), 1.0)

            def design(
                at: np.ndarray, knots: np.ndarray = knots, centre: float = centre, scale: float = scale
            ) -> np.ndarray:
                outwards = np.where(knots > centre, at[:, None] - knots, knots - at[:, None]).clip(0)
                return np.column_stack([np.ones(len(at)), (at - centre) / scale, outwards / scale])

            weights = _logistic(design(odds), truth[:, place], np.repeat(_RIDGE, [2, len(knots)]))
            curves.append((points, design(points) @ weights))
        return cls(curves)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        columns = scores.T[-len(self.curves) :]
        chances = np.column_stack(
            [expit(np.interp(_log_odds(own), *curve)) for own, curve in zip(columns, self.curves, strict=True)]
        ).clip(_SURE, 1 - _SURE)
        return (
            np.hstack([1 - chances, chances]) if len(self.curves) == 1 else chances / chances.sum(axis=1, keepdims=True)
        )

    @property
    def keeps_the_order(self) -> bool:
        return all(heights[-1] > heights[0] for _, heights in self.curves)


@dataclass(frozen=True)
class Smoothing:
    """The mean of one amount over ranges of another, joined by lines."""

    points: np.ndarray
    means: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray, ranges: int = _RANGES) -> "Smoothing":
        count = int(np.clip(len(x) // _FEWEST_IN_A_RANGE, 1, ranges))
        shares = (
            1 - np.cos(np.linspace(0, np.pi, count + 1)[1:-1])
        ) / 2  # narrower in the tails, where errors are large
        bins = np.unique(np.searchsorted(np.quantile(x, shares), x), return_inverse=True)[1]
        sizes = np.bincount(bins)
        means = (np.bincount(bins, y) + 2 * np.mean(y)) / (sizes + 2) if count > 1 else np.bincount(bins, y) / sizes
        return cls(
            np.bincount(bins, x) / sizes, np.where(sizes < _FEWEST_IN_A_RANGE / 2, means, np.bincount(bins, y) / sizes)
        )

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.interp(x, self.points, self.means)
