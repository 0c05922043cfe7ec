"""Put the engines' rules in a source's own terms, and profile its columns."""

import unicodedata
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dsdiff_ops.data.kinds import infer_kind
from dsdiff_ops.model import Column, Condition, Predicate, Schema, Side
from dsdiff_ops.sources.backends.base import Backend, Wanted, family
from dsdiff_ops.sources.types import clean_name, hashable, stored_type

MOST_COUNTED_VALUES = 5_000
FEW_NUMBERS = 30
_MOST_VALUES = {"text": 2_000, "boolean": 2, "number": FEW_NUMBERS}
_MANY_CODES, _DISTINCT_IN_PILOT = 100, 200_000
_FEWEST_PAIRS = 1_000
_COLUMNS_AT_ONCE = 200


def spellings(backend: Backend) -> dict[str, str]:
    return {clean_name(name): name for name in backend.schema.names}


def wanted_of(backend: Backend) -> Wanted:
    """What the profile and the search for a double load are going to ask, told before there is a sample.

    The numbers of values are rough, so the bounds are wide.
    """
    variety, kinds = backend.variety(), {field.name: family(field.type) for field in backend.schema}
    few = [name for name, values in variety.items() if values <= 2 * _MOST_VALUES.get(kinds[name], -1)]
    whole = [name for name in variety if kinds[name] == "text" or backend.holds_whole_numbers(name)]
    named = {name for name in whole if variety[name] > _MANY_CODES and _is_named_as_an_id(name)}
    unique = {name for name in whole if variety[name] > min(_DISTINCT_IN_PILOT, backend.rows / 4)}
    keys = {frozenset(kinds.keys() - ids) for ids in (named, named | unique)} - {frozenset(kinds), frozenset()}
    return Wanted(few, sorted(map(sorted, keys)))


def _is_named_as_an_id(name: str) -> bool:
    """Values that repeat are no id by themselves."""
    return infer_kind(clean_name(name), pd.Series(np.tile(np.arange(1_000) ** 2, 2), dtype="Int64")) == "id"


def profile(backend: Backend, sample: pd.DataFrame) -> dict[str, Any]:
    """Counted on all rows: each column's missing cells, and its values if it has few."""
    own, values, missing = spellings(backend), {}, {}
    for name, cells in sample.items():
        kind = family(backend.schema.field(own[name]).type)
        most = _MOST_VALUES.get(kind) if backend.has_values_at_hand(own[name]) else None
        if most and stored_type(cells) in (kind, "empty") and _has_few_values(cells, most):
            counted = backend.value_counts(own[name], MOST_COUNTED_VALUES)
            values[name] = [(_plain(value), int(count)) for value, count in counted]
            if len(counted) < MOST_COUNTED_VALUES:
                missing[name] = backend.rows - sum(count for _, count in values[name])
    others = [name for name in sample.columns if name not in missing]
    for names in (others[start : start + _COLUMNS_AT_ONCE] for start in range(0, len(others), _COLUMNS_AT_ONCE)):
        counts = backend.counts([[Condition(column=own[name], op="missing")] for name in names])
        missing |= dict(zip(names, counts, strict=True))
    distinct = [(sorted(map(clean_name, names)), rows) for names, rows in backend.distinct_at_hand().items()]
    return {"missing": missing, "values": values, "distinct": distinct}


def _has_few_values(cells: pd.Series, most: int) -> bool:
    return bool(cells.iloc[: 20 * most].nunique() <= most and cells.nunique() <= most)


class DistinctRows:
    """Answers from a profile in place of its source, and raises LookupError where only the source can."""

    def __init__(self, counted: dict[str, Any], rows: int, sample: Callable[[], pd.DataFrame]) -> None:
        self.schema = pa.schema([(name, pa.null()) for name in counted["missing"]])
        self._known = {frozenset(names): count for names, count in counted.get("distinct", ())}
        self._rows, self._sample = rows, cache(sample)

    def distinct_rows(self, columns: Sequence[str]) -> int:
        asked = frozenset(columns)
        # More columns can only tell more rows apart.
        fewest = max((count for names, count in self._known.items() if names <= asked), default=1)
        if fewest == min((count for names, count in self._known.items() if names >= asked), default=None):
            return int(fewest)
        # Or columns were counted that tell the same rows of the sample apart. Were every row there twice, the sample
        # would hold sample² / rows pairs; with enough of those, it shows even a small share of further repeats.
        if self._known and len(self._sample()) ** 2 / self._rows >= _FEWEST_PAIRS:
            for names, count in self._known.items():
                if self._in_sample(asked) == self._in_sample(names) == self._in_sample(asked | names):
                    return int(count)
        raise LookupError(sorted(asked))

    def _in_sample(self, names: frozenset[str]) -> int:
        cells = pd.DataFrame({name: hashable(self._sample()[name]) for name in sorted(names)})
        return int(pd.util.hash_pandas_object(cells, index=False).nunique())


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    return value if isinstance(value, bool | int) else float(value) if np.isfinite(float(value)) else None


def is_plain(column: Column, kind: str) -> bool:
    """Whether engines see the column's values as the source holds them."""
    if column.kind == "number":
        return kind == "number" and not column.is_temporal
    if column.as_truth:
        return kind == "boolean"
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
            if not all(isinstance(word, str) for word in test.value):
                return None
            words = [*test.value, *(word for word, to in column.aliases.get(side, {}).items() if to in test.value)]
            value = sorted({unicodedata.normalize(form, word) for word in words for form in ("NFC", "NFD")})
        tests.append(Condition(column=name, op=test.op, value=value))
    return tests
