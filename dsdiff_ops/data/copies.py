"""A snapshot's copy of files that are too large to hold."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import unquote

import fsspec

from dsdiff_ops.data.snapshots import manifest_of
from dsdiff_ops.errors import InputError
from dsdiff_ops.model import Dataset
from dsdiff_ops.sources.backends.base import Backend
from dsdiff_ops.sources.backends.copying import Part, copy_files, digest_of_files
from dsdiff_ops.sources.backends.parquet import ParquetCopy, part_name
from dsdiff_ops.sources.limits import MAX_COPIED_ROWS, check_size
from dsdiff_ops.sources.types import ignored_among
from dsdiff_ops.stats.draws import sample_size
from dsdiff_ops.store.folder import Folder
from dsdiff_ops.store.home import snapshot_folder


@dataclass(frozen=True)
class Copier:
    home: Folder
    at_least: int = 0  # the most rows that a step was set to look at

    def size(self, columns: int) -> int:
        return max(sample_size(columns), self.at_least)

    @contextmanager
    def copying(
        self, fs: fsspec.AbstractFileSystem, parts: list[Part], label: str, ignore: Collection[str]
    ) -> Iterator[Backend | None]:
        """None for files that are small enough to read. A copy that never gets its manifest is removed."""
        rows, columns = sum(part.rows for part in parts), len(parts[0].types)
        check_size(label, 0, columns)
        if rows <= self.size(columns):
            yield None
            return
        if rows > MAX_COPIED_ROWS:
            raise InputError(f"{label} is past the limit of {MAX_COPIED_ROWS:,} rows. Read it through SQL or Spark.")
        keys = [unquote(name.partition("=")[0]) for name in parts[0].folders.split("/") if "=" in name]
        ignored = ignored_among([*parts[0].types, *keys], ignore, label)
        digest = digest_of_files(fs, parts, ignored)
        kept = [
            [name for name in part.folders.split("/") if unquote(name.partition("=")[0]) not in ignored]
            for part in parts
        ]
        files = [(part.rows, "/".join(folders)) for part, folders in zip(parts, kept, strict=True)]
        folder = snapshot_folder(self.home, digest)
        try:
            if not folder.has("manifest.json") or not {*map(part_name, range(len(parts)))} <= {*folder.names()}:
                copy_files(fs, parts, folder, ignored)
            with closing(ParquetCopy(folder, digest, files, label)) as copy:
                copy.ignored = ignored
                yield copy
        finally:
            with suppress(OSError):
                if not folder.has("manifest.json"):
                    folder.fs.rm(folder.path, recursive=True)


def copy_of(home: Folder, dataset: Dataset) -> ParquetCopy | None:
    """None for a snapshot that holds no more than its sample."""
    parts = manifest_of(home, dataset.digest).get("files")
    folder, label = snapshot_folder(home, dataset.digest), f"The snapshot {dataset.digest}"
    return ParquetCopy(folder, dataset.digest, parts, label) if parts else None
