"""Which metrics are watched, which way each is worse, and how much worse matters."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dsdiff_ops.engines.performance.metrics import LOSSES, OF_KIND, Predicted
from dsdiff_ops.engines.performance.own_metrics import Imported
from dsdiff_ops.errors import InputError, listed
from dsdiff_ops.model.performance import METRICS, MetricLimit, short_name

_RARE = 0.1  # of a class, below which ROC AUC hides a flood of false alarms
_UNEVEN = 0.5  # of its even share, below which accuracy can ignore a class
_KINDS = {"amounts": "amounts", "classes": "classes without chances", "chances": "chances of classes"}


@dataclass(frozen=True)
class Metric:
    name: str
    limit: MetricLimit
    is_loss: bool
    min_drop: float
    min_rise: float

    def worsening(self, before: float, after: float) -> float:
        return after - before if self.is_loss else before - after

    def least(self, usual: float) -> float:
        """The smallest worsening that matters."""
        if self.limit.drop is not None:
            return self.limit.drop
        relative = self.min_rise * abs(usual)
        if self.name == "calibration_error":  # it is near zero where all is well
            return max(relative, self.min_drop)
        return relative if self.is_loss or abs(usual) > 1 else min(self.min_drop, relative)

    @property
    def is_ratio(self) -> bool:
        return self.name in LOSSES and self.name != "calibration_error"

    def badness(self, value: np.ndarray | float) -> np.ndarray:
        """On a scale where windows vary evenly: losses vary by factors."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(np.maximum(value, 1e-12)) if self.is_ratio else np.multiply(value, 1 if self.is_loss else -1)

    def error_of_badness(self, value: float, error: float) -> float:
        return error / max(value, 1e-12) if self.is_ratio else error


def default_metrics(predicted: Predicted, truth: np.ndarray) -> list[str]:
    """The first is the one that reports speak of."""
    if predicted.task.kind == "amounts":
        return ["mae"]
    shares = truth.sum(axis=0) / max(truth.sum(), 1)
    if predicted.task.kind == "classes":
        return ["f1" if shares[shares > 0].min(initial=1) * len(shares) < _UNEVEN else "accuracy"]
    return ["roc_auc", *["average_precision"] * bool(predicted.task.is_binary and 0 < shares[1] < _RARE), "brier"]


def imported(wanted: Mapping[str, MetricLimit], predicted: Predicted, truth: np.ndarray) -> dict[str, Imported]:
    return {short_name(path): Imported.of(path, predicted, truth) for path in wanted if path not in METRICS}


def watched_metrics(
    wanted: Mapping[str, MetricLimit], predicted: Predicted, truth: np.ndarray, min_drop: float, min_rise: float
) -> list[Metric]:
    fitting, found = OF_KIND[predicted.task.kind], []
    for path, limit in (wanted or dict.fromkeys(default_metrics(predicted, truth), MetricLimit())).items():
        if path in METRICS and path not in fitting:
            raise InputError(
                f"The metric {path} does not fit predictions that are {_KINDS[predicted.task.kind]}. "
                f"Choose from {listed(fitting)}."
            )
        own = predicted.own.get(name := short_name(path))
        is_loss = own.is_loss if isinstance(own, Imported) else name in LOSSES
        found.append(Metric(name, limit, is_loss, min_drop, min_rise))
    return found
