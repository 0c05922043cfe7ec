"""Each row's best match among those of other people: by distance, or by the rare values that they share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_PAIRS_AT_ONCE = 2_000_000
_TREES = 3
_COMPARED_CELLS = 150_000_000
_FEWEST_ORDERS, _MOST_ORDERS = 32, 200
_SAME = 1e-3  # in standard deviations; rounding noise stays below it


@dataclass(frozen=True)
class Matches:
    """Per query. The strength is the same from either end, and minus infinity without a match."""

    row: np.ndarray
    strength: np.ndarray

    @classmethod
    def none(cls, queries: int) -> "Matches":
        return cls(np.full(queries, -1), np.full(queries, -np.inf))

    def offer(self, queries: np.ndarray, rows: np.ndarray, strength: np.ndarray) -> None:
        better = strength > self.strength[queries]
        self.row[queries[better]], self.strength[queries[better]] = rows[better], strength[better]


def _leaves(points: np.ndarray, rows: np.ndarray, depth: int, random: np.random.Generator) -> list[np.ndarray]:
    """Of a random projection tree (Dasgupta and Freund, 2008). A near copy seldom parts from its original."""
    ends, leaves = points[random.choice(rows, (2, depth, 4))].sum(axis=2), [rows]
    for along in (ends[0] - ends[1]) @ points.T:
        ordered = (own[np.argpartition(along[own], len(own) // 2)] for own in leaves if len(own))
        leaves = [half for own in ordered for half in np.split(own, [len(own) // 2])]
    return leaves


def nearest(
    points: np.ndarray, person: np.ndarray, queries: np.ndarray, targets: Sequence[np.ndarray], pairs: int, seed: int
) -> list[Matches]:
    """For each mask of targets. The strength is minus the log of the distance. Up to so many `pairs`, it is exact."""
    place, random = np.full(len(points), -1), np.random.default_rng(seed)
    place[queries] = np.arange(len(queries))
    found, excess = [Matches.none(len(queries)) for _ in targets], len(queries) * sum(map(np.sum, targets)) / pairs
    trees, depth = (1, 0) if excess <= 1 else (_TREES, int(np.ceil(np.log2(excess * _TREES))))
    rows = np.flatnonzero((place >= 0) | np.any(targets, axis=0))
    for leaf in (leaf for _ in range(trees) for leaf in _leaves(points, rows, depth, random)):
        asking = leaf[place[leaf] >= 0]
        for matches, mask in zip(found, targets, strict=True):
            if not len(known := leaf[mask[leaf]]):
                continue
            others, owners = points[known], person[known]
            lengths, step = (others**2).sum(axis=1) / 2, _PAIRS_AT_ONCE // len(known) + 1
            for own in (asking[at : at + step] for at in range(0, len(asking), step)):
                closeness = points[own] @ others.T
                closeness -= lengths
                best = closeness.argmax(axis=1)
                if (again := np.flatnonzero(owners[best] == person[own])).size:
                    best[again] = np.where(owners == person[own[again], None], -np.inf, closeness[again]).argmax(axis=1)
                # The products lose their last digits, which are what tells a copy.
                strength = -np.log(np.linalg.norm(points[own] - others[best], axis=1) + _SAME)
                matches.offer(place[own], known[best], np.where(owners[best] == person[own], -np.inf, strength))
    return found


def best_agreeing(
    codes: np.ndarray,
    rarity: np.ndarray,
    person: np.ndarray,
    queries: np.ndarray,
    targets: Sequence[np.ndarray],
    seed: int,
) -> list[Matches]:
    """The strength is the rarity of the cells in which two rows are equal, less the rarest: one value makes no copy.

    Rows that agree in many cells are neighbours in some of many sort orders (Bawa et al., 2005, "LSH Forest").
    """
    own, weights, ones = codes[queries], rarity[queries], np.ones(codes.shape[1], dtype=np.float32)
    random, sizes = np.random.default_rng(seed), (codes.max(axis=0) + 1).tolist()
    orders = np.clip(_COMPARED_CELLS // codes.size, _FEWEST_ORDERS, min(_MOST_ORDERS, 2 ** len(sizes) + _FEWEST_ORDERS))
    found, columns, places = [Matches.none(len(queries)) for _ in targets], codes.T.copy(), np.arange(len(queries))
    for _ in range(orders):
        key, room = np.zeros(len(codes), dtype=np.int64), 2**63
        for column in random.permutation(len(sizes)):
            if sizes[column] < room:
                key, room = key * sizes[column] + columns[column], room // sizes[column]
        order = np.argsort(key)
        rank = np.empty_like(order)
        rank[order] = np.arange(len(order))
        for matches, mask in zip(found, targets, strict=True):
            known = order[mask[order]]
            for at in _beside(person[known], np.cumsum(mask[order])[rank[queries]], person[queries]):
                shared = weights * (own == codes[known[at]])
                new = places[(at >= 0) & ((total := shared @ ones) > matches.strength) & (known[at] != matches.row)]
                matches.offer(new, known[at[new]], total[new] - shared[new].max(axis=1))
    return found


def _beside(owners: np.ndarray, after: np.ndarray, askers: np.ndarray) -> list[np.ndarray]:
    """The places of another person's row just before each asker's, and just after. -1 where there is none."""
    begins = np.append(True, owners[1:] != owners[:-1])
    run, starts = np.cumsum(begins) - 1, np.append(np.flatnonzero(begins), -1)
    before, after = after - 1, np.where(after < len(owners), after, -1)
    return [
        np.where((before >= 0) & (owners[before] == askers), starts[run[before]] - 1, before),
        np.where((after >= 0) & (owners[after] == askers), starts[run[after] + 1], after),
    ]
