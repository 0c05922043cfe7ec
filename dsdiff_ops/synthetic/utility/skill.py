"""Train on synthetic rows, test on real ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import norm, rankdata, ttest_ind

from dsdiff_ops.synthetic.limits import Measured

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


def errors(predicted: np.ndarray, prior: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Squared errors, with predictions drawn towards the prior as far as helps: overfitting is the model's fault."""
    lean = predicted - prior
    trust = np.clip((lean * (labels - prior)).sum() / max((lean**2).sum(), 1e-12), 0, 1)
    return ((prior + trust * lean - labels) ** 2).sum(axis=1)


def skill_lost(real: np.ndarray, synthetic: np.ndarray, guessing: float, tolerance: float, level: float) -> Measured:
    """From both models' errors on the same rows: the part of the real model's gain over guessing that is lost."""
    gain = max(guessing - real.mean(), 1e-9)
    # Twice the variance of the test rows, as the draw of the training rows matters about as much.
    error = np.sqrt(2 * (synthetic - real).var() / len(real)) / gain
    return Measured(float((synthetic - real).mean() / gain), float(max(tolerance, norm.isf(level) * error)), 0.0)


def signal_is_weaker(real: np.ndarray, synthetic: np.ndarray, level: float) -> bool:
    """From the `agreement` of a real model with each set's labels. It sees a faint signal go where errors cannot."""
    return bool(ttest_ind(real, synthetic, equal_var=False, alternative="greater").pvalue < level)


def agreement(predicted: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Per row, its part of the covariance between the ranks of the predictions and the labels."""
    return ((rankdata(predicted, axis=0) / len(predicted) - 0.5) * (labels - labels.mean(axis=0))).sum(axis=1)
