"""The two ways of section 2.1.1 to pick a class's prototypes.

Both take `nearness`, members by candidates, in which larger is nearer and candidate i is member i.
They return candidates.
"""

import numpy as np


def k_medoids(nearness: np.ndarray, count: int) -> np.ndarray:
    """Maximise the members' summed nearness to their nearest medoid: add greedily, then swap until no swap helps."""
    floor = nearness.min(axis=1)

    def totals(kept: list[int]) -> np.ndarray:
        served = nearness[:, kept].max(axis=1) if kept else floor
        sums = np.maximum(nearness, served[:, None]).sum(axis=0)
        sums[kept] = -np.inf
        return sums

    chosen: list[int] = []
    for _ in range(min(count, nearness.shape[1])):
        chosen.append(int(totals(chosen).argmax()))
    slot = settled = 0
    while settled < len(chosen):
        sums = totals(chosen[:slot] + chosen[slot + 1 :])
        settled += 1
        if sums.max() > sums[chosen[slot]] + 1e-9:
            chosen[slot], settled = int(sums.argmax()), 1
        slot = (slot + 1) % len(chosen)
    return np.array(chosen)


def high_density_points(nearness: np.ndarray, count: int) -> np.ndarray:
    """Take the candidate nearest to its k neighbours, remove it with them, and repeat; k shares the class out."""
    members, candidates = nearness.shape
    count = min(count, candidates)
    neighbours = members // count - 1
    left, chosen = np.ones(members, dtype=bool), list[int]()
    for _ in range(count):
        rows = np.flatnonzero(left)
        open_ = rows[rows < candidates] if left[:candidates].any() else np.setdiff1d(np.arange(candidates), chosen)
        near = np.where(rows[:, None] == open_, -np.inf, nearness[np.ix_(rows, open_)])
        closest = np.argpartition(-near, max(neighbours - 1, 0), axis=0)[:neighbours]
        best = np.take_along_axis(near, closest, axis=0).sum(axis=0).argmax()
        chosen.append(int(open_[best]))
        left[[open_[best], *rows[closest[:, best]]]] = False
    return np.array(chosen)


METHODS = {"k-medoids": k_medoids, "hdp": high_density_points}
