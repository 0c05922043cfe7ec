"""Rows as points: embeddings where the content or the table has them, and otherwise standardised columns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from dsdiff_ops.errors import NotApplicableError
from dsdiff_ops.model import Side
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.content.base import Embedded
from dsdiff_ops.products.content.views import embeddings_of
from dsdiff_ops.products.features import FeatureSpace, with_features
from dsdiff_ops.products.vectors import table_vectors

if TYPE_CHECKING:
    import pandas as pd


def _goes_by_columns(context: Context) -> bool:
    """A gate looks for copies of whole rows, and a user's own prototypes are given in columns."""
    return context.rules is not None or getattr(context.steps.get("prototypes"), "method", None) in ("grid", "rows")


@dataclass(frozen=True)
class Representation:
    context: Context  # with the properties as columns
    space: FeatureSpace
    embedded: dict[Side, Embedded] | None

    @classmethod
    def of(cls, context: Context, with_learned: bool = False) -> Representation:
        if not context.schema.vectors or (context.schema.compared and _goes_by_columns(context)):
            embedded = embeddings_of(context, with_learned)
        elif (embedded := table_vectors(context, context.schema.vectors)) is None:
            raise NotApplicableError("a side has no row with all of its vectors")
        return cls(with_features(context), FeatureSpace.of(context), embedded)

    @property
    def cosine(self) -> bool:
        return self.embedded is not None

    @property
    def most_rows(self) -> int:
        """How many rows of a side were given a point, at most."""
        drawn = [side.drawn for side in (self.embedded or {}).values()]
        tables = self.context.tables.values() if drawn and not self.context.rules else ()
        measured = [len(table.measured) for table in tables if len(table.measured) < len(table.held)]
        return min([self.space.sample_rows, *drawn, *measured])

    def sample(self, side: Side, limit: int) -> pd.DataFrame:
        """The columns of at most `limit` rows that have a point."""
        table = self.context.tables[side]
        if self.embedded is None:
            return table.sample(self.space.columns, limit, self.context.seed)
        rows = np.random.default_rng(self.context.seed).permutation(self.embedded[side].rows)
        # A card embeds more rows than have their properties. Those are needed to describe, but not to find copies.
        rows = (rows if self.context.rules else rows[np.isin(rows, table.measured)])[:limit]
        return table.take(self.space.columns, np.sort(rows))

    def points(self, side: Side, frame: pd.DataFrame) -> np.ndarray:
        if self.embedded is None:
            return self.space.encode(frame)
        return self.embedded[side].of(frame.index.to_numpy()).astype(float)
