"""Dates that arrive as numbers: an epoch, digits such as 20260314 or 202603, or Excel's count of days."""

import re

import numpy as np
import pandas as pd

from dsdiff_ops.model.series import DAY
from dsdiff_ops.sources.dates import read_day

_TIME_NAME = re.compile(r"(?i)time|date|epoch|created|updated|(^|[\W_])(ts|at|dt)($|[\W_])")
# These three are matched against a name's words.
_AMOUNT = re.compile(
    r"\b(price|amount|amt|cost|fee|salary|income|revenue|spend|sales|total|sum|avg|average|mean|median|weight|size|"
    r"bytes|distance|duration|latency|score|balance|count|qty|quantity|cents|value)s?\b"
)
_NO_AMOUNT = re.compile(r"\b(date|time|datetime|timestamp|epoch|at|on|ts|dt|month|week|period|id|no|number|key)\b")
_SUM_OVER_TIME = re.compile(
    r"\b(life|run|up|down|over|cpu|response|wait|lead|travel|total|avg|mean) ?time\b|"
    r"(?<!valid)(?<!effective)(?<!ship) to date\b"
)
_DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|datetime|timestamp|dt|dob)($|[\W_])|[\W_](at|on)$)|[a-z]Date$")
_EXCEL_DAYS, _EXCEL_1970 = (36_526, 54_789), 25_569  # from 2000 to 2050
# The digits, the name that they need, and how they are read.
_DIGITS = [
    (8, "", "%Y%m%d"),
    (12, "", "%Y%m%d%H%M"),
    (14, "", "%Y%m%d%H%M%S"),
    (6, "week|wk", "%G%V"),
    (6, "date|month|period|yyyymm|(^|_)(ym|dt)($|_)", "%Y%m"),
    (5, "quarter|qtr", "%Y%q"),
]
_PROBED = 200


def names_an_amount(name: str) -> bool:
    """As avg_transaction, lifetime_value and spend_to_date do, though they hold a word for a document or a time."""
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return bool(_SUM_OVER_TIME.search(words) or (_AMOUNT.search(words) and not _NO_AMOUNT.search(words)))


def names_a_time(name: str) -> bool:
    return bool(_TIME_NAME.search(name)) and not names_an_amount(name)


def seconds_in(numbers: np.ndarray, name: str, is_time: bool = False) -> np.ndarray | None:
    """Since 1970, or None if they are no dates. `is_time` says that the column is known to tell a time.

    Zeros, negative numbers and rows of nines stand for a missing date, and have no say.
    """
    probe = numbers[np.isfinite(numbers) & (numbers > 0)]
    probe = probe[:: len(probe) // _PROBED + 1]
    if not len(probe := probe[~np.char.startswith(probe.astype(str), "9999")]):
        return None
    if not is_time and names_an_amount(name):
        return None
    is_named, (low, high) = is_time or names_a_time(name), np.quantile(probe, [0.02, 0.98], method="nearest")
    for digits, hint, spelling in _DIGITS:
        is_in_range = low >= 1900 * 10 ** (digits - 4) and high < 2101 * 10 ** (digits - 4)
        fits = is_in_range and re.search(hint, name, re.IGNORECASE)
        if fits and np.isfinite(_from_digits(probe, spelling)).mean() >= (0.6 if is_named and not hint else 0.99):
            return _from_digits(numbers, spelling)
    for unit in (1, 1e3, 1e6, 1e9):
        # As pandas writes dates to JSON: whole seconds in a finer unit, or under a name such as `shipped`.
        is_stamp = unit > 1 and 1e9 * unit <= low < high - unit < 2.5e9 * unit
        is_stamp = is_stamp and (name.lower().endswith("ed") or not (probe % unit).any())
        if (is_named or is_stamp) and 5e8 * unit <= low and high < 4e9 * unit:
            return numbers / unit
    if _DATE_NAME.search(name) and _EXCEL_DAYS[0] <= low and high <= _EXCEL_DAYS[1]:
        return ((numbers - _EXCEL_1970) * DAY).round()
    return None


def counts_days(numbers: np.ndarray, name: str) -> bool:
    """Whether they are days since some year, as SAS, R and Avro keep a date. Which year that is, none can tell."""
    is_named = _DATE_NAME.search(name) and not names_an_amount(name)
    return bool(is_named and 10_000 <= np.median(numbers) <= _EXCEL_DAYS[1] and not (numbers % 1).any())


def _from_digits(numbers: np.ndarray, spelling: str) -> np.ndarray:
    def read(number: float) -> np.datetime64:
        digits = f"{number:.0f}" if number % 1 == 0 else ""
        if spelling == "%Y%q":
            return read_day(f"{digits[:4]}Q{digits[4:]}", "%Y-%m")
        return read_day(f"{digits}1", "%G%V%u") if spelling == "%G%V" else read_day(digits, spelling)

    codes, distinct = pd.factorize(numbers)
    days = np.array([*map(read, distinct), "NaT"], "datetime64[us]")
    return ((days - np.datetime64(0, "us")) / np.timedelta64(1, "s"))[codes]
