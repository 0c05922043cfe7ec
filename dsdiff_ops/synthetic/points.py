"""A sample of one side's rows as one compact matrix."""

from dataclasses import dataclass

import numpy as np

from dsdiff_ops.model import Side
from dsdiff_ops.products.representation import Representation
from dsdiff_ops.stats.draws import drawn

_MOST_CELLS = 60_000_000
_CHUNK_ROWS = 10_000


@dataclass(frozen=True)
class Located:
    rows: np.ndarray  # input positions
    values: np.ndarray


def points(places: Representation, side: Side, limit: int, among: np.ndarray | None = None) -> Located:
    """`among` is a mask of the side's rows."""
    limit = min(limit, _MOST_CELLS // len(places.space.owners))
    if among is None or among.all():
        frame = places.sample(side, limit)
    else:
        frame = places.sample(side, len(among))
        frame = frame.iloc[drawn(np.flatnonzero(among[frame.index]), limit, places.context.seed)]
    chunks = [frame.iloc[at : at + _CHUNK_ROWS] for at in range(0, max(len(frame), 1), _CHUNK_ROWS)]
    return Located(frame.index.to_numpy(), np.vstack([places.points(side, one).astype(np.float32) for one in chunks]))
