"""The rows that are counted: a sample of each side, the reference's first."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dsdiff_ops.model import Column, Value
from dsdiff_ops.model.schema import WATCHED
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.pictures import category_shares
from dsdiff_ops.report.members import Windows
from dsdiff_ops.report.redaction import Mask
from dsdiff_ops.stats.histograms import FEW_VALUES, bin_edges, binned

_MOST_VALUES = 14


class Coded(NamedTuple):
    """A column's bin or value in each row. The last code is that of gaps, and the one before it that of the rest."""

    codes: np.ndarray
    size: int
    levels: list[Any] = []
    edges: list[float] = []
    numbers: np.ndarray | None = None


@dataclass
class Pool:
    context: Context  # with the properties of texts and media as columns
    mask: Mask
    limit: int

    @cached_property
    def places(self) -> list[np.ndarray]:
        """Per side, among its held rows."""
        frames = zip(self.context.tables.values(), self.context.samples([], self.limit), strict=True)
        return [table.places(frame.index) for table, frame in frames]

    @cached_property
    def side(self) -> np.ndarray:
        return np.repeat([0, 1], [*map(len, self.places)])

    @cached_property
    def windows(self) -> Windows | None:
        return Windows.of(self.context)

    @cached_property
    def window(self) -> np.ndarray:
        assert self.windows is not None
        return self.pooled(self.windows.of_rows.values())

    def pooled(self, of_held_rows: Iterable[Any]) -> np.ndarray:
        return np.concatenate([np.asarray(own)[places] for own, places in zip(of_held_rows, self.places, strict=True)])

    def _cells(self, column: str) -> list[pd.Series]:
        tables = zip(self.context.tables.values(), self.places, strict=True)
        return [table.column(column).iloc[places] for table, places in tables]

    def gaps(self, column: Column) -> Coded:
        is_read = len(column.names) == 2 and column.kind in ("number", "category", *WATCHED)
        tables = self.context.tables.values()
        cells = (one.column(column.name) if is_read else one.as_stored([column.name])[column.name] for one in tables)
        return Coded(self.pooled(own.isna() for own in cells).astype(int), 2)

    def distribution(self, column: Column) -> Coded:
        if column.kind != "number":
            return self.values(column.name, _MOST_VALUES)
        sides = [cells.to_numpy() for cells in self._cells(column.name)]
        numbers = np.concatenate(sides)
        if all(len(pd.unique(some)) <= FEW_VALUES for some in (numbers[:100], numbers)):
            return self.values(column.name, _MOST_VALUES)._replace(numbers=numbers)
        edges = bin_edges(sides)
        return Coded(binned(numbers, edges), len(edges) + 2, edges=edges.tolist(), numbers=numbers)

    def values(self, column: str, most: int) -> Coded:
        """The commonest that may be shown. A rare number is as telling as a rare category."""
        sides = self._cells(column)
        shares, least = category_shares(sides), max(self.mask.redact.min_rows, 1)
        levels = [
            level
            for level in sorted(shares, key=lambda level: -max(shares[level]))[:most]
            if np.multiply(shares[level], [*map(len, sides)]).round().max() >= least
            and not self.mask.is_secret(Value.of(column, level))
        ]
        levels = sorted(levels) if sides[0].dtype == float else levels
        places, rest = {level: code for code, level in enumerate(levels)}, len(levels)
        codes = [
            np.array([*(places.get(one, rest) for one in found.tolist()), rest + 1])[own]
            for own, found in map(pd.factorize, sides)
        ]
        return Coded(np.concatenate(codes), rest + 2, levels)
