"""The model's error inside a finding's rows, and their part in its overall change."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dsdiff_ops.engines.segments.outcomes.error_in_rows import ErrorInRows
from dsdiff_ops.engines.segments.outcomes.payloads import OutcomeChange
from dsdiff_ops.errors import InputError
from dsdiff_ops.model import SIDES, Finding
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.coding import Frames
from dsdiff_ops.products.predictions.scoring import in_columns
from dsdiff_ops.products.predictions.task import Task, task_of


@dataclass(frozen=True)
class ModelErrors:
    measure: str
    frames: list[pd.DataFrame]  # per side, the rows that have a label and a prediction
    errors: list[np.ndarray]

    @classmethod
    def of(cls, context: Context, frames: Frames) -> "ModelErrors | None":
        """None without rows to measure on, or for bad predictions, which the engine that judges the model reports."""
        schema, target = context.schema, str(context.schema.target)
        pairs = zip(context.tables.values(), frames, strict=True)
        cells = [table.as_stored([target, *schema.predictions]).loc[frame.index] for table, frame in pairs]
        outputs, labels = [in_columns(one, schema) for one in cells], [one[target] for one in cells]
        try:
            task = task_of(outputs[0], labels[0], schema.is_number(target), context.watch.model.positive, labels[1:])
            errors = [_errors(task, *pair) for pair in zip(outputs, labels, strict=True)]
        except InputError:
            return None
        known = [np.isfinite(side) for side in errors]
        if not all(side.any() for side in known):
            return None
        return cls(
            "mean absolute error" if task.kind == "amounts" else "error rate",
            [frame[rows] for frame, rows in zip(frames, known, strict=True)],
            [side[rows] for side, rows in zip(errors, known, strict=True)],
        )

    @property
    def overall(self) -> dict[str, float]:
        return {side: float(errors.mean()) for side, errors in zip(SIDES, self.errors, strict=True)}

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


def _errors(task: Task, outputs: pd.DataFrame, labels: pd.Series) -> np.ndarray:
    scores, truth = task.scores(outputs, "a side"), task.truth(labels, "a side")
    if task.kind == "amounts":
        return np.abs(scores - truth)[:, 0]
    return np.where(truth.any(axis=1) & ~np.isnan(scores[:, 0]), scores.argmax(axis=1) != truth.argmax(axis=1), np.nan)
