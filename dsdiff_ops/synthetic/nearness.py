"""How close rows lie to the real rows, and to one another."""

from dataclasses import dataclass
from typing import Self

import numpy as np

# A near copy is far closer to one real row than to the next. A fresh row lies between several.
NEAR = (0.1, 0.3)  # its distance, as a part of that to the next; set by hand, see benchmarks.gate
_SAME = 1e-4  # in standard deviations; rounding noise stays below it


@dataclass(frozen=True)
class Nearness:
    """Per row: the nearest real row, how often it repeats, and the distances to it and to the next different one."""

    nearest: np.ndarray
    repeats: np.ndarray
    first: np.ndarray
    second: np.ndarray

    def copies(self, ratio: float = NEAR[-1]) -> np.ndarray:
        return self.first <= np.maximum(ratio * self.second, _SAME)

    def joined(self, other: Self, rows: int) -> "Nearness":
        return Nearness(*(np.concatenate([a, b])[:rows] for a, b in zip(*map(_arrays, (self, other)), strict=True)))


def _arrays(nearness: Nearness) -> list[np.ndarray]:
    return list(vars(nearness).values())


def _distinct(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first position of each distinct row, each row's place among those, and how often each occurs."""
    rows = np.ascontiguousarray(points + 0.0)  # adding zero turns -0.0 into 0.0
    keys = rows.view(np.dtype((np.void, rows.shape[1] * rows.itemsize))).ravel()
    _, first, place, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    return first, place, counts


def _neighbours(known: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The search's own distances lose their last digits, which are what tells a copy, so they are measured again."""
    from sklearn.neighbors import NearestNeighbors

    found = NearestNeighbors(n_neighbors=min(count, len(known)), algorithm="brute").fit(known)
    places = found.kneighbors(queries, return_distance=False)
    places = np.pad(places, [(0, 0), (0, count - places.shape[1])], mode="edge")
    distances = np.linalg.norm(known[places] - queries[:, None], axis=2)
    order = np.argsort(distances, axis=1, kind="stable")
    return np.take_along_axis(places, order, 1), np.take_along_axis(distances, order, 1)


def nearness(real: np.ndarray, rows: np.ndarray) -> Nearness:
    first, _, counts = _distinct(real)
    places, distances = _neighbours(real[first], rows, 2)
    return Nearness(first[places[:, 0]], counts[places[:, 0]], distances[:, 0], distances[:, 1])


def own_nearness(real: np.ndarray, chosen: np.ndarray) -> Nearness:
    """The same for real rows, each against all the others."""
    first, place, counts = _distinct(real)
    places, distances = _neighbours(real[first], real[chosen], 3)
    alone, row = (counts[place[chosen]] == 1).astype(int), np.arange(len(chosen))
    nearest = places[row, alone]
    return Nearness(first[nearest], counts[nearest] - 1 + alone, distances[row, alone], distances[row, alone + 1])


@dataclass(frozen=True)
class Variety:
    distinct: int
    singles: int
    spacing: float  # the median distance from a row to the nearest different one
    crowded: np.ndarray  # the rows, those with the most or the closest company first

    @classmethod
    def of(cls, points: np.ndarray) -> "Variety":
        first, place, counts = _distinct(points)
        gaps = _neighbours(points[first], points[first], 2)[1][:, 1]
        crowded = np.lexsort([place, gaps[place], -counts[place]])
        return cls(len(first), int((counts == 1).sum()), float(np.median(gaps)), crowded)
