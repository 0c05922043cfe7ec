"""Read a source: a DataFrame, a database's table, or a file, folder or glob on any fsspec file system."""

import glob
import lzma
import posixpath
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, NamedTuple, Protocol

import fsspec
import narwhals as nw
import pandas as pd
import pyarrow as pa
from pyarrow.dataset import Dataset

from dsdiff_ops.errors import DsdiffError, InputError, SourceAbsentError, describe, listed, without_secrets
from dsdiff_ops.model import Source
from dsdiff_ops.sources.backends.base import Backend
from dsdiff_ops.sources.backends.copying import Part, check_alike
from dsdiff_ops.sources.backends.live import connect, is_live
from dsdiff_ops.sources.formats import READERS, SUFFIXES
from dsdiff_ops.sources.limits import check_size
from dsdiff_ops.sources.loaded import Loaded
from dsdiff_ops.sources.parts import add_partition_columns, join
from dsdiff_ops.sources.types import clean_name, from_arrow, from_frame, without
from dsdiff_ops.store.buckets import is_passing

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz"}
_DAMAGE = (
    pa.ArrowException,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    LookupError,
    SyntaxError,
    OSError,
)


class _File(NamedTuple):
    path: str
    label: str
    folders: str  # between the source's root and the file


class Sampler(Protocol):
    """Makes the snapshot of a source that is too large to hold."""

    def size(self, columns: int) -> int: ...
    def copying(self, fs: Any, parts: list[Part], label: str, ignore: Collection[str]) -> Any: ...
    def sampled(self, backend: Backend, source: str) -> Loaded: ...


def origin(source: Source | pd.DataFrame) -> str:
    return source.origin if isinstance(source, Source) else "DataFrame"


def is_frame(source: Any) -> bool:
    """A table of pandas, Polars, Arrow, Ibis or Spark, and no column of one."""
    return (
        is_live(source)
        or nw.dependencies.is_into_dataframe(source)
        or nw.dependencies.is_polars_lazyframe(source)
        or _is_arrow(source)
    )


def _is_arrow(source: Any) -> bool:
    return isinstance(source, pa.RecordBatch | pa.RecordBatchReader | Dataset)


def read_source(
    source: Source | pd.DataFrame,
    side: str,
    credentials: Mapping[str, Any] | None = None,
    sampler: Sampler | None = None,
    ignore: Collection[str] = (),
) -> Loaded:
    """With a sampler, a large source is snapshotted at once, and only a sample of it is returned."""
    label = f"The {side} source ({origin(source)})"
    if backend := connect(source, credentials or {}, label, ignore):
        loaded = _read_live(backend, label, origin(source), sampler)
    elif isinstance(source, Source):
        loaded = _read_files(source, side, credentials or {}, sampler, ignore)
    elif isinstance(source, pd.DataFrame):
        loaded = from_frame(source, label)
    else:
        loaded = from_arrow(_as_arrow(source), label)
    if loaded.frame.empty:
        raise SourceAbsentError(f"{label} is empty: it has no rows. Check that the upstream load has finished.")
    return without(loaded, ignore, label)


def _as_arrow(frame: Any) -> pa.Table:
    if _is_arrow(frame):
        return frame.to_table() if isinstance(frame, Dataset) else pa.table(frame)
    return nw.from_native(frame).lazy().collect().to_arrow()


def _read_live(backend: Backend, label: str, source: str, sampler: Sampler | None) -> Loaded:
    with closing(backend):
        check_size(label, 0, len(backend.schema))
        if sampler and backend.rows > sampler.size(len(backend.schema)):
            return sampler.sampled(backend, source)
        check_size(label, backend.rows, len(backend.schema))
        return replace(backend.sample(backend.rows), ignored=[*map(clean_name, backend.ignored)])


def file_system(source: Source, credentials: Mapping[str, Any], label: str) -> tuple[fsspec.AbstractFileSystem, str]:
    try:
        fs, root = fsspec.core.url_to_fs(source.uri, **credentials)
    except (ImportError, ValueError) as error:
        raise InputError(f"{label} cannot be opened ({describe(error)}). Check the URI's scheme.") from None
    return fs, root.rstrip("/")


def _read_files(
    source: Source, side: str, credentials: Mapping[str, Any], sampler: Sampler | None, ignore: Collection[str]
) -> Loaded:
    label = f"The {side} source ({origin(source)})"
    fs, root = file_system(source, credentials, label)
    paths, strays = _list_files(fs, root, source, label)
    files = [
        _File(
            path,
            label if path == root else f"The {side} source's file {without_secrets(path)}",
            posixpath.dirname(path.removeprefix(root)) if path.startswith(f"{root}/") else "",
        )
        for path in paths
    ]
    with ExitStack() as undo:
        with _unchanging(fs, lambda: _list_files(fs, root, source, label)[0], label):
            parts = _parquet_parts(fs, files, source)
            copy = undo.enter_context(sampler.copying(fs, parts, label, ignore)) if sampler and parts else None
            if copy is None:
                loaded = join(_read_parts(fs, files, source, label))
        if sampler and copy:
            with _reading(label, "parquet", source):
                loaded = sampler.sampled(copy, origin(source))
    if strays:
        loaded.notes.append(f"Files that are not tables were skipped: {listed(strays)}.")
    return loaded


