"""Rows as every distance sees them, and the blocks in which they are worked through."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

BLOCK_CELLS = 4_000_000  # the most cells in one dense block, whatever the number of rows


@dataclass(frozen=True)
class Rows:
    cells: np.ndarray  # rows by columns; see `Encoder`
    points: np.ndarray  # rows by dimensions of the L2 space
    leaves: np.ndarray  # rows by trees; nodes are numbered through the whole forest
    out_of_bag: np.ndarray  # rows by trees; a new row is out of bag in every tree
    positions: np.ndarray  # in the training data; -1 for a new row

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, which: np.ndarray | slice) -> "Rows":
        return Rows(*(array[which] for array in vars(self).values()))


def blocks(count: int, width: int, cells: int = BLOCK_CELLS) -> Iterator[slice]:
    step = max(1, cells // max(width, 1))
    return (slice(start, start + step) for start in range(0, count, step))


def at_most(limit: int, positions: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return positions if len(positions) <= limit else np.sort(random.choice(positions, limit, replace=False))
