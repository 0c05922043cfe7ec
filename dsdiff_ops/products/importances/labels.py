"""The labelled rows of each side."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from dsdiff_ops.errors import NotApplicableError
from dsdiff_ops.model import Schema, Side
from dsdiff_ops.products.base import Context

if TYPE_CHECKING:
    import pandas as pd

FEWEST_ROWS = 100
_MOST_CLASSES = 20
_TAIL = 0.005  # a convention for outliers


def nothing_to_predict(schema: Schema) -> str | None:
    if schema.target is None:
        return "no target given"
    if reason := schema.columns[schema.target].left_out:
        return f"the target {schema.target!r} is left out ({reason})"
    return None if schema.features else "there is no column besides the target"


def target_of(context: Context) -> str:
    if reason := nothing_to_predict(context.schema):
        raise NotApplicableError(reason)
    return str(context.schema.target)


def labels_of(context: Context, side: Side, limit: int) -> pd.Series:
    """The labels among at most `limit` random rows, indexed by input position."""
    target = target_of(context)
    labels = context.tables[side].sample([target], limit, context.seed)[target].dropna()
    if context.schema.is_number(target):
        labels = labels[np.isfinite(labels)]
    if labels.empty:
        raise NotApplicableError(f"the {side} data has no labels in {target!r}")
    if len(labels) < FEWEST_ROWS:
        raise NotApplicableError(f"it needs {FEWEST_ROWS} labelled rows a side, and the {side} data has {len(labels)}")
    if labels.nunique() < 2:
        only = "value" if context.schema.is_number(target) else "class"
        raise NotApplicableError(f"the {side} data has only one {only} in {target!r}")
    return labels


def as_numbers(labels: pd.Series, like: pd.Series | None = None) -> np.ndarray:
    """Standardised amounts with the extremes pulled in, or class numbers with the rarest of many classes as one.

    The classes are numbered as in `like`, if it is given, and one that it lacks is -1.
    """
    if labels.dtype == float:
        tamed = labels.clip(*labels.quantile([_TAIL, 1 - _TAIL]))
        amounts = (tamed if tamed.nunique() > 1 else labels).to_numpy()
        return (amounts - amounts.mean()) / amounts.std()
    counts = (labels if like is None else like).value_counts(sort=False).sort_values(ascending=False, kind="stable")
    numbers = labels.cat.set_categories(counts.index[counts > 0].tolist()).cat.codes.to_numpy(dtype=int)
    return np.minimum(numbers, _MOST_CLASSES - 1)


def thinned(labels: pd.Series, limit: int, seed: int) -> pd.Series:
    return labels if len(labels) <= limit else labels.sample(limit, random_state=seed).sort_index()
