"""Labels that arrive apart from the rows. They lie beside a snapshot, which so keeps its digest as they come in."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from dsdiff_ops.data.snapshots import dataset_of, manifest_of, read_snapshot, take_snapshot
from dsdiff_ops.errors import InputError, listed, suggestion
from dsdiff_ops.sources.dates import looks_like_dates, to_instants
from dsdiff_ops.sources.loaded import Loaded
from dsdiff_ops.sources.types import as_text, clean_name, match_names, stored_type, to_stored
from dsdiff_ops.store.folder import Folder

_COLUMN = "label"


@dataclass(frozen=True)
class LabelTable:
    keys: pd.DataFrame
    labels: pd.Series

    @classmethod
    def of(cls, frame: pd.DataFrame, keys: Sequence[str], target: str | None, place: str) -> "LabelTable":
        own = _spelled(keys, frame, place)
        others = [name for name in frame.columns if name not in own]
        named = [*match_names([clean_name(target)], others).values()] if target else others
        if len(named) != 1:
            cause = f"has no column {target!r}" if target else "does not show which column is the label"
            raise InputError(f"{place} {cause}. Set `target` to the label, among {listed(others)}.")
        frame = frame.dropna(subset=[*own, *named])
        if (repeats := frame.duplicated(own)).any():
            first = ", ".join(as_text(frame.loc[repeats, name]).iloc[0] for name in own)
            raise InputError(
                f"{place} repeats {repeats.sum():,} of its keys, such as {first!r}, so it is not clear which label "
                "holds. Keep one row per key, or add a column to `labels.key`."
            )
        return cls(frame[own], frame[named[0]].reset_index(drop=True))

    def looked_up(self, frame: pd.DataFrame, keys: Sequence[str], place: str) -> pd.Series:
        """A label for each of these rows, where one has arrived."""
        pairs = [
            _alike(frame[own], self.keys[theirs])
            for own, theirs in zip(_spelled(keys, frame, place), self.keys.columns, strict=True)
        ]
        wanted, known = (
            pd.MultiIndex.from_arrays(side) if len(side) > 1 else pd.Index(side[0]) for side in zip(*pairs, strict=True)
        )
        if not known.is_unique:
            raise InputError("The labels spell one key in two ways. Keep one row per key.")
        return pd.Series(self.labels.array.take(known.get_indexer(wanted), allow_fill=True), frame.index)


def _spelled(keys: Sequence[str], frame: pd.DataFrame, place: str) -> list[str]:
    found = match_names(map(clean_name, keys), frame.columns)
    for key in (key for key in map(clean_name, keys) if key not in found):
        raise InputError(f"{place} has no column {key!r}, which `labels.key` names. {suggestion(key, frame.columns)}")
    return [found[clean_name(key)] for key in keys]


def _alike(own: pd.Series, theirs: pd.Series) -> tuple[pd.Series, pd.Series]:
    """One file may hold a key as a number or a date, and the other as text."""
    sides = own, theirs
    if all(stored_type(one) == "timestamp" or (stored_type(one) == "text" and looks_like_dates(one)) for one in sides):
        return to_instants(own, "The key", None), to_instants(theirs, "The key of the labels", None)
    return sides if own.dtype == theirs.dtype == "Int64" else (as_text(own), as_text(theirs))


def with_own(late: pd.Series, frame: pd.DataFrame, target: str) -> tuple[str, pd.Series]:
    """The target as the frame spells it, and the late labels, with the frame's own where none has arrived."""
    name = match_names([clean_name(target)], frame.columns).get(clean_name(target), clean_name(target))
    if name not in frame or (own := frame[name]).isna().all():
        return name, late
    if late.isna().all() or late.dtype == own.dtype:
        return name, late.fillna(own) if late.dtype == own.dtype else own
    if "text" in (types := {stored_type(late), stored_type(own)}):
        return name, as_text(late).fillna(as_text(own))
    both = late.astype("Float64").fillna(own.astype("Float64"))
    return name, to_stored(both if types <= {"number", "boolean"} else late)


def store_labels(home: Folder, labels: pd.Series) -> str:
    return take_snapshot(home, Loaded(labels.reset_index(drop=True).to_frame(_COLUMN), True), "labels").digest


def stored_labels(home: Folder, digest: str) -> pd.Series:
    return read_snapshot(home, dataset_of(manifest_of(home, digest)))[_COLUMN]
