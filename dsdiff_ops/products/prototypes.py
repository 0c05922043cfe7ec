"""Typical rows of the reference, as points in the feature space."""

from __future__ import annotations

from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from dsdiff_ops.errors import InputError, NotApplicableError, listed
from dsdiff_ops.model import Schema, Source
from dsdiff_ops.products.base import Context, Product
from dsdiff_ops.products.classes import class_numbers
from dsdiff_ops.products.features import Features
from dsdiff_ops.products.representation import Representation
from dsdiff_ops.stats.draws import rows_within
from dsdiff_ops.store.bundles import Bundle

if TYPE_CHECKING:
    import pandas as pd

_MOST_FITTED_CELLS, _MOST_FITTED_ROWS = 4_000_000, 4_000
_MOST_DIMENSIONS, _KEPT_DIMENSIONS = 1_100, 64
_ROWS_PER_PROTOTYPE = 10
_MOST_GRID_COLUMNS = 4
_MOST_PROTOTYPES = 100
_NETWORK_STEPS = 300


class Prototypes(Product):
    name = "prototypes"
    needs = (Features,)
    sides = ("reference",)
    is_rebuilt = True

    method: Literal["kmeans", "grid", "rows", "network"] = "kmeans"
    count: int | None = Field(None, ge=1, le=_MOST_PROTOTYPES)
    most: int = Field(16, ge=2, le=_MOST_PROTOTYPES)
    columns: list[str] = Field(default_factory=list, max_length=_MOST_GRID_COLUMNS)
    percentiles: list[float] = Field(default=[10, 50, 90], min_length=1, max_length=5)
    rows: str | list[dict[str, Any]] | None = None

    @model_validator(mode="after")
    def _rows_go_with_their_method(self) -> Self:
        if (self.method == "rows") != bool(self.rows):
            raise ValueError("`rows` and `method: rows` go together. Give both, or neither.")
        return self

    def with_files_read(self, folder: Path) -> Self:
        if not isinstance(self.rows, str):
            return self
        from dsdiff_ops.sources.reading import read_source

        frame = read_source(Source(uri=self.rows).within(folder), "prototypes").frame
        if len(frame) > _MOST_PROTOTYPES:
            raise InputError(f"{self.rows} has {len(frame):,} prototypes. Keep at most {_MOST_PROTOTYPES}.")
        return self.but(rows=frame.astype(object).where(frame.notna(), None).to_dict("records"))

    def depends_on(self, context: Context) -> list[Any]:
        """A gate places the rows of a table with vectors by their columns."""
        return [context.rules is None] if context.schema.vectors else []

    def build(self, context: Context) -> Bundle:
        """`fitted` lists the rows that placed the prototypes: they sit closer than fresh rows would."""
        places = Representation.of(context)
        space, sample = places.space, places.sample("reference", places.space.sample_rows)
        if len(sample) < 2:
            raise NotApplicableError("the reference has a single row")
        most = rows_within(_MOST_FITTED_CELLS, len(space.owners), _MOST_FITTED_ROWS // 4, _MOST_FITTED_ROWS)
        fitted = sample.sample(min(len(sample) // 2, most), random_state=context.seed)
        encoded = places.points("reference", fitted)
        if self.method == "kmeans":
            found = self._kmeans(encoded, context.seed)
            if places.cosine:
                found["centres"] /= np.maximum(np.linalg.norm(found["centres"], axis=1, keepdims=True), 1e-9)
            return Bundle({"fitted": fitted.index.to_numpy(), **found})
        if self.method == "network":
            if not places.cosine:
                raise InputError("Prototypes by `method: network` need the embeddings of media or text. Use kmeans.")
            rows = fitted.index.to_numpy()
            return Bundle({"fitted": rows, **self._network(encoded, class_numbers(context, rows), context.seed)})
        if places.cosine:
            raise InputError(f"Prototypes by `method: {self.method}` are for tables. Use kmeans or network.")
        import pandas as pd

        chosen = self._grid(fitted, places.context.schema) if self.method == "grid" else pd.DataFrame(self.rows)
        if not (named := [name for name in space.columns if name in chosen]):
            raise InputError(f"The prototype rows have none of the compared columns: {listed(space.columns)}.")
        # A column that the prototypes leave out sits at its mean, and so favours none of them.
        given = np.isin(space.owners, [list(space.columns).index(name) for name in named])
        centres = np.where(given, space.encode(chosen.reindex(columns=list(space.columns))), encoded.mean(axis=0))
        used = fitted.index.to_numpy()[: len(fitted) if self.method == "grid" else 0]
        return Bundle({"fitted": used, "centres": centres}, {"rows": chosen[named].to_dict("records")})

    def _kmeans(self, encoded: np.ndarray, seed: int) -> dict[str, np.ndarray]:
        from dsdiff_ops.stats.neighbourhoods import faithfulness_curve, kmeans, knee

        if encoded.shape[1] > _MOST_DIMENSIONS and len(encoded) > _KEPT_DIMENSIONS:
            return self._kmeans_of_components(encoded, seed)
        distinct = len(np.unique(encoded, axis=0))
        curve = faithfulness_curve(encoded, max(1, min(self.most, len(encoded) // _ROWS_PER_PROTOTYPE, distinct)), seed)
        return {"curve": curve, "centres": kmeans(encoded, min(self.count or knee(curve), distinct), seed)}

    def _kmeans_of_components(self, encoded: np.ndarray, seed: int) -> dict[str, np.ndarray]:
        """Clusters lie along the main components, so on a very wide table they are sought there."""
        from sklearn.decomposition import PCA

        from dsdiff_ops.stats.neighbourhoods import assign

        reduced = PCA(_KEPT_DIMENSIONS, random_state=seed % 2**32).fit_transform(encoded).round(8)
        found = self._kmeans(reduced, seed)
        nearest = assign(reduced, found["centres"]).prototype
        return found | {"centres": np.array([encoded[nearest == one].mean(axis=0) for one in np.unique(nearest)])}

    def _network(self, vectors: np.ndarray, labels: np.ndarray, seed: int) -> dict[str, np.ndarray]:
        """Section 3.4.1's third way. The counts are shared among the labels; rows without one are a class too."""
        from dsdiff_ops.stats.neighbourhoods import assign
        from dsdiff_ops.stats.networks.protopnet import fit

        classes, labels = np.unique(labels, return_inverse=True)
        count, most = self.count and max(1, self.count // len(classes)), max(1, self.most // len(classes))
        network = fit(vectors[:, None], labels, count=count, most=most, steps=_NETWORK_STEPS, seed=seed)
        nearest = assign(network.latent(vectors), network.prototypes, cosine=True).prototype
        order = np.argsort(-np.bincount(nearest, minlength=len(network.prototypes)), kind="stable")
        return {"centres": network.prototypes[order], "origin": network.centre, "transform": network.transform}

    def _grid(self, rows: pd.DataFrame, schema: Schema) -> pd.DataFrame:
        """Section 3.4.4: every combination of percentiles, labelled by a tree of depth two."""
        import pandas as pd
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        numbers = [name for name in schema.features if schema.is_number(name) and np.isfinite(rows[name]).any()]
        columns = self.columns or numbers
        if not 0 < len(columns) <= _MOST_GRID_COLUMNS or not set(columns) <= set(numbers):
            raise InputError(
                f"A grid of prototypes takes 1 to {_MOST_GRID_COLUMNS} numeric columns. "
                f"Set settings.prototypes.columns to some of {listed(numbers)}."
            )
        values = rows[columns].where(np.isfinite(rows[columns]))
        levels = [np.unique(np.nanpercentile(values[name], self.percentiles, method="nearest")) for name in columns]
        grid = pd.DataFrame(product(*levels), columns=columns)
        if schema.target is not None and schema.fully_labelled:
            labels = rows[schema.target].dropna()
            if schema.is_number(schema.target):
                tree = DecisionTreeRegressor(max_depth=2, random_state=0).fit(values.loc[labels.index], labels)
                grid[schema.target] = tree.predict(grid)
            else:
                tree = DecisionTreeClassifier(max_depth=2, random_state=0).fit(
                    values.loc[labels.index], labels.cat.codes
                )
                grid[schema.target] = labels.cat.categories[tree.predict(grid)]
        return grid


def among_prototypes(prototypes: Bundle, points: np.ndarray) -> np.ndarray:
    """The points in the space of the prototypes, which for a network is its own latent space."""
    if "transform" not in prototypes.arrays:
        return points
    latent = (points - prototypes.arrays["origin"]) @ prototypes.arrays["transform"]
    return latent / np.maximum(np.linalg.norm(latent, axis=1, keepdims=True), 1e-12)
