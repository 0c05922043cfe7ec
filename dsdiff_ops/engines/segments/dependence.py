"""Rows are rarely independent: groups, copies, and order in time."""

import numpy as np
import pandas as pd

from dsdiff_ops.products.coding import Coding, Frames

_STRONG_DEPENDENCE = 0.5  # at this autocorrelation, a mean's variance is threefold


def group_units(frames: Frames, group: str | None) -> np.ndarray:
    """Per row, a number that rows of one group share. A row without a group stands alone."""
    own = np.arange(sum(map(len, frames)))
    if group is None:
        return own
    groups = pd.factorize(np.concatenate([frame[group].astype(object) for frame in frames]))[0]
    return np.unique(np.where(groups < 0, -1 - own, groups), return_inverse=True)[1]


def ordered_column(coding: Coding) -> str | None:
    """The column in which neighbouring reference rows are most alike, if they are much more so than chance."""
    sample, likeness = coding.sample, {}
    codes = sample.codes[~sample.current]
    for column in sample.columns if len(codes) >= 50 else ():
        values = codes[:, column]
        shares = np.bincount(values) / len(values)
        if (1 - shares.max()) * len(values) < 20:
            continue
        if sample.axes[column].ordered:
            likeness[coding.names[column]] = np.corrcoef(values[1:], values[:-1])[0, 1]
        else:
            likeness[coding.names[column]] = 1 - np.mean(values[1:] != values[:-1]) / (1 - shares @ shares)
    name = max(likeness, key=likeness.__getitem__, default=None)
    return name if name is not None and likeness[name] > _STRONG_DEPENDENCE else None
