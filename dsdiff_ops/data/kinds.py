"""Tell what a column is: a number, a category, or something whose values should not be compared."""

import re

import numpy as np
import pandas as pd

from dsdiff_ops.data.nested import is_vector
from dsdiff_ops.model import Kind
from dsdiff_ops.sources.date_numbers import counts_days, names_a_time, names_an_amount, seconds_in
from dsdiff_ops.sources.dates import hours_of_day, looks_like_dates
from dsdiff_ops.sources.numbers import has_codes, is_missing_word, parse_plain
from dsdiff_ops.sources.types import EXACT_IN_A_FLOAT, TEXT, stored_type

REASONS: dict[Kind, str] = {
    "id": "an id",
    "time": "a date or time",
    "text": "free text",
    "vector": "an embedding",
    "nested": "lists, dicts or bytes",
    "skip": "set to skip",
}
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|index|idx)$|^id[\W_]|^row[\W_]?(num|number|no)?$)|[a-z]I[dD]$")
_NUMBERED = re.compile(r"(?i:[\W_](no|nr|number))$|[a-z](No|Nr|Number)$")
_DOCUMENT = re.compile(
    r"(?i)^(\w+[\W_])?(invoice|order|ticket|receipt|transaction|txn|booking|serial|seq|sequence)[\W_]?(num|ref|code|#)?$"
)
# A name of these words alone says when. With any other, as in response_time, it says how long.
_CLOCK_NAME = re.compile(
    r"(?i)(time|stamp|date|epoch|created|updated|event|order|trans(action)?|log|record|sample|obs|sim|unix|elapsed|"
    r"step|index|idx|seconds?|secs?|ts|at|dt|m?s|[\W_])+"
)
SOURCE_NAME = re.compile(
    r"(?i)station|store|shop|country|region|site|device|source|feed|sensor|vendor|supplier|partner|tenant|channel|"
    r"platform|version|market|branch|plant|machine|host|warehouse|merchant|city|camera|scanner|microphone|"
    r"(^|[\W_])(app|os|line|zone)($|[\W_])"
)
_SPACELESS = "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]"  # Thai to Burmese, Khmer, Kana, Han
_SUFFIXED = r"\d{3,}[A-Za-z]{1,2}\d*"
_LETTERED = rf"{_SUFFIXED}|[A-Za-z]{{1,4}}-?\d+[A-Za-z]?"
_PREFIXED = r"^\D{0,10}(?:20\d\d[-/])?(\d+)$"  # INV-2026-00017
_FEWEST_TIMES_OF_DAY = 13  # fewer are slots, and read better as categories
_MOST_CLASSES = 10
_FEWEST_COUNTED = 20
_MOST_NAMED_CODES = 100  # store_id with 40 values is a category; customer_id with thousands is not


def infer_kind(name: str, values: pd.Series) -> Kind:
    stored, present = stored_type(values), values.dropna()
    if stored == "number":
        return _kind_of_numbers(name, present)
    if stored == "text":
        return _kind_of_text(name, present)
    if stored == "nested" and is_vector(values):
        return "vector"
    fixed: dict[str, Kind] = {"timestamp": "time", "nested": "nested", "bytes": "nested"}
    return fixed.get(stored, "category")


def tells_time(name: str, values: pd.Series) -> bool:
    """The first tests spare a wide table the full one."""
    stored, is_named = stored_type(values), names_a_time(name)
    if stored == "number" and not is_named:
        return seconds_in(values.dropna().to_numpy(dtype=float), name) is not None
    if stored == "text" and not is_named:
        return looks_like_dates(values) and infer_kind(name, values) == "time"
    return stored != "nested" and infer_kind(name, values) == "time"


