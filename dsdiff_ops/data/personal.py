"""Recognise the columns that hold e-mail addresses, or phone, card or account numbers."""

import re
from collections.abc import Callable

import pandas as pd

from dsdiff_ops.model.redact import EMAIL
from dsdiff_ops.sources.types import as_text, is_number_list, stored_type

_LOOKED_AT = 500
_LONGEST = 120  # a longer cell is a text, in which an address is masked by itself
_LEAST_NUMBER = 10**6  # seven digits, as a local phone number has
_PHONE = re.compile(
    r"\+\d(?:[ ()./-]{0,2}\d){7,14}(?<!\.\d\d)|(?:1[ .-])?(?:\(\d{2,3}\) ?|\d{3}[ .-])\d{3,5}[ .-]\d{4}"
    r"|0\d{1,4}(?:[ /]\d{2,8}){1,4}(?<=[\d /]{10})|0\d{1,3}[./]\d{2,3}(?:\.\d\d){2,3}"
)
_EXTENSION = re.compile(r"(?i) ?(x|ext\.?) ?\d+$")
_CARD = re.compile(r"[2-6]\d{12,18}")
_WRITTEN_CARD = re.compile(r"[2-6]\d{3}([ -]\d{4}){3}|(\d{4,6}|[*xX]{4})[*xX -]{6,12}\d{4}")
_IBAN = re.compile(r"[A-Z]{2}\d\d[A-Z\d]{11,30}")

_NAME = re.compile(
    r"\b(\w*phones?|tele?fono?|whatsapp|msisdn|iban|(credit|debit)?card|(bank)?account|acct|konto)(no|num|number)?\b"
    r"|\b(mobile?|mob|cell|celular|tel|fax|contact|cc|pan|acc|a c|routing) ?(no|nr|num|number|id|home|work)?$"
)
_OF_A_PERSON = re.compile(r"fullname|(patient|customer|client|user|member|employee|person|student|\w*holder)(name)?")
_MEASURE = re.compile(
    r"\b(balance|amount|limit|total|revenue|sales|spend|price|cents|bytes|count|age|seconds|time|at)\b"
)
_DATE_OR_AMOUNT = re.compile(r"\d{4}-\d\d-\d\d.*|\d\d?[./-]\d\d?[./-]\d{4}( .*)?|-?\d+\.\d+")


def is_personal(name: str, values: pd.Series) -> bool:
    """By the distinct values, so that a placeholder in most rows does not hide the others."""
    stored = stored_type(values)
    if stored not in ("text", "number", "nested") or (stored == "number" and not (values >= _LEAST_NUMBER).any()):
        return False
    if is_number_list(values):
        return False
    distinct = values.iloc[:: len(values) // (100 * _LOOKED_AT) + 1].dropna().drop_duplicates()
    cells = as_text(distinct.iloc[:: len(distinct) // _LOOKED_AT + 1]).str[: _LONGEST + 1].tolist()

    def share(test: Callable[[str], object]) -> float:
        return sum(len(cell) <= _LONGEST and bool(test(cell)) for cell in cells) / max(len(cells), 1)

    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", name).lower().strip()
    is_named = _NAME.search(words) and not _MEASURE.search(words)
    # One number in ten passes Luhn's check by chance.
    return (
        bool(is_named and share(_is_long_number) >= 0.5) or share(_speaks_for_itself) >= 0.2 or share(_is_card) >= 0.6
    )


def identifies(name: str, values: pd.Series) -> bool:
    """Those that look personal, and full names under a heading that says so."""
    if is_personal(name, values):
        return True
    distinct = values.dropna().drop_duplicates().head(_LOOKED_AT)
    is_headed = stored_type(values) == "text" and _OF_A_PERSON.fullmatch(re.sub(r"[\W_]+", "", name).lower())
    return bool(is_headed and len(distinct) >= 20 and distinct.str.contains(r"^[^\d ]+ \D+$").mean() > 0.9)


def _is_long_number(cell: str) -> bool:
    return sum(map(str.isdecimal, cell)) >= 7 and not _DATE_OR_AMOUNT.fullmatch(cell)


def _speaks_for_itself(cell: str) -> object:
    bare = re.sub("[ -]", "", cell).upper()
    is_grouped = cell[4:5] == cell[9:10] == cell[14:15] == " "
    is_iban = _IBAN.fullmatch(bare) and (
        is_grouped or int("".join(str(int(sign, 36)) for sign in bare[4:] + bare[:4])) % 97 == 1
    )
    is_address = EMAIL.search(cell) and cell.count(" ") < 4
    return is_address or is_iban or _PHONE.fullmatch(_EXTENSION.sub("", cell)) or _WRITTEN_CARD.fullmatch(cell)


def _is_card(cell: str) -> bool:
    if not _CARD.fullmatch(bare := re.sub("[ -]", "", cell)):
        return False
    digits = [*map(int, reversed(bare))]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
