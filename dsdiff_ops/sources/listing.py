"""The files that a path, a folder or a glob stands for."""

import glob
import posixpath
from collections.abc import Mapping
from typing import Any, NamedTuple

import fsspec

from dsdiff_ops.errors import InputError, SourceAbsentError, describe, without_secrets
from dsdiff_ops.model import Source
from dsdiff_ops.sources.formats import named_format

_UNTOLD_SIZE = 10**9  # for the limits, where a web server does not say


class File(NamedTuple):
    path: str
    label: str
    format: str | None
    compression: str | None
    size: int
    stamp: tuple[Any, ...] = ()  # changes when it is written again


def file_system(source: Source, credentials: Mapping[str, Any], label: str) -> tuple[fsspec.AbstractFileSystem, str]:
    try:
        fs, root = fsspec.core.url_to_fs(source.uri, **credentials)
    except (ImportError, ValueError) as error:
        raise InputError(f"{label} cannot be opened ({describe(error)}). Check the URI's scheme.") from None
    return fs, root.rstrip("/")


def is_web(fs: fsspec.AbstractFileSystem) -> bool:
    """A URL has no folders to look about in."""
    return "http" in fs.protocol


def base_of(fs: fsspec.AbstractFileSystem, root: str) -> str:
    """The deepest folder that the source spells out."""
    if fs.isfile(root):
        return posixpath.dirname(root)
    while glob.has_magic(root) and not fs.isdir(root):
        root = posixpath.dirname(root)
    return root


def _is_hidden(name: str) -> bool:
    """Writers leave markers, locks and unfinished work beside the data: _SUCCESS, .crc, ~$book.xlsx, _temporary/."""
    is_marker = name.startswith((".", "~$")) or name.endswith(("_$folder$", "._COPYING_")) or not name
    return is_marker or (name.startswith("_") and "=" not in name)


def all_files(fs: fsspec.AbstractFileSystem, root: str) -> dict[str, dict[str, Any]]:
    """Of a folder or a glob, each with its details."""
    if fs.isdir(root) or not glob.has_magic(root):
        return dict(fs.find(root, detail=True))
    found: dict[str, dict[str, Any]] = fs.glob(root, detail=True)
    folders = {path for path, entry in found.items() if entry["type"] == "directory"}
    for folder in folders:
        del found[folder]
        if posixpath.dirname(folder) not in folders:
            found |= fs.find(folder, detail=True)
    return found


def visible_files(fs: fsspec.AbstractFileSystem, root: str, label: str) -> dict[str, dict[str, Any]]:
    """Sorted. A name that the source spells out is not hidden."""
    base = base_of(fs, root)
    spelled = {*root.removeprefix(base).split("/")} - {""}
    found = {
        path: entry
        for path, entry in sorted(all_files(fs, root).items())
        if not any(map(_is_hidden, {*path.removeprefix(f"{base}/").split("/")} - spelled))
    }
    if not found:
        state = "matches no file" if base != root else "is an empty folder" if fs.isdir(root) else "does not exist"
        raise SourceAbsentError(f"{label} {state}. Check the path, and that the upstream load has finished.")
    return found


def table_files(
    fs: fsspec.AbstractFileSystem, root: str, source: Source, side: str, label: str
) -> tuple[list[File], list[str]]:
    """And the names of the other files."""

    def file(path: str, entry: dict[str, Any], file_format: str | None) -> File:
        named, compression = named_format(path)
        own = label if path == root else f"The {side} source's file {without_secrets(path)}"
        stamp = tuple(map(entry.get, ("size", "mtime", "ETag", "etag")))
        size = _UNTOLD_SIZE if entry.get("size") is None else entry["size"]
        return File(path, own, file_format or named, compression, size, stamp)

    if fs.isfile(root):
        return [file(root, fs.info(root), source.format)], []
    found = {path: entry for path, entry in visible_files(fs, root, label).items() if entry.get("size") != 0}
    if not found:
        raise SourceAbsentError(f"{label} holds only empty files. Check that the upstream load has finished.")
    named = {path: named_format(path)[0] for path in found}
    tables = [path for path, one in named.items() if one and source.format in (None, one)]
    # Beside real tables, a .txt or .json file is a read-me or metadata.
    tables = [path for path in tables if not path.lower().endswith((".txt", ".json"))] or tables
    if not (tables := tables or ([*found] if source.format else [])):
        raise InputError(
            f"{label} holds no table. The formats are CSV, Parquet, JSON lines, xlsx, Delta and Iceberg. Where the "
            "names do not tell, set the read option `format`."
        )
    strays = [posixpath.basename(path) for path in sorted({*found} - {*tables})]
    return [file(path, found[path], source.format) for path in tables], strays
