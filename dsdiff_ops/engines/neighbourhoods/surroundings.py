"""The rows around each prototype, and the scores by which its best columns are chosen (Algorithm 2)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from dsdiff_ops.model import SIDES
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.features import FeatureSpace
from dsdiff_ops.products.importances.product import FittedImportances
from dsdiff_ops.stats.draws import rows_within

if TYPE_CHECKING:
    import pandas as pd

_MOST_CELLS, _FEWEST_ROWS, _MOST_ROWS = 2_000_000, 500, 3_000
_UNLIKE = np.sqrt(2)  # how far apart two random rows lie in a standardised column


@dataclass(frozen=True)
class Surroundings:
    near: pd.DataFrame  # the reference's rows within delta of the prototype
    terms: np.ndarray  # Eq. 7's three terms per candidate column, summed over both sides
    members: np.ndarray  # the rows of both sides to which it is the nearest prototype, as offsets from it


def surroundings(
    context: Context, centres: np.ndarray, delta: float, importances: FittedImportances | None
) -> tuple[list[str], list[Surroundings]]:
    """The candidate columns, and each prototype's surroundings. `delta` is a quantile of the distances from it."""
    import pandas as pd

    from dsdiff_ops.engines.neighbourhoods.feature_choice import importance_ranks, penalties
    from dsdiff_ops.stats.neighbourhoods import assign

    space = FeatureSpace.of(context)
    frames, local = _rows(context, space, importances)
    # A constant is perfectly stable and says nothing; the target has no importance for itself.
    candidates = [name for name in context.schema.features if frames[0][name].nunique(dropna=False) > 1]
    if not candidates:
        return [], []
    points = np.vstack([space.encode(frame) for frame in frames])
    is_reference = np.arange(len(points)) < len(frames[0])
    ranks = np.zeros((len(points), len(candidates)))
    if importances is not None:
        ranks = importance_ranks(importances.per_column(np.vstack(local), candidates))
    starts = np.flatnonzero(np.diff(space.owners, prepend=-1))
    wanted = pd.Index(space.columns).get_indexer(candidates)
    # The space lumps rare categories together, but rows that share only their rarity have no value in common.
    rare = np.column_stack(
        [
            points[:, start + len(column["levels"])] > 0 if "levels" in column else np.zeros(len(points), dtype=bool)
            for start, column in zip(starts, space.columns.values(), strict=True)
        ]
    )
    nearest, found = assign(points, centres).prototype, []
    for number, centre in enumerate(centres):
        squares = np.add.reduceat((points - centre) ** 2, starts, axis=1)
        distances = np.sqrt(squares.sum(axis=1))
        # A centre is no row and has no LiFIM, so the nearest reference row lends it one.
        stand_in = distances[is_reference].argmin()
        within = distances <= max(np.quantile(distances, delta), distances[stand_in])
        sides = [rows for rows in (within & is_reference, within & ~is_reference) if rows.any()]
        offsets = np.maximum(np.sqrt(squares), _UNLIKE * rare)[:, wanted]
        terms = [penalties(offsets[rows], ranks[rows], ranks[stand_in]) for rows in sides]
        near = frames[0][within[is_reference]]
        found.append(Surroundings(near, np.sum(terms, axis=0), points[nearest == number] - centre))
    return candidates, found


def _rows(
    context: Context, space: FeatureSpace, importances: FittedImportances | None
) -> tuple[list[pd.DataFrame], list[np.ndarray]]:
    """A sample of each side, with its LiFIMs if there are any."""
    limit = min(rows_within(_MOST_CELLS, len(space.owners), _FEWEST_ROWS, _MOST_ROWS), space.sample_rows)
    if importances is None:
        return list(context.samples(space.columns, limit)), []
    frames, local = [], []
    for side in SIDES:
        rows = importances.sides[side].rows
        drawn = np.sort(np.random.default_rng(context.seed).permutation(len(rows))[:limit])
        frames.append(context.tables[side].take(space.columns, rows[drawn]))
        local.append(importances.fits[side].local[drawn])
    return frames, local
