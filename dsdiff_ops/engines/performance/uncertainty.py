"""Standard errors of any metric, from blocks of rows that are independent of each other."""

from collections.abc import Sequence

import numpy as np

from dsdiff_ops.engines.performance.metrics import Figures, Predicted
from dsdiff_ops.engines.performance.own_metrics import drawn

BLOCKS = 30
Z90 = 1.7  # Student's t for that many blocks
_MOST_JACKKNIFED = 10_000
_MOST_IN_A_BLOCK = 5_000
_DRAWS = 40
_MOST_DRAWN = 5_000


def blocks_of(rows: int, unit: np.ndarray | None = None, times: np.ndarray | None = None) -> np.ndarray:
    """Whole groups; or stretches of time, as rows that are near in time err alike; or else rows at random."""
    if unit is None and times is not None:
        moments, places = np.unique(np.nan_to_num(times), return_inverse=True)
        if len(moments) >= BLOCKS / 2:
            return places * min(BLOCKS, len(moments)) // len(moments)
    unit = np.arange(rows) if unit is None else np.unique(unit, return_inverse=True)[1]
    return np.random.default_rng(0).permutation(unit.max(initial=0) + 1)[unit] % BLOCKS


def _spreads(figures: list[Figures], names: Sequence[str]) -> Figures:
    table = np.array([[one[name] for name in names] for one in figures]).reshape(len(figures), len(names))
    known = [column[np.isfinite(column)] for column in table.T]
    return {name: float(own.std(ddof=1)) if len(own) > 2 else np.nan for name, own in zip(names, known, strict=True)}


def standard_errors(
    predicted: Predicted, names: Sequence[str], truth: np.ndarray, blocks: np.ndarray, weights: np.ndarray | None = None
) -> Figures:
    """The jackknife, by blocks. Of many rows, each block is enough for a figure of its own, which is quicker."""
    weights, count = np.ones(len(predicted)) if weights is None else weights, int(blocks.max(initial=0)) + 1
    if len(predicted) <= _MOST_JACKKNIFED:
        left_out = [predicted.measure(names, truth, weights * (blocks != block)) for block in range(count)]
        return {name: spread * (count - 1) / np.sqrt(count) for name, spread in _spreads(left_out, names).items()}
    parts = np.split(np.argsort(blocks.astype(np.int8), kind="stable"), np.cumsum(np.bincount(blocks))[:-1])
    parts = [rows[:: len(rows) // _MOST_IN_A_BLOCK + 1] for rows in parts]
    alone = [predicted.take(rows).measure(names, truth[rows], weights[rows]) for rows in parts]
    scale = np.sqrt(sum(map(len, parts)) / len(predicted) / count)
    return {name: spread * scale for name, spread in _spreads(alone, names).items()}


def luck_of_labels(predicted: Predicted, names: Sequence[str], expected: np.ndarray) -> Figures:
    """How far a metric strays from its estimate though every expectation is right, times the root of the rows."""
    rows, random = np.arange(0, len(predicted), len(predicted) // _MOST_DRAWN + 1), np.random.default_rng(0)
    some = predicted.take(rows)
    figures = [some.measure(names, drawn(some.task, some.scores, expected[rows], random)) for _ in range(_DRAWS)]
    return {name: spread * np.sqrt(len(rows)) for name, spread in _spreads(figures, names).items()}
