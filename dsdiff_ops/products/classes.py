"""The reference's labels as classes for a network to learn."""

import numpy as np

from dsdiff_ops.products.base import Context

_MOST_CLASSES = 20


def class_numbers(context: Context, rows: np.ndarray) -> np.ndarray:
    """0, 1 and so on, commonest first, and -1 where there is no label. A numeric target gives its quartile."""
    import pandas as pd

    if (target := context.schema.target) is None:
        return np.full(len(rows), -1)
    labels = context.tables["reference"].take([target], rows)[target]
    if context.schema.is_number(target):
        labels = np.ceil(4 * labels.rank(pct=True))
    counts = labels.value_counts(sort=False).sort_values(ascending=False, kind="stable")
    return pd.Index(counts[counts > 0].index[:_MOST_CLASSES].astype(object)).get_indexer(labels.astype(object))
