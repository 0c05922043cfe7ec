"""An Iceberg table, read by `pyiceberg`: from its folder, from a metadata file, or through a catalog."""

import posixpath
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from functools import partial
from importlib.util import find_spec
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import fsspec
import pyarrow as pa
import pyarrow.compute as pc

from dsdiff_ops.errors import InputError, SourceAbsentError, listed, missing_extra
from dsdiff_ops.model import Source
from dsdiff_ops.model.source import Stretch
from dsdiff_ops.sources.lakehouse.finding import ICEBERG_METADATA, NUMBERED_METADATA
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
from dsdiff_ops.sources.parquet_files import open_parquet
from dsdiff_ops.sources.partitions import Keys
from dsdiff_ops.sources.pieces import Piece

_NANOSECOND_YEARS = range(1678, 2262)


def _check_installed(label: str) -> None:
    if find_spec("pyiceberg") is None:
        raise InputError(missing_extra(f"{label}, an Iceberg table,", "iceberg"))


def iceberg_version(fs: fsspec.AbstractFileSystem, folder: str, root: str, source: Source, label: str) -> Version:
    _check_installed(label)
    from pyiceberg.catalog.noop import NoopCatalog
    from pyiceberg.io.fsspec import FsspecFileIO, FsspecInputFile
    from pyiceberg.serializers import FromInputFile
    from pyiceberg.table import StaticTable

    class InFolder(FsspecFileIO):
        """Through the source's own file system, and in the folder where the table lies now."""

        def new_input(self, location: str) -> FsspecInputFile:
            inside = _inside(location, metadata.location)
            return FsspecInputFile(location if inside == location else f"{folder}/{inside}", fs)

    with reading_log("Iceberg", label):
        path = root if ICEBERG_METADATA.fullmatch(root) else _current_metadata(fs, f"{folder}/metadata", label)
        metadata = FromInputFile.table_metadata(FsspecInputFile(path, fs))
        table = StaticTable(("table",), metadata, path, InFolder({}), NoopCatalog("none"))
        return _version(table, source, label)


def catalog_version(source: Source, credentials: Mapping[str, Any], label: str) -> Version:
    """The catalog's properties are those of pyiceberg's own settings, of the connection, and of the URI's options."""
    _check_installed(label)
    from pyiceberg.catalog import load_catalog
    from pyiceberg.exceptions import NoSuchNamespaceError, NoSuchTableError

    url = urlsplit(source.uri)
    if not url.netloc or "." not in (name := unquote(url.path).strip("/").replace("/", ".")):
        raise InputError(f"{label} names no table. Write iceberg://CATALOG/namespace.table.")
    properties = {key: str(value) for key, value in credentials.items()} | dict(parse_qsl(url.query))
    if "username" in properties and "password" in properties:
        properties["credential"] = f"{properties.pop('username')}:{properties.pop('password')}"
    elif "password" in properties:
        properties["token"] = properties.pop("password")
    with reading_log("Iceberg", label):
        try:
            table = load_catalog(url.netloc, **{"init_catalog_tables": "false"} | properties).load_table(name)
        except (NoSuchTableError, NoSuchNamespaceError):
            raise SourceAbsentError(f"{label} is not in the catalog. Check its name.") from None
        return _version(table, source, label)


def _current_metadata(fs: fsspec.AbstractFileSystem, folder: str, label: str) -> str:
    """Without a catalog or a hint, the one with the highest number."""
    numbered: dict[int, list[str]] = {}
    for path in fs.ls(folder, detail=False, refresh=True):
        if number := NUMBERED_METADATA.fullmatch(path):
            numbered.setdefault(int(number[1]), []).append(path)
    # Two with the last number are a commit that lost a race; two with the first, a table that was made again.
    doubtful = [path for end in {min(numbered), max(numbered)} if len(numbered[end]) > 1 for path in numbered[end]]
    if doubtful:
        raise InputError(
            f"{label} has rival metadata files: {listed(sorted(map(posixpath.basename, doubtful)))}. Give the current "
            "one, or the table's name as iceberg://CATALOG/namespace.table."
        )
    return numbered[max(numbered)][0]


def _inside(path: str, location: str) -> str:
    bare, prefix = without_scheme(path), without_scheme(f"{location.rstrip('/')}/")
    return bare.removeprefix(prefix) if bare.startswith(prefix) else path


def _snapshot(table: Any, source: Source, label: str) -> Any:
    if source.as_of:
        if found := table.snapshot_as_of_timestamp(int(in_utc(source.as_of).timestamp() * 1000)):
            return found
        raise not_yet(label, source.as_of)
    if (version := source.version) is None:
        return table.current_snapshot()
    by_number = (one for one in table.snapshots() if one.sequence_number == version and table.format_version > 1)
    if found := table.snapshot_by_name(str(version)) or table.snapshot_by_id(version) or next(by_number, None):
        return found
    known = listed([one.snapshot_id for one in table.snapshots()][::-1], 5)
    raise InputError(f"{label} has no snapshot, sequence number, branch or tag {version!r}. Its snapshots: {known}.")


