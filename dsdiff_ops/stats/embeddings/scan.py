"""A scan for small, dense groups of points, which k-means tends to split or to swallow."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

_SIZES = (0.03, 0.037, 0.045, 0.055, 0.08)  # shares of the points
_SMALLEST = 12
_STARTS = 600
_SHIFTS = 6
_EXCEEDANCES = 10
_MOST_SHUFFLES = 20_000
_CHUNK = 500


def dense_balls(points: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Balls by points, for unit vectors. Each starts at a point, and moves a few times to the mean of what it holds."""
    starts, balls = points[random.permutation(len(points))[:_STARTS]], {}
    for size in {min(max(round(share * len(points)), _SMALLEST), len(points)) for share in _SIZES}:
        centres = starts
        for _ in range(_SHIFTS + 1):
            nearness = (centres @ points.T).round(5)
            inside = nearness >= np.partition(nearness, -size, axis=1)[:, -size, None]
            centres = inside.astype(points.dtype) @ points / size
        balls.update({np.packbits(ball).tobytes(): ball for ball in inside})
    return np.array(list(balls.values()))


def level_of_each(balls: np.ndarray, current: np.ndarray, level: float, random: np.random.Generator) -> float:
    """The one-sided Fisher p-value that chance reaches, in any ball and direction, with probability `level` at most.

    The balls overlap so much that Bonferroni's correction would be far too strict, so the sides are shuffled: the
    single-step min-P procedure of Westfall and Young.
    """
    shuffles = min(round(_EXCEEDANCES / level), _MOST_SHUFFLES)
    if (rank := int(level * (shuffles + 1))) < 1:
        return level / (2 * len(balls))
    smallest = np.sort(np.concatenate([*_smallest_p_values(balls, current, shuffles, random)]))
    return float(smallest[rank - 1] * (1 - 1e-6))  # counts are discrete, and a tie must not pass


def _smallest_p_values(
    balls: np.ndarray, current: np.ndarray, shuffles: int, random: np.random.Generator
) -> Iterator[np.ndarray]:
    from scipy.stats import hypergeom

    sizes = balls.sum(axis=1)
    by_size = {size: sparse.csr_array(balls[sizes == size], dtype=np.int16) for size in np.unique(sizes)}
    tails = {}
    for size in by_size:
        chances = hypergeom.pmf(np.arange(size + 1), len(current), current.sum(), size)
        tails[size] = np.cumsum(chances), np.cumsum(chances[::-1])[::-1]
    for done in range(0, shuffles, _CHUNK):
        sides = random.permuted(np.tile(current.astype(np.int16), (min(_CHUNK, shuffles - done), 1)), axis=1).T.copy()
        counts = ((held @ sides, *tails[size]) for size, held in by_size.items())
        yield np.min([np.minimum(low[one.min(axis=0)], high[one.max(axis=0)]) for one, low, high in counts], axis=0)
