"""Read a source: a DataFrame, or a file, folder or glob on any fsspec file system."""

import glob
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

import fsspec
import pandas as pd
import pyarrow as pa

from dsdiff_ops.data.formats import READERS, SUFFIXES
from dsdiff_ops.data.limits import check_size
from dsdiff_ops.data.loaded import Loaded
from dsdiff_ops.data.numbers import infer_types
from dsdiff_ops.data.types import TEXT, as_text, from_frame, match_names, stored_type, to_number
from dsdiff_ops.errors import DsdiffError, InputError, SourceAbsentError, describe, listed, without_secrets
from dsdiff_ops.model import ReadOptions, Source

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


def origin(source: Source | pd.DataFrame) -> str:
    return without_secrets(source.uri) if isinstance(source, Source) else "DataFrame"


def read_source(source: Source | pd.DataFrame, side: str, credentials: Mapping[str, Any] | None = None) -> Loaded:
    label = f"The {side} source ({origin(source)})"
    loaded = _read_files(source, side, credentials or {}) if isinstance(source, Source) else from_frame(source, label)
    if loaded.frame.empty:
        raise SourceAbsentError(f"{label} is empty: it has no rows. Check that the upstream load has finished.")
    return loaded


def file_system(source: Source, credentials: Mapping[str, Any], label: str) -> tuple[fsspec.AbstractFileSystem, str]:
    try:
        fs, root = fsspec.core.url_to_fs(source.uri, **credentials)
    except (ImportError, ValueError) as error:
        raise InputError(f"{label} cannot be opened ({describe(error)}). Check the URI's scheme.") from None
    return fs, root.rstrip("/")


def _read_files(source: Source, side: str, credentials: Mapping[str, Any]) -> Loaded:
    label = f"The {side} source ({origin(source)})"
    fs, root = file_system(source, credentials, label)
    paths, strays = _list_files(fs, root, source, label)
    with _unchanging(fs, lambda: _list_files(fs, root, source, label)[0], label):
        loaded = join(_read_parts(fs, root, paths, source, side))
    if strays:
        loaded.notes.append(f"Files that are not tables were skipped: {listed(strays)}.")
    return loaded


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


def _read_parts(
    fs: fsspec.AbstractFileSystem, root: str, paths: list[str], source: Source, side: str
) -> dict[str, Loaded]:
    label, parts = f"The {side} source ({origin(source)})", {}
    for path in paths:
        file_label = label if path == root else f"The {side} source's file {without_secrets(path)}"
        parts[file_label] = _read_file(fs, path, source, file_label)
        if path.startswith(f"{root}/"):
            _add_partition_columns(parts[file_label], path.removeprefix(root), file_label)
        check_size(label, sum(len(part.frame) for part in parts.values()), parts[file_label].frame.shape[1])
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
    try:
        with fs.open(path, "rb", compression=compression) as file:
            return READERS[file_format](file, label, source)
    except UnicodeError:
        raise InputError(
            f"{label} is not {source.encoding.removesuffix('-sig')} text. Save it as UTF-8, or set the read option "
            "`encoding`, for example to cp1252 or utf-16."
        ) from None
    except PermissionError:
        raise InputError(f"{label} may not be read. Check its permissions and the credentials.") from None
    except (ConnectionError, TimeoutError):
        raise  # the file may be sound, so a retry can help
    except _DAMAGE as error:
        raise InputError(
            f"{label} cannot be read as {file_format} ({describe(error)}). Check that it is whole, or export it again."
        ) from None


def _add_partition_columns(part: Loaded, relative_path: str, label: str) -> None:
    """A partitioned table keeps some columns only in its folder names, as region=north."""
    for folder in relative_path.split("/")[:-1]:
        name, _, value = map(unquote, folder.partition("="))
        if value and name not in part.frame:
            cell = None if value == "__HIVE_DEFAULT_PARTITION__" else value
            text = {name: pd.Series(cell, index=part.frame.index, dtype=TEXT)}
            part.frame[name] = infer_types(text, label, ReadOptions(decimal="."), ",").frame[name]


def join(parts: dict[str, Loaded]) -> Loaded:
    parts = {label: part for label, part in parts.items() if len(part.frame)} or parts
    first, *others = parts.values()
    if not others:
        return first
    pieces: dict[str, list[pd.Series]] = {name: [] for name in first.frame.columns}
    for label, part in parts.items():
        names = match_names(pieces, part.frame.columns)
        if odd := (set(pieces) - set(names)) | (set(part.frame.columns) - set(names.values())):
            raise InputError(
                f"{label} differs from the first file in the columns {listed(sorted(odd))}. "
                "Narrow the source to files of one table."
            )
        for name, spelling in names.items():
            if len(units := {first.units.get(name), part.units.get(spelling)} - {None}) > 1:
                raise InputError(
                    f"{label} and the first file give {name!r} in {listed(sorted(map(str, units)))}. Use one unit."
                )
            pieces[name].append(part.frame[spelling])
    notes = list(dict.fromkeys(note for part in parts.values() for note in part.notes))
    frame = pd.DataFrame({name: _concatenate(columns) for name, columns in pieces.items()}, copy=False)
    return Loaded(frame, all(part.typed for part in parts.values()), notes, first.units, first.index_columns)


def _concatenate(pieces: list[pd.Series]) -> pd.Series:
    filled = [piece for piece in pieces if piece.notna().any()] or pieces
    if len({piece.dtype for piece in filled}) == 1:
        blank = filled[0].iloc[:0]
        return pd.concat([p if p.notna().any() else blank.reindex(p.index) for p in pieces], ignore_index=True)
    if {stored_type(piece) for piece in filled} <= {"number", "empty"}:
        return to_number(pd.concat([piece.astype("Float64") for piece in pieces], ignore_index=True))
    return pd.concat([as_text(piece) for piece in pieces], ignore_index=True)
