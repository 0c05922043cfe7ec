"""Whose rows they are. With a `group`, or a parent table, the person is the unit of every check."""

import numpy as np
import pandas as pd

from dsdiff_ops.model import Side
from dsdiff_ops.products.base import Context
from dsdiff_ops.sources.types import as_text, hashable

Grouped = tuple[np.ndarray, np.ndarray | None]  # a value per row, and the rows' people


def sets_of(context: Context) -> list[tuple[Context, Side]]:
    """The real set, the synthetic one, and the holdout if there is one."""
    sets: list[tuple[Context, Side]] = [(context, "reference"), (context, "current")]
    return [*sets, (context.holdout, "current")] if context.holdout else sets


def spelled(context: Context, side: Side, name: str) -> pd.Series:
    """A key's cells as text, so that 7, 7.0 and "7" are one key in whichever table."""
    return as_text(hashable(context.tables[side].as_stored([name])[name])).str.strip().replace("", pd.NA)


def counts_from_one(cells: pd.Series, gaps: float = 0.0) -> bool:
    """Or from 0, behind one prefix of letters. Such ids tell only how many rows there are."""
    parts = as_text(hashable(cells.dropna())).drop_duplicates().str.extract(r"^(\D*)(\d{1,15})$")
    if not len(parts) or parts[1].isna().any() or parts[0].nunique() > 1:
        return False
    numbers = parts[1].astype("int64")
    return bool(numbers.max() * (1 - gaps) <= len(numbers))


def parent_rows(context: Context, side: Side, column: str) -> np.ndarray:
    """Per row, the first row of the parent table that has its key, or -1."""
    assert context.keys is not None
    parent = context.parents.get(column, context)
    assert parent.keys is not None
    keys = spelled(parent, side, parent.keys.key[0]).dropna().drop_duplicates()
    return np.append(keys.index, -1)[pd.Index(keys).get_indexer(pd.Index(spelled(context, side, column)))]


def groups_of(context: Context, side: Side) -> np.ndarray | None:
    """Per row, a number that the rows of one group share. A row without a group stands alone."""
    if context.schema.group is None:
        return None
    codes = pd.factorize(spelled(context, side, context.schema.group))[0]
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)


def people_of(context: Context, side: Side) -> np.ndarray | None:
    """The same of people: the lines of an order belong to the order's customer. None where each row is a person."""
    groups, parent = groups_of(context, side), context.parents.get(context.schema.group or "")
    if groups is None or parent is None or (above := people_of(parent, side)) is None:
        return groups
    rows = parent_rows(context, side, str(context.schema.group))
    return pd.factorize(np.where(rows < 0, -1 - groups, above[rows]))[0]


def design_effect(*sides: Grouped) -> float:
    """How many rows are worth one independent row in a mean of these values, on the side where that is most."""
    effects = [1.0]
    for values, people in sides:
        if people is not None and len(values) and (centred := values - np.mean(values)).any():
            effects.append(float(np.sum(np.bincount(people, centred) ** 2) / np.sum(centred**2)))
    return max(effects)


def folds_of(people: np.ndarray | None, rows: int, folds: int) -> np.ndarray:
    """A fold for each row, and one for all rows of a person."""
    return (np.arange(rows) if people is None else pd.factorize(people)[0]) % folds


def difference_error(*sides: tuple[np.ndarray, np.ndarray]) -> float:
    """Of the difference between two means. People vary as on the side where they vary more: a few may not show it."""
    counts = [len(np.unique(people)) for _, people in sides]
    variances = [
        np.sum(np.bincount(people, values - values.mean()) ** 2) / len(values) ** 2 for values, people in sides
    ]
    return float(np.sqrt(max(np.multiply(variances, counts)) * sum(1 / count for count in counts)))
