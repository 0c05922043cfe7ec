"""The new file. It never replaces a file, and never lies where a source would pick it up."""

import json
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import IO

import fsspec
import pandas as pd

from dsdiff_ops.errors import InputError, describe, without_secrets
from dsdiff_ops.sources.types import exportable, stored_type
from dsdiff_ops.store.folder import Folder

_FORMULA = r"^([=+\-@])"


def _json_lines(frame: pd.DataFrame, file: IO[bytes]) -> None:
    def cells(values: pd.Series) -> list[object]:
        # Not pandas' own writer, which rounds numbers to 15 digits at best.
        present = [None if absent else cell for cell, absent in zip(values.tolist(), values.isna(), strict=True)]
        return [cell and json.loads(cell) for cell in present] if stored_type(values) == "nested" else present

    for row in zip(*(cells(frame[name]) for name in frame), strict=True):
        record = dict(zip(frame.columns, row, strict=True))
        file.write(json.dumps(record, ensure_ascii=False, default=str).encode() + b"\n")


def _csv(frame: pd.DataFrame, file: IO[bytes]) -> None:
    """A spreadsheet would run a cell that starts like a formula, so such a cell gets its usual apostrophe."""
    texts = {
        name: frame[name].str.replace(_FORMULA, r"'\1", regex=True)
        for name in frame
        if stored_type(frame[name]) == "text"
    }
    header = frame.columns.str.replace(_FORMULA, r"'\1", regex=True).tolist()
    pd.DataFrame({name: texts.get(name, frame[name]) for name in frame}).to_csv(file, index=False, header=header)


_WRITERS = {".jsonl": _json_lines, ".parquet": lambda frame, file: frame.to_parquet(file, index=False), ".csv": _csv}


def _resolved(uri: str) -> tuple[fsspec.AbstractFileSystem, str]:
    fs, path = fsspec.core.url_to_fs(uri)
    return fs, str(Path(path).resolve()) if "file" in fs.protocol else path.rstrip("/")


def check_output(out: str, sources: Iterable[str]) -> None:
    """Before any model is paid for."""
    label = f"The new file {without_secrets(out)}"
    if PurePosixPath(out).suffix.lower() not in _WRITERS:
        raise InputError(f"{label} is of an unknown type. Name it .jsonl, .parquet or .csv.")
    try:
        fs, path = _resolved(out)
        if fs.exists(path):
            raise InputError(f"{label} exists already, and nothing is ever overwritten. Choose another name.")
        for other, root in map(_resolved, sources):
            if other.protocol == fs.protocol and (fnmatch(path, root) or fnmatch(path, f"{root}/*")):
                raise InputError(f"{label} would become part of a source. Put it in another folder.")
        fs.makedirs(path.rpartition("/")[0], exist_ok=True)
    except InputError:
        raise
    except (OSError, ValueError, ImportError) as error:
        raise InputError(f"{label} cannot be written ({describe(error)}). Choose another place.") from None


def write_output(out: str, frame: pd.DataFrame) -> None:
    fs, path = _resolved(out)
    parent, _, name = path.rpartition("/")
    with Folder(fs, parent).writing(name) as file:
        _WRITERS[PurePosixPath(out).suffix.lower()](exportable(frame), file)
