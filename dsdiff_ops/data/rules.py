"""Which rows match a list of conditions."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from dsdiff_ops.model import Condition

if TYPE_CHECKING:
    import pandas as pd


def matches(frame: pd.DataFrame, where: Iterable[Condition]) -> np.ndarray:
    mask = np.ones(len(frame), dtype=bool)
    for condition in where:
        mask &= _holds(frame[condition.column], condition).to_numpy(dtype=bool)
    return mask


def _holds(values: pd.Series, condition: Condition) -> pd.Series:
    match condition.op:
        case "<=":
            return values <= condition.value
        case ">":
            return values > condition.value
        case "in":
            return values.isin(condition.value)
        case "not in":
            return values.notna() & ~values.isin(condition.value)
        case "missing":
            return values.isna()
        case "present":
            return values.notna()
