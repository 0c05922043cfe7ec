"""Derived columns: what is compared of a column whose own values are not, such as a date's delay or a list's length."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from dsdiff_ops.data.clock import Clock, is_placeholder
from dsdiff_ops.data.nested import dimensions, elements, lengths, matrix
from dsdiff_ops.model import Column
from dsdiff_ops.model.series import DAY, HOUR
from dsdiff_ops.sources.dates import from_seconds
from dsdiff_ops.sources.types import TEXT, as_text, stored_type

VALID, NO_DATE = "valid", "not a date"
_DAYS_PER_YEAR = 365.2425
_ROWS_AT_ONCE = 10_000


def derive(column: Column, cells: Callable[[str], pd.Series], clock: Callable[[str], Clock]) -> pd.Series:
    """Floats, or categories. A gap in the cell is a gap here."""
    name, argument = str(column.property_of), str(column.argument)
    own = cells(name)
    match column.measure:
        case "validity":
            found = validity(own, clock(name).times)
        case "hours after" | "days after" | "years before":
            found = pd.Series(elapsed(clock(name).real_times, clock(argument).real_times, column.measure), own.index)
        case "length":
            found = lengths(own)
        case "norm":
            found = _norms(own)
        case "mean":
            numbers = pd.to_numeric(elements(own), errors="coerce").astype(float)
            found = _to_digits(numbers.groupby(level=0).mean().reindex(own.index), 6)
        case _:
            held = as_text(elements(own))
            found = pd.Series(own.index.isin(held.index[held == argument]), own.index, object).where(own.notna())
    if column.kind == "number":
        return found
    codes, values = pd.factorize(found, sort=True)
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(values.tolist(), dtype=object)), own.index)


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


def elapsed(own: np.ndarray, anchor: np.ndarray, measure: str) -> np.ndarray:
    """Days are those of the calendar, so that a due date does not depend on the hour of its order."""
    if measure == "hours after":
        return ((own - anchor) / HOUR).round(5)
    days = own // DAY - anchor // DAY
    return days if measure == "days after" else (-days / _DAYS_PER_YEAR).round(2)


def _norms(vectors: pd.Series) -> pd.Series:
    """To two digits, or unit vectors would differ by the precision in which they were saved. NaN counts as 0."""
    size = dimensions(vectors) if stored_type(vectors) == "nested" else 0
    parts = (vectors.iloc[start : start + _ROWS_AT_ONCE] for start in range(0, len(vectors), _ROWS_AT_ONCE))
    norms = np.concatenate([np.linalg.norm(matrix(part, size), axis=1) for part in parts]).astype(float)
    return _to_digits(pd.Series(np.nan_to_num(norms, posinf=np.inf), vectors.index), 2).where(lengths(vectors) == size)


def _to_digits(numbers: pd.Series, digits: int) -> pd.Series:
    return numbers.map(lambda number: float(f"{number:.{digits}g}")).astype(float)
