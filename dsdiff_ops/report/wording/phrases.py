"""The parts of sentences. Every name and value that a user supplied passes through `name` or `value`."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from dsdiff_ops.model import Condition, Finding

_LONGEST = 60
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]+")


def printable(text: str) -> str:
    """One line, with nothing that would steer a terminal or reorder the text around it."""
    return _UNPRINTABLE.sub(" ", text)


def name(text: object) -> str:
    line = printable(str(text))
    return line if len(line) <= _LONGEST else f"{line[: _LONGEST - 1]}…"


def number(amount: float | None, digits: int = 4) -> str:
    if amount is None:
        return "infinite"
    if abs(amount) >= 1e15 or 0 < abs(amount) < 1e-6:
        return f"{amount:.{digits}g}"
    if amount == int(amount) or abs(amount) >= 10**digits:
        return f"{amount:,.0f}" if abs(amount) >= 10_000 else f"{amount + 0:.0f}"
    return np.format_float_positional(amount, digits, fractional=False, trim="-")


def value(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    return number(cell, 12) if isinstance(cell, float) else name(cell)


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
    return joined([value(cell) for cell in cells], word)


def quotes(phrases: Sequence[str]) -> str:
    return joined([f"“{name(phrase)}”" for phrase in phrases])


def condition(test: Condition) -> str:
    column = name(test.column)
    match test.op:
        case "in":
            return f"{column} is {values(test.value)}"
        case "not in":
            return f"{column} is not {values(test.value)}"
        case "missing" | "present":
            return f"{column} is {test.op}"
        case _:
            return f"{column} {test.op} {number(test.value, 12)}"


def rule(where: Sequence[Condition]) -> str:
    """The conditions as a clause; two bounds on one column become a range."""
    upper = {test.column: test for test in where if test.op == "<="}
    ranged = {test.column for test in where if test.op == ">" and test.column in upper}
    parts = [
        f"{number(test.value, 12)} < {condition(upper[test.column])}" if test.column in ranged else condition(test)
        for test in where
        if not (test.column in ranged and test.op == "<=")
    ]
    return " and ".join(parts)


def moved(before: float | None, after: float | None) -> str:
    verb = "rose" if (after or 0) > (before or 0) else "fell"
    return f"{verb} from {percent(before)} to {percent(after)}"


def share_sentence(finding: Finding) -> str:
    if not finding.where:
        return f"A change of kind {name(finding.kind)} was found in {names(finding.columns) or 'the data'}."
    return f"Rows where {rule(finding.where)} {moved(finding.reference, finding.current)}."


def withheld_sentence(finding: Finding) -> str:
    change = f"A change of kind {finding.kind.replace('_', ' ')} was found in {names(finding.columns) or 'the data'}"
    shares = "" if finding.reference is None else f": such rows {moved(finding.reference, finding.current)}"
    return f"{change}{shares}. Its values are withheld."


def typical(entry: dict[str, Any]) -> str:
    """What a group of rows holds in one column; see `products.profiles.typical`."""
    if "missing" in entry:
        return "missing" if entry["missing"] == 1 else "mostly missing"
    if "value" in entry:
        hedge = "" if entry["share"] >= 0.95 else "mostly " if entry["share"] > 0.5 else "often "
        return hedge + value(entry["value"])
    low, high = number(entry["low"], 3), number(entry["high"], 3)
    return f"about {low}" if low == high else f"about {low} to {high}"


def profile(entries: Sequence[dict[str, Any]], phrases: Sequence[str] = ()) -> str:
    if phrases:
        return f"words such as {quotes(phrases)}"
    return joined([f"{name(entry['column'])} {typical(entry)}" for entry in entries]) or "no rows"
