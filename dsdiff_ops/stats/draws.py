"""How many of a large table's rows the engines see, and which."""

import numpy as np

_CELLS = 20_000_000
_FEWEST_ROWS, _MOST_ROWS = 20_000, 100_000


def rows_within(cells: int, columns: int, fewest: int, most: int) -> int:
    return min(max(cells // max(columns, 1), fewest), most)


def sample_size(columns: int) -> int:
    return rows_within(_CELLS, columns, _FEWEST_ROWS, _MOST_ROWS)


def drawn(positions: np.ndarray, limit: int, seed: int) -> np.ndarray:
    if len(positions) <= limit:
        return positions
    return np.sort(np.random.default_rng(seed).choice(positions, limit, replace=False))


def kept_positions(rows: int, size: int) -> np.ndarray:
    """The same for every seed, so that one stored sample serves all audits."""
    return np.arange(rows) if rows <= size else np.sort(np.random.default_rng(0).choice(rows, size, replace=False))
