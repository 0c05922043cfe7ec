"""Immutable Parquet copies of a source, stored once per digest."""

import hashlib
import json
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from dsdiff_ops.errors import DamagedRecordError, DsdiffError
from dsdiff_ops.model import Dataset
from dsdiff_ops.sources.loaded import AS_READ, Loaded
from dsdiff_ops.sources.parts import join
from dsdiff_ops.sources.types import BYTES, NESTED, TEXT, for_hashing, hashable, ignored_among, stored_type
from dsdiff_ops.stats.draws import drawn
from dsdiff_ops.store.folder import Folder, digest_of
from dsdiff_ops.store.home import snapshot_folder

DATA_FILE = "data.parquet"
_POSITION = " position"  # no column has this name, as names are trimmed
_DTYPES = {
    pa.int64(): pd.Int64Dtype(),
    pa.bool_(): pd.BooleanDtype(),
    pa.large_string(): TEXT,
    pa.string(): NESTED,
    pa.large_binary(): BYTES,
}


def _dtype(kind: pa.DataType) -> Any:
    return pd.ArrowDtype(kind) if pa.types.is_large_list(kind) else _DTYPES.get(kind)


def content_digest(frame: pd.DataFrame) -> str:
    """Depends on the names, types and values, and not on the file's format or the order of its columns."""
    digest = hashlib.sha256()
    for name in sorted(frame.columns):
        values = frame[name]
        digest.update(json.dumps([name, stored_type(values), len(values)]).encode())
        digest.update(values.isna().to_numpy().tobytes())
        digest.update(
            pd.util.hash_pandas_object(for_hashing(hashable(values).dropna()), index=False).to_numpy().tobytes()
        )
    return digest.hexdigest()[:32]


def is_stored(home: Folder, digest: str) -> bool:
    return snapshot_folder(home, digest).has("manifest.json")


def is_whole(home: Folder, digest: str) -> bool:
    """Whether its rows are still there to be read, after a prune, a bucket's own expiry or a hand."""
    folder = snapshot_folder(home, digest)
    try:
        manifest = folder.read_record("manifest.json")
    except DamagedRecordError:
        return False
    if manifest is None:
        return False
    parts = manifest.get("made_of")
    return all(is_whole(home, part) for part in parts) if parts else folder.has(_file_of(dataset_of(manifest)))


def parts_of(home: Folder, digest: str) -> list[str]:
    """The snapshots that hold a rolling reference's rows."""
    return list((snapshot_folder(home, digest).read_record("manifest.json") or {}).get("made_of", ()))


def take_snapshot(home: Folder, loaded: Loaded, source: str) -> Dataset:
    if loaded.sampled and is_stored(home, loaded.sampled.digest):
        return loaded.sampled.but(source=source)
    dataset = loaded.sampled or Dataset(rows=len(loaded.frame), digest=content_digest(loaded.frame), source=source)
    store(home, dataset, loaded)
    return dataset


def _file_of(dataset: Dataset) -> str:
    return DATA_FILE if dataset.sampled is None else f"sample-{dataset.sampled}.parquet"


def stored_at(home: Folder, dataset: Dataset) -> str:
    return f"{snapshot_folder(home, dataset.digest).uri}/{_file_of(dataset)}"


def store(home: Folder, dataset: Dataset, loaded: Loaded, **more: Any) -> None:
    frame, folder = loaded.frame, snapshot_folder(home, dataset.digest)
    if len(loaded.made_of) > 1:
        more["made_of"] = loaded.made_of
    elif not folder.has("manifest.json") or not folder.has(_file_of(dataset)):
        with folder.writing(_file_of(dataset)) as file:
            table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
            table = table if dataset.sampled is None else table.add_column(0, _POSITION, pa.array(frame.index))
            floats = [field.name for field in table.schema if pa.types.is_floating(field.type)]
            repeating = sorted({*table.schema.names} - {*floats})  # a dictionary of fractions only costs time
            pq.write_table(table, file, write_page_checksum=True, use_dictionary=repeating)
    # The manifest comes last, so a snapshot that has one is whole. Its date tells `prune` when it was last taken.
    schema = {name: stored_type(frame[name]) for name in frame.columns}
    reading = {key: getattr(loaded, key) for key in (*AS_READ, "content", "parts")}
    folder.write_record("manifest.json", dataset.model_dump() | {"schema": schema, "reading": reading} | more)


