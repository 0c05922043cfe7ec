"""Tell what a column is: a number, a category, or something whose values should not be compared."""

import re

import numpy as np
import pandas as pd

from dsdiff_ops.model import Kind
from dsdiff_ops.sources.dates import looks_like_dates
from dsdiff_ops.sources.numbers import has_codes, is_missing_word, parse_plain
from dsdiff_ops.sources.types import stored_type

REASONS: dict[Kind, str] = {"id": "an id", "time": "a date or time", "text": "free text", "skip": "set to skip"}
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|index|idx)$|^id[\W_]|^row[\W_]?(num|number|no)?$)|[a-z]I[dD]$")
_NUMBERED = re.compile(r"(?i:[\W_](no|nr|number))$|[a-z](No|Nr|Number)$")
_TIME_NAME = re.compile(r"(?i)time|date|epoch|created|updated|(^|[\W_])(ts|at|dt)($|[\W_])")
SOURCE_NAME = re.compile(
    r"(?i)station|store|shop|country|region|site|device|source|feed|sensor|vendor|supplier|partner|tenant|channel|"
    r"platform|version|market|branch|plant|machine|host|warehouse|merchant|city|camera|scanner|microphone|"
    r"(^|[\W_])(app|os|line|zone)($|[\W_])"
)
_SPACELESS = "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]"  # Thai to Burmese, Khmer, Kana, Han
_LETTERED = r"\d{3,}[A-Za-z]{1,2}\d*|[A-Za-z]{1,4}-?\d+[A-Za-z]?"
_MOST_CLASSES = 10
_MOST_NAMED_CODES = 100  # store_id with 40 values is a category; customer_id with thousands is not


def infer_kind(name: str, values: pd.Series) -> Kind:
    stored, present = stored_type(values), values.dropna()
    if stored == "number":
        return _kind_of_numbers(name, present)
    if stored == "text":
        return _kind_of_text(name, present)
    fixed: dict[str, Kind] = {"timestamp": "time", "nested": "skip", "bytes": "skip"}
    return fixed.get(stored, "category")


def tells_time(name: str, values: pd.Series) -> bool:
    """Days like 20260131 need no name to go by. The first tests spare a wide table the full one."""
    stored, is_named = stored_type(values), bool(_TIME_NAME.search(name))
    if stored == "number" and not is_named:
        days = values.dropna().astype(float)
        is_in_range = len(days) > 0 and spans_days(days.min(), days.max()) and not (days % 1).any()
        return bool(is_in_range and pd.to_datetime(days, format="%Y%m%d", errors="coerce").notna().all())
    if stored == "text" and not is_named:
        return looks_like_dates(values) and infer_kind(name, values) == "time"
    return infer_kind(name, values) == "time"


def epoch_unit(low: float, high: float) -> float | None:
    """How many make a second, if numbers in this range can be seconds to nanoseconds since 1970."""
    return next((unit for unit in (1, 1e3, 1e6, 1e9) if 5e8 * unit <= low and high < 4e9 * unit), None)


def spans_days(low: float, high: float) -> bool:
    """Whether numbers in this range can be dates written as 20240131."""
    return 19000101 <= low <= high <= 21001231


def target_kind(values: pd.Series) -> Kind:
    """A few whole numbers are classes; more, or fractions, are an amount."""
    if stored_type(values) == "text" and holds_numbers(values.dropna()):
        values = parse_plain(values)
    elif stored_type(values) != "number":
        return "category"
    distinct = values.dropna().unique().astype(float)
    return "category" if len(distinct) <= 2 or (len(distinct) <= _MOST_CLASSES and not any(distinct % 1)) else "number"


def holds_numbers(text: pd.Series) -> bool:
    """Whether text is numbers at heart: all of it, or most of it with too many values to be codes."""
    text = text[~is_missing_word(text)]
    numbers = parse_plain(text)
    if text.empty or has_codes(text):
        return False
    # Whole numbers with several like 85194S among them are codes. One or two such cells may be typing errors.
    if not (numbers % 1).any() and text[numbers.isna() & text.str.fullmatch(_LETTERED).fillna(False)].nunique() > 2:
        return False
    return bool(numbers.notna().all() or (numbers.notna().mean() >= 0.5 and numbers.nunique() > _MOST_CLASSES))


def _kind_of_text(name: str, text: pd.Series) -> Kind:
    if holds_numbers(text):
        return _kind_of_numbers(name, parse_plain(text).dropna())
    if looks_like_dates(text):
        return "time"
    distinct = text.nunique()
    if _is_free_text(text, distinct):
        return "text"
    if (_ID_NAME.search(name) or _NUMBERED.search(name)) and (distinct > _MOST_NAMED_CODES or distinct == len(text)):
        return "id"
    return "id" if len(text) >= 20 and distinct >= 0.95 * len(text) else "category"


def _is_free_text(text: pd.Series, distinct: int) -> bool:
    """Short texts must be many and mostly different, or they may be labels. Whole sentences need only be one."""
    many, varied = distinct > _MOST_NAMED_CODES, distinct > max(len(text) / 2, _MOST_CLASSES)
    if not (many or varied):
        return False
    sample = text.iloc[:: len(text) // 2_000 + 1].str[:500]
    words = (sample.str.count(r"\s+") + 1 + sample.str.count(_SPACELESS) / 2).median()
    return bool(words >= (4 if many and varied else 8))


def _kind_of_numbers(name: str, values: pd.Series) -> Kind:
    numbers = values.to_numpy(dtype=float)
    if _TIME_NAME.search(name) and _is_clock(numbers):
        return "time"
    if not np.isfinite(numbers).all() or np.any(numbers % 1):
        return "number"
    distinct = values.nunique()
    if _ID_NAME.search(name) and not re.search(r"(?i)\w[\W_]index$", name):  # a price index is a measurement
        return "id" if distinct > _MOST_NAMED_CODES or distinct == len(values) else "number"
    if distinct < 0.99 * len(values) or len(values) < 20:
        return "number"
    # A measurement that fills its range this densely would repeat values by chance; a counter does not.
    chance_repeats = len(values) ** 2 / (2 * (np.ptp(numbers) + 1))
    return "id" if chance_repeats > 8 + 2 * (len(values) - distinct) else "number"


def _is_clock(numbers: np.ndarray) -> bool:
    """Seconds to nanoseconds since 1970, dates written as 20240131, or values that only ever advance."""
    low, high = numbers.min(), numbers.max()
    steps = np.diff(numbers)
    advances = np.sum(steps > 0) >= 20 and np.sum(steps < 0) <= 0.02 * np.sum(steps > 0)
    return bool(epoch_unit(low, high) or advances or spans_days(low, high))
