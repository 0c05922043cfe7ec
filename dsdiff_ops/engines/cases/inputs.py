"""The rows and the forest that the engine works with, bounded so that any table takes about the same time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from dsdiff_ops.engines.cases.forest.encoding import Encoder
from dsdiff_ops.stats.draws import rows_within
from dsdiff_ops.stats.threads import usable_cores

_MOST_CELLS = 500_000  # per side
_FEWEST_SAMPLED = 500
_MOST_DRAWN = 5_000  # rows for one tree
_DEEPEST = 16  # on sparse columns a tree otherwise peels off a few rows at a time, for hundreds of levels


def row_limit(sample_rows: int, columns: int) -> int:
    return rows_within(_MOST_CELLS, columns, _FEWEST_SAMPLED, sample_rows)


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One frame, whose index still holds each side's input positions."""
    return pd.DataFrame(
        {name: _stacked_column([frame[name] for frame in frames]) for name in frames[0]},
        index=np.concatenate([frame.index for frame in frames]),
    )


def _stacked_column(parts: list[pd.Series]) -> np.ndarray | pd.Categorical:
    if parts[0].dtype != float:
        codes, levels = pd.factorize(np.concatenate([part.to_numpy(dtype=object) for part in parts]))
        return pd.Categorical.from_codes(codes, pd.Index(levels, dtype=object))
    # Trees read float32 and skip steps under 1e-7, so a large offset or a tiny unit would hide a column.
    numbers = np.concatenate(parts)
    distinct = np.unique(numbers[np.isfinite(numbers)])
    if len(distinct) < 2:
        return numbers
    low, middle, high = np.quantile(distinct, [0.25, 0.5, 0.75])
    return (numbers - middle) / (high - low)


def forest_for(frame: pd.DataFrame, smallest_leaf: int, trees: int, seed: int) -> RandomForestClassifier:
    """Twice the usual columns per split: a change sits in few columns, and most splits should get to see one."""
    width = sum(Encoder(frame).forest_widths)
    tried = int(np.clip(2 * np.sqrt(width), 1, max(width // 2, 1)))
    drawn = min(1.0, _MOST_DRAWN / len(frame))  # leaves shrink with it, and so hold as many of all rows
    return RandomForestClassifier(
        trees,
        max_depth=_DEEPEST,
        max_features=tried,
        max_samples=drawn if drawn < 1 else None,
        min_samples_leaf=max(round(drawn * smallest_leaf), 1),
        n_jobs=usable_cores(),
        random_state=seed % 2**32,
    )
