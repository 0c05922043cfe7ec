"""The few kinds of column that every database's types are brought down to, and their values in Arrow."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

SqlType = Literal[
    "integer", "decimal", "float", "boolean", "text", "binary", "date", "timestamp", "instant", "interval", "nested"
]

# An instant is a timestamp with a zone. A decimal travels as text, which keeps every digit.
ARROW_TYPES: dict[SqlType, pa.DataType] = {
    "integer": pa.int64(),
    "decimal": pa.string(),
    "float": pa.float64(),
    "boolean": pa.bool_(),
    "text": pa.string(),
    "binary": pa.binary(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "instant": pa.timestamp("us", "UTC"),
    "interval": pa.float64(),
    "nested": pa.string(),
}
_NAMES: dict[SqlType, str] = {
    "nested": r".*\[\d*\]|(array|list|struct|row|record|map|tuple|nested|jsonb?|variant|object|super|union)\b.*",
    "decimal": r"(decimal\d*|(big)?numeric|number|fixed|money|u?hugeint|ubigint|uint64)\b.*",
    "integer": r"(u?(tiny|small|medium|big)?int(eger|2|4|8|16|32|64)?|long|short|byte)\b.*",
    "float": r"(real|double|b?float\d*)\b.*",
    "boolean": r"bool(ean)?",
    "binary": r"(bytea|bytes|blob|(var)?binary|varbyte)\b.*",
    "date": r"date(32)?",
    "instant": r"timestamp.* with time zone|timestamp_?l?tz\b.*",
    "timestamp": r"(timestamp|datetime).*",
    "interval": r"interval",
}


class Typed(NamedTuple):
    """An expression in SQL."""

    sql: str
    type: SqlType


def type_named(name: str) -> SqlType:
    """Whatever is unknown, such as a UUID, an enum or a time of day, is read as text."""
    bare = re.sub(r"^((nullable|lowcardinality)\()+(.*?)\)*$", r"\3", name.strip().lower())
    return next((kind for kind, pattern in _NAMES.items() if re.fullmatch(pattern, bare, re.S)), "text")


def from_cells(cells: Sequence[Any], kind: SqlType) -> pa.Array:
    """A column of a driver's rows."""
    try:
        # Asked for integers, Arrow would cut off the fraction that a column of SQLite can hold.
        return pa.array(cells).cast(pa.int64()) if kind == "integer" else pa.array(cells, ARROW_TYPES[kind])
    except (pa.ArrowException, TypeError):
        if kind in ("date", "timestamp", "instant"):  # SQLite keeps them as text
            return pa.array([*map(_moment, cells)], ARROW_TYPES["instant"]).cast(ARROW_TYPES[kind])
        ways: dict[str, Any] = {"integer": _whole, "boolean": bool, "float": float, "binary": bytes}
        convert = ways.get(kind, str)
        return pa.array([None if cell is None else convert(cell) for cell in cells], ARROW_TYPES[kind])


def _whole(cell: Any) -> int:
    if cell != int(cell):
        raise ValueError("a column of integers holds another value; cast it in a `query`")
    return int(cell)


def _moment(cell: Any) -> datetime | None:
    return None if cell is None else datetime.fromisoformat(str(cell))


def as_numbers(decimals: pa.ChunkedArray) -> pa.ChunkedArray:
    """Whole numbers stay exact: as integers, or past 64 bits as text."""
    if pc.all(pc.match_substring_regex(decimals, r"^-?\d+(\.0*)?$")).as_py() is False:
        return decimals.cast(pa.float64())
    digits = pc.replace_substring_regex(decimals, r"\.0*$", "")
    try:
        return digits.cast(pa.int64())
    except pa.ArrowInvalid:
        return digits


def respelled(text: str) -> str:
    """JSON, as a frame's lists and dicts are spelled."""
    try:
        return json.dumps(json.loads(text))
    except (ValueError, RecursionError):
        return text
