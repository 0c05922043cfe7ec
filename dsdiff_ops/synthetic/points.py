"""A sample of one side's rows as one compact matrix."""

from dataclasses import dataclass

import numpy as np

from dsdiff_ops.model import Side
from dsdiff_ops.products.representation import Representation

_MOST_CELLS = 60_000_000
_CHUNK_ROWS = 10_000


@dataclass(frozen=True)
class Located:
    rows: np.ndarray  # input positions
    values: np.ndarray


def points(places: Representation, side: Side, limit: int) -> Located:
    frame = places.sample(side, min(limit, _MOST_CELLS // len(places.space.owners)))
    chunks = [frame.iloc[at : at + _CHUNK_ROWS] for at in range(0, len(frame), _CHUNK_ROWS)]
    return Located(frame.index.to_numpy(), np.vstack([places.points(side, one).astype(np.float32) for one in chunks]))
