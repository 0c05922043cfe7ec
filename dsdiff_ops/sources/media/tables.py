"""Media in a table: a column of encoded bytes, of paths or of lists of numbers, or a signal across columns."""

import ast
import json
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import fsspec
import numpy as np
import pandas as pd

from dsdiff_ops.model import Modality, Source
from dsdiff_ops.sources.media import signals
from dsdiff_ops.sources.media.files import read_path
from dsdiff_ops.sources.media.items import Item, UnreadableError, kind_by_content, kind_by_name
from dsdiff_ops.sources.types import stored_type

_LOOKED_AT = 200
_FEWEST_COLUMNS = 8
_NUMBERED = re.compile(r"(\D*?)(\d+(?:\.\d+)?)(\D*)")
_NUMBERS = re.compile(r"\[[\s\[]*+(?:(?:[-+\d.eE]++|NaN|null|-?Infinity)[\s\[\]]*+,[\s\[]*+){2}")  # a JSON list's start


def kinds_in(values: pd.Series) -> Counter[Modality]:
    """The kinds of media in some cells from all over the column; none unless most of them are media."""
    present = values.dropna()
    cells = present.iloc[:: max(1, len(present) // _LOOKED_AT)] if stored_type(values) != "number" else ()
    kinds = Counter(filter(None, map(_kind, cells)))
    return kinds if 2 * kinds.total() >= len(cells) else Counter()


def _kind(cell: Any) -> Modality | None:
    cell = _unwrapped(cell)
    if isinstance(cell, list):
        return "signal" if len(cell) > 2 else None
    if isinstance(cell, bytes):
        return kind_by_content(cell)
    return ("signal" if _NUMBERS.match(cell) else kind_by_name(cell)) if isinstance(cell, str) else None


def _unwrapped(cell: Any) -> Any:
    """Hugging Face's data sets hold {"bytes": ..., "path": ...}, which a stored table has as JSON text."""
    if not isinstance(cell, str) or not cell.startswith(('{"bytes": ', '{"path": ')):
        return cell
    try:
        fields = json.loads(cell)
        return ast.literal_eval(fields["bytes"]) if fields.get("bytes") else fields.get("path")
    except (ValueError, SyntaxError):
        return None


def column_items(values: pd.Series, modality: Modality, source: Source | None, login: Mapping[str, Any]) -> list[Item]:
    def read(position: int) -> bytes:
        cell = _unwrapped(values.iat[position])
        if pd.isna(cell) is True:
            raise UnreadableError("an empty cell")
        if modality == "signal" and not (isinstance(cell, str) and kind_by_name(cell)):
            return signals.encode(cell)
        if isinstance(cell, list) or (isinstance(cell, str) and (cell.startswith("<PIL.") or _NUMBERS.match(cell))):
            raise UnreadableError("decoded already; give each file's bytes or its path")
        content = cell if isinstance(cell, bytes) else _read_named(str(cell), source, login)
        return signals.encode(signals.load_array(content)) if modality == "signal" else content

    paths = values if stored_type(values) == "text" and modality != "signal" else [None] * len(values)
    return [Item(path if isinstance(path, str) else f"row {at}", partial(read, at)) for at, path in enumerate(paths)]


def _read_named(path: str, source: Source | None, login: Mapping[str, Any]) -> bytes:
    """A relative path starts at the table's folder, or else at the working directory."""
    fs, table = fsspec.core.url_to_fs(source.uri, **login) if source else (fsspec.filesystem("file"), "")
    scheme, is_uri, _ = path.partition("://")
    # Cells are data: they must not make the audit call any address that they like.
    if is_uri and scheme not in ([fs.protocol] if isinstance(fs.protocol, str) else fs.protocol):
        raise UnreadableError("not in the same kind of store as the table")
    if is_uri and scheme.startswith("http") and path.split("/")[2] != table.split("/")[2]:
        raise UnreadableError("not on the same server as the table")
    beside = posixpath.join(table if table and fs.isdir(table) else posixpath.dirname(table), path)
    return read_path(fs, beside if not is_uri and fs.isfile(beside) else path)


def signal_columns(frame: pd.DataFrame, taken: Collection[str]) -> list[str]:
    """The largest family of numbered columns, such as t0, t1 and so on, in order; or else all numeric columns."""
    free = [name for name in frame.columns if name not in taken]
    numeric = [name for name in free if stored_type(frame[name]) in ("number", "empty")]
    families: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for name in free:
        if match := _NUMBERED.fullmatch(name):
            families[match[1], match[3]][name] = float(match[2])
    family = max(families.values(), key=len, default={})
    if len(family) >= _FEWEST_COLUMNS and 2 * len(family) >= len(numeric):
        return sorted(family, key=family.__getitem__)
    return numeric if len(numeric) >= _FEWEST_COLUMNS else []


def row_items(frame: pd.DataFrame) -> list[Item]:
    numbers = frame.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    return [Item(f"row {at}", partial(signals.encode, row)) for at, row in enumerate(numbers)]
