"""Open Parquet files, and tell what they expand to before their rows are read."""

from collections.abc import Iterator
from itertools import islice
from typing import IO, Any, NamedTuple

import fsspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dsdiff_ops.errors import InputError
from dsdiff_ops.sources.backends.base import family
from dsdiff_ops.sources.formats import reading_as
from dsdiff_ops.sources.limits import (
    CELL_BYTES,
    MAX_CELL_LENGTH,
    MAX_DEPTH,
    MAX_STREAMED_RATIO,
    cell_too_long,
    check_expansion,
    check_size,
    most_expanded,
    too_deep,
)
from dsdiff_ops.sources.listing import File
from dsdiff_ops.sources.pieces import Piece
from dsdiff_ops.sources.text_streams import unpacked
from dsdiff_ops.sources.types import check_names, clean_name
from dsdiff_ops.stats.draws import rows_within

MAX_LIST_LENGTH = 2_000_000  # on average, in a row group
_BATCH_CELLS, _BATCH_BYTES = 2_000_000, 64_000_000
_PLAUSIBLE_RATIO = 100  # an upper bound within it is not worth refining
_PROBES, _PROBED_ROWS = 5_000, 8
_SMALL_FILE = 1 << 20


def open_parquet(file: IO[bytes], **options: Any) -> pq.ParquetFile:
    """Spark's INT96 times are read in microseconds: in nanoseconds, 9999-12-31 wraps round to 1816."""
    return pq.ParquetFile(file, coerce_int96_timestamp_unit="us", page_checksum_verification=True, **options)


