"""JSON lines. Python reads a block and so learns the types; pyarrow reads the next ones for as long as they fit."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import fsspec
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from dsdiff_ops.errors import InputError
from dsdiff_ops.model import ReadOptions
from dsdiff_ops.sources.documents import load_json
from dsdiff_ops.sources.formats import reading_as
from dsdiff_ops.sources.limits import CELL_BYTES, check_size
from dsdiff_ops.sources.listing import File
from dsdiff_ops.sources.parts import other_columns
from dsdiff_ops.sources.pieces import JSON, Piece, as_json, common_schema, piece_of, tables_of
from dsdiff_ops.sources.spool import Spool
from dsdiff_ops.sources.text_streams import Lines, unpacked
from dsdiff_ops.sources.types import EXACT_IN_A_FLOAT, as_text, check_names, clean_name, to_stored

_FIRST_BLOCK = 100_000  # characters
_MOST_CELLS = 4_000_000  # in one table: rows that each name a few of many keys are far larger as columns
_MOST_FIELDS, _MOST_LEVELS = 200, 12  # of a nested column that is kept as Arrow's own type
_SURROGATE = re.compile("[\ud800-\udfff]")


def json_pieces(
    fs: fsspec.AbstractFileSystem, files: Sequence[File], options: ReadOptions, spool: Spool
) -> list[Piece]:
    """One for each file. Writers leave out a null, so a file may lack some of the keys."""
    reader, blocks = _Reader(spool), list[list[Piece]]()
    for file in files:
        known = {*reader.names}
        with reading_as("jsonl", file.label, options.encoding), unpacked(fs, file, spool.unpacking) as content:
            tables = reader.tables(Lines(content, file.label, options.encoding), file.label)
            blocks.append([piece_of(table, file.label, spool.keep(table)) for table in tables])
        own = {one.name for block in blocks[-1] for one in block.schema if one.type != pa.null()}
        if known and own and len(own & known) * 2 < min(len(own), len(known)):
            raise other_columns(file.label, own ^ known)
    every = [*chain.from_iterable(blocks)]
    schema = common_schema(every, may_lack=True) if every else pa.schema([])

    def piece(label: str, own: list[Piece]) -> Piece:
        rows = sum(block.rows for block in own)
        expanded = max(sum(block.expanded for block in own), rows * len(schema) * CELL_BYTES)
        return Piece(label, schema, rows, expanded, lambda: tables_of(own, schema), has_date_type=False)

    return [piece(file.label, own) for file, own in zip(files, blocks, strict=True)]


class _Reader:
    def __init__(self, spool: Spool) -> None:
        self.names: set[str] = set()
        self._spool = spool
        self._schema: pa.Schema | None = None

    def tables(self, lines: Lines, label: str) -> Iterator[pa.Table]:
        while True:
            before = lines.count
            if not (block := lines.block(_FIRST_BLOCK * (self._schema is None))):
                return
            if (table := self._as_before(block, lines.count - before)) is not None:
                yield table
                continue
            records = _records(block, before, label)
            is_whole = not before and len(records) == 1 and lines.count <= 1
            if is_whole and all(isinstance(cell, dict | list) for cell in records[0].values()) and not lines.line():
                raise InputError(
                    f"{label} is one JSON document, not a row per line. In pandas, save with orient='records', "
                    "lines=True."
                )
            yield from self._tables_of(records, label)

    def _tables_of(self, records: list[dict[str, Any]], label: str) -> Iterator[pa.Table]:
        names = dict.fromkeys(chain.from_iterable(records))
        self.names.update(names)
        check_size(label, 0, len(self.names))
        check_names(label, [*map(clean_name, names)])
        self._spool.expect(len(records) * len(names) * CELL_BYTES)
        step = _MOST_CELLS // max(len(names), 1)
        for some in (records[start : start + step] for start in range(0, len(records) * bool(names), step)):
            table = pa.table({_encodable(name): _column([record.get(name) for record in some]) for name in names})
            self._schema = _widened(self._schema, table.schema)
            yield table

    def _as_before(self, block: str, lines: int) -> pa.Table | None:
        """None where pyarrow cannot be relied on to read what Python would."""
        if self._schema is None or JSON in self._schema.types or lines * _fields(self._schema) > 4 * _MOST_CELLS:
            return None
        content = block.encode(errors="surrogatepass")
        try:
            table = pyarrow.json.read_json(
                pa.BufferReader(content),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(content) + 1),
                pyarrow.json.ParseOptions(explicit_schema=self._schema, unexpected_field_behavior="error"),
            )
        except pa.ArrowException:
            return None
        has_no_object = all(cells.null_count for cells in table.columns) and "\nnull" in f"\n{block}"
        is_by_line = len(table) in (lines, lines + 1) and not has_no_object
        return table if is_by_line and not any(map(_may_be_rounded, table.combine_chunks().columns)) else None


def _widened(known: pa.Schema | None, schema: pa.Schema) -> pa.Schema:
    """So that a key or a fraction that is rare does not send every other block to Python."""
    try:
        return pa.unify_schemas([known or schema, schema], promote_options="permissive")
    except pa.ArrowException:
        return schema


def _records(block: str, before: int, label: str) -> list[dict[str, Any]]:
    records = []
    for number, line in enumerate(io.StringIO(block, newline=""), before + 1):
        if line.isspace():
            continue
        try:
            record = load_json(line.removeprefix("\ufeff"), f"{label}, line {number},")
        except InputError:
            raise
        except ValueError:
            record = None
        if not isinstance(record, dict):
            raise InputError(f"{label}: line {number} is not a JSON object. Save one whole object on each line.")
        records.append(record)
    return records


def _encodable(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)


def _column(cells: list[Any]) -> pa.Array:
    kinds = {*map(type, cells)} - {type(None)}
    is_nested = bool(kinds & {dict, list})
    if _has_one_type(cells):
        try:
            return pa.array(cells)
        except (pa.ArrowException, OverflowError, UnicodeError):
            pass  # an integer that neither a float nor 64 bits hold, or half of an emoji
    if is_nested:
        return as_json(cells)
    text = [cell if cell is None or isinstance(cell, str) else None if cell != cell else str(cell) for cell in cells]
    return pa.array(as_text(to_stored(pd.Series(text, dtype=object)))).cast(pa.string())


def _has_one_type(cells: list[Any]) -> bool:
    """Also false for mappings whose keys are data, and for what is nested deeper than Parquet's readers like."""
    level, fields = [cells], 0
    for _ in range(_MOST_LEVELS):
        inner: list[list[Any]] = []
        for values in level:
            kinds = {*map(type, values)} - {type(None)}
            if kinds == {dict}:
                keys = {key for value in values if value for key in value}
                if not keys or (fields := fields + len(keys)) > _MOST_FIELDS:
                    return False
                inner += [[value.get(key) for value in values if value] for key in keys]
            elif kinds == {list}:
                inner.append([item for value in values if value for item in value])
            elif len(kinds) > 1 and kinds != {int, float}:
                return False
        if not (level := inner):
            return True
    return False


def _fields(parent: Any) -> int:
    inner = parent if isinstance(parent, pa.Schema) else map(parent.field, range(parent.num_fields))
    return sum(1 + _fields(one.type) for one in inner)


def _may_be_rounded(cells: Any) -> bool:
    """pyarrow reads a long integer into a column of floats without a word."""
    if pa.types.is_struct(cells.type):
        return any(map(_may_be_rounded, cells.flatten()))
    if pa.types.is_list(cells.type):
        return _may_be_rounded(pc.list_flatten(cells))
    return pa.types.is_floating(cells.type) and (pc.max(pc.abs(cells)).as_py() or 0) >= EXACT_IN_A_FLOAT
