"""Look over a source's Parquet files, and copy large ones into a snapshot: byte for byte, or without some columns."""

import hashlib
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import fsspec
import pyarrow.parquet as pq

from dsdiff_ops.errors import InputError
from dsdiff_ops.model import Stored
from dsdiff_ops.sources.backends.base import family
from dsdiff_ops.sources.backends.parquet import part_name
from dsdiff_ops.sources.parts import other_columns
from dsdiff_ops.sources.types import SAVED_INDEX, check_names, clean_name, ignored_among
from dsdiff_ops.store.folder import Folder, digest_of

_AT_ONCE = 4


@dataclass(frozen=True)
class Part:
    path: str
    label: str
    folders: str  # between the source's root and the file, as /region=north/
    rows: int
    types: dict[str, Stored]  # `empty` for a column without a value in this file

    @classmethod
    def read(cls, fs: fsspec.AbstractFileSystem, path: str, label: str, folders: str) -> "Part":
        with fs.open(path, "rb") as file:
            parquet = pq.ParquetFile(file)
        check_names(label, parquet.schema_arrow.names)
        empty = _empty_columns(parquet.metadata)
        types: dict[str, Stored] = {
            clean_name(field.name): "empty" if field.name in empty else family(field.type)
            for field in parquet.schema_arrow
            if not SAVED_INDEX.fullmatch(field.name)
        }
        return cls(path, label, folders, parquet.metadata.num_rows, types)


def _empty_columns(metadata: pq.FileMetaData) -> set[str]:
    """Writers give a column of nulls any type, such as pandas' float."""
    groups = [metadata.row_group(place) for place in range(metadata.num_row_groups)]

    def is_empty(column: int) -> bool:
        figures = ((group.column(column).statistics, group.num_rows) for group in groups)
        return all(found is not None and found.null_count == rows for found, rows in figures)

    return {metadata.schema.column(column).path for column in range(metadata.num_columns) if is_empty(column)}


def check_alike(parts: list[Part]) -> None:
    first, settled = parts[0], dict[str, tuple[Stored, Part]]()
    for part in parts:
        if odd := {*map(str.casefold, first.types)} ^ {*map(str.casefold, part.types)}:
            raise other_columns(part.label, {name for name in {*first.types, *part.types} if name.casefold() in odd})
        for name, kind in part.types.items():
            known, other = (kind, part) if kind == "empty" else settled.setdefault(name, (kind, part))
            if kind != known:
                raise InputError(
                    f"{part.label} has {kind} values in {name!r}, and {other.folders.strip('/') or 'an earlier file'} "
                    f"has {known} values. Rewrite one of them, or narrow the source to files of one schema."
                )


def digest_of_files(fs: fsspec.AbstractFileSystem, parts: list[Part], ignored: list[str]) -> str:
    """An object store's own checksum saves a download."""

    def checksum(part: Part) -> str:
        info = fs.info(part.path)
        if tag := info.get("ETag") or info.get("md5Hash"):
            return f"{tag} {info['size']}"
        with fs.open(part.path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return digest_of([part.folders for part in parts], list(pool.map(checksum, parts)), *sorted(ignored))


def copy_files(fs: fsspec.AbstractFileSystem, parts: list[Part], folder: Folder, ignored: list[str]) -> None:
    def copy(place: int) -> None:
        with fs.open(parts[place].path, "rb") as source, folder.writing(part_name(place)) as target:
            if not ignored:
                shutil.copyfileobj(source, target, 1 << 23)
                return
            parquet = pq.ParquetFile(source)
            dropped = ignored_among(parquet.schema_arrow.names, ignored, parts[place].label)
            kept = [name for name in parquet.schema_arrow.names if name not in dropped]
            with pq.ParquetWriter(target, parquet.schema_arrow.empty_table().select(kept).schema) as writer:
                for batch in parquet.iter_batches(columns=kept):
                    writer.write_batch(batch)

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(copy, range(len(parts))))
