"""Describe a group of rows in the user's own columns and units."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from dsdiff_ops.model import Typical, Value

if TYPE_CHECKING:
    import pandas as pd


def typical(values: pd.Series) -> Typical:
    name = str(values.name)
    if values.isna().mean() > 0.5 or values.empty:
        return Typical(column=name, missing=values.isna().mean())
    if values.dtype == float:
        low, median, high = Value.each(
            name, np.quantile(values.dropna(), [0.25, 0.5, 0.75], method="nearest"), "figure"
        )
        return Typical(column=name, median=median, low=low, high=high)
    counts = values.value_counts(sort=False)
    return Typical(column=name, value=Value.of(name, counts.idxmax()), share=counts.max() / len(values))


def leading(weights: dict[str, float], most: int = 3, floor: float = 0.15) -> list[str]:
    """The heaviest columns, without those that weigh little beside the first."""
    ranked = sorted(weights, key=lambda name: -round(weights[name], 9))[:most]
    return [name for name in ranked if weights[name] >= floor * weights[ranked[0]]]
