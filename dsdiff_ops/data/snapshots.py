"""Immutable Parquet copies of a source, stored once per digest."""

import hashlib
import json
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from dsdiff_ops.data.loaded import Loaded
from dsdiff_ops.data.sources import join
from dsdiff_ops.data.types import BYTES, NESTED, TEXT, stored_type
from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.model import Dataset
from dsdiff_ops.store.folder import Folder
from dsdiff_ops.store.home import snapshot_folder

DATA_FILE = "data.parquet"
_DTYPES = {
    pa.int64(): pd.Int64Dtype(),
    pa.bool_(): pd.BooleanDtype(),
    pa.large_string(): TEXT,
    pa.string(): NESTED,
    pa.large_binary(): BYTES,
}


def content_digest(frame: pd.DataFrame) -> str:
    """Depends on the names, types and values, and not on the file's format or the order of its columns."""
    digest = hashlib.sha256()
    for name in sorted(frame.columns):
        values = frame[name]
        digest.update(json.dumps([name, stored_type(values), len(values)]).encode())
        digest.update(values.isna().to_numpy().tobytes())
        digest.update(pd.util.hash_pandas_object(values.dropna(), index=False).to_numpy().tobytes())
    return digest.hexdigest()[:32]


def take_snapshot(home: Folder, loaded: Loaded, source: str) -> Dataset:
    frame = loaded.frame
    dataset = Dataset(rows=len(frame), digest=content_digest(frame), source=source)
    folder = snapshot_folder(home, dataset.digest)
    if not folder.has("manifest.json") or not folder.has(DATA_FILE):
        with folder.writing(DATA_FILE) as file:
            table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
            pq.write_table(table, file, write_page_checksum=True)
    # The manifest comes last, so a snapshot that has one is whole. Its date tells `prune` when it was last taken.
    schema = {name: stored_type(frame[name]) for name in frame.columns}
    reading = {key: getattr(loaded, key) for key in ("typed", "units", "index_columns", "content", "parts")}
    folder.write_record("manifest.json", dataset.model_dump() | {"schema": schema, "reading": reading})
    return dataset


def _manifest(home: Folder, digest: str) -> dict[str, Any]:
    if (manifest := snapshot_folder(home, digest).read_record("manifest.json")) is None:
        raise DsdiffError(f"The snapshot {digest} is no longer in the store. Run its audit again from `prepare`.")
    return manifest


def media_parts(home: Folder, digest: str) -> list[str]:
    return list(_manifest(home, digest).get("reading", {}).get("parts", ()))


def read_snapshot(home: Folder, digest: str) -> pd.DataFrame:
    _manifest(home, digest)
    folder = snapshot_folder(home, digest)
    try:
        with folder.open(DATA_FILE) as file:
            table = pq.read_table(file, page_checksum_verification=True)
    except (pa.ArrowInvalid, OSError) as error:
        if getattr(error, "errno", None) and not isinstance(error, FileNotFoundError):
            raise  # the store's trouble, and not the file's
        folder.remove("manifest.json")  # so that it is written anew
        raise DsdiffError(f"The snapshot {digest} is damaged. Run its audit again from `prepare`.") from None
    return table.to_pandas(types_mapper=_DTYPES.get, self_destruct=True)


def as_source(home: Folder, digests: list[str]) -> Loaded:
    """Snapshots, given latest first, as one table in time order. Those with other columns than the latest stay out."""
    manifests = {digest: _manifest(home, digest) for digest in digests}
    reading, columns = (manifests[digests[0]][key] for key in ("reading", "schema"))
    alike = [digest for digest in reversed(manifests) if {*manifests[digest]["schema"]} == {*columns}]
    frame = join({digest: Loaded(read_snapshot(home, digest), True) for digest in alike}).frame
    left_out = len(manifests) - len(alike)
    notes = [f"{left_out} of its windows had other columns, and were left out."] * bool(left_out)
    reading["parts"] = list(dict.fromkeys(part for digest in alike for part in media_parts(home, digest)))
    return Loaded(frame, notes=notes, **reading | {"content": reading["content"] and tuple(reading["content"])})
