"""A table's vector columns as embeddings."""

from collections.abc import Mapping, Sequence

import numpy as np

from dsdiff_ops.model import SIDES, Side
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.content.base import Embedded, drawn_rows

MOST_ROWS = 4_000  # of a side


def table_vectors(
    context: Context, columns: Sequence[str], rows: Mapping[Side, np.ndarray] | None = None
) -> dict[Side, Embedded] | None:
    """Side by side and of equal weight, for the rows that have them all. None if a side has no such row.

    They are centred on the reference's mean, as what all vectors share would make every cosine nearly 1.
    """
    from dsdiff_ops.data.nested import dimensions

    rows = rows or {side: drawn_rows(context, side, MOST_ROWS) for side in SIDES}
    blocks: dict[Side, list[np.ndarray]] = {side: [] for side in SIDES}
    for column in columns:
        size = dimensions(context.tables["reference"].cells(column, rows["reference"]))
        own = {side: context.tables[side].vectors(column, rows[side], size) for side in SIDES}
        if not size or not (is_whole := np.isfinite(own["reference"]).all(axis=1)).any():
            return None
        for side in SIDES:
            centred = own[side] - own["reference"][is_whole].mean(axis=0)
            with np.errstate(invalid="ignore", over="ignore"):
                blocks[side].append(centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-12))
    if not columns:
        return None
    found = {}
    for side in SIDES:
        known = np.isfinite(vectors := np.hstack(blocks[side]) / np.float32(np.sqrt(len(columns)))).all(axis=1)
        found[side] = Embedded(rows[side][known], vectors[known], MOST_ROWS)
    return found if all(len(one.rows) for one in found.values()) else None
