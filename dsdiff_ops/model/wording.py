"""The parts of sentences. Every name and value that a user supplied passes through `name` or `value`."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

NOUNS = {"image": "images", "audio": "clips", "signal": "signals", "text": "texts", "table": "texts"}
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]+")


class Terms(NamedTuple):
    """What the two sides are called."""

    reference: str = "reference"
    current: str = "current"

    def of(self, side: str) -> str:
        return self._asdict().get(side, side)


def printable(text: str) -> str:
    """One line, with nothing that would steer a terminal or reorder the text around it."""
    return _UNPRINTABLE.sub(" ", text)


def name(text: object, longest: int = 70) -> str:
    """A long one keeps both of its ends and gains a tag, so that no two read alike."""
    line = printable(str(text))
    return line if len(line) <= longest else f"{line[: longest - 30]}…{line[-23:]} #{crc32(line.encode()) % 65536:04x}"


def number(amount: Any, digits: int = 4) -> str:
    amount = getattr(amount, "raw", amount)
    if amount is None or isinstance(amount, str):  # a date, or the word for a withheld value
        return amount or "infinite"
    if abs(amount) < 1e15 and len(repr(amount)) > 12 and float(np.float32(amount)) == amount:
        amount = float(str(np.float32(amount)))  # as the column that it came from spells it
    if abs(amount) >= 1e15 or 0 < abs(amount) < 1e-6:
        return f"{amount:.{digits}g}"
    if amount == int(amount) or abs(amount) >= 10**digits:
        return f"{amount:,.0f}" if abs(amount) >= 10_000 else f"{amount + 0:.0f}"
    return np.format_float_positional(amount, digits, fractional=False, trim="-")


def value(cell: Any) -> str:
    cell = getattr(cell, "raw", cell)
    if isinstance(cell, bool):
        return str(cell).lower()
    return number(cell, 15) if isinstance(cell, float) else name(cell)


def percent(share: float | None) -> str:
    if share is None:
        return "an unknown share"
    if share in (0, 1):
        return f"{share:.0%}"
    return f"{number(share * 100, 2)}%" if share < 0.001 else f"{min(share, 0.999):.1%}"


def joined(parts: Sequence[str], word: str = "and", most: int = 5) -> str:
    if len(parts) > most:
        parts = [*parts[: most - 1], f"{len(parts) - most + 1} others"]
    return f"{', '.join(parts[:-1])} {word} {parts[-1]}" if len(parts) > 1 else "".join(parts)


def names(columns: Sequence[str], most: int = 5) -> str:
    return joined([name(column) for column in columns], most=most)


def values(cells: Sequence[Any], word: str = "or") -> str:
    return joined(list(dict.fromkeys(map(value, cells))), word)


def quotes(phrases: Sequence[object]) -> str:
    return joined(list(dict.fromkeys(f"“{name(phrase)}”" for phrase in phrases)))


def moved(before: float | None, after: float | None) -> str:
    verb = "rose" if (after or 0) > (before or 0) else "fell"
    return f"{verb} from {percent(before)} to {percent(after)}"
