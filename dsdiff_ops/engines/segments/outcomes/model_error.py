"""Does it matter? The model's error inside a finding's rows, and their part in its overall change."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dsdiff_ops.engines.segments.outcomes.payloads import OutcomeChange
from dsdiff_ops.engines.segments.outcomes.wording import ErrorInRows
from dsdiff_ops.errors import NotApplicableError
from dsdiff_ops.model import SIDES, Finding, Schema
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.coding import Frames
from dsdiff_ops.stats.two_sample import mean_difference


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
        return {side: float(errors.mean()) for side, errors in zip(SIDES, self.errors, strict=True)}

    def remarks(self, alpha: float) -> list[str]:
        """A model can break while its inputs stay the same, so a clear change in its error is always said."""
        before, after = self.overall.values()
        if min(map(len, self.errors)) < 2 or abs(after - before) < 0.1 * before:
            return []
        style = ".1%" if self.measure == "error rate" else ".3g"
        sentence = f"The model's {self.measure} over all rows went from {before:{style}} to {after:{style}}."
        return [sentence] if mean_difference(self.errors[0], self.errors[1])[1] <= alpha else []

    def attributed(self, context: Context, findings: list[Finding]) -> list[Finding]:
        """Give each finding the error in its rows, and its part of the overall change.

        With s the rows' share, e their error and b the error of the reference's other rows, they contribute
        s'(e' - b) - s(e - b). A row counts for one finding only, and changed outcomes claim theirs first.
        """
        change = self.overall["current"] - self.overall["reference"]
        free = [np.ones(len(frame), dtype=bool) for frame in self.frames]
        findings = list(findings)
        for place, finding in sorted(
            enumerate(findings), key=lambda one: not isinstance(one[1].payload, OutcomeChange)
        ):
            if not finding.where and not isinstance(finding.payload, OutcomeChange):
                continue
            inside = context.matching(finding.where, self.frames)
            others = self.errors[0][free[0] & ~inside[0]]
            base = others.mean() if len(others) else self.errors[0].mean()
            before, after = (np.mean((self.errors[side] - base) * (inside[side] & free[side])) for side in (0, 1))
            free = [free[side] & ~inside[side] for side in (0, 1)]
            within = [float(self.errors[side][inside[side]].mean()) if inside[side].any() else None for side in (0, 1)]
            error = ErrorInRows(
                measure=self.measure,
                reference=within[0],
                current=within[1],
                overall_change=change,
                contribution=after - before,
                part_of_change=(after - before) / change if change else None,
            )
            findings[place] = finding.saying(error=error)
        return findings


def _misclassified(labels: pd.Series, predictions: pd.Series, classes: list[Any]) -> pd.Series:
    labels, predictions = labels.astype(object), predictions.astype(object)
    if predictions.isin(classes).mean() > 0.9 or predictions.empty:
        return labels != predictions
    chances = pd.to_numeric(predictions, "coerce")
    if len(classes) == 2 and chances.between(0, 1).all():  # the chance of the class that sorts last
        return (labels == classes[1]) != (chances > 0.5)
    raise NotApplicableError("the predictions are neither the target's classes nor a chance between 0 and 1")
