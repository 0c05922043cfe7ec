"""Does it matter? The model's error inside a finding's rows, and their part in its overall change."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dsdiff_ops.data.rules import matches
from dsdiff_ops.engines.segments.coding import Frames
from dsdiff_ops.errors import NotApplicableError
from dsdiff_ops.model import SIDES, Condition, Schema


@dataclass(frozen=True)
class ModelErrors:
    measure: str
    frames: list[pd.DataFrame]  # per side, the rows that have a label and a prediction
    errors: list[np.ndarray]

    @classmethod
    def of(cls, frames: Frames, schema: Schema) -> "ModelErrors":
        target, prediction = schema.target, schema.prediction
        assert target is not None
        assert prediction is not None
        scored = [frame.dropna(subset=[target, prediction]) for frame in frames]
        if schema.is_number(target):
            measure = "mean absolute error"
            errors = [
                (frame[target] - pd.to_numeric(frame[prediction].astype(object), "coerce")).abs() for frame in scored
            ]
        else:
            measure, classes = "error rate", sorted(scored[0][target].unique(), key=str)
            errors = [_misclassified(frame[target], frame[prediction], classes) for frame in scored]
        known = [np.isfinite(side.to_numpy(dtype=float)) for side in errors]
        if not all(side.any() for side in known):
            raise NotApplicableError("a side has no row with both a label and a prediction")
        return cls(
            measure,
            [frame[rows] for frame, rows in zip(scored, known, strict=True)],
            [side.to_numpy(dtype=float)[rows] for side, rows in zip(errors, known, strict=True)],
        )

    @property
    def overall(self) -> dict[str, float]:
        return {side: errors.mean() for side, errors in zip(SIDES, self.errors, strict=True)}

    def within(self, where: list[Condition]) -> dict[str, Any]:
        """`contribution` is the change in overall error that these rows bring, by their number and their error.

        With s their share, e their error and b the error of the reference's other rows, it is s'(e' - b) - s(e - b).
        The rest of the overall change comes from the other rows' own error.
        """
        inside = [matches(frame, where) for frame in self.frames]
        outside = self.errors[0][~inside[0]]
        base = outside.mean() if len(outside) else self.errors[0].mean()
        before, after = (
            np.sum(errors[rows] - base) / len(rows) for errors, rows in zip(self.errors, inside, strict=True)
        )
        change = self.overall["current"] - self.overall["reference"]
        return {
            "measure": self.measure,
            **{
                side: errors[rows].mean() if rows.any() else None
                for side, errors, rows in zip(SIDES, self.errors, inside, strict=True)
            },
            "overall_change": change,
            "contribution": after - before,
            "part_of_change": (after - before) / change if change else None,
        }


def _misclassified(labels: pd.Series, predictions: pd.Series, classes: list[Any]) -> pd.Series:
    labels, predictions = labels.astype(object), predictions.astype(object)
    if predictions.isin(classes).mean() > 0.9 or predictions.empty:
        return labels != predictions
    chances = pd.to_numeric(predictions, "coerce")
    if len(classes) == 2 and chances.between(0, 1).all():  # the chance of the class that sorts last
        return (labels == classes[1]) != (chances > 0.5)
    raise NotApplicableError("the predictions are neither the target's classes nor a chance between 0 and 1")
