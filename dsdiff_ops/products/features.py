"""One standardised space for both sides, in which each column weighs the same."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from dsdiff_ops.errors import NotApplicableError
from dsdiff_ops.products.base import Context, Product
from dsdiff_ops.products.content.registry import CONTENT
from dsdiff_ops.products.content.views import described, with_derived
from dsdiff_ops.stats.draws import rows_within
from dsdiff_ops.store.bundles import Bundle

if TYPE_CHECKING:
    import pandas as pd

_MOST_CELLS = 16_000_000  # of one side's points, so a very wide table gives fewer rows
_FEWEST_ROWS = 1_000
_FARTHEST = 10.0  # in standard deviations: a wild value counts as far, not as infinitely far
_LEAST_VARIANCE = 0.05  # keeps a rare flag from outweighing every other column


def with_features(context: Context) -> Context:
    """Texts and media are described by their properties, and so is a table of vectors or lists alone."""
    schema = context.schema
    if schema.modality != "table":
        return described(context)
    return context if schema.compared or not schema.opened else with_derived(context)


class Features(Product):
    name = "features"
    sides = ("reference",)
    wants = CONTENT

    sample_rows: int = Field(20_000, ge=100)
    categories: int = Field(20, ge=1)

    def build(self, context: Context) -> Bundle:
        context = with_features(context)
        if not context.schema.compared:
            raise NotApplicableError("no column can be compared")
        sample = context.tables["reference"].sample(context.schema.compared, self.sample_rows, context.seed)
        columns = {
            name: _fit_number(values.to_numpy()) if context.schema.is_number(name) else self._fit_category(values)
            for name, values in sample.items()
        }
        affordable = rows_within(_MOST_CELLS, len(FeatureSpace(columns, 0).owners), _FEWEST_ROWS, self.sample_rows)
        return Bundle(values={"columns": columns, "sample_rows": affordable})

    def _fit_category(self, values: pd.Series) -> dict[str, Any]:
        counts = values.value_counts(sort=False).sort_values(ascending=False, kind="stable")
        levels = counts[counts > 0].head(self.categories)
        shares = np.array([*levels, values.count() - levels.sum(), values.isna().sum()]) / len(values)
        return {"levels": levels.index.tolist(), "scale": np.sqrt(max(1 - shares @ shares, _LEAST_VARIANCE))}


def _fit_number(values: np.ndarray) -> dict[str, Any]:
    finite = np.sort(values[np.isfinite(values)])
    if not len(finite):
        return {"centre": 0.0, "scale": 1.0}
    # Pull in the extremes first, or one typo would shrink every other row to the same point.
    edge = max(1, len(finite) // 1000) if len(finite) >= 10 else 0
    tamed = finite.clip(finite[edge], finite[-1 - edge])
    varied = next((candidate for candidate in (tamed, finite) if candidate[-1] > candidate[0]), None)
    return {"centre": tamed.mean(), "scale": abs(finite[0]) / 10 or 1.0 if varied is None else varied.std()}


@dataclass(frozen=True)
class FeatureSpace:
    """A number takes two dimensions: its value, and whether it is missing. A category takes one per value."""

    columns: dict[str, dict[str, Any]]
    sample_rows: int

    @classmethod
    def of(cls, context: Context) -> FeatureSpace:
        return cls(**context.product(Features).values)

    @property
    def owners(self) -> np.ndarray:
        """Per dimension, the position of its column."""
        widths = [len(column.get("levels", ())) + 2 for column in self.columns.values()]
        return np.repeat(np.arange(len(widths)), widths)

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        points, start = np.empty((len(frame), len(self.owners))), 0
        for name, column in self.columns.items():
            own = self._encode(frame[name], **column)
            points[:, start : (start := start + own.shape[1])] = own
        return points

    def per_column(self, by_dimension: np.ndarray) -> dict[str, float]:
        return dict(zip(self.columns, np.bincount(self.owners, by_dimension), strict=True))

    @staticmethod
    def _encode(values: pd.Series, scale: float, centre: float = 0.0, levels: list[Any] | None = None) -> np.ndarray:
        missing = values.isna().to_numpy()
        if levels is None:
            standard = ((values.to_numpy(dtype=float) - centre) / scale).clip(-_FARTHEST, _FARTHEST)
            return np.column_stack([np.where(missing, 0.0, standard), missing])
        known = values.astype("category").cat.set_categories(levels).cat.codes.to_numpy()
        slots = np.where(missing, len(levels) + 1, np.where(known < 0, len(levels), known))
        return np.eye(len(levels) + 2)[slots] / scale
