"""A snapshot's copy of files that are too large to hold."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from dsdiff_ops.data.snapshots import manifest_of
from dsdiff_ops.errors import InputError
from dsdiff_ops.model import Dataset
from dsdiff_ops.sources.backends.base import Backend
from dsdiff_ops.sources.backends.copying import checksums, copy_files, write_tables
from dsdiff_ops.sources.backends.parquet import ParquetCopy, part_name
from dsdiff_ops.sources.found import Found
from dsdiff_ops.sources.limits import MAX_COPIED_ROWS
from dsdiff_ops.sources.loaded import AS_READ, Loaded
from dsdiff_ops.sources.parquet_files import open_parquet
from dsdiff_ops.sources.pieces import tables_of
from dsdiff_ops.stats.draws import sample_size
from dsdiff_ops.store.folder import Folder, digest_of
from dsdiff_ops.store.home import snapshot_folder

Parts = list[tuple[int, Any]]
_FEW_FILES, _SMALL_FILE_ROWS = 20, 20_000  # many small files cost more to open than to rewrite


@dataclass(frozen=True)
class Copier:
    home: Folder
    at_least: int = 0  # the most rows that a step was set to look at

    def size(self, columns: int) -> int:
        return max(sample_size(columns), self.at_least)

    @contextmanager
    def copying(self, found: Found, schema: pa.Schema, ignored: list[str], label: str) -> Iterator[Backend | pa.Table]:
        """The rows themselves, if few are left once a table's deleted ones are gone."""
        rows = sum(piece.rows for piece in found.pieces)
        if rows > MAX_COPIED_ROWS:
            raise InputError(f"{label} is past the limit of {MAX_COPIED_ROWS:,} rows. Read it through SQL or Spark.")
        if found.files:
            with self._stored(*_of_parquet(found, schema, ignored, rows), ignored, label) as copy:
                yield copy
            return
        with tempfile.TemporaryFile() as file:
            rows = write_tables(tables_of(found.pieces, schema), schema, file)
            if rows <= self.size(len(schema)):
                yield open_parquet(file).read()
                return

            def write(folder: Folder) -> None:
                file.seek(0)
                with folder.writing(part_name(0)) as target:
                    shutil.copyfileobj(file, target, 1 << 23)

            file.seek(0)
            digest = digest_of(hashlib.file_digest(file, "sha256").hexdigest(), *sorted(ignored))
            with self._stored(digest, [(rows, "")], write, ignored, label) as copy:
                yield copy

    @contextmanager
    def _stored(
        self, digest: str, parts: Parts, write: Callable[[Folder], None], ignored: list[str], label: str
    ) -> Iterator[Backend]:
        """A copy that never gets its manifest is removed."""
        folder = snapshot_folder(self.home, digest)
        try:
            if not folder.has("manifest.json") or not {*map(part_name, range(len(parts)))} <= {*folder.names()}:
                write(folder)
            with closing(ParquetCopy(folder, digest, parts, label)) as copy:
                copy.ignored = ignored
                yield copy
        finally:
            with suppress(OSError):
                if not folder.has("manifest.json"):
                    folder.fs.rm(folder.path, recursive=True)

    def record_reading(self, loaded: Loaded) -> None:
        """What the copy cannot tell of its source, for the runs that take it as their reference."""
        assert loaded.sampled
        manifest = manifest_of(self.home, digest := loaded.sampled.digest)
        manifest["reading"] |= {key: getattr(loaded, key) for key in AS_READ}
        snapshot_folder(self.home, digest).write_record("manifest.json", manifest)


def _of_parquet(
    found: Found, schema: pa.Schema, ignored: list[str], rows: int
) -> tuple[str, Parts, Callable[[Folder], None]]:
    """Its digest needs no row to be read, so a source that was seen before costs little."""
    files = [file for file, _ in found.files]
    cells = [{name: cell.as_py() for name, cell in own.items()} or "" for _, own in found.files]
    is_small = len(files) > _FEW_FILES and rows < _SMALL_FILE_ROWS * len(files)
    is_rewritten = is_small or bool(ignored)
    digest = digest_of(cells, checksums(found.fs, files), *sorted(ignored), *["rewritten"] * is_rewritten)

    def rewrite(folder: Folder) -> None:
        with folder.writing(part_name(0)) as target:
            write_tables(tables_of(found.pieces, schema), schema, target)

    if is_rewritten:
        return digest, [(rows, "")], rewrite
    parts = [(piece.rows, own) for piece, own in zip(found.pieces, cells, strict=True)]
    return digest, parts, lambda folder: copy_files(found.fs, files, folder)


def copy_of(home: Folder, dataset: Dataset) -> ParquetCopy | None:
    """None for a snapshot that holds no more than its sample."""
    parts = manifest_of(home, dataset.digest).get("files")
    folder, label = snapshot_folder(home, dataset.digest), f"The snapshot {dataset.digest}"
    return ParquetCopy(folder, dataset.digest, parts, label) if parts else None
