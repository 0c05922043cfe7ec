"""The user's own limits. They need no past and no test."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from dsdiff_ops.engines.segments.series.cells import label_of
from dsdiff_ops.engines.segments.series.payloads import OverLimit
from dsdiff_ops.model import Condition, Finding, Value
from dsdiff_ops.model.series import Limit
from dsdiff_ops.products.base import Context

_MOST_CELLS = 60_000_000
_MOST_LISTED = 200


def broken_limits(context: Context) -> Iterator[Finding]:
    table = context.tables["current"].in_full(_MOST_CELLS) if context.watch.limits else context.tables["current"]
    for column, limit in context.watch.limits.items():
        cells = table.source_cells(Condition(column=column, op="<=", value=0))
        for bound, test in _tests(column, cells, limit):
            allowed = limit.missing if bound == "missing" else limit.tolerance
            if (share := table.share([test])) > (allowed or 0):
                figure = Value.of(column, getattr(limit, bound), "figure") if bound in ("min", "max") else None
                payload = OverLimit(bound=bound, limit=figure, now=share, usual=allowed or 0, touched=share)
                counted: dict[str, Any] = {side: own.share([test]) for side, own in context.tables.items()}
                rows = {side: own.examples([test]) for side, own in context.tables.items()}
                yield Finding(
                    payload=payload, columns=[column], where=[test], rows=rows, **counted | {"current": share}
                )


def _tests(column: str, cells: pd.Series, limit: Limit) -> Iterator[tuple[Any, Condition]]:
    if limit.missing is not None:
        yield "missing", Condition(column=column, op="missing")
    if limit.max is not None:
        yield "max", Condition(column=column, op=">", value=limit.max)
    if limit.min is not None and len(below := cells[cells < limit.min]):
        yield "min", Condition(column=column, op="<=", value=below.max())
    if limit.values is not None:
        listed, counts = {*map(label_of, limit.values)}, cells.value_counts()
        if others := [one for one in counts.index[counts > 0].tolist() if label_of(one) not in listed]:
            yield "values", Condition(column=column, op="in", value=others[:_MOST_LISTED])
