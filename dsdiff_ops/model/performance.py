"""What the user says of a model, and what a run says of it."""

import re
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from dsdiff_ops.errors import suggestion
from dsdiff_ops.model.base import Data, Settings
from dsdiff_ops.model.wording import name, number

METRICS = {
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "accuracy": "accuracy",
    "f1": "F1",
    "precision": "precision",
    "recall": "recall",
    "log_loss": "log loss",
    "brier": "Brier score",
    "calibration_error": "calibration error",
    "mae": "MAE",
    "rmse": "RMSE",
    "mape": "MAPE",
}
_IMPORT_PATH = re.compile(r"[^\W\d][\w.]*[.:][^\W\d]\w*")

Action = Literal["fix_data", "recalibrate", "retrain", "nothing"]
Cause = Literal["mix", "labels", "unfamiliar", "inputs", "predictions"]
# What a finding is a sign of: a broken column, other rows, other labels, a load gone wrong, or the model itself.
Nature = Literal["fault", "mix", "labels", "delivery", "model"]


def check_metric(metric: str) -> None:
    if metric not in METRICS and not _IMPORT_PATH.fullmatch(metric):
        raise ValueError(f"unknown metric {metric!r}. {suggestion(metric, METRICS)} Your own goes by its import path.")


def short_name(metric: str) -> str:
    """A metric of the user's is known by its function's name, unless one of ours has that."""
    last = re.split("[.:]", metric)[-1]
    return f"own_{last}" if last != metric and last in METRICS else last


def title(metric: str) -> str:
    return METRICS.get(metric) or name(metric)


def figure(amount: float | None) -> str:
    return "unknown" if amount is None else f"{amount:.3f}" if 0.1 <= abs(amount) <= 1 else number(amount, 3)


class MetricLimit(Settings):
    min: float | None = None
    max: float | None = None
    drop: float | None = Field(None, ge=0)  # how much worse than usual it may get, in its own units

    @model_validator(mode="before")
    @classmethod
    def _none_at_all(cls, fields: Any) -> Any:
        return {} if fields is None else fields

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`. Swap them.")
        return self


class ModelVersion(Data):
    """The model that a URI named when the run was prepared. An alias may have moved since."""

    uri: str
    id: str  # differs for every model that was ever logged
    name: str | None = None
    version: str | None = None
    model_id: str | None = None  # MLflow's logged model

    def __str__(self) -> str:
        return f"version {self.version} of {name(self.name)}" if self.version else name(self.uri)


class WatchedModel(Data):
    metrics: dict[str, MetricLimit] = {}
    positive: str | None = None
    version: ModelVersion | None = None
    waits_for_labels: bool = False
    is_trained_on_reference: bool = False
    delay: float | None = None  # in seconds
    problem: str | None = None  # bad input that `prepare` met, which must not keep the data from being audited
    remark: str | None = None


class ScoredWindow(Data):
    """How the model did in one window, as far as its labels had arrived."""

    start: float
    label: str
    run: str | None = None  # none for a window of the past that the monitor started from
    digest: str | None = None  # of that run's data
    model: str | None = None  # the id of its version
    rows: int
    labelled: float = 0.0
    labels: str | None = None  # their snapshot
    measured: dict[str, float | None] = {}
    estimated: dict[str, float | None] = {}  # from the inputs alone, when it was first seen
    intervals: dict[str, tuple[float, float]] = {}  # of those estimates
    gaps: dict[str, float | None] = {}  # how much worse it did than its inputs gave reason to expect
    outputs: dict[str, float | None] = {}  # statistics of its predictions
    positive: str | None = None
    is_judged: bool = False  # it had labels enough
    fell: bool = False
    is_doubtful: bool = False  # it did not fall, but came too near to that to show what is usual
    is_odd: bool = False  # its predictions were reported, or an input that they depend on
    broken: list[str] = []  # those inputs
    broken_cost: float | None = None


class Advice(Data):
    action: Action
    text: str
    evidence: dict[str, float | None] = {}


class Health(Data):
    """The first screen's word on the model."""

    text: str
    metric: str | None = None
    basis: Literal["measured", "estimated"] | None = None
    is_trusted: bool = True
    cause: Cause | None = None
    advice: Advice | None = None
    model: ModelVersion | None = None
    updated: dict[str, str] = {}  # by run, what the labels that have now arrived say of it

    def __str__(self) -> str:
        return f"{self.text} {self.advice.text if self.advice else ''}".rstrip()


class Impact(Data):
    """What a finding about the data means for the model."""

    touches: bool
    metric: str | None = None
    cost: float | None = None  # positive where it makes the metric worse
    is_estimate: bool = False
    is_of_first_metric: bool = True
    is_restated: bool = False  # a finding on the model says the same, so this one only describes
    is_fault: bool = False  # the labels or the values show a broken column, where the finding saw a shift

    def __str__(self) -> str:
        if not self.touches:
            return "It does not touch the model."
        if self.cost is None or self.metric is None:
            return "It changes the model's predictions."
        amount = f"{'an estimated ' * self.is_estimate}{number(abs(self.cost), 2)} in {title(self.metric)}"
        return f"It costs the model {amount}." if self.cost > 0 else f"It gains the model {amount}."
