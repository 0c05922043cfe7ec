"""With a target: each class's prototypes on both sides, and whether the reference's still classify the current rows."""

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from dsdiff_ops.engines.cases.forest import ForestCases
from dsdiff_ops.engines.cases.grids import Shown, grid
from dsdiff_ops.engines.cases.inputs import forest_for, row_limit, stacked
from dsdiff_ops.model import SIDES, Bars, Evidence, Result, Side
from dsdiff_ops.products.base import Context

_MOST_CLASSES = 20
_FEWEST_ROWS = 20
_SMALLEST_LEAF = 3
_HELD_OUT = 0.25


def explain_classes(context: Context, sample_rows: int, trees: int, per_class: int, is_shown: bool) -> Result:
    """The figures alone, without `is_shown`, need only the reference's forest."""
    target, features = context.schema.target, context.schema.features
    if target is None or not features:
        return Result()
    samples = context.samples([*features, target], row_limit(sample_rows, len(features)))
    frame = stacked([sample.dropna(subset=target) for sample in samples])
    is_current = np.arange(len(frame)) >= samples[0][target].count()
    X, (y, classes) = frame[features], pd.factorize(frame[target])
    if len(classes) > _MOST_CLASSES:
        return Result(notes=[f"The target has over {_MOST_CLASSES} values, so no prototypes per class are shown."])

    random = np.random.default_rng(context.seed)
    held_out = ~is_current & (random.random(len(frame)) < _HELD_OUT)
    training: dict[Side, np.ndarray] = {"reference": ~is_current & ~held_out}
    if is_shown:
        training["current"] = is_current
    shown, notes, scores = [], [], {}
    for side, mask in training.items():
        rows = np.flatnonzero(mask)
        if len(rows) < _FEWEST_ROWS or len(np.unique(y[rows])) < 2:
            notes.append(
                f"The {context.terms.of(side)} side has too few labels, or only one class, for prototypes per class."
            )
            continue
        forest = forest_for(X.iloc[rows], _SMALLEST_LEAF, trees, context.seed)
        cases = ForestCases(forest, n_prototypes=per_class, n_critics=0, random_state=context.seed % 2**32)
        cases.fit(X.iloc[rows], y[rows])
        shown += [(y[row], Shown("typical", side, int(frame.index[row]))) for row in rows[cases.prototypes_]]
        if side == "reference":
            scores = {
                judged: f1_score(y[test], cases.predict(X[test]), average="weighted")
                for judged, test in zip(SIDES, (held_out, is_current), strict=True)
                if test.any()
            }
    metrics: dict[str, float | None] = {f"reference_prototypes_f1/{side}": score for side, score in scores.items()}
    if not is_shown:
        return Result(metrics=metrics, notes=notes)
    caption = "For each value of the target, the rows that best stand for it on each side (its prototypes)."
    by_class = [row for _, row in sorted(shown, key=lambda pair: pair[0])]
    evidence: list[Evidence] = [grid(context, "Typical rows of each class", caption, by_class, [target])]
    return Result(metrics=metrics, evidence=evidence + ([_f1_bars(scores)] if "current" in scores else []), notes=notes)


def _f1_bars(scores: dict[Side, float]) -> Bars:
    return Bars(
        title="Do the reference's typical rows still predict the target?",
        caption=(
            "Each row is given the class of the nearest typical row of the reference. A shorter bar for the current "
            "rows means that those examples describe them less well. The reference's bar uses rows that were held back."
        ),
        labels=[""],
        series={side: [score] for side, score in scores.items()},
        axis="weighted F1 (1 is perfect)",
    )
