"""The user's sources, segments and limits, in the reference's spelling."""

from collections.abc import Iterator, Mapping
from typing import Any

from dsdiff_ops.data.schema import find_column
from dsdiff_ops.errors import InputError
from dsdiff_ops.model import Column, Condition, Schema, Watch
from dsdiff_ops.model.series import Bounds, Limit, WatchedSegment


def resolve_watch(
    schema: Schema, by: list[str] | None, segments: Mapping[str, WatchedSegment], limits: Mapping[str, Limit]
) -> Watch:
    def columns(key: str, names: Any, as_number: bool = False) -> Iterator[Column]:
        """A column that the current data lacks is a schema break, and is not watched as well."""
        for wanted in names:
            column = schema.columns[find_column(wanted, [*schema.columns], f"`{key}`", "the data")]
            if column.kind == "skip" or (column.name == schema.time and key != "limits"):
                raise InputError(f"The `{key}` column {column.name!r} is {column.left_out}. Name another one.")
            if as_number and column.kind != "number":
                raise InputError(f"`{key}` gives bounds for {column.name!r}, which holds no numbers. List its values.")
            if len(column.names) == 2 and column.left_out != "its type changed":
                yield column

    watched = {}
    for name, segment in segments.items():
        tests = [
            _conditions(column, wish)
            for wanted, wish in segment.items()
            for column in columns("watch", [wanted], isinstance(wish, Bounds))
        ]
        if tests and len(tests) == len(segment):
            watched[name] = [test for some in tests for test in some]
    bounded = {
        column.name: limit
        for wanted, limit in limits.items()
        for column in columns("limits", [wanted], (limit.min, limit.max) != (None, None))
    }
    sources = None if by is None else [column.name for column in columns("by", by)]
    return Watch(by=sources, segments=watched, limits=bounded)


def _conditions(column: Column, wish: Any) -> list[Condition]:
    if isinstance(wish, Bounds):
        ends: dict[Any, float | None] = {">": wish.above, "<=": wish.max}
        return [Condition(column=column.name, op=op, value=end) for op, end in ends.items() if end is not None]
    values = wish if isinstance(wish, list) else [wish]
    return [Condition(column=column.name, op="in", value=[*map(str, values)] if column.as_text else values)]
