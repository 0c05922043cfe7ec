"""Recognise the columns that hold e-mail addresses, or phone, card or account numbers."""

import re

import pandas as pd

from dsdiff_ops.model.redact import EMAIL
from dsdiff_ops.sources.types import as_text, stored_type

_LOOKED_AT = 500
# These say what they are, whatever the column is called: an address, a phone number as people write it, an IBAN.
_BY_FORM = re.compile(
    rf"(?:[^<]*<|mailto:)?{EMAIL}(?:>|[;,].*)?"
    r"|\+\d(?:[ ()./-]{0,2}\d){7,14}(?<!\.\d\d)|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}(?: ?x\d+)?"
    r"|0\d{1,4}(?:[ /]\d{2,8}){1,4}(?<=[\d /]{10})|[A-Z]{2}\d\d(?: ?[A-Z\d]){11,30}"
)
_NAME = re.compile(
    r"phone|mobile|msisdn|card|account|acct|iban|telefon|\b(tel|cell|fax|cc|pan|routing|konto|contact)\b"
)
_MEASURE = re.compile(r"\b(balance|amount|limit|total|revenue|value|spend|bytes|usage|date|time|at|created|opened)\b")
_NUMBER = re.compile(r"[A-Za-z+]{0,4}(?:[ ()/*-]{0,2}\d){7,19}")
_CARD = re.compile(r"[2-6](?:[ -]?\d){12,18}")


def is_personal(name: str, values: pd.Series) -> bool:
    """By the distinct values, so that a placeholder in most rows does not hide the others."""
    if stored_type(values) not in ("text", "number"):
        return False
    distinct = values.iloc[:: len(values) // (100 * _LOOKED_AT) + 1].dropna().drop_duplicates()
    cells = as_text(distinct.iloc[:: len(distinct) // _LOOKED_AT + 1]).str[:200].tolist()
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", name).lower()

    def share(pattern: re.Pattern[str]) -> float:
        return sum(bool(pattern.fullmatch(cell)) for cell in cells) / len(cells)

    by_name = _NAME.search(words) and not _MEASURE.search(words) and share(_NUMBER) >= 0.5
    # One number in ten passes Luhn's check by chance.
    cards = sum(bool(_CARD.fullmatch(cell)) and _passes_luhn(cell) for cell in cells) / len(cells)
    return bool(by_name) or share(_BY_FORM) >= 0.2 or cards >= 0.6


def _passes_luhn(cell: str) -> bool:
    digits = [int(digit) for digit in reversed(cell) if digit.isdecimal()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
