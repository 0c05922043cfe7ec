"""The fields of structs as columns of their own. A snapshot keeps the structs, and the schema says where each lies."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import pandas as pd

from dsdiff_ops.data.nested import Fields, field_name, field_paths, fields_at, unpacked
from dsdiff_ops.model import Side
from dsdiff_ops.sources.types import clean_name, match_names, stored_type

Paths = dict[str, list[str | int]]  # by a field's name: its column, and the keys down to it


@dataclass(frozen=True)
class Opened:
    frame: pd.DataFrame  # with bytes and JSON unpacked, and each field beside its struct
    paths: Paths
    packed: list[str]


def with_fields(frame: pd.DataFrame, paths: Mapping[str, list[str | int]]) -> pd.DataFrame:
    """For a frame that is unpacked already."""
    by_column: dict[str, list[str]] = defaultdict(list)
    for name, path in paths.items():
        by_column[str(path[0])].append(name)
    columns: dict[str, pd.Series] = {}
    for column, cells in frame.items():
        names = by_column.get(column, [])
        fields = fields_at(cells, [paths[name][1:] for name in names]) if names else ()
        columns |= {column: cells} | dict(zip(names, fields, strict=True))
    return pd.DataFrame(columns, copy=False) if paths else frame


def open_sides(frames: Mapping[Side, pd.DataFrame], closed: Collection[str] = ()) -> dict[Side, Opened]:
    """`closed` are the columns whose cells stay as they are."""
    plain, packed, found = {}, {}, {}
    for side, frame in frames.items():
        shut = match_names(map(clean_name, closed), frame.columns).values()
        columns = {name: cells for name, cells in frame.items() if name not in shut}
        changed = {name: own for name, cells in columns.items() if (own := unpacked(cells)) is not cells}
        plain[side], packed[side] = frame.assign(**changed) if changed else frame, [*changed]
        found[side] = {
            name: field_paths(one) for name, one in (columns | changed).items() if stored_type(one) == "nested"
        }
    opened = {}
    for side, frame in plain.items():
        paths: Paths = {field_name(name, path): [name, *path] for name, own in found[side].items() for path in own}
        for theirs in (found[other] for other in frames if other != side):
            wanted = _optional_fields(frame, found[side], theirs)
            spelled = match_names(wanted, paths)
            paths |= {name: path for name, path in wanted.items() if name not in spelled}
        paths = {name: path for name, path in paths.items() if name not in frame}
        opened[side] = Opened(with_fields(frame, paths), paths, packed[side])
    return opened


def _optional_fields(frame: pd.DataFrame, own: Mapping[str, Fields], theirs: Mapping[str, Fields]) -> Paths:
    """Those of the other side whose absence from this one is a gap, and no schema break."""
    return {
        field_name(name, path): [name, *path]
        for spelling, name in match_names(theirs, frame.columns).items()
        if name in own or stored_type(frame[name]) == "empty"
        for path, is_declared in theirs[spelling].items()
        if not is_declared or not _has_parent(path, own.get(name, {}))
    }


def _has_parent(path: tuple[str | int, ...], paths: Fields) -> bool:
    """Whether this side has any struct where the field would lie. Without one, it cannot have lost the key."""
    return any(one[:-1] == path[:-1] for one in paths)


def with_column(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """Opened only if that is needed to find it."""
    return frame if match_names([clean_name(name)], frame.columns) else opened(frame)


def opened(frame: pd.DataFrame) -> pd.DataFrame:
    """For looking up a column by a name such as meta.created, before the schema is settled."""
    return open_sides({"current": frame})["current"].frame
