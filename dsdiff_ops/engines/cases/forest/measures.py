"""The measures of section 3.2. `cases` are positions in the training data."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from dsdiff_ops.engines.cases.forest.casebook import Casebook
from dsdiff_ops.engines.cases.forest.encoding import differing
from dsdiff_ops.engines.cases.forest.rows import Rows, blocks
from dsdiff_ops.engines.cases.forest.spaces import Space


def _per_row(space: Space, count: int, measure: Callable[[slice], np.ndarray]) -> np.ndarray:
    return np.concatenate([measure(part) for part in blocks(count, len(space.train))])


def distance(space: Space, rows: Rows, cases: np.ndarray) -> np.ndarray:
    """3.2.1: from each row to its own case."""
    return _per_row(
        space, len(rows), lambda part: np.take_along_axis(space.distance(rows[part]), cases[part, None], axis=1)[:, 0]
    )


def sparsity(book: Casebook, rows: Rows, cases: np.ndarray) -> np.ndarray:
    """Eq. 7, counted in the user's own columns. A case that equals its row scores 1, the best."""
    return 1 / differing(rows.cells, book.train.cells[cases]).sum(axis=1).clip(1)


def ood_distance(space: Space, cases: np.ndarray) -> np.ndarray:
    """3.2.3: to the nearest training row other than itself."""

    def nearest(part: slice) -> np.ndarray:
        distances = space.distance(space.train[cases[part]])
        np.put_along_axis(distances, cases[part, None], np.inf, axis=1)
        return distances.min(axis=1)

    return _per_row(space, len(cases), nearest)


def outlier_score(book: Casebook, space: Space, cases: np.ndarray) -> np.ndarray:
    """3.2.4: the size of the class over the squared proximities to its other rows; infinite if it is near none."""

    def squares(part: slice) -> np.ndarray:
        proximities = space.mutual(cases[part])
        np.put_along_axis(proximities, cases[part, None], 0, axis=1)
        return (proximities**2 * (book.labels == book.labels[cases[part], None])).sum(axis=1)

    with np.errstate(divide="ignore"):
        return np.bincount(book.labels)[book.labels[cases]] / _per_row(space, len(cases), squares)


def diversity(space: Space, cases: np.ndarray) -> float:
    """3.2.5: the mean distance over all pairs; 0 for a single case."""
    distinct, times = np.unique(cases, return_counts=True)
    sums = _per_row(space, len(distinct), lambda part: space.distance(space.train[distinct[part]])[:, distinct] @ times)
    return float(sums @ times / max(len(cases) * (len(cases) - 1), 1))


def compactness(space: Space, members: np.ndarray, their_prototypes: np.ndarray) -> float:
    """3.2.8: each prototype's mean distance to the other rows that it stands for, averaged over the prototypes."""
    others = members != their_prototypes
    means = [
        space.distance(space.train[prototype[None]])[0, members[others & (their_prototypes == prototype)]].mean()
        for prototype in np.unique(their_prototypes[others])
    ]
    return float(np.mean(means)) if means else 0.0


def robustness(space: Space, rows: Rows, nudged: Sequence[Rows], cases: Sequence[np.ndarray]) -> np.ndarray:
    """Eq. 8, as a maximum: how far a row's case moves, per unit of L2 that the row moves.

    `cases` holds the cases of `rows`, and then those of each nudged copy.
    """
    ratios = np.zeros(len(rows))
    for copy, moved in zip(nudged, cases[1:], strict=True):
        step = np.linalg.norm(copy.points - rows.points, axis=1)
        if len(changed := np.flatnonzero((moved != cases[0]) & (step > 0))):
            jump = distance(space, space.train[cases[0][changed]], moved[changed])
            ratios[changed] = np.maximum(ratios[changed], jump / step[changed])
    return ratios


def summary(
    book: Casebook,
    under: Sequence[str],
    queries: Rows,
    cases: Mapping[str, np.ndarray],
    represented: tuple[np.ndarray, np.ndarray],
) -> dict[str, float]:
    """Means per kind of case, under each distance (5.2.1). Outlier scores have no upper bound, so they get a median.

    There is one counter-factual and one semi-factual per query; `represented` is as for `compactness`.
    """
    factuals = ("counterfactuals", "semifactuals")
    figures = {f"{kind}/sparsity": sparsity(book, queries, cases[kind]).mean() for kind in factuals}
    for name in under:
        space = book.space(name)
        figures[f"prototypes/compactness/{name}"] = compactness(space, *represented)
        figures |= {f"{kind}/distance/{name}": distance(space, queries, cases[kind]).mean() for kind in factuals}
        for kind in [kind for kind in cases if len(cases[kind])]:
            distinct, places = np.unique(cases[kind], return_inverse=True)
            outlier = np.quantile(outlier_score(book, space, distinct)[places], 0.5, method="lower")
            figures[f"{kind}/outlier_score/{name}"], figures[f"{kind}/confusability/{name}"] = outlier, 1 - outlier
            figures[f"{kind}/ood_distance/{name}"] = ood_distance(space, distinct)[places].mean()
            figures[f"{kind}/diversity/{name}"] = diversity(space, cases[kind])
    return {key: float(figure) for key, figure in figures.items()}


def robustness_summary(
    book: Casebook, under: Sequence[str], rows: Rows, nudged: Sequence[Rows], paths: Mapping[str, Sequence[np.ndarray]]
) -> dict[str, float]:
    return {
        f"{kind}/robustness/{name}": float(robustness(book.space(name), rows, nudged, cases).mean())
        for name in under
        for kind, cases in paths.items()
    }
