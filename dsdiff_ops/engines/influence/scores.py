"""Which rows cause a gap in importances? "What is Different Between These Datasets?", 3.3.3 and Appendix C."""

from dataclasses import dataclass

import numpy as np

_DIGITS = 10
_CLEAR = 3


def gap_scores(local: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """Per row, how much of the gap goes with it. `gap` is the GiFIM of the rows' side less that of the other.

    Dropping row i moves the mean of the LiFIMs q by -(q_i - mean q) / (n - 1), so this is the squared gap's gradient.
    """
    return (local - local.mean(axis=0)) @ gap


def firmness(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Per feature, from 0 to 1, how clearly its gap stands out from its spread, given each side's GiFIM per bootstrap.

    Features that say much the same trade importance from draw to draw, and those swings can outweigh a real new rule.
    The weight is one half at three standard deviations, and falls off steeply below.
    """
    signal = (one.mean(axis=0) - other.mean(axis=0)) ** 4
    noise = (_CLEAR**2 * (one.var(axis=0, ddof=1) + other.var(axis=0, ddof=1))) ** 2
    return np.divide(signal, signal + noise, out=np.zeros_like(signal), where=signal > 0)


@dataclass(frozen=True)
class Discriminator:
    """The logistic regression of Algorithm 1, which tells the sides apart by their LiFIMs."""

    rows: np.ndarray  # with a last column of ones
    sides: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, importances: np.ndarray, sides: np.ndarray) -> "Discriminator":
        from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(importances, sides)
        return cls(np.column_stack([importances, np.ones(len(sides))]), sides, np.append(model.coef_, model.intercept_))

    def loss(self, weights: np.ndarray) -> float:
        """The mean log loss of any weights on this discriminator's rows."""
        return float(np.logaddexp(0, (1 - 2 * self.sides) * (self.rows @ weights)).mean())

    def influences(self) -> np.ndarray:
        """Eq. 4, with the training rows as the test set. Over n, it is the rise in loss when a row is left out."""
        chances = (1 + np.tanh(self.rows @ self.weights / 2)) / 2
        gradients = self.rows * (chances - self.sides)[:, None]
        penalty = np.diag([1.0] * (len(self.weights) - 1) + [0.0])
        hessian = ((self.rows.T * chances * (1 - chances)) @ self.rows + penalty) / len(self.rows)
        return gradients @ np.linalg.solve(hessian, gradients.mean(axis=0))


def algorithm_1_scores(trimmed: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Algorithm 1 as printed."""
    sides = np.repeat([0, 1], [len(trimmed), len(other)])
    return Discriminator.fit(np.vstack([trimmed, other]), sides).influences()[: len(trimmed)]


def levelled(scores: np.ndarray) -> np.ndarray:
    """Scores as shares of the largest, rounded so that the last digits of a sum part no equal rows."""
    return (scores / (np.abs(scores).max() or 1.0)).round(_DIGITS)


def alignment(other: np.ndarray, before: np.ndarray, after: np.ndarray) -> float:
    """Eq. 15: the share of the gap between two GiFIMs that closes when `before` becomes `after`."""
    return float(1 - np.linalg.norm(other - after) / np.linalg.norm(other - before))


def rank_stability(scores: np.ndarray, rescored: np.ndarray, chosen: np.ndarray) -> tuple[float, float | None]:
    """The share of the chosen rows that other scores rank as high, and Kendall's tau among them (Eq. 16)."""
    from scipy.stats import kendalltau

    scores, rescored = levelled(scores), levelled(rescored)
    reach = np.count_nonzero(scores >= scores[chosen].min())  # the chosen rows need not be the very top
    kept = (rescored[chosen] >= np.sort(rescored)[-reach]) & (rescored[chosen] > 0)
    ordered = np.ptp(scores[chosen]) > 0 and np.ptp(rescored[chosen]) > 0
    return float(kept.mean()), float(kendalltau(scores[chosen], rescored[chosen]).statistic) if ordered else None