def _row_filter(column: pa.Field | None, stretch: Stretch | None) -> Any:
    from pyiceberg import expressions

    if column is None or stretch is None:
        return expressions.AlwaysTrue()
    ends = [datetime.fromtimestamp(end, UTC) for end in (stretch.start, stretch.end - 1e-6)]
    if pa.types.is_date(column.type):
        first, last = (end.date().isoformat() for end in ends)
    else:
        first, last = ((end if column.type.tz else end.replace(tzinfo=None)).isoformat() for end in ends)
    build: Any = expressions  # its classes take arguments that their signatures do not show
    return build.And(build.GreaterThanOrEqual(column.name, first), build.LessThanOrEqual(column.name, last))


class _Files:
    """A table's own way to its files, as far as we use a file system."""

    def __init__(self, io: Any) -> None:
        self._io = io

    def open(self, path: str, mode: str) -> Any:
        return self._io.new_input(path).open()

    def cat_file(self, path: str) -> bytes:
        with self.open(path, "rb") as file:
            return bytes(file.read())


def _version(table: Any, source: Source, label: str) -> Version:
    from pyiceberg.expressions import AlwaysTrue
    from pyiceberg.io.pyarrow import ArrowScan, schema_to_pyarrow

    snapshot = _snapshot(table, source, label)
    is_past = source.as_of is not None or source.version is not None  # it then has the columns of its time
    scan = table.scan(snapshot_id=snapshot.snapshot_id if is_past else None)
    schema = schema_to_pyarrow(projection := scan.projection(), include_field_ids=False)
    reader, fs, files = ArrowScan(table.metadata, table.io, projection, AlwaysTrue()), _Files(table.io), []
    tasks = scan.filter(_row_filter(time_column(schema, source.stretch), source.stretch)).plan_files()
    for task in sorted(tasks, key=lambda task: task.file.file_path):
        inside = _inside(task.file.file_path, table.location())
        file = File(task.file.file_path, f"{label}, file {inside},", "parquet", None, task.file.file_size_in_bytes)
        if task.file.file_format.name != "PARQUET":
            raise InputError(
                f"{file.label} is {task.file.file_format.name}, not Parquet. Read the table through Spark."
            )
        files.append(LiveFile(file, inside, _keys(table, task.file), partial(_live_rows, reader, fs, task)))
    name = f"snapshot {snapshot.snapshot_id} of an Iceberg table" if snapshot else "an Iceberg table"
    return Version(name, fs, schema, files)


def _keys(table: Any, file: Any) -> Keys:
    """Buckets and truncated values are no dates, whatever they look like."""
    keys = Keys()
    for place, one in enumerate(table.specs()[file.spec_id].fields):
        column, cell = table.schema().find_column_name(one.source_id), file.partition[place]
        if column and str(one.transform) in ("identity", "year", "month", "day", "hour"):
            kind = table.schema().find_type(one.source_id)
            name = column if str(one.transform) == "identity" else f"{column} by {one.transform}"
            keys[name] = None if cell is None else one.transform.to_human_string(kind, cell)
    return keys


def _live_rows(reader: Any, fs: _Files, task: Any, piece: Piece) -> Iterator[pa.Table]:
    with reading_log("Iceberg", piece.label):
        if any(map(pa.types.is_timestamp, piece.schema.types)):
            _check_int96(fs, task.file.file_path, piece.label)
        # The public reader holds each file whole, so it is left with those that have delete files.
        streaming = getattr(reader, "_record_batches_from_scan_tasks_and_deletes", None)
        for batch in streaming([task], {}) if streaming and not task.delete_files else reader.to_record_batches([task]):
            yield pa.Table.from_batches([batch])


def _check_int96(fs: _Files, path: str, label: str) -> None:
    """In a file that was taken over from Hive or Spark, pyiceberg would wrap 9999-12-31 round to 1816."""
    with fs.open(path, "rb") as file:
        parquet = open_parquet(file)
        names = [one.path for one in parquet.schema if one.physical_type == "INT96" and "." not in one.path]
        for name in names:
            years = pc.min_max(pc.year(parquet.read([name])[name])).as_py().values()
            if any(year and year not in _NANOSECOND_YEARS for year in years):
                raise InputError(
                    f"{label} holds INT96 times in {name!r} that pyiceberg cannot read. Rewrite the table's data "
                    "files, or read it through Spark."
                )
