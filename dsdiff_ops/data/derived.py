"""Derived columns: what is compared of a column whose own values are not, such as a date's delay or a list's length."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dsdiff_ops.data.clock import Clock
from dsdiff_ops.data.nested import dimensions, elements, gaps, lengths, matrix
from dsdiff_ops.model import Column
from dsdiff_ops.model.series import DAY, HOUR
from dsdiff_ops.sources.dates import from_seconds, is_placeholder
from dsdiff_ops.sources.types import TEXT, as_text, stored_type

VALID, NO_DATE = "valid", "not a date"
_DAYS_PER_YEAR = 365.2425
_ROWS_AT_ONCE = 10_000


@dataclass
class Parent:
    """A column of one side, with what several of its derived columns need."""

    cells: pd.Series
    clock: Callable[[], Clock]

    @cached_property
    def elements(self) -> pd.Series:
        return elements(self.cells)

    @cached_property
    def spelled_elements(self) -> pd.Series:
        return as_text(self.elements)

    @cached_property
    def dates(self) -> Clock:
        return self.clock()


def derive(column: Column, own: Parent, anchor: Parent | None = None) -> pd.Series:
    """Floats, or categories. A gap in the cell is a gap here. `anchor` is the date that another is held against."""
    index = own.cells.index
    match column.measure:
        case "validity":
            found = validity(own.cells, own.dates.times)
        case "length":
            found = lengths(own.cells)
        case "gaps":
            found = gaps(own.cells)
        case "norm":
            found = _norms(own.cells)
        case "mean":
            numbers = pd.to_numeric(own.elements, errors="coerce").astype(float)
            found = _to_digits(numbers.groupby(level=0).mean().reindex(index), 6)
        case "has":
            rows = own.elements.index[(own.spelled_elements == column.argument).to_numpy(bool, na_value=False)]
            found = pd.Series(index.isin(rows), index, "boolean").where(own.cells.notna())
        case _:
            assert anchor is not None
            found = pd.Series(_elapsed(own.dates.real_times, anchor.dates.real_times, str(column.measure)), index)
    if column.kind == "number":
        return found
    codes, values = pd.factorize(found, sort=True)
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(values.tolist(), dtype=object)), index)


def validity(cells: pd.Series, seconds: np.ndarray) -> pd.Series:
    """Each cell is a date, no date, or a placeholder, which goes by its day where that is a round one."""
    found = pd.Series(np.where(np.isnan(seconds), NO_DATE, VALID), cells.index, TEXT)
    if (odd := is_placeholder(seconds)).any():
        days = np.datetime_as_string(
            from_seconds(seconds[odd].clip(-6.3e10, 2.534022e11 + DAY)).to_numpy("M8[us]"), "D"
        )
        is_round = np.isin([day[-5:] for day in days], ["01-01", "12-30", "12-31"])
        found[odd] = np.where(
            is_round, np.char.add("placeholder ", days), np.where(seconds[odd] < 0, "before 1800", "after 2099")
        )
    return found.mask(cells.isna())


def _elapsed(own: np.ndarray, anchor: np.ndarray, measure: str) -> np.ndarray:
    """Days are those of the calendar, so that a due date does not depend on the hour of its order."""
    if measure == "hours after":
        return ((own - anchor) / HOUR).round(5)
    days = own // DAY - anchor // DAY
    return days if measure == "days after" else (-days / _DAYS_PER_YEAR).round(2)


def _norms(vectors: pd.Series) -> pd.Series:
    """To two digits, or unit vectors would differ by the precision in which they were saved.

    A vector with gaps takes its neighbour's, so that those are one finding."""
    size = dimensions(vectors) if stored_type(vectors) == "nested" else 0
    parts = (vectors.iloc[start : start + _ROWS_AT_ONCE] for start in range(0, len(vectors), _ROWS_AT_ONCE))
    norms = np.concatenate([np.linalg.norm(matrix(part, size), axis=1) for part in parts]).astype(float)
    return _to_digits(pd.Series(norms, vectors.index).ffill().bfill(), 2).where(lengths(vectors) == size)


def _to_digits(numbers: pd.Series, digits: int) -> pd.Series:
    return numbers.map(lambda number: float(f"{number:.{digits}g}")).astype(float)
