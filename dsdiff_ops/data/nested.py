"""What a cell can hold besides one value: bytes of text, the fields of a struct, a list, or a vector."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dsdiff_ops.data.reprs import from_repr
from dsdiff_ops.errors import InputError
from dsdiff_ops.model.redact import EMAIL
from dsdiff_ops.sources.documents import load_json
from dsdiff_ops.sources.types import BYTES, NESTED, TEXT, clean_name, is_number_list, tidy_text, to_stored

Path = Sequence[str | int]
Fields = dict[tuple[str | int, ...], bool]  # whether each is declared: nearly every struct has its key, if only a null
_PROBED_CELLS = 2_000
_NEARLY_ALL = 0.95
_RAREST_KEY = 0.01  # a rarer one is data, such as a user's id in a map, and no field
_MOST_FIELDS = 500  # of one column
_DEEPEST = 10
_LONGEST_TUPLE = 3  # such as a latitude and a longitude; a longer list of fractions is an embedding
_SHORTEST_WHOLE_VECTOR = 32  # quantised embeddings are whole numbers, and so are short lists of codes
_LONGEST_KEY = 32  # bytes: a flag, a UUID or a digest
_PLAIN, _NESTED = (str, int, float), (list, dict)
_BRACKETED = r"(?s)\[.*\]|\{.*\}"
_CONTROL = re.compile("[\x00-\x08\x0e-\x1f\ufffd]")


def _probe(values: pd.Series) -> pd.Series:
    present = np.flatnonzero(values.notna())
    return values.iloc[present[:: len(present) // _PROBED_CELLS + 1]]


def unpacked(values: pd.Series) -> pd.Series:
    """Bytes of text as text, short ones as digits, and text that spells lists or dicts as those. Or else the column."""
    if values.dtype == BYTES and _are_text(_probe(values)):
        values = tidy_text(values.astype(object).map(lambda cell: cell.decode(errors="replace"), "ignore").astype(TEXT))
    elif values.dtype == BYTES and lengths(_probe(values)).max() <= _LONGEST_KEY:
        return values.astype(object).map(lambda cell: f"0x{cell.hex()}", "ignore").astype(TEXT)
    if values.dtype not in (TEXT, NESTED) or (probe := _probe(values).astype(TEXT)).empty:
        return values
    if values.dtype == TEXT and not probe.str.fullmatch(_BRACKETED).any():
        return values
    if values.dtype == NESTED:  # databases, and snapshots of format 1, keep vectors as JSON too
        is_packed = is_number_list(to_stored(pd.Series(map(_parsed, probe.head(20)), dtype=object)))
    else:
        probe = probe[probe.str.len() > 4] if (probe.str.len() > 4).any() else probe  # not the words for missing
        is_packed = probe.str.fullmatch(_BRACKETED).mean() >= _NEARLY_ALL
        is_packed = is_packed and float(np.mean([_parsed(cell) is not None for cell in probe.head(200)])) >= _NEARLY_ALL
    return _stored(objects(values), values.index) if is_packed else values


def _are_text(cells: pd.Series) -> bool:
    readable = sum(not _CONTROL.search(cell.decode(errors="replace")) for cell in cells)
    return readable > 0 and readable >= _NEARLY_ALL * len(cells)


def _parsed(text: str) -> Any:
    """JSON, or what pandas writes to CSV for a list, a dict or an array. None for anything else."""
    try:
        cell = load_json(text, "A cell")
    except InputError:  # too deep to be worth opening
        return None
    except ValueError:
        cell = from_repr(text)
    return cell if isinstance(cell, _NESTED) else None


def objects(values: pd.Series) -> list[Any]:
    """A nested column's cells as lists and dicts, with None for a gap."""
    if is_number_list(values):
        return list(pa.array(values).to_pylist())
    if values.dtype not in (TEXT, NESTED):
        return [None] * len(values)
    codes, distinct = pd.factorize(values)
    parsed = [*map(_parsed, distinct), None]
    return [parsed[code] for code in codes]


def _stored(cells: list[Any], index: pd.Index) -> pd.Series:
    return to_stored(pd.Series(cells, index, object))


def _step(cell: Any, key: str | int) -> Any:
    """A field of a list of structs is the list of their fields."""
    if isinstance(key, int):
        return cell[key] if isinstance(cell, list) and key < len(cell) else None
    if isinstance(cell, list):
        found = (_step(one, key) for one in cell)
        return [part for one in found if one is not None for part in (one if isinstance(one, list) else [one])]
    return cell.get(key) if isinstance(cell, dict) else None


