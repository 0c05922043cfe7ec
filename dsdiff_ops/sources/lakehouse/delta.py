"""A Delta table. `deltalake` reads the log; the files are read here, as its own scan keeps no order of rows."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, time
from functools import partial
from importlib.util import find_spec
from typing import Any
from urllib.parse import unquote

import fsspec
import pyarrow as pa

from dsdiff_ops.errors import InputError, listed, missing_extra
from dsdiff_ops.model import Source
from dsdiff_ops.model.source import Stretch
from dsdiff_ops.sources.lakehouse.live import (
    LiveFile,
    Version,
    in_utc,
    not_yet,
    reading_log,
    time_column,
    without_scheme,
)
from dsdiff_ops.sources.listing import File
from dsdiff_ops.sources.pieces import Piece
from dsdiff_ops.store.buckets import object_store_options

_FEATURES = {"columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "typeWidening-preview"}
_FEATURES |= {"v2Checkpoint", "vacuumProtocolCheck", "variantType", "variantType-preview"}


def delta_version(fs: fsspec.AbstractFileSystem, folder: str, source: Source, label: str) -> Version:
    if find_spec("deltalake") is None:
        raise InputError(missing_extra(f"{label}, a Delta table,", "delta"))
    with reading_log("Delta", label):
        table = _opened(fs, folder, source, label)
        if unknown := {*(table.protocol().reader_features or ())} - _FEATURES:
            raise InputError(f"{label} needs the Delta features {listed(sorted(unknown))}. Read it through Spark.")
        is_mapped = table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none"
        schema = pa.schema(table.schema().to_arrow())
        stored = [_physical(one) if is_mapped else one for one in schema]
        schema = pa.schema(map(_plain, schema))
        actions = pa.table(table.get_add_actions()).to_pylist()
        if column := time_column(schema, source.stretch):
            name = stored[schema.get_field_index(column.name)].name
            actions = [one for one in actions if _may_hold(one, column.name, name, source.stretch)]
        has_masks = "deletionVectors" in (table.protocol().reader_features or ())
        masks = (
            pa.table(table.deletion_vectors()) if has_masks and actions else {"filepath": [], "selection_vector": []}
        )
    kept = {
        without_scheme(unquote(path.as_py())): mask.values
        for path, mask in zip(masks["filepath"], masks["selection_vector"], strict=True)
    }
    files = []
    for action in sorted(actions, key=lambda one: (one["modification_time"], one["path"])):
        inside, cells = unquote(action["path"]), action.get("partition") or {}
        path = fs._strip_protocol(inside) if ":/" in inside else posixpath.join(folder, inside)
        file = File(path, f"{label}, file {inside},", "parquet", None, action["size_bytes"])
        mask = kept.get(without_scheme(inside if ":/" in inside else posixpath.join(unquote(table.table_uri), inside)))
        if mask is None and action.get("deletion_vector"):
            raise InputError(f"{file.label} has a deletion vector that cannot be read. Read it through Spark.")
        keys = {name: None if cell is None else str(cell) for name, cell in cells.items()}
        files.append(LiveFile(file, inside, keys, partial(_live_rows, schema, stored, cells, mask)))
    return Version(f"version {table.version()} of a Delta table", fs, schema, files)


def _opened(fs: fsspec.AbstractFileSystem, folder: str, source: Source, label: str) -> Any:
    from deltalake import DeltaTable

    if isinstance(source.version, str):
        raise InputError(f"{label} is a Delta table, whose `version` is a number. For a time, set `as_of`.")
    if "s3" in fs.protocol:
        table = DeltaTable(f"s3://{folder}", source.version, object_store_options(fs, folder))
    else:
        table = DeltaTable(folder if "file" in fs.protocol else fs.unstrip_protocol(folder), source.version)
    if source.as_of:
        table.load_as_version(_version_at(table, fs, folder, in_utc(source.as_of), label))
    return table


def _version_at(table: Any, fs: fsspec.AbstractFileSystem, folder: str, moment: datetime, label: str) -> int:
    """By the times that the commits record. `deltalake` goes by their files' dates, which a copy resets."""
    recorded = {one["version"]: one.get("inCommitTimestamp") or one.get("timestamp") for one in table.history()}
    with suppress(FileNotFoundError):
        for version in range(table.version(), -1, -1):
            written = recorded.get(version) or fs.modified(f"{folder}/_delta_log/{version:020}.json").timestamp() * 1000
            if written <= moment.timestamp() * 1000:
                return version
    raise not_yet(label, moment)


def _renamed(one: pa.Field, name: Any) -> pa.Field:
    """With `name` for it and for each field within it."""
    kind = one.type
    if pa.types.is_struct(kind):
        kind = pa.struct([_renamed(inner, name) for inner in kind])
    elif pa.types.is_map(kind):
        kind = pa.map_(_renamed(kind.key_field, name).type, _renamed(kind.item_field, name).type)
    elif pa.types.is_list(kind):
        kind = pa.list_(_renamed(kind.value_field, name).type)
    return pa.field(name(one), kind)


def _physical(one: pa.Field) -> pa.Field:
    return _renamed(one, lambda own: (own.metadata or {}).get(b"delta.columnMapping.physicalName", own.name))


def _plain(one: pa.Field) -> pa.Field:
    return _renamed(one, lambda own: own.name)


def _may_hold(action: dict[str, Any], name: str, stored: str, stretch: Stretch | None) -> bool:
    """By the file's partition, or by the least and greatest value that the log gives, cut to milliseconds."""
    cells = action.get("partition") or {}
    ends: Any = [cells[name]] * 2 if name in cells else [(action.get(end) or {}).get(stored) for end in ("min", "max")]
    if stretch is None or None in ends:
        return name not in cells
    low, high = (in_utc(end) if isinstance(end, datetime) else datetime.combine(end, time(), UTC) for end in ends)
    return low.timestamp() < stretch.end and stretch.start < high.timestamp() + 0.001


def _live_rows(
    schema: pa.Schema, stored: list[pa.Field], cells: dict[str, Any], mask: pa.Array | None, piece: Piece
) -> Iterator[pa.Table]:
    """A column that is newer than the file is empty in it."""
    if len(cells) < len(schema) and not {one.name for one in stored} & {*piece.schema.names}:
        raise InputError(f"{piece.label} has none of the table's columns under their names. Read it through Spark.")
    start = 0
    for table in piece.tables():
        columns, own = [], {name.casefold(): name for name in table.column_names}
        for wanted, physical in zip(schema, stored, strict=True):
            if wanted.name in cells or physical.name.casefold() not in own:
                columns.append(pa.repeat(pa.scalar(cells.get(wanted.name), wanted.type), len(table)))
            else:
                read = table[own[physical.name.casefold()]].combine_chunks().cast(physical.type, safe=False)
                columns.append(read.view(wanted.type))
        live = pa.Table.from_arrays(columns, schema=schema)
        if mask is not None:  # it may end at the last row that was deleted
            part = mask[start : start + len(live)]
            live = live.filter(pa.concat_arrays([part, pa.repeat(True, len(live) - len(part))]))
        start += len(table)
        yield live
