"""The picture of section 6.4: rows placed by multidimensional scaling, with the cases marked."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import linalg, sparse
from sklearn.preprocessing import normalize

from dsdiff_ops.engines.cases.forest.casebook import Casebook
from dsdiff_ops.engines.cases.forest.rows import Rows, at_most, blocks
from dsdiff_ops.engines.cases.forest.spaces import L2Space, Space
from dsdiff_ops.model import Points, Scatter


def classical_mds(products: np.ndarray) -> np.ndarray:
    """The two coordinates that best keep the distances between points with these inner products."""
    centred = products - products.mean(axis=0) - products.mean(axis=1, keepdims=True) + products.mean()
    sizes, axes = linalg.eigh(centred)
    places = axes[:, :-3:-1] * np.sqrt(sizes[:-3:-1].clip(0))
    return places * np.where(places[np.abs(places).argmax(axis=0), [0, 1]] < 0, -1, 1)  # an axis's sign is arbitrary


def _inner_products(space: Space, groups: Sequence[Rows]) -> np.ndarray:
    if isinstance(space, L2Space):
        points = np.vstack([rows.points for rows in groups])
        return points @ points.T
    # Nearly all direct distances are 1, which draws a shapeless ball. Rows are compared by their neighbours instead.
    profiles = normalize(
        sparse.vstack([space.proximity(rows[part]) for rows in groups for part in blocks(len(rows), len(space.train))])
    ).tocsc()
    shared = (profiles[:, part].toarray() for part in blocks(len(space.train), profiles.shape[0]))
    return np.asarray(sum(part @ part.T for part in shared))


def picture(
    book: Casebook,
    space: Space,
    marks: Mapping[str, Rows],
    class_names: Sequence[str],
    most: int,
    random: np.random.Generator,
) -> Scatter:
    """At most `most` training rows, by class, and the single rows `marks`, by label."""
    drawn = at_most(most, book.train.positions, random)
    x, y = classical_mds(_inner_products(space, [book.train[drawn], *marks.values()])).round(4).T
    members = [np.flatnonzero(book.labels[drawn] == label) for label in range(len(class_names))]
    return Scatter(
        title="The cases among the rows",
        groups={name: Points(x=x[own], y=y[own]) for name, own in zip(class_names, members, strict=True)},
        marks=Points(x=x[len(drawn) :], y=y[len(drawn) :], labels=list(marks)),
    )
