"""The media in a folder, a glob, a zip file or an .npy file, in the order of their paths."""

import glob
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import fsspec
import numpy as np

from dsdiff_ops.errors import InputError, describe
from dsdiff_ops.model import Modality, Source
from dsdiff_ops.sources.formats import SUFFIXES as TABLE_SUFFIXES
from dsdiff_ops.sources.media import signals
from dsdiff_ops.sources.media.items import Item, UnreadableError, check_item_size, kind_by_name

MAX_ZIP_BYTES = 50 * 2**30
MAX_EXPANSION = 100
_ANY_ZIP_BYTES = 256 * 2**20  # up to here any ratio is fine: silence and blank images pack very well


@dataclass(frozen=True)
class Listing:
    modality: Modality
    items: list[Item]
    strays: list[str]


def list_media(
    source: Source,
    credentials: Mapping[str, Any],
    wanted: Modality | None,
    label: str,
    opened: ExitStack,
    prefer_tables: bool,
) -> Listing | None:
    """None if the source is no collection of media, and so is left to the table reader."""
    try:
        fs, root = fsspec.core.url_to_fs(source.uri, **credentials)
    except (ImportError, ValueError):
        return None
    if source.format:
        return None
    paths = _paths(fs, root.rstrip("/"))
    tables = sum(path.lower().removesuffix(".gz").endswith(tuple(TABLE_SUFFIXES)) for path in paths if _shown(path))
    if tables and (prefer_tables or (wanted is None and not _outnumber(list(paths), tables))):
        return None
    files: list[Item] = []
    for name, (path, size) in paths.items():
        if name.lower().endswith(".zip") and _shown(name):
            files += _members(fs, path, f"{name}/" * (len(paths) > 1), label, opened)
        else:
            files.append(Item(name, partial(_read_file, fs, path, size)))
    kinds = [kind_by_name(file.name) if _shown(file.name) else None for file in files]
    counts = Counter(filter(None, kinds))
    if not counts or (wanted and wanted not in counts and tables):
        return None
    if (wanted is None and len(counts) > 1) or (wanted and wanted not in counts):
        found = " and ".join(f"{count:,} {kind}" for kind, count in counts.most_common())
        remedy = f"Set `modality` to {' or '.join(counts)}, or point at files of one kind."
        remedy = f"Both sides must hold {wanted} data, or the same other kind." if wanted else remedy
        raise InputError(f"{label} holds {found} files{f', and no {wanted} file' * bool(wanted)}. {remedy}")
    modality = wanted or next(iter(counts))
    items = [file for file, kind in zip(files, kinds, strict=True) if kind == modality]
    strays = [file.name for file, kind in zip(files, kinds, strict=True) if kind != modality]
    return Listing(modality, [row for file in items for row in _rows(file)] if modality == "signal" else items, strays)


def _outnumber(names: list[str], tables: int) -> bool:
    """A chart beside a table is a stray, and so is a label file beside each image."""
    media = sum(bool(kind_by_name(name)) for name in names)
    return media > 1 and 2 * media >= tables and (media >= 10 or media > 2 * tables)


def _shown(name: str) -> bool:
    return not any(part.startswith(".") or part in ("__MACOSX", "_temporary") for part in name.split("/"))


def _paths(fs: fsspec.AbstractFileSystem, root: str) -> dict[str, tuple[str, int]]:
    """Per name within the source, the file's path and size."""
    if fs.isfile(root):
        return {root.rpartition("/")[2].partition("?")[0]: (root, 0)}
    is_glob = not fs.isdir(root) and glob.has_magic(root)
    found = fs.glob(root, detail=True) if is_glob else fs.find(root, detail=True)
    for folder in [path for path, entry in found.items() if entry["type"] == "directory"]:
        del found[folder]
        found |= fs.find(folder, detail=True)
    fixed = min(root.index(mark) for mark in "*?[" if mark in root) if is_glob else len(root) + 1
    base = f"{root}/"[:fixed].rpartition("/")[0]
    return {path.removeprefix(f"{base}/"): (path, found[path].get("size") or 0) for path in sorted(found)}


def _read_file(fs: fsspec.AbstractFileSystem, path: str, size: int) -> bytes:
    check_item_size(size)
    try:
        return fs.cat_file(path)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise UnreadableError("not permitted" if isinstance(error, PermissionError) else "no such file") from None


def read_path(fs: fsspec.AbstractFileSystem, path: str) -> bytes:
    if not fs.isfile(path):
        raise UnreadableError("no such file")
    return _read_file(fs, path, fs.size(path) or 0)


def _members(fs: fsspec.AbstractFileSystem, path: str, prefix: str, label: str, opened: ExitStack) -> list[Item]:
    try:
        archive = opened.enter_context(zipfile.ZipFile(opened.enter_context(fs.open(path, "rb"))))
    except (zipfile.BadZipFile, PermissionError) as error:
        raise InputError(f"{label} cannot be read as a zip file ({describe(error)}). Check that it is whole.") from None
    members = sorted((one for one in archive.infolist() if not one.is_dir()), key=lambda one: one.filename)
    # The stated sizes can be trusted, as zipfile never returns more than a member states.
    expanded = sum(member.file_size for member in members)
    if expanded > min(MAX_ZIP_BYTES, max(_ANY_ZIP_BYTES, MAX_EXPANSION * fs.size(path))):
        raise InputError(
            f"{label} would expand to {expanded / 2**20:,.0f} MB. The limit for a zip file is {MAX_EXPANSION} times "
            f"its own size, and {MAX_ZIP_BYTES // 2**30} GB. If you trust it, unpack it and pass the folder."
        )
    return [Item(prefix + member.filename, partial(_read_member, archive, member)) for member in members]


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    check_item_size(member.file_size)
    try:
        with archive.open(member) as file:
            return file.read(member.file_size)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise UnreadableError("damaged or encrypted in the zip file") from None


def _rows(file: Item) -> Iterator[Item]:
    """An array of one dimension is one signal, and one of more holds a signal per row."""
    try:
        array = signals.load_array(file.read())
    except UnreadableError:
        array = np.empty(0)
    if array.ndim < 2 or array.shape[1:] == (1,):
        yield Item(file.name, lambda: signals.encode(signals.load_array(file.read())))
    else:
        yield from (Item(f"{file.name}[{at}]", partial(signals.encode, row)) for at, row in enumerate(array))
