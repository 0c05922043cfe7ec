"""A table that arrives in pieces, each with a schema of its own, and the one schema that holds them all."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dsdiff_ops.errors import InputError, listed
from dsdiff_ops.sources.backends.base import family
from dsdiff_ops.sources.loaded import Loaded
from dsdiff_ops.sources.partitions import with_cells
from dsdiff_ops.sources.parts import other_columns
from dsdiff_ops.sources.types import (
    EXACT_IN_A_FLOAT,
    SAVED_INDEX,
    as_text,
    clean_name,
    from_arrow,
    match_names,
    to_stored,
)

JSON = pa.json_()  # nested cells that no one type holds


@dataclass(frozen=True)
class Piece:
    label: str
    schema: pa.Schema  # with the null type for a column that has no value here
    rows: int  # at most
    expanded: int  # bytes
    tables: Callable[[], Iterable[pa.Table]]
    typed: bool = True
    notes: Sequence[str] = ()
    units: Mapping[str, str] = field(default_factory=dict)
    has_date_type: bool = True

    def with_cells(self, cells: Mapping[str, pa.Scalar]) -> "Piece":
        if not cells:
            return self
        own = {name.casefold() for name in self.schema.names}
        added = [pa.field(name, cell.type) for name, cell in cells.items() if name.casefold() not in own]
        schema = pa.schema([*self.schema, *added], self.schema.metadata)
        return replace(self, schema=schema, tables=lambda: (with_cells(table, cells) for table in self.tables()))


def piece_of(table: pa.Table, label: str, kept: Callable[[], pa.Table] | None = None) -> Piece:
    """With `kept`, the table itself need not stay in memory."""
    types = [cells.type if cells.null_count < len(table) else pa.null() for cells in table.columns]
    schema = pa.schema(list(zip(table.column_names, types, strict=True)), table.schema.metadata)
    rows, size = len(table), table.get_total_buffer_size()
    if kept:
        return Piece(label, schema, rows, size, lambda: [kept()])
    return Piece(label, schema, rows, size, partial(list, [table]))


def from_table(table: pa.Table, label: str) -> Loaded:
    """As `from_arrow`, with JSON read as what it spells."""
    spelled = {clean_name(one.name): table[one.name] for one in table.schema if one.type == JSON}
    for place, one in enumerate(table.schema):
        if one.type == JSON:
            table = table.set_column(place, one.name, pa.nulls(len(table)))
    loaded = from_arrow(table, label)
    for name, cells in spelled.items():
        values = [cell and json.loads(cell) for cell in cells.to_pylist()]
        loaded.frame[name] = to_stored(pd.Series(values, dtype=object))
    return loaded


def units_of(pieces: Sequence[Piece]) -> dict[str, str]:
    units: dict[str, str] = {}
    for piece in pieces:
        for name, unit in piece.units.items():
            if units.setdefault(name, unit) != unit:
                both = listed(sorted([units[name], unit]))
                raise InputError(f"{piece.label} and the first file give {name!r} in {both}. Use one unit.")
    return units


def _spellings(wanted: Sequence[str], schema: pa.Schema) -> dict[str, str]:
    """The name in `schema` of each column. Other columns go by their own."""
    own = {clean_name(name): name for name in schema.names if not SAVED_INDEX.fullmatch(name)}
    known = {spelling: name for name, spelling in match_names(wanted, own).items()}
    return {known.get(name, name): spelling for name, spelling in own.items()}


def common_schema(pieces: Sequence[Piece], may_lack: bool = False) -> pa.Schema:
    """In the first piece's spelling. With `may_lack`, a column that a piece lacks is empty there."""
    types: dict[str, dict[pa.DataType, None]] = {}
    last = None
    for piece in pieces:
        if last is not None and piece.schema.equals(last):
            continue
        names, last = _spellings([*types], piece.schema), piece.schema
        if types and not may_lack and (odd := {*types} ^ {*names}):
            raise other_columns(piece.label, odd)
        for name, spelling in names.items():
            types.setdefault(name, {})[piece.schema.field(spelling).type] = None
    fields = {name: _common_type([one for one in some if one != pa.null()]) for name, some in types.items()}
    mixed = [
        name for name, some in types.items() if fields[name] == pa.float64() and {*some} & {pa.int64(), pa.uint64()}
    ]
    return pa.schema(fields | _exact_types(pieces, mixed), pieces[0].schema.metadata)


