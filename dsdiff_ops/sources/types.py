"""Bring the many pandas and Arrow types down to the few that a snapshot stores."""

import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dsdiff_ops.errors import InputError, listed
from dsdiff_ops.model import Stored
from dsdiff_ops.sources.limits import MAX_CELL_LENGTH, cell_too_long, check_size
from dsdiff_ops.sources.loaded import Loaded

TEXT = pd.StringDtype("pyarrow")
NESTED = pd.ArrowDtype(pa.string())  # JSON text; the dtype alone tells it from TEXT
BYTES = pd.ArrowDtype(pa.large_binary())
SAVED_INDEX = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)?")
EXACT_IN_A_FLOAT = 2**53
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.string(): TEXT, pa.large_string(): TEXT}
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal"}


def is_number_list(values: pd.Series) -> bool:
    """Lists of fractions stay in Arrow's form, as JSON would take an embedding 4 times the room and 100 the time."""
    return isinstance(values.dtype, pd.ArrowDtype) and pa.types.is_large_list(values.dtype.pyarrow_dtype)


def _as_number_list(cells: pa.Array | pa.ChunkedArray) -> pd.Series | None:
    lists = pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list
    if not any(test(cells.type) for test in lists) or not pa.types.is_floating(element := cells.type.value_type):
        return None
    stored = pa.large_list(pa.float64() if element == pa.float64() else pa.float32())
    return pd.Series(pd.arrays.ArrowExtensionArray(cells.cast(stored)))


def for_hashing(values: pd.Series) -> pd.Series:
    """pandas gives categories the hashes of their texts, without a Python string for each cell."""
    return values.astype("category") if values.dtype == TEXT else values


def hashable(values: pd.Series) -> pd.Series:
    """Cells that are equal where these are."""
    if not is_number_list(values):
        return values
    digests = [
        hashlib.blake2b(cell.values.to_numpy(zero_copy_only=False), digest_size=8).hexdigest()
        if cell.is_valid
        else None
        for cell in pa.array(values)
    ]
    return pd.Series(digests, values.index, TEXT)


def _as_json_text(lists: pd.Series) -> pd.Series:
    cells = pa.array(lists).to_pylist()
    return pd.Series([cell if cell is None else json.dumps(cell) for cell in cells], lists.index, NESTED)


def exportable(frame: pd.DataFrame) -> pd.DataFrame:
    """A file or a suite gets every nested cell as JSON text."""
    return frame.assign(**{name: _as_json_text(cells) for name, cells in frame.items() if is_number_list(cells)})


def is_rounded_by_floats(values: pd.Series) -> bool:
    return values.dtype == "Int64" and bool((values.abs() >= EXACT_IN_A_FLOAT).any())


def stored_type(values: pd.Series) -> Stored:
    if not len(values) or (pd.isna(values.array[0]) is True and values.isna().all()):
        return "empty"
    if pd.api.types.is_datetime64_any_dtype(values):
        return "timestamp"
    if is_number_list(values):
        return "nested"
    special: dict[object, Stored] = {TEXT: "text", NESTED: "nested", BYTES: "bytes", pd.BooleanDtype(): "boolean"}
    return special.get(values.dtype, "number")


def clean_name(name: object) -> str:
    return unicodedata.normalize("NFC", str(name)).strip()


def match_names(wanted: Iterable[str], offered: Iterable[str]) -> dict[str, str]:
    """Pair names exactly, and then regardless of letter case where only one name can be meant."""
    wanted, offered = list(wanted), set(offered)
    pairs = {name: name for name in wanted if name in offered}
    spare = offered - set(pairs)
    claims = Counter(name.casefold() for name in spare) + Counter(n.casefold() for n in wanted if n not in pairs)
    folded = {name.casefold(): name for name in spare}
    for name in wanted:
        if name not in pairs and name.casefold() in folded and claims[name.casefold()] == 2:
            pairs[name] = folded[name.casefold()]
    return pairs


def ignored_among(names: Iterable[str], ignore: Collection[str], label: str) -> list[str]:
    """In the source's own spelling."""
    spelled = {clean_name(name): name for name in names}
    ignored = [spelled[name] for name in match_names(map(clean_name, ignore), spelled).values()]
    if ignored and len(ignored) == len(spelled):
        raise InputError(f"{label} has no column left to compare: all are ignored.")
    return ignored


