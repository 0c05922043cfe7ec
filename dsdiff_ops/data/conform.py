"""Turn a stored column into what engines see: floats, or categories, the same way on both sides."""

import numpy as np
import pandas as pd

from dsdiff_ops.data.kinds import holds_numbers
from dsdiff_ops.data.precision import rounded
from dsdiff_ops.model import Column, Condition, Side
from dsdiff_ops.sources.dates import hours_of_day, to_instants, to_seconds
from dsdiff_ops.sources.numbers import is_missing_word, parse_plain, parse_truth
from dsdiff_ops.sources.types import TEXT, as_text, hashable, is_rounded_by_floats, stored_type

MOST_WORDS = 200  # among a column's numbers, that a rule lists
SECONDS_PER_YEAR = 365.2425 * 86400
_POWERS_OF_TEN = 10.0 ** np.arange(301.0)


def conform(values: pd.Series, column: Column, side: Side, date_format: str | None) -> pd.Series:
    if column.kind == "number":
        return _without_noise(rounded(to_floats(values, column, date_format), column.rounding), column.spread)
    values = hashable(values)
    if column.as_text or (column.kind != "category" and stored_type(values) != "number"):
        values = as_text(values)
        if aliases := column.aliases.get(side):
            values = values.mask(values.isin(list(aliases)), values.map(aliases).astype(values.dtype))
    codes, categories = pd.factorize(values, sort=True)
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(categories.tolist(), dtype=object)))


def without_gap_words(values: pd.Series, column: Column, side: Side) -> pd.Series:
    words = [word for word, meaning in column.aliases.get(side, {}).items() if meaning is None]
    return values.mask(values.isin(words)) if words and values.dtype == TEXT else values


def as_in_source(stored: pd.Series, column: Column, test: Condition, date_format: str | None) -> pd.Series:
    """A numeric column as a condition meets it: with all its digits, its dates, or the words among its numbers."""
    if column.is_temporal:
        if not isinstance(test.value[0] if isinstance(test.value, list) else test.value, str):
            return to_floats(stored, column, date_format)
        if column.as_hours:
            return to_floats(stored, column, None).map(time_of_day, "ignore").astype(TEXT)
        return to_instants(stored, f"Column {column.name!r}", date_format).map(iso, "ignore").astype(TEXT)
    if stored_type(stored) == "text" and is_about_words(test):
        return stored.mask(is_missing_word(stored))
    return stored if is_rounded_by_floats(stored) else to_floats(stored, column, date_format)


def is_about_words(test: Condition) -> bool:
    return test.value is None or (isinstance(test.value, list) and any(isinstance(one, str) for one in test.value))


def iso(moment: pd.Timestamp) -> str:
    """Text that sorts as time does."""
    return moment.tz_localize(None).isoformat(" ").removesuffix(" 00:00:00")


def time_of_day(hours: float) -> str:
    seconds = round(hours * 3600, 6)
    return f"{seconds // 3600:02.0f}:{seconds // 60 % 60:02.0f}:{seconds % 60:09.6f}".removesuffix(".000000")


def to_floats(values: pd.Series, column: Column, date_format: str | None) -> pd.Series:
    if column.as_date:
        return 1970 + to_clock(values, column.name, date_format) / SECONDS_PER_YEAR
    if column.as_hours and stored_type(values) == "text":
        return hours_of_day(values)
    if stored_type(values) == "text":
        truth = parse_truth(values)
        values = parse_plain(values) if truth is None else truth
    elif stored_type(values) not in ("number", "boolean"):
        return pd.Series(np.nan, index=values.index)
    return pd.Series(values.to_numpy(dtype=float, na_value=np.nan), index=values.index)


def to_clock(values: pd.Series, name: str, date_format: str | None) -> pd.Series:
    """Seconds since 1970 for dates; numbers are taken as they are."""
    stored = stored_type(values)
    if stored == "timestamp" or (stored == "text" and not holds_numbers(values.dropna())):
        return to_seconds(to_instants(values, f"Column {name!r}", date_format))
    return parse_plain(as_text(values))


def _without_noise(numbers: pd.Series, spread: float) -> pd.Series:
    """Round to six significant digits, or finer where the column's spread needs it.

    Otherwise 0.1 saved as float32 on one side, or 0.1 + 0.2 against 0.3, would be two values that a split can part.
    """
    values = numbers.to_numpy()
    fractional = np.isfinite(values) & (values != np.rint(values))
    if not fractional.any():
        return numbers
    scale = np.floor(np.log10(spread or 1.0))
    own = values if fractional.all() else values[fractional]
    digits = np.clip(5 - np.floor(np.log10(np.abs(own))), 3 - scale, 9 - scale)
    factor = _POWERS_OF_TEN.take(digits.astype(np.intp), mode="clip")
    steady = values.copy()
    steady[fractional] = np.rint(own * factor) / factor
    return pd.Series(steady, index=numbers.index)
