"""Join frames of one table."""

import json

import pandas as pd
import pyarrow as pa

from dsdiff_ops.errors import InputError, listed
from dsdiff_ops.sources.loaded import Loaded
from dsdiff_ops.sources.types import as_text, is_rounded_by_floats, match_names, stored_type, to_number, to_stored


def other_columns(label: str, names: set[str]) -> InputError:
    return InputError(
        f"{label} differs from the first file in the columns {listed(sorted(names))}. "
        "Narrow the source to files of one table."
    )


def join(parts: dict[str, Loaded]) -> Loaded:
    parts = {label: part for label, part in parts.items() if len(part.frame)} or parts
    first, *others = parts.values()
    if not others:
        return first
    pieces: dict[str, list[pd.Series]] = {name: [] for name in first.frame.columns}
    for label, part in parts.items():
        names = match_names(pieces, part.frame.columns)
        if odd := (set(pieces) - set(names)) | (set(part.frame.columns) - set(names.values())):
            raise other_columns(label, odd)
        for name, spelling in names.items():
            pieces[name].append(part.frame[spelling])
    notes = list(dict.fromkeys(note for part in parts.values() for note in part.notes))
    frame = pd.DataFrame({name: _concatenate(columns) for name, columns in pieces.items()}, copy=False)
    is_typed = all(part.typed for part in parts.values())
    return Loaded(frame, is_typed, notes, first.units, first.index_columns, categories=first.categories)


def _concatenate(pieces: list[pd.Series]) -> pd.Series:
    filled = [piece for piece in pieces if piece.notna().any()] or pieces
    if len({piece.dtype for piece in filled}) == 1:
        blank = filled[0].iloc[:0]
        return pd.concat([p if p.notna().any() else blank.reindex(p.index) for p in pieces], ignore_index=True)
    stored = {stored_type(piece) for piece in filled} - {"empty"}
    if stored <= {"number"} and not any(map(is_rounded_by_floats, filled)):  # text keeps a long integer
        return to_number(pd.concat([piece.astype("Float64") for piece in pieces], ignore_index=True))
    if stored == {"nested"}:
        return to_stored(pd.Series([cell for piece in pieces for cell in _as_objects(piece)], dtype=object))
    return pd.concat([as_text(piece) for piece in pieces], ignore_index=True)


def _as_objects(nested: pd.Series) -> list[object]:
    """Nested cells are kept as Arrow's own lists, or as JSON."""
    return [json.loads(cell) if isinstance(cell, str) else cell for cell in pa.array(nested).to_pylist()]
