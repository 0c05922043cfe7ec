"""The texts of a column."""

import numpy as np

from dsdiff_ops.model import Side
from dsdiff_ops.products.base import Context


def texts_of(context: Context, side: Side, column: str, rows: np.ndarray, longest: int | None) -> list[str | None]:
    """None for an empty or a null cell. A text past `longest` characters loses its middle."""
    from dsdiff_ops.sources.types import as_text
    from dsdiff_ops.stats.text.tokens import cut

    cells = as_text(context.tables[side].cells(column, rows)).fillna("")
    return [(cut(text, longest) if longest else text) or None for text in cells]