def without(loaded: Loaded, ignore: Collection[str], label: str) -> Loaded:
    ignored = ignored_among(loaded.frame.columns, ignore, label)
    return (
        replace(loaded, frame=loaded.frame.drop(columns=ignored), ignored=[*loaded.ignored, *ignored])
        if ignored
        else loaded
    )


def check_names(label: str, names: list[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{label} has duplicate column names: {listed(repeated)}. Rename or drop the repeats.")


def from_frame(frame: pd.DataFrame, label: str) -> Loaded:
    """Copy a typed frame into stored types. Rows are known by position, so only a named index is kept."""
    check_size(label, *frame.shape)
    names = [clean_name(name) for name in frame.columns]
    check_names(label, names)
    columns = {name: frame.iloc[:, place] for place, name in enumerate(names) if not SAVED_INDEX.fullmatch(name)}
    levels = {
        clean_name(name): pd.Series(frame.index.get_level_values(level))
        for level, name in enumerate(frame.index.names)
        if name is not None and clean_name(name) not in columns
    }
    stored = {name: to_stored(values.reset_index(drop=True)) for name, values in (levels | columns).items()}
    for name, values in stored.items():
        if values.dtype in (TEXT, NESTED) and (values.str.len() > MAX_CELL_LENGTH).any():
            raise cell_too_long(label, f"a cell of column {name!r}")
    categories = [name for name, values in columns.items() if isinstance(values.dtype, pd.CategoricalDtype)]
    return Loaded(pd.DataFrame(stored, copy=False), typed=True, index_columns=list(levels), categories=categories)


def from_arrow(table: pa.Table, label: str) -> Loaded:
    saved = table.schema.pandas_metadata or {}
    # Parquet has a type for categories of text alone; of the others, only pandas' own note tells.
    declared = {clean_name(one["name"]) for one in saved.get("columns", ()) if one["pandas_type"] == "categorical"}
    frame = pd.DataFrame(dict(enumerate(map(_from_column, table.columns))), pd.RangeIndex(len(table)), copy=False)
    kinds = {one["name"]: one["numpy_type"] for one in saved.get("columns", ())}
    for place, name in enumerate(table.column_names):
        if str(kinds.get(name)).startswith("period[") and frame[place].dtype.kind in "if":  # a count of months or weeks
            counts = frame[place].to_numpy("int64", na_value=pd.NaT.value)
            frame[place] = pd.PeriodIndex.from_ordinals(counts, freq=kinds[name][7:-1]).start_time
    loaded = from_frame(frame.set_axis(table.column_names, axis=1, copy=False), label)
    loaded.index_columns = [name for name in loaded.frame.columns if name in saved.get("index_columns", ())]
    loaded.categories = [name for name in loaded.frame.columns if name in declared or name in loaded.categories]
    return loaded


def _from_column(cells: pa.ChunkedArray) -> pd.Series:
    """pandas would round the whole numbers of a column or a struct with gaps, and make an object of each date."""
    if pa.types.is_nested(cells.type):
        return pd.Series(pd.arrays.ArrowExtensionArray(cells))
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("us"))
    return cells.to_pandas(types_mapper=_NULLABLE.get, integer_object_nulls=cells.type == pa.uint64())


def to_stored(values: pd.Series) -> pd.Series:
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.start_time
    if isinstance(values.dtype, pd.SparseDtype):
        values = values.sparse.to_dense()
    if pd.api.types.is_bool_dtype(values) and not isinstance(values.dtype, pd.CategoricalDtype):
        return values.astype("boolean")
    if pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_complex_dtype(values):
        return to_number(values)
    if isinstance(values.dtype, pd.StringDtype):
        return tidy_text(values.astype(TEXT))
    if values.dtype.kind == "M" and not isinstance(values.dtype, pd.ArrowDtype):
        return _to_timestamp(values)
    if isinstance(values.dtype, pd.ArrowDtype) and pa.types.is_nested(values.dtype.pyarrow_dtype):
        if (numbers := _as_number_list(cells := pa.array(values))) is not None:
            return numbers.set_axis(values.index)
        values = pd.Series(cells.to_pylist(maps_as_pydicts="lossy"), values.index, object)
    return _from_objects(values.astype(object))


def _from_objects(values: pd.Series) -> pd.Series:
    values = values.where(values.notna(), None)
    inferred = pd.api.types.infer_dtype(values, skipna=True)
    if inferred == "boolean":
        return values.astype("boolean")
    if inferred == "decimal" and all(cell.is_finite() and cell == int(cell) for cell in values.dropna()):
        values = pd.Series([cell if cell is None else int(cell) for cell in values], values.index, object)
        inferred = "integer"
    if inferred == "integer" and values.dropna().abs().max() < 2**63:
        return values.astype("Int64")
    if inferred in _NUMBERS - {"integer"} or inferred == "empty":
        return to_number(values.astype("float64"))
    if inferred in ("datetime", "datetime64", "date"):
        moments = pd.to_datetime(values, utc=True, errors="coerce")
        if (far := moments.isna() & values.notna()).any():  # such as 9999-12-31, which nanoseconds do not reach
            moments = _to_timestamp(moments).dt.tz_localize(None).copy()
            moments[far] = np.array([pd.Timestamp(cell).to_datetime64() for cell in values[far]], "datetime64[us]")
        return _to_timestamp(moments)
    if inferred in ("timedelta", "timedelta64"):
        return to_number(pd.to_timedelta(values).dt.total_seconds())
    if inferred == "bytes":
        return values.astype(BYTES)
    if inferred != "string" and any(isinstance(cell, list | tuple | dict | set | np.ndarray) for cell in values):
        return _from_nested(values)
    try:
        return tidy_text(values.astype(TEXT))
    except UnicodeEncodeError:  # half of an emoji, as a text that was cut short can end
        return tidy_text(values.map(_encodable, na_action="ignore").astype(TEXT))


def _is_map(cell: object) -> bool:
    """As pandas has one of Arrow's: a list of keys, each with its value."""
    return isinstance(cell, list) and all(
        isinstance(one, tuple) and len(one) == 2 and isinstance(one[0], str) for one in cell
    )


def _from_nested(values: pd.Series) -> pd.Series:
    if all(map(_is_map, present := values.dropna())) and any(present):
        values = values.map(dict, na_action="ignore")
    if all(isinstance(cell, list | tuple | np.ndarray | None) for cell in values):
        with suppress(pa.ArrowException, OverflowError):  # not of one type
            if (numbers := _as_number_list(pa.array(values.tolist()))) is not None:
                return numbers.set_axis(values.index)
    return values.map(_as_json, na_action="ignore").astype(NESTED)


def _encodable(cell: object) -> str:
    return str(cell).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _as_json(cell: object) -> str:
    return json.dumps(cell, default=_plain, skipkeys=True)


def _plain(item: Any) -> Any:
    if isinstance(item, set | frozenset):
        return sorted(item, key=str)
    if item is pd.NA or item is pd.NaT:
        return None
    return item.tolist() if hasattr(item, "tolist") else float(item) if isinstance(item, Decimal) else str(item)


def _to_timestamp(values: pd.Series) -> pd.Series:
    # A time without a zone is taken as UTC. Microseconds, because Spark refuses Parquet with nanoseconds.
    return pd.to_datetime(values, utc=True).dt.as_unit("us")


def to_number(values: pd.Series) -> pd.Series:
    """Whole numbers become integers, so that 3 and 3.0 make the same snapshot."""
    if pd.api.types.is_integer_dtype(values):
        fits = values.isna().all() or values.max() < 2**63
        return values.astype("Int64") if fits else values.astype(TEXT)
    floats = pd.Series(values.to_numpy(dtype="float64", na_value=np.nan), index=values.index)
    numbers = floats.to_numpy()
    is_whole = np.isnan(numbers) | ((np.rint(numbers) == numbers) & (np.abs(numbers) < EXACT_IN_A_FLOAT))
    return floats.astype("Int64") if is_whole.all() else floats


def tidy_text(values: pd.Series) -> pd.Series:
    """Drop what a reader cannot see: outer spaces, and the two encodings of one accent. Empty text is missing."""
    codes, spellings = pd.factorize(values.str.strip())
    composed = [text if text.isascii() else unicodedata.normalize("NFC", text) for text in spellings]
    tidy = pd.array([text or None for text in composed], dtype=TEXT)
    return pd.Series(tidy.take(codes, allow_fill=True), index=values.index)


def as_text(values: pd.Series) -> pd.Series:
    """Spell any stored column as text; whole numbers have no point."""
    if values.dtype == "float64":
        return values.astype(TEXT).str.removesuffix(".0")
    if values.dtype == BYTES:
        return values.astype(object).map(lambda cell: cell.decode(errors="backslashreplace"), "ignore").astype(TEXT)
    return (_as_json_text(values) if is_number_list(values) else values).astype(TEXT)
