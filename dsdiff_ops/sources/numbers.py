"""Numbers and truth values as people spell them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dsdiff_ops.errors import InputError
from dsdiff_ops.model import ReadOptions
from dsdiff_ops.sources.types import match_names

MISSING_WORDS = frozenset(
    {"na", "n/a", "nan", "null", "none", "nat", "<na>", "\\n", "?", "-", "."}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
_PLAIN = r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|(?i:inf|infinity))"
_CODE = r"0\d+|\+\d{7,}|-?\d{19,}"  # postcodes, phone numbers and long ids lose something as numbers
_UNIT = r"^(?P<before>[$€£¥]?) ?(?P<number>[-+(]?[\d.,' ]*\d[-)]?)(?P<after> ?[%$€£¥]| [^\d\s]{1,8})?$"
_SIGN_AND_CURRENCY = r"^([-+(])([$€£¥]) ?"
_BRACKETS, _TRAILING_MINUS = r"^\(([\d.,' ]+)\)$", r"^([\d.,' ]+)-$"  # as accountants write -5
_MAY_BE_A_NUMBER = r"^\PL*\d\PL*(?:[eE][+-]?\d+|\pZ\S{1,8})?$|^[+-]?(?i:inf|infinity)$"
_GROUPING = {".": ",' ", ",": ".' "}
_TRUTH = ("true", "false")
_MANY_VALUES = 20  # below this, "36 months" is more use as a category than as a number
_FLOAT_DIGITS, _INTEGER_DIGITS = 15, 18  # that each holds exactly, whatever they are
_FEW_SHAPES, _LONGEST_NUMBER = 100, 400


def _style(decimal: str) -> str:
    point, grouping = re.escape(decimal), f"[{_GROUPING[decimal]}]"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" * (decimal == ".")
    whole = rf"(?:[1-9]\d{{0,2}}(?:{grouping}\d{{3}})+{lakhs}|\d+)"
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


def _shapes(text: pa.Array) -> pa.Array:
    """Each cell with 1 for its digits, but for a zero that leads. A column of numbers has few shapes."""
    validity, offsets, data = text.buffers()
    if not data:
        return text
    characters = np.frombuffer(data, np.uint8)
    starts = np.frombuffer(offsets, np.int32, text.offset + len(text))[text.offset :]
    is_digit, is_zero = (characters - ord("0")) < 10, characters == ord("0")
    leads = ~np.roll(is_digit, 1)
    leads[starts[starts < len(leads)]] = True
    shaped = characters - (characters - ord("1")) * (is_digit & ~(is_zero & leads))
    return pa.Array.from_buffers(text.type, len(text), [validity, offsets, pa.py_buffer(shaped)], offset=text.offset)


class _Spelling(NamedTuple):
    """What a cell's shape says about it."""

    kind: Literal["number", "code", "missing", "truth", "word"]
    unit: str = ""
    marks: str = ""  # the decimal marks under which it is a number
    whole: str = ""  # those under which it is a whole one
    signs: str = ""  # what it holds beside digits, once its unit is gone
    digits: int = 0  # of a whole number that a float may round


@lru_cache(maxsize=1 << 16)
def _spelling(shape: str) -> _Spelling:
    if (lowered := shape.lower()) in MISSING_WORDS or lowered in _TRUTH:
        return _Spelling("truth" if lowered in _TRUTH else "missing")
    if re.fullmatch(_CODE, shape, re.ASCII):
        return _Spelling("code")
    unit, text = "", re.sub(_SIGN_AND_CURRENCY, r"\2\1", unicodedata.normalize("NFKC", shape).replace("−", "-"))
    if parts := re.fullmatch(_UNIT, text, re.ASCII):
        unit, text = (parts["before"] + (parts["after"] or "")).strip(), parts["number"]
    signed = re.sub(_TRAILING_MINUS, r"-\1", re.sub(_BRACKETS, r"-\1", text))
    if not (marks := "".join(mark for mark in ".," if re.fullmatch(_style(mark), signed, re.ASCII))):
        return _Spelling("word")
    whole = "".join(mark for mark in marks if re.fullmatch(rf"[+-]?\d[\d{_GROUPING[mark]}]*(?:[{mark}]0?)?", signed))
    signs = "".join(sorted({*text} & {*".,' "})) + "+" * text.startswith("+")
    signs += "(" * (signed != text) + "−" * (not shape.isascii())
    digits = sum(map(str.isdigit, signed.partition(whole[0])[0])) if whole else 0
    return _Spelling("number", unit, marks, whole, signs, digits * (digits > _FLOAT_DIGITS))


