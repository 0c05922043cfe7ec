"""Categories whose values take each other's place in the ordinary course of things, as an app's versions do."""

import numpy as np
import pandas as pd

from dsdiff_ops.engines.segments.series.history import History

_PEAK = 0.1  # of the rows
_FACTOR = 3


def turns_over(history: History, column: str) -> bool:
    """Whether one value gradually came and another gradually went. A rename is sudden, and a lost feed has no heir."""
    blocks = (one.blocks["share"] for one in history.summaries if "share" in one.blocks)
    shares = pd.DataFrame(
        {label: share for (own, label), share in zip(block.keys, block.figures[2, 0], strict=True) if own == column}
        for block in blocks
    ).fillna(0)
    large = [own.to_numpy() for _, own in shares.items() if own.max() >= _PEAK]
    return any(map(_came, large)) and any(_came(own[::-1]) for own in large)


def _came(shares: np.ndarray) -> bool:
    """From under a third of its peak, in three steps or more, with hardly a step back, unlike the wind."""
    peak = int(shares.argmax())
    if not len(low := np.flatnonzero(shares[:peak] < shares[peak] / _FACTOR)):
        return False
    earlier = shares[: low[-1] + 1]
    if (np.maximum.accumulate(earlier) - earlier).max() > shares[peak] / 15:
        return False
    steps = np.diff(shares[max(low[-1] - 2, 0) : peak + 1])
    return bool(len(steps) >= 3 and steps.max() < 0.6 * steps.sum() and steps.sum() > 0.6 * np.abs(steps).sum())
