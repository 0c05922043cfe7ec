"""Put the engines' rules in a source's own terms, and profile its columns."""

import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from dsdiff_ops.model import Column, Condition, Predicate, Schema, Side
from dsdiff_ops.sources.backends.base import Backend, family
from dsdiff_ops.sources.types import clean_name, stored_type

MOST_COUNTED_VALUES = 5_000
_FEW_TEXTS, FEW_NUMBERS = 2_000, 30
_COLUMNS_AT_ONCE = 200


def spellings(backend: Backend) -> dict[str, str]:
    return {clean_name(name): name for name in backend.schema.names}


def profile(backend: Backend, sample: pd.DataFrame) -> dict[str, Any]:
    """Counted on all rows: each column's missing cells, and its values if it has few."""
    own, values, missing = spellings(backend), {}, {}
    for name, cells in sample.items():
        kind = family(backend.schema.field(own[name]).type)
        most = {"text": _FEW_TEXTS, "boolean": 2, "number": FEW_NUMBERS}.get(kind, -1)
        if stored_type(cells) in (kind, "empty") and cells.iloc[: 20 * most].nunique() <= most >= cells.nunique():
            counted = backend.value_counts(own[name], MOST_COUNTED_VALUES)
            values[name] = [(_plain(value), int(count)) for value, count in counted]
            if len(counted) < MOST_COUNTED_VALUES:
                missing[name] = backend.rows - sum(count for _, count in values[name])
    others = [name for name in sample.columns if name not in missing]
    for names in (others[start : start + _COLUMNS_AT_ONCE] for start in range(0, len(others), _COLUMNS_AT_ONCE)):
        counts = backend.counts([[Condition(column=own[name], op="missing")] for name in names])
        missing |= dict(zip(names, counts, strict=True))
    return {"missing": missing, "values": values}


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    return value if isinstance(value, bool | int) else float(value) if np.isfinite(float(value)) else None


def is_plain(column: Column, kind: str) -> bool:
    """Whether engines see the column's values as the source holds them."""
    if column.kind == "number":
        return kind == "number" and not column.as_date
    return kind == "text" or (kind in ("number", "boolean") and not column.as_text)


def in_own_terms(where: Predicate, schema: Schema, side: Side, backend: Backend) -> list[Condition] | None:
    """None where a column must first be parsed, as numbers or dates that are kept as text must."""
    own, tests = spellings(backend), []
    for test in where:
        column = schema.columns.get(test.column)
        if column is None or (name := own.get(column.names.get(side, ""))) is None:
            return None
        kind = backend.schema.field(name).type
        if not is_plain(column, family(kind)) and (test.value is not None or family(kind) == "text"):
            return None
        value = test.value
        if test.value is not None and family(kind) == "text":
            words = [*test.value, *(word for word, to in column.aliases.get(side, {}).items() if to in test.value)]
            value = sorted({unicodedata.normalize(form, word) for word in words for form in ("NFC", "NFD")})
        tests.append(Condition(column=name, op=test.op, value=value))
    return tests