@dataclass
class Tally:
    """How the cells of a column are spelled, gathered a chunk at a time."""

    spellings: Counter[_Spelling] = field(default_factory=Counter)
    doubtful: str = ""  # the first cell that each decimal mark reads in its own way
    values: set[str] = field(default_factory=set)  # a few, of a column with a unit

    def add(self, text: pa.Array) -> None:
        if _Spelling("code") in self.spellings:
            return
        counted = pc.value_counts((shapes := _shapes(text)).drop_null())
        if len(counted) > _FEW_SHAPES:  # most are words, which Python need not see
            values = counted.field("values")
            is_known = pc.is_in(pc.ascii_lower(values), pa.array([*MISSING_WORDS, *_TRUTH]))
            is_telling = pc.or_(is_known, pc.match_substring_regex(values, _MAY_BE_A_NUMBER))
            words = pc.sum(counted.field("counts").filter(pc.invert(is_telling))).as_py()
            self.spellings.update({_Spelling("word"): words} if words else {})
            counted = counted.filter(is_telling)
        for shape, count in zip(counted.field("values").to_pylist(), counted.field("counts").to_pylist(), strict=True):
            spelling = _spelling(shape) if len(shape) <= _LONGEST_NUMBER else _Spelling("word")
            self.spellings[spelling] += count
            if not self.doubtful and spelling.marks == ".," and {*spelling.signs} & {*".,"}:
                self.doubtful = text[pc.index(shapes, shape).as_py()].as_py()
        if len(self.values) <= _MANY_VALUES and any(spelling.unit for spelling in self.spellings):
            self.values.update(pc.unique(_without_missing_words(text).drop_null())[: _MANY_VALUES + 1].to_pylist())

    @property
    def present(self) -> dict[_Spelling, int]:
        return {one: count for one, count in self.spellings.items() if one.kind != "missing"}

    @property
    def unit(self) -> str:
        units = {one.unit for one in self.present}
        return units.pop() if len(units) == 1 and len(self.values) > _MANY_VALUES else ""

    @property
    def numbers(self) -> dict[_Spelling, int] | None:
        """None unless they are most of the column."""
        unit = self.unit
        numbers = {one: count for one, count in self.present.items() if one.kind == "number" and one.unit == unit}
        has_few = sum(numbers.values()) * 2 < sum(self.present.values())
        return None if has_few or _Spelling("code") in self.spellings else numbers

    @property
    def marks(self) -> Counter[str]:
        """The cells that only one decimal mark can read."""
        return sum((Counter({one.marks: n}) for one, n in (self.numbers or {}).items() if one.marks != ".,"), Counter())

    @property
    def is_mixed(self) -> bool:
        units = {one.unit if one.kind == "number" else None for one in self.present}
        return len(self.marks) > 1 or (len(units) > 1 and None not in units)

    @property
    def decimal(self) -> str | None:
        marks = self.marks
        return None if marks["."] == marks[","] else max(marks, key=marks.__getitem__)


def _without_missing_words(text: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(MISSING_WORDS, pa.string())), None, text)


