"""Read a source that is files: in full if it is small, and else through a snapshot's copy."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import fsspec
import pyarrow as pa

from dsdiff_ops.errors import DsdiffError, InputError, listed
from dsdiff_ops.model import Source
from dsdiff_ops.sources.backends.base import Backend
from dsdiff_ops.sources.backends.copying import check_alike
from dsdiff_ops.sources.formats import reading_as
from dsdiff_ops.sources.found import Found
from dsdiff_ops.sources.json_lines import json_pieces
from dsdiff_ops.sources.lakehouse.finding import committed, table_around, table_below
from dsdiff_ops.sources.lakehouse.reading import from_catalog, from_folder
from dsdiff_ops.sources.limits import MAX_HELD_RATIO, MAX_STREAMED_RATIO, check_expansion, check_size, no_rows
from dsdiff_ops.sources.listing import File, base_of, file_system, table_files
from dsdiff_ops.sources.loaded import Loaded
from dsdiff_ops.sources.parquet_files import parquet_piece
from dsdiff_ops.sources.partitions import LOAD_DATE, folder_partitions, within
from dsdiff_ops.sources.pieces import Piece, common_schema, from_table, tables_of, units_of, without_columns
from dsdiff_ops.sources.spool import Spool
from dsdiff_ops.sources.text_streams import try_unpacking
from dsdiff_ops.sources.types import ignored_among
from dsdiff_ops.sources.untyped import untyped_pieces

_REQUESTS_AT_ONCE = 8
_LOGGED_FORMATS = ("delta", "iceberg")
_LOOKUPS = ("labels", "prototypes")  # they are compared with nothing, so the folders that they lie in are no columns


class Sampler(Protocol):
    """Makes the snapshot of a source that is too large to hold."""

    def size(self, columns: int) -> int: ...
    def copying(self, found: Found, schema: pa.Schema, ignored: list[str], label: str) -> Any: ...
    def sampled(self, backend: Backend, source: str) -> Loaded: ...
    def record_reading(self, loaded: Loaded) -> None: ...


def has_a_log(source: Source, credentials: Mapping[str, Any], label: str) -> bool:
    return source.scheme == "iceberg" or bool(table_around(*file_system(source, credentials, label), label))


def read_files(
    source: Source, side: str, credentials: Mapping[str, Any], sampler: Sampler | None, ignore: Collection[str]
) -> Loaded:
    label = f"The {side} source ({source.dated(source.origin)})"
    with ExitStack() as copies:
        with ExitStack() as reading:
            found = _find(source, side, credentials, label, reading)
            if not found.pieces:
                raise no_rows(label)
            schema = common_schema(found.pieces)
            check_size(label, 0, len(schema))
            unwanted = [*ignore, *found.partitions.folded, *(found.partitions.spelled if side in _LOOKUPS else ())]
            ignored = ignored_among(schema.names, unwanted, label)
            schema = without_columns(schema, ignored)
            rows, expanded = sum(one.rows for one in found.pieces), sum(one.expanded for one in found.pieces)
            # The caller cuts a stretch from a table without dated partitions, and needs every row for that.
            is_whole = source.stretch and source.stretch.column and found.covered is None
            held = min(rows, sampler.size(len(schema))) if sampler and not is_whole else rows
            check_expansion(label, expanded, found.stored, MAX_STREAMED_RATIO)
            check_expansion(label, expanded * held / rows, found.stored, MAX_HELD_RATIO)
            with reading_as(source.format or "a table", label):
                if sampler and held < rows:
                    rows_of = copies.enter_context(sampler.copying(found, schema, ignored, label))
                else:
                    check_size(label, rows, len(schema))
                    rows_of = pa.concat_tables([*tables_of(found.pieces, schema)] or [schema.empty_table()])
        with reading_as("parquet", label):
            if sampler and isinstance(rows_of, Backend):
                loaded = _described(sampler.sampled(rows_of, source.dated(source.origin)), found, ignored)
                sampler.record_reading(loaded)
                return loaded
    return _described(from_table(rows_of, label), found, ignored)


def _described(loaded: Loaded, found: Found, ignored: list[str]) -> Loaded:
    partitions = found.partitions
    notes = [*dict.fromkeys(note for piece in found.pieces for note in piece.notes), *found.notes]
    if partitions.folded:
        notes.append(f"The partitions {listed(partitions.folded)} were read as one date, {LOAD_DATE}.")
    optional = [name for name in (*partitions.dated, *partitions.spelled) if name in loaded.frame]
    return replace(
        loaded,
        typed=all(piece.typed for piece in found.pieces),
        has_date_type=all(piece.has_date_type for piece in found.pieces),
        notes=loaded.notes + notes,
        units=units_of(found.pieces),
        index_columns=[*dict.fromkeys([*loaded.index_columns, *optional])],
        path_columns=[name for name in partitions.spelled if name in loaded.frame],
        ignored=[*dict.fromkeys([*ignored, *partitions.folded])],
        load_date=next((name for name in (LOAD_DATE, *partitions.dated) if name in optional), None),
        covered=found.covered,
    )


def _find(source: Source, side: str, credentials: Mapping[str, Any], label: str, reading: ExitStack) -> Found:
    if source.scheme == "iceberg":
        return _with_rows(from_catalog(source, credentials, label))
    fs, root = file_system(source, credentials, label)
    fs.invalidate_cache()
    for place in dict.fromkeys([root, os.path.realpath(root) if "file" in fs.protocol else root]):  # or a link into one
        if table := table_around(fs, place, label):
            return _with_rows(from_folder(fs, table, place, source, label))
    base, (files, strays) = base_of(fs, root), table_files(fs, root, source, side, label)
    if table := table_below(fs, base, files, label):
        return _with_rows(from_folder(fs, table, root, source, label))
    if source.format in _LOGGED_FORMATS or source.is_dated:
        raise InputError(
            f"{label} has no Delta or Iceberg log. Check the path, or drop `version`, `as_of` and `format`. To set "
            "one for one side, write it as reference.version."
        )
    found = _plain_files(fs, base, files, lambda: table_files(fs, root, source, side, label)[0], source, label, reading)
    found.notes += [f"Files that are not tables were skipped: {listed(strays)}."] * bool(strays)
    return found


def _plain_files(
    fs: fsspec.AbstractFileSystem,
    base: str,
    files: list[File],
    listing: Callable[[], list[File]],
    source: Source,
    label: str,
    reading: ExitStack,
) -> Found:
    finished = committed(fs, base, files)
    partitions = folder_partitions(fs, base, [file.path for file in finished], source.text_columns)
    places, covered = (source.stretch and within(partitions.spans, source.stretch)) or ([*range(len(finished))], None)
    chosen = [finished[place] for place in places]
    folders = {file.path.rpartition("/")[0] for file in chosen}

    def watched(some: list[File]) -> list[File]:
        return [file for file in some if covered is None or file.path.rpartition("/")[0] in folders]

    reading.enter_context(_unchanging(fs, watched(files), lambda: watched(listing()), label))
    stored = sum(file.size for file in chosen)
    pieces = _pieces(fs, chosen, source, reading.enter_context(closing(Spool(label, stored))))
    cells = [partitions.of_file(place) for place in places]
    found = Found(
        [piece.with_cells(own) for piece, own in zip(pieces, cells, strict=True)], stored, partitions, [], covered, fs
    )
    if all(file.format == "parquet" and not file.compression for file in chosen):
        found.files = [(file, own) for file, own, piece in zip(chosen, cells, pieces, strict=True) if piece.rows]
        check_alike([piece for piece in pieces if piece.rows])
    return _with_rows(found)


def _with_rows(found: Found) -> Found:
    return replace(found, pieces=[piece for piece in found.pieces if piece.rows and len(piece.schema)])


def _pieces(fs: fsspec.AbstractFileSystem, files: list[File], source: Source, spool: Spool) -> list[Piece]:
    if unknown := next((file for file in files if file.format is None), None):
        raise InputError(
            f"{unknown.label} is of an unknown type. Name it .csv, .parquet, .jsonl or .xlsx, or set the read option "
            "`format`."
        )
    try_unpacking(fs, files)
    parquet = [file for file in files if file.format == "parquet"]
    with ThreadPoolExecutor(1 if "file" in fs.protocol else _REQUESTS_AT_ONCE) as pool:
        pieces = dict(zip(parquet, pool.map(partial(parquet_piece, fs), parquet), strict=True))
    for formats, read in ((("jsonl",), json_pieces), (("csv", "xlsx"), untyped_pieces)):
        some = [file for file in files if file.format in formats]
        pieces |= zip(some, read(fs, some, source, spool), strict=True)
    return [pieces[file] for file in files]


@contextmanager
def _unchanging(
    fs: fsspec.AbstractFileSystem, before: list[File], listing: Callable[[], list[File]], label: str
) -> Iterator[None]:
    """A load that is still writing would otherwise pass for a smaller table, or for a broken one."""
    try:
        yield
    finally:
        fs.invalidate_cache()
        if listing() != before:
            raise DsdiffError(f"{label} changed while it was being read. Try again when its load has finished.")
