"""Other sets of rows to try than the top of the ranking.

A gradient cannot see that a tree changes only when enough rows leave one and the same leaf.
"""

from collections.abc import Callable

import numpy as np

from dsdiff_ops.products.importances.fitting import Examples, distinct_rows

_MOST_SHARED = 0.85  # set by hand; see benchmarks.influence
_BEAM, _CONDITIONS = 3, 3
_EXCHANGES, _USUAL_RANK = 50, 15  # rows come mostly from the better sets


def by_thresholds(order: np.ndarray, scores: np.ndarray, answers: np.ndarray, count: int) -> list[np.ndarray]:
    """The best rows on either side of each threshold, the most promising first."""
    sets = [order[side[order]][:count] for side in (*answers.T, *~answers.T)]
    promising = [rows for rows in sets if len(rows) == count and scores[rows].sum() >= scores[order[:count]].sum() / 2]
    return _unlike(order[:count], sorted(promising, key=lambda rows: -scores[rows].sum()))


def by_estimate(
    order: np.ndarray, examples: Examples, count: int, estimate: Callable[[np.ndarray], float], seed: int
) -> list[np.ndarray]:
    """Sets whose estimated alignment beats the ranking's, best first.

    A beam search puts the rows of one leaf first, a condition at a time. The best sets then trade some rows.
    """
    tests, estimates = np.column_stack([examples.answers, examples.labels > 0]), dict[frozenset[int], float]()

    def worth(rows: np.ndarray) -> float:
        if (key := _key(rows[:count])) not in estimates:
            estimates[key] = estimate(rows[:count])
        return estimates[key]

    orders, beam = {_key(order[:count]): order}, [order]
    for _ in range(_CONDITIONS):
        known = len(orders)
        for longer in (one[np.argsort(side[one], kind="stable")] for one in beam for side in (*tests.T, *~tests.T)):
            orders.setdefault(_key(longer[:count]), longer)
        beam = sorted([*orders.values()][known:], key=worth, reverse=True)[:_BEAM]
    sets = [one[:count] for one in sorted(orders.values(), key=worth, reverse=True)]
    kinds, random = distinct_rows(tests)[1], np.random.default_rng(seed)

    def by_kind(rows: np.ndarray) -> np.ndarray:
        return rows[np.argsort(random.random(kinds.max() + 1)[kinds[rows]], kind="stable")]

    def traded(rows: np.ndarray) -> np.ndarray:
        for _ in range(_EXCHANGES):
            offered = sets[min(int(random.exponential(_USUAL_RANK)), len(sets) - 1)]
            coming = by_kind(offered[~np.isin(offered, rows)])[: max(1, count // random.choice([4, 8, 16]))]
            rows = max(rows, np.append(by_kind(rows)[: len(rows) - len(coming)], coming), key=worth)
        return order[np.isin(order, rows)]

    starts = [sets[0], *_unlike(sets[0], sets)][:_BEAM]
    better = [rows for rows in sorted(map(traded, starts), key=worth, reverse=True) if worth(rows) > worth(order)]
    return better[:1] + _unlike(better[0], better) if better else []


def _key(rows: np.ndarray) -> frozenset[int]:
    return frozenset(rows.tolist())


def _unlike(known: np.ndarray, sets: list[np.ndarray]) -> list[np.ndarray]:
    found = [known]
    for rows in sets:
        if all(np.isin(rows, other).mean() < _MOST_SHARED for other in found):
            found.append(rows)
    return found[1:]
