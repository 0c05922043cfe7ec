"""Trees that imitate the model. They show which inputs it uses, and predictions that it would not have made."""

from dataclasses import dataclass

import numpy as np

from dsdiff_ops.stats.subgroups.boosting import CrossFit
from dsdiff_ops.stats.subgroups.sample import Sample

_FEWEST_ROWS = 100
_SETTINGS = {"objective": "regression", "learning_rate": 0.25, "min_data_in_leaf": 10}
_ROUNDS = 40


@dataclass(frozen=True)
class Surrogate:
    """It works on ranks in standard units, on which the small chances of a rare class differ as much as any."""

    lead: int  # the output that it imitates
    ordered: np.ndarray  # the reference's scores, by that output
    spread: float
    trees: CrossFit | None = None

    @classmethod
    def fit(cls, sample: Sample, scores: np.ndarray, fold: np.ndarray) -> "Surrogate":
        lead = int(scores.var(axis=0).argmax()) if scores.shape[1] > 2 else scores.shape[1] - 1
        unscaled = cls(lead, scores[np.argsort(scores[:, lead], kind="stable")], 1.0)
        plain = cls(lead, unscaled.ordered, float(unscaled.ranks(scores).std()) or 1.0)
        return plain.refitted(sample, scores, fold) if len(scores) >= _FEWEST_ROWS and sample.columns else plain

    def refitted(self, sample: Sample, scores: np.ndarray, fold: np.ndarray) -> "Surrogate":
        columns, ranks = [*sample.columns], self.ranks(scores)
        trees = CrossFit.fit(sample, columns, ranks, np.ones_like(fold), fold, _ROUNDS, **_SETTINGS)
        return Surrogate(self.lead, self.ordered, self.spread, trees)

    def ranks(self, scores: np.ndarray) -> np.ndarray:
        known = np.ascontiguousarray(self.ordered[:, self.lead])
        below, upto = (np.searchsorted(known, scores[:, self.lead], side) for side in ("left", "right"))
        return (below + upto) / (2 * len(known) * self.spread)

    def scores_at(self, ranks: np.ndarray) -> np.ndarray:
        return self.ordered[(ranks * self.spread * len(self.ordered)).astype(int).clip(0, len(self.ordered) - 1)]

    def __call__(self, codes: np.ndarray, fold: np.ndarray) -> np.ndarray:
        return np.zeros(len(codes)) if self.trees is None else self.trees.predict(codes, fold)[:, 0]