def manifest_of(home: Folder, digest: str) -> dict[str, Any]:
    if (manifest := snapshot_folder(home, digest).read_record("manifest.json")) is None:
        raise DsdiffError(
            f"The snapshot {digest} is not in the store. Run its audit again; in Python, with a `name` or DSDIFF_HOME."
        )
    return manifest


def media_parts(home: Folder, digest: str) -> list[str]:
    return list(manifest_of(home, digest).get("reading", {}).get("parts", ()))


def dataset_of(manifest: dict[str, Any]) -> Dataset:
    return Dataset(**{key: manifest[key] for key in Dataset.model_fields if key in manifest})


def read_snapshot(home: Folder, dataset: Dataset) -> pd.DataFrame:
    """All rows, or the sample of a large source. Either way the index holds their positions."""
    digest = dataset.digest
    manifest, folder = manifest_of(home, digest), snapshot_folder(home, digest)
    if "made_of" in manifest:
        parts = [dataset_of(manifest_of(home, part)) for part in manifest["made_of"]]
        return _joined(home, parts, manifest["reading"]["ignored"])[0]
    try:
        with folder.open(_file_of(dataset)) as file:
            table = pq.read_table(file, page_checksum_verification=True)
    except (pa.ArrowInvalid, OSError) as error:
        if getattr(error, "errno", None) and not isinstance(error, FileNotFoundError):
            raise  # the store's trouble, and not the file's
        folder.remove("manifest.json")  # so that it is written anew
        raise DsdiffError(f"The snapshot {digest} is damaged. Run its audit again from `prepare`.") from None
    if dataset.sampled is None:
        return table.to_pandas(types_mapper=_dtype, self_destruct=True)
    frame = table.drop_columns(_POSITION).to_pandas(types_mapper=_dtype, split_blocks=True)
    return frame.set_axis(pd.Index(table[_POSITION].to_numpy()), copy=False)


def as_source(home: Folder, digests: list[str], ignore: Collection[str] = ()) -> Loaded:
    """Snapshots, given latest first, as one table in time order. Those with other columns than the latest stay out."""
    manifests = {digest: manifest_of(home, digest) for digest in digests}
    reading, columns = (manifests[digests[0]][key] for key in ("reading", "schema"))
    ignored = {name for one in manifests.values() for name in ignored_among(one["schema"], ignore, "The reference")}
    alike = [digest for digest in reversed(manifests) if {*manifests[digest]["schema"]} ^ {*columns} <= ignored]
    frame, sampled = _joined(home, [dataset_of(manifests[digest]) for digest in alike], [*ignored])
    reading["ignored"] = sorted({*reading.get("ignored", ()), *ignored})
    left_out = len(manifests) - len(alike)
    notes = [f"{left_out} of its windows had other columns, and were left out."] * bool(left_out)
    reading["parts"] = list(dict.fromkeys(part for digest in alike for part in media_parts(home, digest)))
    reading["content"] = reading["content"] and tuple(reading["content"])
    return Loaded(frame, notes=notes, sampled=sampled, made_of=alike, **reading)


def _joined(home: Folder, datasets: list[Dataset], ignored: list[str]) -> tuple[pd.DataFrame, Dataset | None]:
    """Where some are samples, each gives the same part of its rows, so that none weighs more than it should."""
    if len(datasets) == 1:
        (only,) = datasets
        return read_snapshot(home, only).drop(columns=ignored, errors="ignore"), only if only.sampled else None
    rows, sizes = sum(one.rows for one in datasets), [one.sampled for one in datasets if one.sampled]
    part = min(max(sizes, default=rows) / rows, *((one.sampled or one.rows) / one.rows for one in datasets))
    pieces = {}
    for one in datasets:
        frame = read_snapshot(home, one).drop(columns=ignored, errors="ignore")
        pieces[one.digest] = Loaded(frame.iloc[drawn(np.arange(len(frame)), round(part * one.rows), 0)], True)
    frame = join(pieces).frame.reset_index(drop=True)
    sampled = Dataset(rows=rows, digest=digest_of(list(pieces), part), source="earlier snapshots", sampled=len(frame))
    return frame, sampled if sizes else None
