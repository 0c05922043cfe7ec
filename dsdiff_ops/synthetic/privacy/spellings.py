"""The forms under which an identifier is recognised, and where a text holds one."""

import re
from collections.abc import Callable

import pandas as pd

from dsdiff_ops.model.redact import EMAIL
from dsdiff_ops.sources.types import as_text, hashable

_WRITTEN_NUMBER = r"(?<![\w.])\+?\(?\d(?:[ ()./-]{0,2}\d){4,}(?!\w)"
_CODE = r"[^\W_]+(?:[-_/][^\W_]+)*"
_DATE_OR_AMOUNT = re.compile(r"\d{4}-\d\d-\d\d.*|\d\d?[./-]\d\d?[./-]\d{4}.*|\d+\.\d+")
_EXTENSION = re.compile(r"^([\d()+. -]{9,}?) ?(?:x|ext\.?) ?\d{1,5}$|^(\d+)\.0$")
_SEPARATORS = re.compile(r"[\W_]+")
_NUMBERED = re.compile(r"\D*0*(\d{5,})\D*")
_NATIONAL_DIGITS = 9  # what is left of a phone number under any country's prefix
_SHORTEST_MAILBOX = 8


def _whole(text: str) -> str:
    """Without separators, and with its words in order."""
    if "@" in text:
        return text
    if not any(map(str.isdecimal, text)):
        return " ".join(sorted(_SEPARATORS.split(text))).strip()
    bare = _SEPARATORS.sub("", _EXTENSION.sub(r"\1\2", text))
    return bare.lstrip("0") or bare


def _number(text: str) -> str:
    found = None if "@" in text else _NUMBERED.fullmatch(_whole(text))
    return found[1][-_NATIONAL_DIGITS:] if found else ""


def _mailbox(text: str) -> str:
    """Its end, which neither another domain nor a prefix changes."""
    name, at, _ = text.partition("@")
    return name[-_SHORTEST_MAILBOX:] if at and len(name) >= _SHORTEST_MAILBOX else ""


Form = Callable[[str], str]
WHOLE: Form = _whole
MAILBOX: Form = _mailbox
FORMS: tuple[Form, ...] = (_whole, _number, _mailbox)


def cells_of(column: pd.Series) -> pd.Series:
    """As text in lower case, by position, without the gaps."""
    codes, distinct = pd.factorize(hashable(column))
    text = as_text(pd.Series(distinct)).str.strip().str.lower().to_numpy(object)
    return pd.Series(text[codes[codes >= 0]], column.index[codes >= 0], object)


def in_form(cells: pd.Series, form: Form, shortest: int = 1) -> pd.Series:
    """Without those that have no such form."""
    known = {cell: own for cell in cells.unique() if len(own := form(cell)) >= shortest}
    return cells.map(known).dropna().astype(object)


def tokens(column: pd.Series, codes: bool) -> pd.Series:
    """The addresses and written numbers in each text, by its position; and perhaps its codes, such as AB-1234."""
    patterns = [EMAIL, re.compile(_WRITTEN_NUMBER), *[re.compile(_CODE)] * codes]
    cells, has_a_sign = cells_of(column), re.compile(r"[\d@]").search

    def found(text: str) -> list[str]:
        parts = (part for pattern in patterns[("@" not in text) :] for part in pattern.findall(text))
        return [part for part in parts if has_a_sign(part) and not _DATE_OR_AMOUNT.fullmatch(part)]

    return (
        cells.map({text: found(text) for text in cells.unique() if has_a_sign(text)}).explode().dropna().astype(object)
    )


def phrases(column: pd.Series, known: set[str]) -> pd.Series:
    """Where the texts hold one of these names of two or three words."""
    lengths, found = {length for name in known if 1 < (length := name.count(" ") + 1) < 4}, []
    for position, text in cells_of(column).items() if lengths else ():
        words = _SEPARATORS.split(text)
        runs = (" ".join(sorted(words[at : at + length])) for length in lengths for at in range(len(words)))
        found += [(position, run) for run in runs if run in known]
    return pd.Series([run for _, run in found], [position for position, _ in found], dtype=object)
