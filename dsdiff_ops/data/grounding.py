"""Engines see numbers rounded, dates as years, and words among numbers as gaps. Restate their rules for the source."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from dsdiff_ops.data.conform import MOST_WORDS, is_about_words, iso, time_of_day
from dsdiff_ops.data.window import Window
from dsdiff_ops.model import Condition, Schema, Side
from dsdiff_ops.sources.types import as_text
from dsdiff_ops.stats.thresholds import roundest


def grounded(test: Condition, schema: Schema, tables: Mapping[Side, Window]) -> Condition:
    """A condition that selects the same rows of the source as this one does of what engines see."""
    column = schema.columns.get(test.column)
    if column is None or column.kind != "number" or column.property_of or test.op == "present":
        return test
    if test.op == "missing":
        return _gaps_or_words(test, tables)
    if is_about_words(test) or isinstance(test.value, str):
        return test
    seen = pd.concat([table.column(test.column) for table in tables.values()], ignore_index=True)
    dated = test.but(value="") if column.is_temporal else test
    exact = pd.concat([table.source_cells(dated) for table in tables.values()], ignore_index=True)
    if test.op in ("in", "not in"):
        # A stuck value, without the few others that round to the same.
        counts = [exact[seen == one].value_counts() for one in test.value]
        held = [one for count in counts for one in count.index[count >= count.max() / 10].tolist()]
        return test.but(
            value=[int(one) if isinstance(one, float) and one.is_integer() else one for one in held] or test.value
        )
    below, above = exact[seen <= test.value], exact[seen > test.value]
    if column.as_hours:
        return test.but(value=below.max() if len(below) else time_of_day(0))
    if column.as_date:
        return test.but(value=below.max() if len(below) else iso(pd.Timestamp(above.min()) - pd.Timedelta(days=1)))
    if (below > test.value).any() or (above <= test.value).any():
        low, high = below.max() if len(below) else above.min() - 1, above.min() if len(above) else below.max() + 1
        return test.but(value=roundest(low, high))
    return test


def _gaps_or_words(test: Condition, tables: Mapping[Side, Window]) -> Condition:
    """Whichever of the two changed more."""
    cells = [table.source_cells(test) for table in tables.values()]
    words = [
        own[own.notna() & table.column(test.column).isna()] for own, table in zip(cells, tables.values(), strict=True)
    ]
    gaps = np.ptp([own.isna().mean() for own in cells])
    if np.ptp([len(some) / len(own) for some, own in zip(words, cells, strict=True)]) <= gaps:
        return test
    return test.but(op="in", value=pd.concat(map(as_text, words)).value_counts().index[:MOST_WORDS].tolist())
