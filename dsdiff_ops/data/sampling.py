"""The snapshot of a large source: a sample, a profile of all rows, and for Parquet a copy of the files."""

from contextlib import closing
from typing import Any

from dsdiff_ops.data.copies import Copier, copy_of
from dsdiff_ops.data.profile import profile, wanted_of
from dsdiff_ops.data.snapshots import read_snapshot, store
from dsdiff_ops.model import Dataset
from dsdiff_ops.sources.backends.base import Backend
from dsdiff_ops.sources.backends.parquet import ParquetCopy
from dsdiff_ops.sources.loaded import AS_READ, Loaded
from dsdiff_ops.sources.types import clean_name
from dsdiff_ops.store.folder import Folder
from dsdiff_ops.store.home import snapshot_folder

_PROFILE = "profile.json"


class Sampler(Copier):
    def sampled(self, backend: Backend, source: str) -> Loaded:
        """A source that was seen before is neither sampled nor profiled again."""
        size, folder = self.size(len(backend.schema)), snapshot_folder(self.home, digest := backend.digest())
        known = folder.read_record("manifest.json") or {}
        samples: dict[str, int] = known.get("samples", {})  # a database returns only about as many as were asked for
        dataset = Dataset(rows=backend.rows, digest=digest, source=source, sampled=samples.get(str(size)))
        if dataset.sampled and (isinstance(backend, ParquetCopy) or folder.has(_PROFILE)):
            loaded = Loaded(read_snapshot(self.home, dataset), **_as_read(known))
        else:
            loaded = backend.sample_with(size, wanted_of(backend))
            dataset = dataset.but(sampled=len(loaded.frame))
        loaded.ignored = [*map(clean_name, backend.ignored)]
        more = {
            "samples": samples | {str(size): dataset.sampled},
            "files": backend.parts if isinstance(backend, ParquetCopy) else None,
        }
        if not isinstance(backend, ParquetCopy) and not folder.has(_PROFILE):  # no step can reach this source
            folder.write_record(_PROFILE, profile(backend, loaded.frame))
        store(self.home, dataset, loaded, **more)
        loaded.sampled = dataset
        return loaded


def _as_read(manifest: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in manifest["reading"].items() if key in AS_READ}


def stored_profile(home: Folder, dataset: Dataset) -> dict[str, Any] | None:
    return snapshot_folder(home, dataset.digest).read_record(_PROFILE)


def profile_of(home: Folder, dataset: Dataset) -> dict[str, Any] | None:
    """A copy is profiled when a step first asks. None for a sample of earlier samples."""
    folder = snapshot_folder(home, dataset.digest)
    if not folder.has(_PROFILE) and (copy := copy_of(home, dataset)):
        with closing(copy):
            folder.write_record(_PROFILE, profile(copy, read_snapshot(home, dataset)))
    return folder.read_record(_PROFILE)
