"""Train on synthetic rows, test on real ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import norm, rankdata

from dsdiff_ops.synthetic.limits import Measured
from dsdiff_ops.synthetic.people import Grouped, design_effect

_ROUNDS = 80
_EXPLAINED_ROWS = 500


@dataclass(frozen=True)
class Model:
    """Boosted trees for labels given as one column of amounts, or one column of flags per class."""

    booster: Any
    prior: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, labels: np.ndarray) -> "Model":
        import lightgbm

        many = labels.shape[1] > 1
        settings = {
            "objective": "multiclass" if many else "regression",
            "num_class": labels.shape[1],
            "num_leaves": int(np.clip(len(features) // 150, 4, 31)),
            "learning_rate": 0.08,
            "lambda_l2": 5,
            "feature_fraction": 0.6,  # spreads the credit over correlated features, which steadies `reliance`
            "verbosity": -1,
            "deterministic": True,
            "force_col_wise": True,
            "seed": 0,
        }
        data = lightgbm.Dataset(features, labels.argmax(axis=1) if many else labels[:, 0])
        return cls(lightgbm.train(settings, data, _ROUNDS), labels.mean(axis=0))

    def predict(self, features: np.ndarray) -> np.ndarray:
        return np.reshape(self.booster.predict(features), (len(features), -1))

    def reliance(self, features: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """Each column's part of the mean absolute SHAP value."""
        rows = features[:: len(features) // _EXPLAINED_ROWS + 1]
        parts = self.booster.predict(rows, pred_contrib=True).reshape(len(rows), -1, features.shape[1] + 1)[..., :-1]
        per_column = np.abs(parts @ np.eye(owners.max() + 1)[owners]).mean(axis=(0, 1))
        return per_column / max(per_column.sum(), 1e-12)


def agreement(predicted: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Per row, its part of the Gini coefficient, which for two classes is twice the AUC less one.

    It goes by the order of the predictions alone, so a model that has learned another base rate loses nothing.
    """

    def parts(scores: np.ndarray) -> np.ndarray:
        return ((rankdata(scores, axis=0) - (len(scores) + 1) / 2) * (labels - labels.mean(axis=0))).sum(axis=1)

    return parts(predicted) / max(parts(labels).mean(), 1e-12)


def skill_lost(real: Grouped, synthetic: Grouped, trained_on: int, tolerance: float, level: float) -> Measured:
    """From both models' agreement with the same rows. Skill is the coefficient squared, like a share of variance."""
    (ours, people), theirs = real, synthetic[0]
    tested_on = len(ours) if people is None else len(np.unique(people))
    # The draw of the people that were trained on matters about as much as that of those tested on.
    variance = (ours - theirs).var() / len(ours) * design_effect((ours - theirs, people)) * (1 + tested_on / trained_on)
    kept, by_chance = np.array([theirs.mean(), ours.mean() - norm.isf(level) * np.sqrt(variance)]).clip(0) / ours.mean()
    return Measured(float(1 - kept**2), float(max(tolerance, 1 - by_chance**2)), 0.0)


def signal_is_weaker(real: Grouped, synthetic: Grouped, level: float) -> bool:
    """From the agreement of a real model with each set's labels. It sees a faint signal go where training cannot."""
    spread = design_effect(real, synthetic) * sum(own.var() / len(own) for own, _ in (real, synthetic))
    return bool(real[0].mean() - synthetic[0].mean() > norm.isf(level) * np.sqrt(spread))
