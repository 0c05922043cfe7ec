"""Tell whether a path is, or lies in, a table with a log."""

import json
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import fsspec

from dsdiff_ops.errors import InputError, listed, without_secrets
from dsdiff_ops.sources.listing import File, base_of, is_web

ICEBERG_METADATA = re.compile(r".*\.metadata\.json(\.gz)?")
NUMBERED_METADATA = re.compile(r".*/v?(\d+)(?:[-.][^/]*)?\.metadata\.json(?:\.gz)?")
_MARKERS = {"_delta_log": "Delta", ".hoodie": "Hudi", "schema/schema-0": "Paimon"}
_READABLE = ("Delta", "Iceberg")


class Table(NamedTuple):
    format: str
    folder: str


def _format_of(fs: fsspec.AbstractFileSystem, folder: str) -> str | None:
    with suppress(PermissionError, FileNotFoundError):  # the right to read may end above the source
        for marker, name in _MARKERS.items():
            if fs.exists(f"{folder}/{marker}"):
                return name
        if fs.isdir(f"{folder}/metadata") and any(
            map(NUMBERED_METADATA.fullmatch, fs.ls(f"{folder}/metadata", detail=False))
        ):
            return "Iceberg"
    return None


def _tables(fs: fsspec.AbstractFileSystem, folders: Iterable[str]) -> list[Table]:
    return [Table(name, folder) for folder in folders if (name := _format_of(fs, folder))]


def _readable(table: Table, label: str) -> Table:
    if table.format not in _READABLE:
        raise InputError(
            f"{label} is in a {table.format} table, whose files also hold rows that were deleted. Only Delta and "
            "Iceberg logs are read. Read it through Spark or a database, or export it."
        )
    return table


def table_around(fs: fsspec.AbstractFileSystem, root: str, label: str) -> Table | None:
    if is_web(fs):
        return None
    folders = [base_of(fs, root)]
    while (above := posixpath.dirname(folders[-1])).strip("/"):
        folders.append(above)
    if ICEBERG_METADATA.fullmatch(root):
        return Table("Iceberg", posixpath.dirname(folders[0]))
    if posixpath.splitext(root)[1].lower() in (".csv", ".tsv", ".xlsx", ".jsonl"):  # it only lies beside the table
        return None
    return next((_readable(table, label) for table in _tables(fs, folders)), None)


def table_below(fs: fsspec.AbstractFileSystem, base: str, files: list[File], label: str) -> Table | None:
    """The one table that holds all these files. Its files are never mixed with others."""
    paths = [file.path for file in files if file.format == "parquet"]
    if any(posixpath.basename(path).startswith("ducklake-") for path in paths):
        _readable(Table("DuckLake", base), label)
    folders, level = set[str](), {*paths}
    while level := {folder for path in level if len(folder := posixpath.dirname(path)) > len(base)} - folders:
        folders |= level
    # Below a partition's folder there is a table only if each partition is one, which the first then shows.
    keyed = sorted(folder for folder in folders if "=" in posixpath.basename(folder))
    asked = sorted(folders - {*keyed}) + (keyed if "file" in fs.protocol else keyed[:5])
    if not (tables := [_readable(table, label) for table in _tables(fs, asked)]):
        return None
    if not all(path.startswith(f"{tables[0].folder}/") for path in paths):
        raise InputError(
            f"{label} reaches into the {tables[0].format} table {listed([without_secrets(tables[0].folder)])} and "
            "beyond it. Give one table's folder, so that its log says which files are live."
        )
    return tables[0]


def committed(fs: fsspec.AbstractFileSystem, base: str, files: list[File]) -> list[File]:
    """Spark's streaming sink lists the files of finished batches. Others are left by a batch that failed."""
    while "=" in posixpath.basename(base):
        base = posixpath.dirname(base)
    logs: list[str] = []
    with suppress(PermissionError, FileNotFoundError):
        logs = [] if is_web(fs) else fs.ls(f"{base}/_spark_metadata", detail=False)
    if not (logs := [path for path in logs if re.fullmatch(r"\d+(\.compact)?", posixpath.basename(path))]):
        return files
    entries = (json.loads(line) for log in fs.cat(logs).values() for line in log.splitlines()[1:] if line.strip())
    names = {posixpath.basename(entry["path"]) for entry in entries if entry.get("action") != "delete"}
    return [file for file in files if posixpath.basename(file.path) in names]