def fields_at(values: pd.Series, paths: Sequence[Path]) -> Iterator[pd.Series]:
    """The column is parsed once, for all of them."""
    whole = objects(values)
    for path in paths:
        cells = whole
        for key in path:
            cells = [_step(cell, key) for cell in cells]
        yield unpacked(_stored(cells, values.index))


def field_name(column: str, path: Path) -> str:
    return column + "".join(f"[{key}]" if isinstance(key, int) else f".{clean_name(key)}" for key in path)


def field_paths(values: pd.Series) -> Fields:
    """At every depth."""
    probe = _probe(values)
    if is_number_list(values) and dimensions(probe) > _LONGEST_TUPLE:
        return {}
    return dict(islice(_paths(objects(probe), ()), _MOST_FIELDS))


def _paths(cells: list[Any], above: tuple[str | int, ...]) -> Iterator[tuple[tuple[str | int, ...], bool]]:
    lists = [cell for cell in cells if isinstance(cell, list)]
    elements = [one for cell in lists for one in cell]
    structs = [one for one in (*cells, *elements) if isinstance(one, dict)]
    kinds, size = {*map(type, elements)} - {type(None)}, len(lists[0]) if len({*map(len, lists)}) == 1 else 0
    longest = _SHORTEST_WHOLE_VECTOR - 1 if kinds == {int} else _LONGEST_TUPLE * (float in kinds)
    yield from (((*above, place), True) for place in range(size * (1 < size <= longest)))
    for key, count in Counter(key for one in structs for key in one).items() if len(above) < _DEEPEST else ():
        is_common = count >= max(_RAREST_KEY * len(structs), min(10, len(structs)))
        if isinstance(key, str) and is_common and not EMAIL.search(key):
            yield (*above, key), count >= _NEARLY_ALL * len(structs)
            yield from _paths([one[key] for one in structs if key in one], (*above, key))


def lengths(values: pd.Series) -> pd.Series:
    """Of lists, of maps, or of bytes."""
    if is_number_list(values) or values.dtype == BYTES:
        count = pc.list_value_length if is_number_list(values) else pc.binary_length
        return pd.Series(count(pa.array(values)).to_numpy(zero_copy_only=False), values.index, float)
    return pd.Series([np.nan if cell is None else len(cell) for cell in objects(values)], values.index, float)


def _flat(cell: Any) -> list[Any]:
    """The elements of a list, and of the lists in it."""
    if not isinstance(cell, list):
        return []
    return [part for one in cell for part in (_flat(one) if isinstance(one, list) else [one])]


def gaps(values: pd.Series) -> pd.Series:
    """How many elements of each list are null, NaN or empty."""
    if is_number_list(values):
        cells = pa.table({"cells": values})["cells"].combine_chunks()
        rows = pc.list_parent_indices(cells).filter(pc.is_null(pc.list_flatten(cells), nan_is_null=True))
        counts = np.bincount(rows.to_numpy(), minlength=len(values))
    else:
        counts = np.array([sum(one in (None, "") or one != one for one in _flat(cell)) for cell in objects(values)])
    return pd.Series(counts, values.index, float).where(values.notna())


def elements(values: pd.Series) -> pd.Series:
    """Those that are plain values, each under the index of its row."""
    plain = [[one for one in _flat(cell) if isinstance(one, _PLAIN)] for cell in objects(values)]
    return _stored([one for cell in plain for one in cell], values.index.repeat([*map(len, plain)])).dropna()


def dimensions(values: pd.Series) -> int:
    """The length of nearly all of its lists, or 0."""
    sizes = lengths(_probe(values))
    usual = sizes[sizes > 0].value_counts(normalize=True)
    return int(usual.index[0]) if len(usual) and usual.iloc[0] >= 0.8 else 0


def is_vector(values: pd.Series) -> bool:
    if is_number_list(values):
        return dimensions(values) > _LONGEST_TUPLE
    few = _probe(values).head(50)
    return dimensions(few) >= _SHORTEST_WHOLE_VECTOR and elements(few).dtype == "Int64"


def matrix(values: pd.Series, size: int) -> np.ndarray:
    """A row of NaN for a gap, and for a list of another length."""
    fits, vectors = (lengths(values) == size).to_numpy(), np.full((len(values), size), np.nan, np.float32)
    if fits.any() and is_number_list(values):
        vectors[fits] = pc.list_flatten(pa.array(values[fits])).to_numpy(zero_copy_only=False).reshape(-1, size)
    elif fits.any():
        numbers = pd.Series([one for cell in objects(values[fits]) for one in cell], dtype=object)
        vectors[fits] = pd.to_numeric(numbers, errors="coerce").to_numpy(float).reshape(-1, size)
    return vectors