def holds_times_of_day(text: pd.Series) -> bool:
    probe = text.iloc[:: len(text) // 2_000 + 1].dropna()
    probe = probe[~is_missing_word(probe)]
    return bool(len(probe) and probe.str.contains(":").mean() > 0.5 and hours_of_day(probe).notna().mean() >= 0.9)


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
    if parse_plain(pd.Series(text.unique())).isna().all():  # this spares a column of few words the rest
        return False
    text = text[~is_missing_word(text)]
    numbers = parse_plain(text)
    if text.empty or has_codes(text):
        return False
    if _has_long_integers(numbers) or (not (numbers % 1).any() and has_lettered_codes(text[numbers.isna()])):
        return False
    return bool(numbers.notna().all() or (numbers.notna().mean() >= 0.5 and numbers.nunique() > _MOST_CLASSES))


def has_lettered_codes(words: pd.Series) -> bool:
    """Whole numbers with several like 85194S among them are codes. One or two such cells may be typing errors."""
    return words[words.str.fullmatch(_LETTERED)].nunique() > 2 or words.str.fullmatch(_SUFFIXED).sum() > 2


def _has_long_integers(numbers: pd.Series) -> bool:
    """Floats cannot tell their neighbours apart. A few among small ones are outliers."""
    return bool(numbers.dropna().astype(float).abs().between(EXACT_IN_A_FLOAT, 2**64).mean() > 0.5)


def _kind_of_text(name: str, text: pd.Series) -> Kind:
    if holds_numbers(text):
        return _kind_of_numbers(name, parse_plain(text).dropna())
    if looks_like_dates(text):
        return "time"
    distinct = text.nunique()
    if distinct >= _FEWEST_TIMES_OF_DAY and holds_times_of_day(text):
        return "number"
    if _is_free_text(text, distinct):
        return "text"
    if _is_named_id(name, distinct, len(text)) or (distinct > _MOST_NAMED_CODES and _counts_up(_digits_of(text))):
        return "id"
    return "id" if len(text) >= 20 and distinct >= 0.95 * len(text) else "category"


def _is_named_id(name: str, distinct: int, rows: int) -> bool:
    """A few dozen stores have numbers too, but that many invoices are still issued one after another."""
    if _DOCUMENT.search(_NUMBERED.sub("", name)) and distinct >= 20:
        return True
    return bool(_ID_NAME.search(name) or _NUMBERED.search(name)) and (distinct > _MOST_NAMED_CODES or distinct == rows)


def _digits_of(text: pd.Series) -> np.ndarray:
    places, distinct = text.head(5_000).factorize(use_na_sentinel=False)
    digits = pd.Series(distinct).str.extract(_PREFIXED)[0].astype(object).dropna().astype(float)
    numbers = digits.reindex(range(len(distinct))).to_numpy()[places]
    found = numbers[~np.isnan(numbers)]
    return found if 10 * len(found) > 9 * len(numbers) else np.zeros(0)


def _counts_up(numbers: np.ndarray) -> bool:
    """Each row has the number of the one before it or the next, as the lines of invoices have, all the way evenly."""
    steps = np.diff(numbers)
    moves = steps[steps != 0]
    if len(moves) < _MOST_NAMED_CODES or np.mean(moves == 1) < 0.8:
        return False
    return len(np.unique(numbers)) > len(moves) / 2 and _is_even(numbers)  # and never start again


def _is_measurement(name: str) -> bool:
    return names_an_amount(name) or names_a_time(name)


def has_counted_on(name: str, before: pd.Series, now: pd.Series) -> bool:
    """A counter in any order: many whole numbers at an even pace, of which the current ones come after the others."""
    if _is_measurement(name) or not (before.dtype == now.dtype in ("Int64", TEXT)):
        return False
    if before.dtype == TEXT and before.nunique() < _FEWEST_COUNTED:
        return False
    sides = [_digits_of(one.dropna()) if one.dtype == TEXT else one.dropna().to_numpy(float) for one in (before, now)]
    distinct = [np.unique(side) for side in sides]
    if min(map(len, distinct)) < _FEWEST_COUNTED or not (sides[1] > sides[0].max()).mean() > 0.95:
        return False
    paces = [np.median(np.diff(side)) for side in distinct]
    # Few or small numbers must carry on just where the others ended.
    is_next = distinct[1][0] - distinct[0][-1] <= max(paces)
    is_large = distinct[0][0] >= 1_000 and min(map(len, distinct)) > _MOST_NAMED_CODES
    return bool((is_next or is_large) and all(map(_is_even, sides)) and max(paces) < 3 * min(paces))


def _is_even(numbers: np.ndarray, within: float = 0.1) -> bool:
    """A clock or a counter fills its range evenly, where a measurement has tails."""
    levels = np.linspace(0, 1, 21)
    return bool(
        np.abs(np.quantile(numbers, levels) - numbers.min() - levels * np.ptp(numbers)).max() < within * np.ptp(numbers)
    )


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
    if seconds_in(numbers, name) is not None or counts_days(numbers, name) or _is_clock(name, numbers):
        return "time"
    if not np.isfinite(numbers).all() or np.any(numbers != np.rint(numbers)):
        return "number"
    distinct = values.nunique()
    if _ID_NAME.search(name) and not re.search(r"(?i)\w[\W_]index$", name):  # a price index is a measurement
        if _is_named_id(name, distinct, len(values)):
            return "id"
        return "category" if _has_long_integers(values) else "number"
    if values.dtype == "Int64" and _has_long_integers(values):
        return _kind_of_text(name, values.astype(TEXT))
    is_large = np.median(numbers) >= 1_000  # a count of orders, or a floor's number, is not
    # A name such as last_order may be that of a number or of a sum, but only the number fills its range evenly.
    is_named = not _ID_NAME.search(name) and _is_named_id(name, distinct, 0)
    is_named = is_named and (bool(_NUMBERED.search(name)) or _is_even(numbers, 0.25))
    if is_large and not _is_measurement(name) and (is_named or _counts_up(numbers)):
        return "id"
    if distinct < 0.99 * len(values) or len(values) < 20:
        return "number"
    # A measurement that fills its range this densely would repeat values by chance; a counter does not.
    chance_repeats = len(values) ** 2 / (2 * (np.ptp(numbers) + 1))
    return "id" if chance_repeats > 8 + 2 * (len(values) - distinct) else "number"


def _is_clock(name: str, numbers: np.ndarray) -> bool:
    """One without dates only ever advances. So does any measurement in a file that is sorted by it."""
    if not (names_a_time(name) and _CLOCK_NAME.fullmatch(name)):
        return False
    steps = np.diff(numbers)
    advances = np.sum(steps > 0) >= 20 and np.sum(steps < 0) <= 0.02 * np.sum(steps > 0)
    return bool(advances and ("time" not in name.lower() or "stamp" in name.lower() or _is_even(numbers, 0.25)))
