"""A window's columns as plain arrays, which are quick to slice and to count."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from dsdiff_ops.data.window import Window
from dsdiff_ops.model import Schema, Scope, Watch
from dsdiff_ops.model.schema import WATCHED

ALL = Scope()


def label_of(value: Any) -> str:
    """One spelling, whether a later file has the value as 7, 7.0 or "7"."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def watched_columns(schema: Schema) -> list[str]:
    """Ids, dates and texts are not compared, but can go missing or get stuck. Labels may come late."""
    return sorted(
        name
        for name, column in schema.columns.items()
        if name in schema.compared
        or (
            (len(column.names) == 2 and column.left_out != "its type changed")
            and (column.kind in WATCHED or name in schema.predictions or bool(schema.column and column.kind != "skip"))
        )
    )


@dataclass(frozen=True)
class Cells:
    positions: np.ndarray  # in the source
    times: np.ndarray | None
    numbers: dict[str, np.ndarray]
    codes: dict[str, np.ndarray]  # -1 for a gap
    values: dict[str, np.ndarray]  # what each code stands for
    segments: dict[str, np.ndarray]  # per watched segment, its rows
    rate: float = 1.0  # the share of the source's rows that these are a sample of

    @classmethod
    def of(cls, table: Window, schema: Schema, time: str | None, watch: Watch) -> "Cells":
        places = table.places(table.measured)
        numbers, codes, values = {}, {}, {}
        for name in watched_columns(schema):
            if schema.is_number(name):
                numbers[name] = table.column(name).to_numpy(dtype=float)[places]
            elif name == schema.time:  # only its gaps are of interest
                codes[name] = -table.column(name).isna().to_numpy(dtype=np.int8)[places]
                values[name] = np.array([""], dtype=object)
            else:
                own, values[name] = table.coded(name)
                codes[name] = own[places]
        segments = {name: table.matching(where)[places] for name, where in watch.segments.items()}
        times = None if time is None else table.clock(time).times[places]
        return cls(table.measured, times, numbers, codes, values, segments, len(places) / table.rows)

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def names(self) -> list[str]:
        return sorted([*self.numbers, *self.codes])

    def take(self, places: np.ndarray) -> "Cells":
        numbers, codes, segments = (
            {name: cells[places] for name, cells in part.items()} for part in (self.numbers, self.codes, self.segments)
        )
        times = None if self.times is None else self.times[places]
        return Cells(self.positions[places], times, numbers, codes, self.values, segments, self.rate)

    def gaps(self, name: str) -> np.ndarray:
        return np.isnan(self.numbers[name]) if name in self.numbers else self.codes[name] < 0

    def coded(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Codes from 0, or -1, and the values that occur."""
        if name in self.numbers:
            return pd.factorize(self.numbers[name])
        codes, used = pd.factorize(np.where(self.codes[name] < 0, np.nan, self.codes[name]))
        return codes, self.values[name][used.astype(int)]

    def counts(self, name: str) -> pd.Series:
        """Rows per value, the commonest first."""
        codes, values = self.coded(name)
        counts = pd.Series(np.bincount(codes + 1, minlength=len(values) + 1)[1:], pd.Index(values, dtype=object))
        return counts.sort_values(ascending=False, kind="stable")

    def order_in_time(self, by: list[str]) -> np.ndarray:
        """The places of the rows as they happened, within each source of the first of these columns."""
        assert self.times is not None
        return np.lexsort([self.times, *(self.coded(name)[0] for name in by[:1])])

    def holding(self, name: str, labels: list[str]) -> np.ndarray:
        codes, values = self.coded(name)
        return np.append(np.isin([*map(label_of, values.tolist())], labels), False)[codes]

    def inside(self, scopes: list[Scope]) -> np.ndarray:
        """The rows of any of these scopes, which are of one column. No scopes mean all rows."""
        if not scopes:
            return np.ones(len(self), dtype=bool)
        if not scopes[0].by:
            return reduce(np.logical_or, (self.segments[scope.value] for scope in scopes))
        return self.holding(scopes[0].by, [scope.value for scope in scopes])

    @cached_property
    def _hashed(self) -> dict[str, np.ndarray]:
        return {}

    def _hashes_of(self, name: str) -> np.ndarray:
        if name in self.numbers:
            return pd.util.hash_array(self.numbers[name] + 0.0)
        codes, values = self.coded(name)
        labels = np.array([*map(label_of, values.tolist()), ""], dtype=object)
        return pd.util.hash_array(labels, categorize=False)[codes]

    def hashes(self, names: list[str], with_time: bool = False) -> np.ndarray:
        """Per row, and the same in every run."""
        total = np.zeros(len(self), dtype=np.uint64)
        for name in names:
            if name not in self._hashed:
                self._hashed[name] = self._hashes_of(name)
            total = pd.util.hash_array(total ^ self._hashed[name])
        return (
            pd.util.hash_array(total ^ pd.util.hash_array(self.times))
            if with_time and self.times is not None
            else total
        )
