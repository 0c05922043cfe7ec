"""A run's reference, with the weights that make it resemble the current data."""

import pandas as pd

from dsdiff_ops.errors import InputError
from dsdiff_ops.products.reweighting import weighted_reference
from dsdiff_ops.runner.run import Run

WEIGHT = "dsdiff_weight"


def weighted_rows(run: Run) -> tuple[pd.DataFrame, str]:
    """With a sentence on how far the weights go."""
    if (plan := run.plan()).reference.absent:
        raise InputError(f"The run {run.identity} had no reference yet. Name a later one.")
    try:
        rows, ratio, unfamiliar = weighted_reference(run.context(plan))
    finally:
        run.release_tables()
    remark = (
        f"{len(rows):,} reference rows, which with their weights are worth {ratio.effective_share * len(rows):,.0f}. "
        f"{unfamiliar:.0%} of the current rows are unlike any of them, and no weight makes up for those."
    )
    return rows.assign(**{WEIGHT: ratio.weights}), remark
