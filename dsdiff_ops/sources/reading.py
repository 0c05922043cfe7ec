"""Read a source: a DataFrame, a database's table, or files on any fsspec file system."""

from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

import narwhals as nw
import pandas as pd
import pyarrow as pa
from pyarrow.dataset import Dataset

from dsdiff_ops.errors import InputError
from dsdiff_ops.model import Source
from dsdiff_ops.sources.backends.base import Backend
from dsdiff_ops.sources.backends.live import connect, is_live
from dsdiff_ops.sources.files import Sampler, read_files
from dsdiff_ops.sources.limits import check_size, no_rows
from dsdiff_ops.sources.loaded import Loaded
from dsdiff_ops.sources.types import clean_name, from_arrow, from_frame, without


def origin(source: Source | pd.DataFrame) -> str:
    return source.dated(source.origin) if isinstance(source, Source) else "DataFrame"


def is_frame(source: Any) -> bool:
    """A table of pandas, Polars, Arrow, Ibis or Spark, and no column of one."""
    return (
        is_live(source)
        or nw.dependencies.is_into_dataframe(source)
        or nw.dependencies.is_polars_lazyframe(source)
        or _is_arrow(source)
    )


def _is_arrow(source: Any) -> bool:
    return isinstance(source, pa.RecordBatch | pa.RecordBatchReader | Dataset)


def read_source(
    source: Source | pd.DataFrame,
    side: str,
    credentials: Mapping[str, Any] | None = None,
    sampler: Sampler | None = None,
    ignore: Collection[str] = (),
) -> Loaded:
    """With a sampler, a large source is snapshotted at once, and only a sample of it is returned."""
    label = f"The {side} source ({origin(source)})"
    if isinstance(source, Source) and source.is_live and source.is_dated:
        raise InputError(f"{label} takes no `version` or `as_of`. Ask for it in a `query`, or give the table's folder.")
    if backend := connect(source, credentials or {}, label, ignore):
        loaded = _read_live(backend, label, origin(source), sampler)
    elif isinstance(source, Source):
        loaded = read_files(source, side, credentials or {}, sampler, ignore)
    elif isinstance(source, pd.DataFrame):
        loaded = from_frame(source, label)
    else:
        loaded = from_arrow(_as_arrow(source), label)
    if loaded.frame.empty:
        raise no_rows(label)
    return without(loaded, ignore, label)


def _as_arrow(frame: Any) -> pa.Table:
    if _is_arrow(frame):
        return frame.to_table() if isinstance(frame, Dataset) else pa.table(frame)
    return nw.from_native(frame).lazy().collect().to_arrow()


def _read_live(backend: Backend, label: str, source: str, sampler: Sampler | None) -> Loaded:
    with closing(backend):
        check_size(label, 0, len(backend.schema))
        if sampler and backend.rows > sampler.size(len(backend.schema)):
            return sampler.sampled(backend, source)
        check_size(label, backend.rows, len(backend.schema))
        return replace(backend.sample(backend.rows), ignored=[*map(clean_name, backend.ignored)])
