"""Join the files of one table."""

from urllib.parse import unquote

import pandas as pd

from dsdiff_ops.errors import InputError, listed
from dsdiff_ops.model import ReadOptions
from dsdiff_ops.sources.loaded import Loaded
from dsdiff_ops.sources.numbers import infer_types
from dsdiff_ops.sources.types import TEXT, as_text, match_names, stored_type, to_number


def add_partition_columns(part: Loaded, folders: str, label: str) -> None:
    """A partitioned table keeps some columns only in its folder names, as region=north."""
    for folder in folders.split("/"):
        name, _, value = map(unquote, folder.partition("="))
        if value and name not in part.frame:
            cell = None if value == "__HIVE_DEFAULT_PARTITION__" else value
            text = {name: pd.Series(cell, index=part.frame.index, dtype=TEXT)}
            part.frame[name] = infer_types(text, label, ReadOptions(decimal="."), ",").frame[name]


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
            if len(units := {first.units.get(name), part.units.get(spelling)} - {None}) > 1:
                raise InputError(
                    f"{label} and the first file give {name!r} in {listed(sorted(map(str, units)))}. Use one unit."
                )
            pieces[name].append(part.frame[spelling])
    notes = list(dict.fromkeys(note for part in parts.values() for note in part.notes))
    frame = pd.DataFrame({name: _concatenate(columns) for name, columns in pieces.items()}, copy=False)
    return Loaded(frame, all(part.typed for part in parts.values()), notes, first.units, first.index_columns)


def _concatenate(pieces: list[pd.Series]) -> pd.Series:
    filled = [piece for piece in pieces if piece.notna().any()] or pieces
    if len({piece.dtype for piece in filled}) == 1:
        blank = filled[0].iloc[:0]
        return pd.concat([p if p.notna().any() else blank.reindex(p.index) for p in pieces], ignore_index=True)
    if {stored_type(piece) for piece in filled} <= {"number", "empty"}:
        return to_number(pd.concat([piece.astype("Float64") for piece in pieces], ignore_index=True))
    return pd.concat([as_text(piece) for piece in pieces], ignore_index=True)
