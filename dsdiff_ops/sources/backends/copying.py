"""Put large files into a snapshot: Parquet byte for byte, and all else rewritten as one Parquet file."""

import hashlib
import shutil
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import IO

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq

from dsdiff_ops.errors import InputError
from dsdiff_ops.model import Stored
from dsdiff_ops.sources.backends.base import family
from dsdiff_ops.sources.backends.parquet import part_name
from dsdiff_ops.sources.listing import File
from dsdiff_ops.sources.pieces import Piece, in_runs
from dsdiff_ops.sources.types import SAVED_INDEX, clean_name
from dsdiff_ops.store.folder import Folder

_AT_ONCE = 4
_GROUP_CELLS = 2_000_000


def check_alike(pieces: Sequence[Piece]) -> None:
    """Files that have types of their own must agree on them."""
    settled, last = dict[str, tuple[Stored, Piece]](), None
    for piece in pieces:
        if last is not None and piece.schema.equals(last):
            continue
        last = piece.schema
        for one in (one for one in last if not SAVED_INDEX.fullmatch(one.name)):
            name, kind = clean_name(one.name), family(one.type)
            known, other = (kind, piece) if kind == "empty" else settled.setdefault(name, (kind, piece))
            if kind != known:
                raise InputError(
                    f"{piece.label} has {kind} values in {name!r}, and {other.label.rpartition(' file ')[2]} has "
                    f"{known} values. Rewrite one of them, or narrow the source to files of one schema."
                )


def checksums(fs: fsspec.AbstractFileSystem, files: Sequence[File]) -> list[str]:
    """An object store's own checksum saves a download."""

    def checksum(file: File) -> str:
        info = fs.info(file.path)
        if tag := info.get("ETag") or info.get("md5Hash"):
            return f"{tag} {info['size']}"
        with fs.open(file.path, "rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(checksum, files))


def copy_files(fs: fsspec.AbstractFileSystem, files: Sequence[File], folder: Folder) -> None:
    def copy(place: int) -> None:
        with fs.open(files[place].path, "rb") as source, folder.writing(part_name(place)) as target:
            shutil.copyfileobj(source, target, 1 << 23)

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(copy, range(len(files))))


def write_tables(tables: Iterable[pa.Table], schema: pa.Schema, file: IO[bytes]) -> int:
    """Return the number of rows."""
    rows, repeating = 0, [one.name for one in schema if not pa.types.is_floating(one.type)]
    with pq.ParquetWriter(file, schema, use_dictionary=repeating, write_page_checksum=True) as writer:
        for table in in_runs(tables, max(_GROUP_CELLS, 2_000 * len(schema))):
            writer.write_table(table)
            rows += len(table)
    return rows
