"""One PaCMAP projection of both sides and the prototypes together, so that places on it can be compared."""

import logging

import numpy as np
from pydantic import Field

from dsdiff_ops.errors import NotApplicableError
from dsdiff_ops.model import SIDES, Side
from dsdiff_ops.products.base import Context, Product
from dsdiff_ops.products.features import Features, FeatureSpace
from dsdiff_ops.products.prototypes import Prototypes, among_prototypes
from dsdiff_ops.products.representation import Representation
from dsdiff_ops.stats.draws import rows_within
from dsdiff_ops.store.bundles import Bundle

_FEWEST_ROWS = 50
_STEPS = 25
_MOST_CELLS = 3_000_000  # of one side's points


class Projection(Product):
    name = "projection"
    needs = (Features, Prototypes)
    extra = ("map", "pacmap")
    version = 2
    is_rebuilt = True

    sample_rows: int = Field(2_500, ge=_FEWEST_ROWS)

    def build(self, context: Context) -> Bundle:
        from dsdiff_ops.stats.neighbourhoods import assign

        places = Representation.of(context)
        limit = rows_within(
            _MOST_CELLS, len(places.space.owners), 1_000, min(self.sample_rows, places.space.sample_rows)
        )
        reference, current = (places.sample(side, limit) for side in SIDES)
        if len(reference) + len(current) < _FEWEST_ROWS:
            raise NotApplicableError(f"a map needs {_FEWEST_ROWS} rows")
        # Embeddings have unit length, so their Euclidean neighbours are their cosine neighbours.
        sides = places.points("reference", reference), places.points("current", current)
        prototypes = context.product(Prototypes)
        points, centres = among_prototypes(prototypes, np.vstack(sides)), prototypes.arrays["centres"]
        placed = np.split(flattened(np.vstack([points, centres]), context.seed), [len(reference), len(points)])
        nearest = np.split(assign(points, centres, places.cosine).prototype, [len(reference)])
        return Bundle(
            dict(zip(("reference", "current", "prototypes"), placed, strict=True))
            | {"reference_rows": reference.index.to_numpy(), "current_rows": current.index.to_numpy()}
            | {"reference_nearest": nearest[0], "current_nearest": nearest[1]}
        )


def places_on_map(context: Context, projection: Bundle, side: Side, rows: np.ndarray) -> np.ndarray:
    """Where these rows of a side lie. The map holds a sample, so other rows take the nearest mapped row's place."""
    from sklearn.metrics import pairwise_distances_argmin

    space, table = FeatureSpace.of(context), context.tables[side]
    wanted, mapped = (space.encode(table.take(space.columns, at)) for at in (rows, projection.arrays[f"{side}_rows"]))
    return projection.arrays[side][pairwise_distances_argmin(wanted, mapped)]


def rounded(places: np.ndarray) -> np.ndarray:
    """To about a pixel: PaCMAP's maps are some 20 to 50 wide."""
    return (places.astype(float) * _STEPS).round() / _STEPS


def flattened(points: np.ndarray, seed: int) -> np.ndarray:
    import pacmap

    logging.getLogger("pacmap.pacmap").setLevel(logging.ERROR)  # it warns of every seed
    # Equal rows have a neighbour distance of zero, by which PaCMAP scales.
    jittered = points.astype(np.float32)
    jittered += 1e-3 * np.random.default_rng(seed).standard_normal(points.shape, np.float32)
    callers_state = np.random.get_state()
    try:
        return pacmap.PaCMAP(random_state=seed).fit_transform(jittered, init="pca")
    finally:
        np.random.set_state(callers_state)  # PaCMAP reseeds NumPy's global generator
