"""Numbers and truth values as people spell them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dsdiff_ops.errors import InputError
from dsdiff_ops.model import ReadOptions
from dsdiff_ops.sources.loaded import Loaded
from dsdiff_ops.sources.types import TEXT, match_names, to_number

MISSING_WORDS = frozenset(
    {"na", "n/a", "nan", "null", "none", "nat", "<na>", "\\n", "?", "-", "#n/a", "#div/0!", "#value!", "#ref!", "#num!"}
)
_PLAIN = r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|(?i:inf|infinity))"
_WHOLE = r"-?\d+(?:\.0)?"
_CODE = r"0\d+|\+\d{7,}|\d{19,}"  # postcodes, phone numbers and long ids lose something as numbers
_UNIT = r"^(?P<before>[$€£¥]?) ?(?P<number>[-+(]?[\d.,' ]*\d[-)]?)(?P<after> ?[%$€£¥]| [^\d\s]{1,8})?$"
_MANY_VALUES = 20  # below this, "36 months" is more use as a category than as a number


def _style(decimal: str) -> str:
    point, grouping = (r"\.", "[,' ]") if decimal == "." else (",", "[.' ]")
    whole = rf"(?:[1-9]\d{{0,2}}(?:{grouping}\d{{3}})+|\d+)"
    return rf"[+-]?(?:(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][+-]?\d+)?|(?i:inf|infinity))"


def is_missing_word(text: pd.Series) -> pd.Series:
    return text.str.lower().isin(MISSING_WORDS)


def has_codes(text: pd.Series) -> bool:
    return bool(text.str.fullmatch(_CODE).any())


def parse_plain(text: pd.Series) -> pd.Series:
    """The cells that are plain numbers, as floats; any other cell becomes NaN."""
    numbers = text.where(text.str.fullmatch(_PLAIN).fillna(False))
    return pd.Series(numbers.astype("float64[pyarrow]").to_numpy("float64", na_value=np.nan), index=text.index)


def parse_truth(text: pd.Series) -> pd.Series | None:
    lowered = text.str.lower().mask(is_missing_word(text))
    if lowered.notna().any() and lowered.dropna().isin(["true", "false"]).all():
        return (lowered == "true").astype("boolean")
    return None


@dataclass(frozen=True)
class _Spelt:
    """A column that holds mostly numbers, with the cells that each decimal mark can read."""

    text: pd.Series
    fits: dict[str, pd.Series]
    unit: str

    @property
    def decimal(self) -> str | None:
        point, comma = int(self.fits["."].sum()), int(self.fits[","].sum())
        return None if point == comma else "." if point > comma else ","

    @property
    def doubtful(self) -> pd.Series:
        return self.text[self.fits["."] & self.fits[","] & self.text.str.contains("[.,]").fillna(False)]


def _spelt(text: pd.Series) -> _Spelt | None:
    text = text.mask(is_missing_word(text))
    if text.str.contains(r"\d|^[+-]?(?i:inf)").sum() * 2 < text.count() or has_codes(text):
        return None
    unit = ""
    if not text.str.fullmatch(_style(".")).all():
        text, unit = _without_unit(text.str.normalize("NFKC").astype(TEXT).str.replace("−", "-"))
        text = _with_plain_signs(text)
    fits = {mark: text.str.fullmatch(_style(mark)).fillna(False).astype(bool) for mark in ".,"}
    return _Spelt(text, fits, unit) if (fits["."] | fits[","]).sum() * 2 >= text.count() else None


def _without_unit(text: pd.Series) -> tuple[pd.Series, str]:
    if text.nunique() <= _MANY_VALUES or not text.dropna().head(50).str.fullmatch(_UNIT).all():
        return text, ""
    parts = text.dropna().str.extract(_UNIT)
    units = (parts["before"].fillna("") + parts["after"].fillna("")).str.strip().unique()
    if parts["number"].isna().any() or len(units) > 1:
        return text, ""
    return parts["number"].reindex(text.index).astype(TEXT), units[0]


def _with_plain_signs(text: pd.Series) -> pd.Series:
    """Accountants write -5 as (5) or 5-."""
    return text.str.replace(r"^\(([\d.,' ]+)\)$", r"-\1", regex=True).str.replace(r"^([\d.,' ]+)-$", r"-\1", regex=True)


def infer_types(columns: dict[str, pd.Series], label: str, options: ReadOptions, separator: str) -> Loaded:
    """Give the text columns of one file their types.

    A column settles its own decimal mark where it can. One such as 1,234 follows the rest of the file.
    """
    # Whole numbers lose nothing as numbers, but versions 1.1 and 1.10 would become one.
    kept = [
        n for n in match_names(options.text_columns, columns).values() if not columns[n].str.fullmatch(_WHOLE).all()
    ]
    spelt = {name: found for name, text in columns.items() if name not in kept and (found := _spelt(text))}
    marks = {column.decimal for column in spelt.values()} - {None}
    file_mark = marks.pop() if len(marks) == 1 else None
    typed = {}
    for name, text in columns.items():
        if column := spelt.get(name):
            mark = (
                options.decimal
                or column.decimal
                or file_mark
                or _usual_mark(column, separator, f"{label}, column {name!r}")
            )
            typed[name] = _read_numbers(column, mark, text)
        else:
            truth = parse_truth(text)
            typed[name] = text if truth is None else truth
    units = {name: column.unit for name, column in spelt.items() if column.unit}
    notes = [f"Column {name} was read as numbers, in {unit}." for name, unit in units.items()]
    return Loaded(pd.DataFrame(typed, copy=False), typed=False, notes=notes, units=units)


def _usual_mark(column: _Spelt, separator: str, place: str) -> str:
    doubtful = column.doubtful
    with_commas = doubtful.str.contains(",").any()
    if doubtful.empty or separator == "," or (separator != ";" and not with_commas):
        return "."
    raise InputError(
        f"{place}: {doubtful.iloc[0]!r} could be a decimal or a whole number with its thousands grouped. "
        "Set the read option `decimal` to ',' or '.'."
    )


def _read_numbers(column: _Spelt, mark: str, original: pd.Series) -> pd.Series:
    fits = column.fits[mark]
    plain = column.text.where(fits).str.replace("[,' ]" if mark == "." else "[.' ]", "", regex=True)
    plain = plain.str.replace(",", ".").str.removeprefix("+")
    if fits.sum() < column.text.count():  # words among the numbers are kept, so the column stays text
        return plain.where(fits, original)
    if plain.str.fullmatch(r"-?\d+").all():
        return to_number(plain.astype("int64[pyarrow]"))
    return to_number(parse_plain(plain))
