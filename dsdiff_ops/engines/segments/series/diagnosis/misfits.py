"""Which rows show a broken relation best."""

import numpy as np
import pandas as pd

from dsdiff_ops.engines.segments.series.diagnosis.case import Case


def fit_with_the_past(case: Case, *pair: str) -> np.ndarray:
    """Per current row, how often its two values went together, over how often chance would pair them. NaN for a gap."""
    first, second = (pd.Series(_grouped(case, name)) for name in pair)
    is_past = pd.Series(np.arange(len(first)) < len(case.before))
    together, *alone = (is_past.groupby(keys).transform("sum") for keys in ([first, second], first, second))
    return ((together + 0.5) / (alone[0] * alone[1] + 0.5)).to_numpy()[len(case.before) :]


def _grouped(case: Case, column: str) -> np.ndarray:
    """The past's rows and then the current ones: a category as it is, and a number by its decile in the past."""
    sides = case.before, case.now
    if column not in case.now.numbers:
        coded = (one.coded(column) for one in sides)
        return np.concatenate([np.array([*values, None], dtype=object)[codes] for codes, values in coded])
    cells, past = np.concatenate([one.numbers[column] for one in sides]), case.before.numbers[column]
    deciles = np.quantile(past[np.isfinite(past)], np.arange(1, 10) / 10) if np.isfinite(past).any() else []
    return np.where(np.isnan(cells), np.nan, np.searchsorted(deciles, cells))
