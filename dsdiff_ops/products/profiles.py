"""Describe a group of rows in the user's own columns and units."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


def typical(values: pd.Series) -> dict[str, Any]:
    """What most of these cells hold: the median and quartiles of numbers, or the commonest category and its share."""
    name = {"column": values.name}
    if values.isna().mean() > 0.5 or values.empty:
        return name | {"missing": values.isna().mean()}
    if values.dtype == float:
        low, median, high = np.quantile(values.dropna(), [0.25, 0.5, 0.75], method="nearest")
        return name | {"median": median, "low": low, "high": high}
    counts = values.value_counts(sort=False)
    return name | {"value": counts.idxmax(), "share": counts.max() / len(values)}


def leading(weights: dict[str, float], most: int = 3, floor: float = 0.15) -> list[str]:
    """The heaviest columns, without those that weigh little beside the first."""
    ranked = sorted(weights, key=lambda name: -round(weights[name], 9))[:most]
    return [name for name in ranked if weights[name] >= floor * weights[ranked[0]]]