def _common_type(types: list[pa.DataType]) -> pa.DataType:
    if len(types) <= 1:
        return types[0] if types else pa.null()
    if all(map(pa.types.is_dictionary, types)) and len({one.value_type for one in types}) == 1:
        return pa.dictionary(pa.int32(), types[0].value_type)
    types = [one.value_type if pa.types.is_dictionary(one) else one for one in types]
    families = {*map(family, types)}
    if families == {"timestamp"}:
        return pa.timestamp("us", "UTC")
    if families == {"number"}:
        return pa.int64() if all(map(pa.types.is_integer, types)) and pa.uint64() not in types else pa.float64()
    if len(families) == 1:
        try:
            return pa.unify_schemas([pa.schema({"": one}) for one in types], promote_options="permissive")[0].type
        except pa.ArrowException:
            pass
    return JSON if "nested" in families else pa.string()


def _exact_types(pieces: Sequence[Piece], names: list[str]) -> dict[str, pa.DataType]:
    """For those columns of both integers and floats in which a float would round an integer."""
    long, unfit = set(), set()
    for table in (table for piece in pieces for table in piece.tables()) if names else ():
        for name, spelling in _spellings(names, table.schema).items():
            cells = table[spelling]
            if name in names and (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)):
                floats = _without_nan(cells.cast(pa.float64(), safe=False))
                largest = pc.max(pc.abs(floats)).as_py() or 0
                long |= {name} if pa.types.is_integer(cells.type) and largest >= EXACT_IN_A_FLOAT else set()
                unfit |= {name} if largest >= 2**63 or pc.any(pc.not_equal(floats, pc.floor(floats))).as_py() else set()
    return {name: pa.string() if name in unfit else pa.int64() for name in long}


def _without_nan(cells: Any) -> Any:
    return pc.if_else(pc.is_nan(cells), None, cells)


def _as_type(cells: Any, wanted: pa.DataType) -> Any:
    if cells.type == wanted:
        return cells
    if cells.null_count == len(cells):
        return pa.nulls(len(cells), wanted)
    if wanted == JSON:
        return as_json(cells.to_pylist())
    if wanted == pa.string() and family(cells.type) != "text":
        return pa.array(as_text(from_arrow(pa.table({"cells": cells}), "A column").frame["cells"])).cast(wanted)
    if pa.types.is_floating(cells.type) and pa.types.is_integer(wanted):
        cells = _without_nan(cells.cast(pa.float64()))
    return cells.cast(wanted, safe=pa.types.is_nested(wanted))


def as_json(values: Iterable[Any]) -> pa.Array:
    return pa.array([None if value is None else json.dumps(value, default=str) for value in values], JSON)


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    if table.schema.equals(schema):
        return table.replace_schema_metadata(schema.metadata)
    names = _spellings(schema.names, table.schema)
    columns = [
        _as_type(table[names[one.name]], one.type) if one.name in names else pa.nulls(len(table), one.type)
        for one in schema
    ]
    return pa.Table.from_arrays(columns, schema=schema)


def tables_of(pieces: Sequence[Piece], schema: pa.Schema) -> Iterator[pa.Table]:
    return (conformed(table, schema) for piece in pieces for table in piece.tables())


def in_runs(tables: Iterable[pa.Table], cells: int) -> Iterator[pa.Table]:
    """Small tables of one schema, joined to about this many cells."""
    run, size = list[pa.Table](), 0
    for table in tables:
        run.append(table)
        if (size := size + max(len(table) * table.num_columns, table.get_total_buffer_size() // 32)) >= cells:
            yield pa.concat_tables(run)
            run, size = [], 0
    if run:
        yield pa.concat_tables(run)


def without_columns(schema: pa.Schema, names: Collection[str]) -> pa.Schema:
    return pa.schema([one for one in schema if one.name not in names], schema.metadata)