def streamed(file: IO[bytes], expanded: int = 0, columns: list[str] | None = None) -> Iterator[pa.Table]:
    parquet = open_parquet(file, buffer_size=1 << 16, pre_buffer=False)
    rows = rows_within(_BATCH_CELLS, parquet.metadata.num_columns, 5_000, 100_000)
    rows = min(rows, max(1, _BATCH_BYTES * parquet.metadata.num_rows // expanded)) if expanded else rows
    for batch in parquet.iter_batches(rows, columns=columns, use_threads=parquet.metadata.num_rows > 20_000):
        yield pa.Table.from_batches([batch])


def parquet_piece(fs: fsspec.AbstractFileSystem, file: File) -> Piece:
    def opened() -> Any:
        if not file.compression and 0 < file.size <= _SMALL_FILE:  # one request, and none of Python's reads
            return pa.BufferReader(fs.cat_file(file.path))
        return unpacked(fs, file)

    def tables() -> Iterator[pa.Table]:
        with reading_as("parquet", file.label), opened() as content:
            yield from streamed(content, expanded)

    with reading_as("parquet", file.label), opened() as content:
        parquet = open_parquet(content)
        schema = parquet.schema_arrow
        check_size(file.label, 0, len(schema))
        check_names(file.label, [*map(clean_name, schema.names)])
        _check_depth(schema, file.label)
        chunks = [*_chunks(parquet.metadata)]
        expanded = _expanded_size(content, parquet, chunks, file)
    # Writers give a column of nulls any type, such as pandas' float.
    filled = {one.path for one in chunks if not one.is_empty}
    for place, one in enumerate(schema):
        if one.name not in filled and not one.type.num_fields and family(one.type) != "nested":
            schema = schema.set(place, one.with_type(pa.null()))
    return Piece(file.label, schema, parquet.metadata.num_rows, expanded, tables)


def _check_depth(schema: pa.Schema, label: str) -> None:
    level = [one for one in schema.types if one.num_fields]
    for _ in range(MAX_DEPTH):
        level = [inner for one in level for at in range(one.num_fields) if (inner := one.field(at).type).num_fields]
        if not level:
            return
    raise too_deep(label)


class _Chunk(NamedTuple):
    """One column of one row group."""

    group: int
    place: int
    path: str
    rows: int
    values: int
    size: int  # of its pages, once they are decompressed
    width: int
    repeats: str  # how a short code can stand for a long text: "dictionary", "prefix" or ""
    is_empty: bool


def _chunks(metadata: pq.FileMetaData) -> Iterator[_Chunk]:
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        for place in range(group.num_columns):
            column, repeats, width = group.column(place), "", CELL_BYTES
            if (kind := column.physical_type) == "BYTE_ARRAY":
                encodings = " ".join(column.encodings)
                repeats = "prefix" if "DELTA_BYTE" in encodings else "dictionary" if "DICTIONARY" in encodings else ""
            elif kind == "FIXED_LEN_BYTE_ARRAY":
                width = max(width, metadata.schema.column(place).length)
            is_empty = (figures := column.statistics) is not None and figures.null_count == column.num_values
            sizes = group.num_rows, max(column.num_values, group.num_rows), column.total_uncompressed_size
            yield _Chunk(number, place, column.path_in_schema, *sizes, width, repeats, is_empty)


def _expanded_size(content: IO[bytes], parquet: pq.ParquetFile, chunks: list[_Chunk], file: File) -> int:
    """An upper bound, which is made exact where it is high enough to matter."""
    size = sum(max(one.values * one.width, one.size) for one in chunks)
    check_expansion(file.label, size, file.size, MAX_STREAMED_RATIO)
    if long := next((one for one in chunks if one.values > MAX_LIST_LENGTH * max(one.rows, 1)), None):
        raise InputError(
            f"{file.label}: the lists in {long.path.partition('.')[0]!r} are past the limit of {MAX_LIST_LENGTH:,} "
            "elements. Shorten them or leave them out."
        )
    for one in (one for one in chunks if one.size > 4 * MAX_CELL_LENGTH * one.values):  # up to 4 bytes a character
        if parquet.schema.column(one.place).logical_type.type == "STRING":
            raise cell_too_long(file.label, f"a cell of column {one.path!r}")
    for one in (one for one in chunks if one.repeats and not one.is_empty):
        plausible = _PLAUSIBLE_RATIO * file.size // len(chunks)
        if (bound := one.values * one.size) > plausible and one.repeats == "dictionary":
            bound = _dictionary_size(content, parquet, one, plausible)
        elif bound > plausible:
            bound = _prefixed_size(parquet, one, most_expanded(file.size, MAX_STREAMED_RATIO))
        check_expansion(file.label, size := size + bound, file.size, MAX_STREAMED_RATIO)
    return size


def _leaf(cells: pa.Array) -> pa.Array:
    while isinstance(cells, pa.ExtensionArray) or cells.type.num_fields:
        if isinstance(cells, pa.ExtensionArray):
            cells = cells.storage
        else:
            cells = cells.field(0) if pa.types.is_struct(cells.type) else cells.values
    return cells


def _dictionary_size(content: IO[bytes], parquet: pq.ParquetFile, chunk: _Chunk, plausible: int) -> int:
    """The first value brings the whole dictionary, whose longest entry gives a bound."""
    coded = open_parquet(
        content, metadata=parquet.metadata, read_dictionary=[chunk.place], arrow_extensions_enabled=False
    )

    def leaves(rows: int) -> Iterator[pa.Array]:
        batches = coded.reader.iter_batches(rows, [chunk.group], [chunk.place], use_threads=False)
        return (_leaf(batch.column(0)) for batch in batches)

    first = next(leaves(1), None)
    if first is None or not pa.types.is_dictionary(first.type):
        return _prefixed_size(parquet, chunk, plausible * MAX_STREAMED_RATIO)
    if 0 < (bound := chunk.values * (pc.max(pc.binary_length(first.dictionary)).as_py() or 0)) <= plausible:
        return int(bound)
    rows = max(1, 100_000 * chunk.rows // chunk.values)
    return sum(pc.sum(pc.binary_length(one.dictionary).take(one.indices)).as_py() or 0 for one in leaves(rows))


def _prefixed_size(parquet: pq.ParquetFile, chunk: _Chunk, most: int) -> int:
    """Only reading tells, and so it is read in batches that are small even if each value is as long as the chunk."""
    step = max(_PROBED_ROWS, _BATCH_BYTES * chunk.rows // (chunk.size * chunk.values))
    size = rows = 0
    for batch in islice(parquet.reader.iter_batches(step, [chunk.group], [chunk.place], use_threads=False), _PROBES):
        size, rows = size + batch.nbytes, rows + len(batch)
        if size > most:
            break
    return size * chunk.rows // max(rows, 1)
