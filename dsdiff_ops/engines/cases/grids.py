"""Tables of real rows, with their cells as they arrived."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from dsdiff_ops.model import Grid, Side
from dsdiff_ops.products.base import Context

_SHOWN_COLUMNS = 24


class Shown(NamedTuple):
    role: str
    side: Side
    position: int
    marked: Sequence[str] = ()


def grid(context: Context, title: str, caption: str, rows: Sequence[Shown], first: Sequence[str]) -> Grid:
    """The id column leads, then `first`, then the other columns as far as they fit."""
    schema = context.schema
    others = [name for name in schema.columns if name in schema.compared]
    columns = list(dict.fromkeys([*([schema.id] if schema.id else []), *first, *others]))
    if (hidden := len(columns) - _SHOWN_COLUMNS) > 0:
        columns, caption = columns[:_SHOWN_COLUMNS], f"{caption} {hidden:,} more columns are not shown."
    cells: list[list[Any]] = [
        [
            context.terms.of(row.side),
            row.role,
            row.position,
            *context.tables[row.side].shown(columns, [row.position])[0],
        ]
        for row in rows
    ]
    marked = [(line, 3 + at) for line, row in enumerate(rows) for at, name in enumerate(columns) if name in row.marked]
    return Grid(
        title=title,
        caption=caption,
        columns=["side", "case", "row", *columns],
        rows=cells,
        marked=marked,
        sources=[(row.side, row.position) for row in rows],
    )
