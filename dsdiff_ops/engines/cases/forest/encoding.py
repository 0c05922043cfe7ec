"""Read a frame's columns three ways: as cells to compare, as a forest's input, and as points for the L2 distance."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api import types

from dsdiff_ops.errors import InputError

_FLAGGED_LEVELS = 20  # a column with thousands of categories must not become thousands of columns
_LARGEST = 1e30  # trees read float32, and refuse infinity
_FARTHEST = 10.0  # in standard deviations: a wild value counts as far, not as infinitely far
_FINEST = 1e-4
_UNSEEN = -1
_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")


@dataclass(frozen=True)
class NumberColumn:
    name: Hashable
    centre: float
    scale: float
    has_gaps: bool
    fills_gaps: bool
    is_too_fine: bool  # trees read float32 and skip steps under 1e-7, which would blur its values

    @classmethod
    def fit(cls, values: pd.Series, fills_gaps: bool) -> "NumberColumn":
        numbers = _floats(values)
        finite = numbers[np.abs(numbers) < _LARGEST]
        varies = len(finite) and finite.min() < finite.max()
        centre, scale = finite.mean() if len(finite) else 0.0, finite.std() if varies else 1.0
        is_too_fine = bool(varies and scale < _FINEST * max(abs(centre), 1))
        return cls(values.name, centre, scale, bool(np.isnan(numbers).any()), fills_gaps, is_too_fine)

    def cells(self, values: pd.Series) -> np.ndarray:
        return _floats(values)

    def for_forest(self, cells: np.ndarray) -> np.ndarray:
        centre = self.centre
        if self.is_too_fine:
            cells, centre = ((cells - centre) / self.scale).clip(-_LARGEST, _LARGEST), 0.0
        if self.has_gaps and self.fills_gaps:
            return np.column_stack([np.nan_to_num(cells, nan=centre), np.isnan(cells)])
        return cells[:, None]

    def as_points(self, cells: np.ndarray) -> np.ndarray:
        standard = np.nan_to_num(((cells - self.centre) / self.scale).clip(-_FARTHEST, _FARTHEST))
        return np.column_stack([standard, np.isnan(cells)]) if self.has_gaps else standard[:, None]


@dataclass(frozen=True)
class CategoryColumn:
    name: Hashable
    levels: pd.Index  # sorted by spelling, so that codes with a common prefix lie together
    flagged: np.ndarray  # the codes of the commonest levels
    has_gaps: bool

    @classmethod
    def fit(cls, values: pd.Series) -> "CategoryColumn":
        try:
            levels = pd.Index(sorted(values.dropna().astype(object).unique(), key=str), dtype=object)
        except TypeError as error:
            raise InputError(
                f"Column {values.name!r} holds values that are neither numbers nor categories ({error}). "
                "Drop it, or turn its values into text."
            ) from error
        counts = np.bincount(levels.get_indexer(values.dropna().astype(object)), minlength=len(levels))
        flagged = np.sort(np.argsort(-counts, kind="stable")[:_FLAGGED_LEVELS])
        return cls(values.name, levels, flagged, bool(values.isna().any()))

    def cells(self, values: pd.Series) -> np.ndarray:
        return np.where(values.isna(), np.nan, self.levels.get_indexer(values.astype(object)))

    def for_forest(self, cells: np.ndarray) -> np.ndarray:
        if len(self.levels) <= _FLAGGED_LEVELS:
            return self._flags(cells)
        return np.column_stack([self._flags(cells), np.nan_to_num(cells, nan=_UNSEEN)])

    def as_points(self, cells: np.ndarray) -> np.ndarray:
        flags = self._flags(cells)
        return np.column_stack([flags, ~flags.any(axis=1)]) / np.sqrt(2)  # two categories lie 1 apart

    def _flags(self, cells: np.ndarray) -> np.ndarray:
        """A category that training never saw raises no flag: it is none of the known ones."""
        flags = cells[:, None] == self.flagged
        return np.column_stack([flags, np.isnan(cells)]) if self.has_gaps else flags


class Encoder:
    """Columns are matched by position. Cells are floats: a number, a category's code, or NaN where missing.

    Numbers reach the forest as they are, unless trees would blur them. With `fills_gaps`, a missing one becomes the
    mean and a flag: trees otherwise put it beside the largest values, which are then its nearest rows.
    """

    def __init__(self, frame: pd.DataFrame, fills_gaps: bool = False) -> None:
        self.columns = [
            NumberColumn.fit(values, fills_gaps) if _is_number(values) else CategoryColumn.fit(values)
            for _, values in frame.items()
        ]

    @property
    def forest_widths(self) -> list[int]:
        return [column.for_forest(np.empty(0)).shape[1] for column in self.columns]

    def cells(self, frame: pd.DataFrame) -> np.ndarray:
        pairs = zip(self.columns, frame.items(), strict=True)
        return np.column_stack([column.cells(values) for column, (_, values) in pairs])

    def for_forest(self, cells: np.ndarray) -> np.ndarray:
        parts = [column.for_forest(values) for column, values in zip(self.columns, cells.T, strict=True)]
        return np.hstack(parts, dtype=np.float32)

    def as_points(self, cells: np.ndarray) -> np.ndarray:
        return np.hstack([column.as_points(values) for column, values in zip(self.columns, cells.T, strict=True)])


def differing(cells: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Cell by cell, whether two rows differ. Two missing cells are the same."""
    return (cells != others) & ~(np.isnan(cells) & np.isnan(others))


def _is_number(values: pd.Series) -> bool:
    if values.dtype == object:
        return types.infer_dtype(values, skipna=True) in _NUMERIC
    return types.is_numeric_dtype(values) or values.dtype.kind in "bmM"


def _floats(values: pd.Series) -> np.ndarray:
    if values.dtype.kind == "M":
        values = pd.to_datetime(values, utc=True) - pd.Timestamp(0, tz="UTC")
    if values.dtype.kind == "m":
        values = values.dt.total_seconds()
    try:
        plain = values if types.is_numeric_dtype(values) else values.astype(object).where(values.notna(), np.nan)
        return plain.to_numpy(dtype=float, na_value=np.nan).clip(-_LARGEST, _LARGEST)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Column {values.name!r} held numbers in training and holds something else here ({error}). "
            "Convert it to numbers, with NaN for what is missing."
        ) from error
