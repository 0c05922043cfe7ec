"""Immutable Parquet copies of a source, stored once per digest."""

import hashlib
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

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


def take_snapshot(home: Folder, frame: pd.DataFrame, source: str) -> Dataset:
    dataset = Dataset(rows=len(frame), digest=content_digest(frame), source=source)
    folder = snapshot_folder(home, dataset.digest)
    if not folder.has("manifest.json"):
        with folder.writing(DATA_FILE) as file:
            pq.write_table(pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata(), file)
        # The manifest comes last, so a snapshot that has one is whole.
        schema = {name: stored_type(frame[name]) for name in frame.columns}
        folder.write_record("manifest.json", dataset.model_dump() | {"schema": schema})
    return dataset


def read_snapshot(home: Folder, digest: str) -> pd.DataFrame:
    folder = snapshot_folder(home, digest)
    if folder.read_record("manifest.json") is None:
        raise DsdiffError(f"The snapshot {digest} is no longer in the store. Run the audit again from `prepare`.")
    with folder.open(DATA_FILE) as file:
        return pq.read_table(file).to_pandas(types_mapper=_DTYPES.get, self_destruct=True)
