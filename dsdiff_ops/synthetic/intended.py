"""Judge the rest given some columns: both sets are thinned to the mix of their values that they share."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dsdiff_ops.products.base import Context
from dsdiff_ops.synthetic.people import sets_of

_BINS = 10


def _strata(frames: Sequence[pd.DataFrame], names: Sequence[str]) -> list[np.ndarray]:
    cells = {}
    for name in names:
        if (real := frames[0][name]).dtype == float and real.nunique() > _BINS:
            values = pd.concat([frame[name] for frame in frames], ignore_index=True)
            cells[name] = pd.qcut(values, _BINS, labels=False, duplicates="drop")
        else:
            cells[name] = pd.Series(np.concatenate([frame[name].astype(object) for frame in frames]))
    codes = pd.DataFrame(cells).groupby([*names], dropna=False, sort=False).ngroup().to_numpy()
    return np.split(codes, np.cumsum([len(frame) for frame in frames])[:-1])


def matched(frames: Sequence[pd.DataFrame], names: Sequence[str], seed: int) -> list[np.ndarray]:
    """Masks of the real rows, the synthetic ones and any further real set.

    No row is repeated, so the tests stay exact. Rows with a value that no real row has are kept, to be found out.
    """
    strata, random = _strata(frames, names), np.random.default_rng(seed)
    size = max(own.max(initial=0) for own in strata) + 1
    real, synthetic = (np.bincount(own, minlength=size) / len(own) for own in strata[:2])
    shared, masks = np.where(real > 0, np.minimum(real, synthetic), synthetic), []
    for own in strata:
        order = random.permutation(len(own))
        place = pd.Series(own[order]).groupby(own[order]).cumcount().to_numpy()[np.argsort(order)]
        masks.append(place < np.round(shared * len(own))[own])
    return masks


def judged_rows(context: Context) -> list[np.ndarray]:
    """Per row of the real set, the synthetic one and the holdout: whether it is in the mix that is compared."""
    tables = [own.tables[side] for own, side in sets_of(context)]
    if not (names := context.rules.intended):
        return [np.ones(table.rows, dtype=bool) for table in tables]
    return matched([table.take(names, table.held) for table in tables], names, context.seed)