@dataclass(frozen=True)
class ColumnType:
    """How the text of one column is read."""

    type: pa.DataType
    mark: str | None = None  # None for a column that holds no numbers
    unit: str = ""
    signs: str = ""
    has_missing_words: bool = False

    def read(self, text: pa.Array) -> pa.Array:
        present = _without_missing_words(text) if self.has_missing_words and self.type != pa.string() else text
        if self.type == pa.bool_():
            return pc.equal(pc.ascii_lower(present), "true")
        if self.mark is None or (
            self.type == pa.string() and self.signs in ("", ".") and self.mark == "." and not self.unit
        ):
            return text
        plain = spelled = self._bare(present)
        for sign in {*_GROUPING[self.mark], "+"} & {*self.signs}:
            plain = pc.utf8_ltrim(plain, "+") if sign == "+" else pc.replace_substring(plain, sign, "")
        plain = pc.replace_substring(plain, ",", ".") if self.mark == "," else plain
        if self.type == pa.string():  # words among the numbers are kept as they are
            return pc.if_else(pc.match_substring_regex(spelled, f"^{_style(self.mark)}$"), plain, text)
        if self.type == pa.int64() and self.mark in self.signs:
            plain = pc.replace_substring_regex(plain, r"\.0?$", "")
        return plain.cast(self.type)

    def _bare(self, text: pa.Array) -> pa.Array:
        if "−" in self.signs:
            text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")
        for pattern, bare in ((_SIGN_AND_CURRENCY, r"\2\1"), (_UNIT, r"\2")) if self.unit else ():
            text = pc.replace_substring_regex(text, pattern, bare)
        for pattern in (_BRACKETS, _TRAILING_MINUS) if "(" in self.signs else ():
            text = pc.replace_substring_regex(text, pattern, r"-\1")
        return text


def column_types(
    tallies: Mapping[str, Tally], label: str, options: ReadOptions, separator: str
) -> dict[str, ColumnType]:
    """A column settles its own decimal mark where it can. One such as 1,234 follows the rest of the file."""
    # Whole numbers lose nothing as numbers, but versions 1.1 and 1.10 would become one.
    wished = match_names(options.text_columns, tallies).values()
    kept = [name for name in wished if not all(map(_is_plainly_whole, tallies[name].spellings))]
    numeric = {name: tally for name, tally in tallies.items() if name not in kept and tally.numbers is not None}
    marks = {tally.decimal for tally in numeric.values()} - {None}
    file_mark = marks.pop() if len(marks) == 1 else None
    types = {}
    for name, tally in tallies.items():
        if name in numeric:
            place = f"{label}, column {name!r}"
            mark = options.decimal or tally.decimal or file_mark or _usual_mark(tally, separator, place)
            types[name] = _number_type(tally, mark)
        else:
            kind = pa.bool_() if {one.kind for one in tally.present} == {"truth"} else pa.string()
            types[name] = ColumnType(kind, has_missing_words=_Spelling("missing") in tally.spellings)
    return types


def unit_notes(units: Mapping[str, str]) -> list[str]:
    return [f"Column {name} was read as numbers, in {unit}." for name, unit in units.items()]


def _is_plainly_whole(spelling: _Spelling) -> bool:
    return "." in spelling.whole and spelling.signs in ("", ".") and not spelling.unit


def _usual_mark(tally: Tally, separator: str, place: str) -> str:
    doubtful = {sign for one in tally.numbers or () if one.marks == ".," for sign in one.signs} & {*".,"}
    if not doubtful or separator == "," or (separator != ";" and "," not in doubtful):
        return "."
    raise InputError(
        f"{place}: {tally.doubtful!r} could be a decimal or a whole number with its thousands grouped. "
        "Set the read option `decimal` to ',' or '.'."
    )


def _number_type(tally: Tally, mark: str) -> ColumnType:
    numbers = [one for one in tally.numbers or () if mark in one.marks]
    if len(numbers) < len(tally.present):
        kind = pa.string()
    elif all(mark in one.whole and one.digits <= _INTEGER_DIGITS for one in numbers):
        kind = pa.int64()
    else:  # beside fractions, only text keeps a long integer exact
        kind = pa.string() if any(one.digits and mark not in one.signs for one in numbers) else pa.float64()
    signs = "".join(sorted({sign for one in numbers for sign in one.signs}))
    return ColumnType(kind, mark, tally.unit, signs, _Spelling("missing") in tally.spellings)


def typed_column(cells: Sequence[str | None], name: str, options: ReadOptions) -> pa.Array:
    text, tally = pa.array(cells, pa.string()), Tally()
    tally.add(text)
    return column_types({name: tally}, "The source", options, ",")[name].read(text)
