"""Dates that arrive as text."""

import warnings
from itertools import product

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from dsdiff_ops.errors import InputError
from dsdiff_ops.sources.numbers import is_missing_word
from dsdiff_ops.sources.types import stored_type

_ISO_SHAPE = r"\d{4}-\d{2}|\d{8}T\d{4}"
_DATE_SHAPE = (
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}(?:\b|T)|\d{8}T\d{4}|\d{4}-\d{2}$|.*\b[A-Za-z]{3,9}\b.*\b\d{4}\b|"
    r"\d{1,2}-[A-Za-z]{3}-\d{2}\b"
)
# pandas guesses neither two-digit years nor a web server's log.
_UNGUESSED = [
    *map("".join, product(("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y"), ("", " %H:%M", " %H:%M:%S"))),
    "%d/%b/%Y:%H:%M:%S %z",
]


def _readings(text: pd.Series, formats: list[str] | None = None) -> dict[str, pd.Series]:
    """By format, each reading under which nearly every cell is a date, and no other reading does better."""
    text = text.mask(is_missing_word(text))
    first = text.dropna().head(3)
    if formats is None:
        if first.empty or not first.str.match(_DATE_SHAPE).any():
            return {}
        if first.str.match(_ISO_SHAPE).any():
            formats = ["ISO8601"]
        else:
            with warnings.catch_warnings(action="ignore"):  # pandas warns when a cell overrules `dayfirst`
                guesses = {guess_datetime_format(cell, dayfirst=order) for cell in first for order in (False, True)}
            formats = sorted(one for one in guesses if one and not one.startswith(("%Y/%d", "%Y.%d")))
            formats += [
                one for one in _UNGUESSED if pd.to_datetime(first, format=one, utc=True, errors="coerce").count()
            ]
    text = text.str.removesuffix(" UTC") if formats == ["ISO8601"] else text  # as BigQuery writes them
    readings = {one: pd.to_datetime(text, format=one, utc=True, errors="coerce") for one in formats}
    best = max((reading.count() for reading in readings.values()), default=0)
    return {one: own for one, own in readings.items() if own.count() == best} if best >= 0.9 * text.count() else {}


def shared_format(sides: list[pd.Series]) -> str | None:
    """The one format that a side settles and the others fit. One day's file cannot tell its day from its month."""
    found = [{*_readings(cells.astype("string"))} for cells in sides if stored_type(cells) == "text"]
    shared = set.intersection(*found) if found else set()
    return shared.pop() if len(shared) == 1 and any(len(own) > 1 for own in found) else None


def looks_like_dates(text: pd.Series) -> bool:
    return bool(_readings(text.dropna().head(500)))


def to_instants(values: pd.Series, place: str, date_format: str | None) -> pd.Series:
    """Read a column as UTC instants, or refuse where day and month cannot be told apart."""
    if stored_type(values) == "timestamp":
        return values
    readings = [*_readings(values.astype("string"), [date_format] if date_format else None).values()]
    if not readings:
        raise InputError(
            f"{place} does not hold dates that can be read, such as {values.dropna().iloc[0]!r}. "
            "Set the read option `date_format`, for example '%d/%m/%Y'."
        )
    for other in readings[1:]:
        if (differs := (other != readings[0]) & other.notna()).any():
            raise InputError(
                f"{place}: {values[differs].iloc[0]!r} could have the day or the month first. "
                "Set the read option `date_format`, for example '%d/%m/%Y'."
            )
    return readings[0]
