"""The one interface to a side's rows in full. Engines ask it for samples and counts, and never read a file."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dsdiff_ops.data.conform import conform, to_clock
from dsdiff_ops.data.media.contents import Contents
from dsdiff_ops.data.rules import matches
from dsdiff_ops.data.snapshots import media_parts, read_snapshot
from dsdiff_ops.model import EXAMPLE_ROWS, Condition, Dataset, Schema, Side
from dsdiff_ops.store.folder import Folder

_SHOWN_LENGTH = 80


class Table:
    """Frames that it returns use the reference's column names, and are indexed by 0-based input position."""

    def __init__(self, home: Folder, dataset: Dataset, schema: Schema, side: Side) -> None:
        self.rows, self.digest, self.side = dataset.rows, dataset.digest, side
        self._home, self._schema = home, schema
        self._conformed: dict[str, pd.Series] = {}

    @cached_property
    def _stored(self) -> pd.DataFrame:
        columns = self._schema.columns.values()
        names = {column.names[self.side]: column.name for column in columns if self.side in column.names}
        return read_snapshot(self._home, self.digest).rename(columns=names, copy=False)

    @cached_property
    def media(self) -> Contents:
        """The images, clips or signals behind the content column's digests."""
        digests = self._stored[self._schema.column].fillna("").tolist()
        return Contents(self._home, self._schema.modality, digests, media_parts(self._home, self.digest))

    def _column(self, name: str) -> pd.Series:
        if name not in self._conformed:
            absent = name not in self._stored
            stored = pd.Series(np.nan, index=self._stored.index) if absent else self._stored[name]
            date_format = self._schema.date_formats.get(self.side)
            self._conformed[name] = (
                to_clock(stored, name, date_format)
                if name == self._schema.time
                else conform(stored, self._schema.columns[name], self.side, date_format)
            )
        return self._conformed[name]

    def _frame(self, names: Iterable[str]) -> pd.DataFrame:
        return pd.DataFrame({name: self._column(name) for name in names}, index=self._stored.index, copy=False)

    def _draw(self, limit: int, seed: int) -> np.ndarray:
        if self.rows <= limit:
            return np.arange(self.rows)
        return np.sort(np.random.default_rng(seed).choice(self.rows, limit, replace=False))

    def sample(self, names: Iterable[str], limit: int, seed: int) -> pd.DataFrame:
        """At most `limit` random rows, in input order: numbers and the time as floats, the rest as categories."""
        return self.take(names, self._draw(limit, seed))

    def take(self, names: Iterable[str], positions: Sequence[int] | np.ndarray) -> pd.DataFrame:
        return self._frame(names).iloc[positions]

    def has(self, name: str) -> bool:
        """False for a property, which is a column only to the engines that ask for it."""
        return name in self._schema.columns

    def cells(self, name: str, positions: Sequence[int] | np.ndarray) -> pd.Series:
        """One column's values as they arrived, for the content that a modality reads itself."""
        return self._stored[name].iloc[positions]

    def ids(self, positions: Sequence[int]) -> list[str]:
        """What labels these rows for a reader: the id column, where there is one."""
        name = self._schema.id
        return [str(cells[0] or "") for cells in self.shown([name], positions)] if name else [""] * len(positions)

    def stored_sample(self, limit: int, seed: int) -> pd.DataFrame:
        """Every column with the values as they arrived, for checks that the user wrote."""
        return self._stored.iloc[self._draw(limit, seed)]

    def _matching(self, where: Sequence[Condition]) -> np.ndarray:
        return matches(self._frame(condition.column for condition in where), where)

    def count(self, where: Sequence[Condition]) -> int:
        return int(self._matching(where).sum())

    def share(self, where: Sequence[Condition]) -> float:
        return self.count(where) / self.rows

    def positions(self, where: Sequence[Condition]) -> np.ndarray:
        return np.flatnonzero(self._matching(where))

    def stored_rows(self, positions: Sequence[int] | np.ndarray) -> pd.DataFrame:
        return self._stored.iloc[positions]

    def examples(self, where: Sequence[Condition]) -> list[int]:
        """Positions of rows that match, spread evenly through the input."""
        found = self.positions(where)
        return found[:: max(1, len(found) // EXAMPLE_ROWS)][:EXAMPLE_ROWS].tolist()

    def value_counts(self, name: str) -> pd.Series:
        """Rows per value, commonest first, without the missing ones."""
        return self._column(name).value_counts(sort=False).sort_values(ascending=False, kind="stable")

    def row_keys(self, names: Sequence[str]) -> np.ndarray:
        """A hash per row, equal for rows that are equal in these columns."""
        return pd.util.hash_pandas_object(self._stored[list(names)], index=False).to_numpy()

    def shown(self, names: Sequence[str], positions: Sequence[int]) -> list[list[Any]]:
        """Cells as they arrived, as short JSON values for a reader."""
        rows = self._stored.iloc[list(positions)].reindex(columns=names).astype(object)
        return [[_shown(cell) for cell in row] for row in rows.itertuples(index=False)]


def _shown(cell: Any) -> Any:
    if pd.isna(cell):
        return None
    if isinstance(cell, bool | int | float | np.number) and np.isfinite(cell):
        return cell
    text = str(cell).removesuffix("+00:00").removesuffix(" 00:00:00") if isinstance(cell, pd.Timestamp) else str(cell)
    return text if len(text) <= _SHOWN_LENGTH else f"{text[: _SHOWN_LENGTH - 1]}…"
