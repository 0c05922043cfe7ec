"""The fields of structs as columns of their own. A snapshot keeps the structs, and the schema says where each lies."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import pandas as pd

from dsdiff_ops.data.nested import field_name, field_paths, fields_at, unpacked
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
    """A key that is optional on one side is a column on both, so that its absence is a gap and no schema break."""
    plain, found = {}, {}
    for side, frame in frames.items():
        shut = match_names(map(clean_name, closed), frame.columns).values()
        plain[side] = {
            name: own for name in frame if name not in shut and (own := unpacked(cells := frame[name])) is not cells
        }
        nested = {name: plain[side].get(name, frame[name]) for name in frame if name not in shut}
        found[side] = {name: field_paths(cells) for name, cells in nested.items() if stored_type(cells) == "nested"}
    opened = {}
    for side, frame in frames.items():
        paths: Paths = {field_name(name, path): [name, *path] for name, own in found[side].items() for path in own}
        for other in (other for other in frames if other != side):
            for theirs, name in match_names(found[other], frame.columns).items():
                is_empty = stored_type(frame[name]) == "empty"
                wanted = {
                    field_name(name, path): [name, *path]
                    for path, is_declared in found[other][theirs].items()
                    if is_empty
                    or (name in found[side] and (not is_declared or not _has_parent(path, found[side][name])))
                }
                spelled = match_names(wanted, paths)
                paths |= {field: path for field, path in wanted.items() if field not in spelled}
        paths = {name: path for name, path in paths.items() if name not in frame}
        opened[side] = Opened(
            with_fields(frame.assign(**plain[side]) if plain[side] else frame, paths), paths, [*plain[side]]
        )
    return opened


def _has_parent(path: tuple[str | int, ...], paths: Collection[tuple[str | int, ...]]) -> bool:
    """Whether this side has any struct where the field would lie. Without one, it cannot have lost the key."""
    return any(one[:-1] == path[:-1] for one in paths)


def with_column(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """Opened only if that is needed to find it."""
    return frame if match_names([clean_name(name)], frame.columns) else opened(frame)


def opened(frame: pd.DataFrame) -> pd.DataFrame:
    """For looking up a column by a name such as meta.created, before the schema is settled."""
    return open_sides({"current": frame})["current"].frame