def _parquet_parts(fs: fsspec.AbstractFileSystem, files: list[_File], source: Source) -> list[Part]:
    """Those with rows, if all files are Parquet. Their footers show at once whether they are of one table."""
    if any((source.format or _suffixes(file.path)[0]) != "parquet" or _suffixes(file.path)[1] for file in files):
        return []
    parts = []
    for file in files:
        with _reading(file.label, "parquet", source):
            parts.append(Part.read(fs, *file))
    if filled := [part for part in parts if part.rows]:
        check_alike(filled)
    return filled


@contextmanager
def _unchanging(fs: fsspec.AbstractFileSystem, files: Callable[[], list[str]], label: str) -> Iterator[None]:
    """A load that is still writing would otherwise pass for a smaller table, or for a broken one."""

    def stamps() -> dict[str, list[Any]]:
        fs.invalidate_cache()
        return {path: [*map(fs.info(path).get, ("size", "mtime", "ETag", "etag"))] for path in files()}

    before = stamps()
    try:
        yield
    finally:
        if stamps() != before:
            raise DsdiffError(f"{label} changed while it was being read. Try again when its load has finished.")


def _read_parts(fs: fsspec.AbstractFileSystem, files: list[_File], source: Source, label: str) -> dict[str, Loaded]:
    parts, rows = {}, 0
    for file in files:
        part = parts[file.label] = _read_file(fs, file.path, source, file.label)
        add_partition_columns(part, file.folders, file.label)
        check_size(label, rows := rows + len(part.frame), part.frame.shape[1])
    return parts


def _suffixes(path: str) -> tuple[str | None, str | None]:
    """The format and the compression that a file's name shows."""
    name = PurePosixPath(path.partition("?")[0].lower())
    compression = _COMPRESSIONS.get(name.suffix)
    return SUFFIXES.get((name.with_suffix("") if compression else name).suffix), compression


def visible_files(fs: fsspec.AbstractFileSystem, root: str, label: str) -> list[str]:
    """The files of a folder or a glob, sorted."""
    is_glob = not fs.isdir(root) and glob.has_magic(root)
    tops = fs.glob(root) if is_glob else [root]
    found = sorted(
        path
        for top in tops
        for path in fs.find(top)
        # Writers leave markers and locks beside the data: _SUCCESS, .crc, ~$book.xlsx.
        if not any(
            part.startswith((".", "_", "~$")) for part in (path.removeprefix(top) or path.split("/")[-1]).split("/")
        )
    )
    if not found:
        state = "matches no file" if is_glob else "is an empty folder" if fs.isdir(root) else "does not exist"
        raise SourceAbsentError(f"{label} {state}. Check the path, and that the upstream load has finished.")
    return found


def _list_files(fs: fsspec.AbstractFileSystem, root: str, source: Source, label: str) -> tuple[list[str], list[str]]:
    if fs.isfile(root):
        return [root], []
    found = visible_files(fs, root, label)
    tables = [path for path in found if _suffixes(path)[0] and source.format in (None, _suffixes(path)[0])]
    # Beside real tables, a .txt or .json file is a read-me or metadata.
    tables = [path for path in tables if not path.lower().endswith((".txt", ".json"))] or tables
    tables = tables or (found if source.format else [])
    if not tables:
        raise InputError(f"{label} holds no table. The formats are CSV, Parquet, JSON lines and xlsx.")
    return tables, [PurePosixPath(path).name for path in sorted(set(found) - set(tables))]


def _read_file(fs: fsspec.AbstractFileSystem, path: str, source: Source, label: str) -> Loaded:
    named_format, compression = _suffixes(path)
    file_format = source.format or named_format
    if file_format is None:
        raise InputError(
            f"{label} is of an unknown type. Name it .csv, .parquet, .jsonl or .xlsx, or set the read option `format`."
        )
    with _reading(label, file_format, source), fs.open(path, "rb", compression=compression) as file:
        return READERS[file_format](file, label, source)


@contextmanager
def _reading(label: str, file_format: str, source: Source) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(
            f"{label} is not {source.encoding.removesuffix('-sig')} text. Save it as UTF-8, or set the read option "
            "`encoding`, for example to cp1252 or utf-16."
        ) from None
    except PermissionError:
        raise InputError(f"{label} may not be read. Check its permissions and the credentials.") from None
    except _DAMAGE as error:
        if is_passing(error):
            raise  # the file may be sound, so a retry can help
        raise InputError(
            f"{label} cannot be read as {file_format} ({describe(error)}). Check that it is whole, or export it again."
        ) from None
