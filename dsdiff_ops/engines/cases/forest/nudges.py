"""Small random changes to rows: the ball B_e(x) of Eq. 8."""

import numpy as np
import pandas as pd

from dsdiff_ops.engines.cases.forest.encoding import CategoryColumn, Encoder, NumberColumn


def nudged(encoder: Encoder, frame: pd.DataFrame, radius: float, random: np.random.Generator) -> pd.DataFrame:
    """Move each row's numbers by `radius` standard deviations in all, in a random direction.

    In a table without numbers, the smallest step is to redraw one category per row.
    """
    copy = frame.copy()
    numbers = {
        place: column
        for place, column in enumerate(encoder.columns)
        if isinstance(column, NumberColumn) and frame.dtypes.iloc[place].kind not in "bmM"
    }
    steps = random.normal(size=(len(numbers), len(frame)))
    for (place, column), step in zip(numbers.items(), steps / np.linalg.norm(steps, axis=0), strict=True):
        copy.isetitem(place, column.cells(frame.iloc[:, place]) + radius * column.scale * step)
    if not numbers:
        redrawn = random.integers(frame.shape[1], size=len(frame))
        for place, category in enumerate(encoder.columns):
            if isinstance(category, CategoryColumn) and len(category.levels):
                drawn = random.choice(category.levels.to_numpy(), len(frame))
                copy.isetitem(place, np.where(redrawn == place, drawn, frame.iloc[:, place].astype(object)))
    return copy
