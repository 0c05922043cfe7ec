"""Read a `{model: ...}` reference, and refuse it unless it is the data that was logged."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from dsdiff_ops.errors import InputError, without_secrets
from dsdiff_ops.model import Source
from dsdiff_ops.monitor.registry import TrainingData

if TYPE_CHECKING:
    import pandas as pd

    from dsdiff_ops.sources.loaded import Loaded

_DIGESTED_ROWS = 10_000  # MLflow's digest covers these, the number of rows, and the names of the columns
_MOST_READ_AGAIN = 2_000_000


def as_logged(data: TrainingData, source: Source, login: Any, loaded: Loaded) -> str:
    """The reference in words. The digest also covers a frame's index and types, which a CSV file does not keep."""
    from mlflow.data.digest_utils import compute_pandas_digest

    from dsdiff_ops.sources.listing import file_system

    fs, root = file_system(source, login, "The reference source")
    rows = loaded.sampled.rows if loaded.sampled else len(loaded.frame)
    files = fs.find(root) or fs.glob(root)
    is_untouched = False
    with suppress(NotImplementedError, OSError):
        is_untouched = bool(files) and all(fs.modified(path).timestamp() <= data.logged_at for path in files)
    frames = _as_pandas_reads(fs, root) if rows <= _MOST_READ_AGAIN else ()
    if data.rows in (None, rows) and any(compute_pandas_digest(frame) == data.digest for frame in frames):
        is_whole = is_untouched or rows <= _DIGESTED_ROWS
        return data.words + (
            "" if is_whole else f", written again since, with its first {_DIGESTED_ROWS:,} rows as logged"
        )
    if data.rows == rows and is_untouched:
        return data.words
    cause = (
        f"it has {rows:,} rows, and {data.rows:,} were logged"
        if data.rows not in (None, rows)
        else "its digest differs"
    )
    raise InputError(
        f"{without_secrets(data.uri)} is not {data.words} as it was logged: {cause}. Restore the file, or give "
        "`reference` a copy of that data. For later versions, log the very frame that the file holds."
    )


def _as_pandas_reads(fs: Any, path: str) -> Iterator[pd.DataFrame]:
    import pandas as pd

    with suppress(ValueError, OSError):
        if ".csv" not in path.lower():
            yield pd.read_parquet(path, filesystem=fs)
            return
        for precision in (None, "round_trip"):  # of a frame that was read from the file, and of one written to it
            with fs.open(path, compression="infer") as file:
                yield pd.read_csv(file, float_precision=precision)
