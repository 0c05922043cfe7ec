"""Read a folder or glob of text files as a table: one row per file."""

import codecs
import io
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

import fsspec
import pandas as pd

from dsdiff_ops.errors import InputError, listed
from dsdiff_ops.model import Modality, Source
from dsdiff_ops.sources.formats import SUFFIXES
from dsdiff_ops.sources.limits import MAX_CELL_LENGTH, check_size, no_rows
from dsdiff_ops.sources.listing import base_of, file_system, visible_files
from dsdiff_ops.sources.loaded import Loaded
from dsdiff_ops.sources.reading import origin
from dsdiff_ops.sources.types import TEXT, tidy_text

_TEXT_SUFFIXES = {".txt", ".text", ".md", ".markdown", ".rst", ".html", ".htm", ".eml", ".log"}
_PEEKED_FILES = 5


def read_text_files(
    source: Source | pd.DataFrame, side: str, credentials: Mapping[str, Any], modality: Modality | None
) -> Loaded | None:
    if not isinstance(source, Source) or source.format or modality not in (None, "text"):
        return None
    label = f"The {side} source ({origin(source)})"
    fs, root = file_system(source, credentials, label)
    if fs.isfile(root):
        return _read_lines(fs, root, source, label) if modality and root.lower().endswith(".txt") else None
    found = visible_files(fs, root, label)
    texts = [path for path in found if PurePosixPath(path.lower()).suffix in _TEXT_SUFFIXES]
    strays = sorted(set(found) - set(texts))
    # Beside tables, a text file or two is a read-me.
    has_tables = any(suffix in SUFFIXES for path in strays for suffix in PurePosixPath(path.lower()).suffixes)
    if len(texts) <= len(strays) or (has_tables and len(texts) <= 3 * len(strays)):
        return None
    if modality is None and _are_tables(fs, [path for path in texts if found[path].get("size") != 0][:_PEEKED_FILES]):
        return None
    check_size(label, len(texts), 2)
    base = base_of(fs, root)
    read = {path.removeprefix(f"{base}/"): _read(fs, path, source) for path in texts}
    good = {name: text for name, text in read.items() if text is not None}
    if not good:
        raise _not_text(label, source)
    notes = [f"Files that are not text were skipped: {listed(PurePosixPath(p).name for p in strays)}."] * bool(strays)
    if bad := [name for name in read if name not in good]:
        notes.append(f"{len(bad):,} files that are not {_encoding(source)} text were skipped: {listed(bad)}.")
    columns = {"file": pd.Series(list(good), dtype=TEXT), "text": tidy_text(pd.Series(list(good.values()), dtype=TEXT))}
    return Loaded(pd.DataFrame(columns), typed=True, notes=notes, index_columns=["file"], content=("text", "text"))


def _encoding(source: Source) -> str:
    return source.encoding.removesuffix("-sig")


def _not_text(label: str, source: Source) -> InputError:
    return InputError(
        f"{label} is not {_encoding(source)} text. Save it as UTF-8, or set the read option `encoding`, for example "
        "to cp1252 or utf-16."
    )


def _decoded(file: Any, source: Source) -> io.TextIOWrapper:
    """Notepad and PowerShell save UTF-16, and mark it so."""
    is_marked = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) and _encoding(source) == "utf-8"
    file.seek(0)
    return io.TextIOWrapper(file, encoding="utf-16" if is_marked else source.encoding)


def _read(fs: fsspec.AbstractFileSystem, path: str, source: Source) -> str | None:
    try:
        with fs.open(path, "rb") as file:
            text = _decoded(file, source).read(MAX_CELL_LENGTH)
    except UnicodeError:
        return None
    return None if "\0" in text else text


def _read_lines(fs: fsspec.AbstractFileSystem, path: str, source: Source, label: str) -> Loaded:
    """A single .txt file that is said to be text holds one text on each line."""
    try:
        with fs.open(path, "rb") as file:
            lines = list(_decoded(file, source))
    except UnicodeError:
        raise _not_text(label, source) from None
    if not lines:
        raise no_rows(label)
    check_size(label, len(lines), 1)
    return Loaded(pd.DataFrame({"text": tidy_text(pd.Series(lines, dtype=TEXT))}), typed=True, content=("text", "text"))


def _are_tables(fs: fsspec.AbstractFileSystem, paths: list[str]) -> bool:
    """Exports named .txt share a header, and the next line has its separator at least as often."""
    heads = []
    for path in paths:
        with fs.open(path, "rb") as file:
            heads.append([*file.read(100_000).splitlines(), b"", b""][:2])
    return len({header for header, _ in heads}) == 1 and any(
        all(
            0 < header.count(mark) <= (row or header).count(mark) and not header.endswith(mark) for header, row in heads
        )
        for mark in (b",", b";", b"\t", b"|")
    )
