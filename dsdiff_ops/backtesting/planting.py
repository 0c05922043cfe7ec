"""The usual incidents, each planted in a copy of one window."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dsdiff_ops.backtesting.outcome import Planted
from dsdiff_ops.backtesting.table import Slice
from dsdiff_ops.data.window import Window
from dsdiff_ops.model import WITHHELD, Redact, Report, Schema
from dsdiff_ops.sources.types import stored_type

_LEAST_SOURCE = 0.04  # of the rows; where no source is as large, an incident is planted in all of them
_FEWEST_VALUES = 10  # of a number that is an amount, and no code


@dataclass(frozen=True)
class Incident:
    kind: str
    frame: pd.DataFrame
    columns: list[str]
    source: tuple[str, Any] | None = None

    def outcome(self, at: str, report: Report, redact: Redact) -> Planted:
        """It is found by a new finding about its columns."""
        new = [one for one in report.deciding if one.status == "new" or not self.columns]
        found = [one for one in new if not self.columns or {*one.columns} & {*self.columns}]
        source, named = None, None
        if self.source:
            by, value = self.source
            places = ([test.value for test in one.where if (test.column, test.op) == (by, "in")] for one in found)
            listed = [
                *(values for some in places for values in some),
                *([one.raw for one in getattr(f.payload, "sources", ())] for f in found),
            ]
            source = f"{by} {WITHHELD if by in redact.columns else value}"
            named = None if by in redact.columns else any(value in values for values in listed)
        text = found[0].text if found else ""
        return Planted(
            at=at, kind=self.kind, columns=self.columns, source=source, found=bool(found), named=named, text=text
        )


@dataclass(frozen=True)
class Planter:
    table: Window
    schema: Schema
    window: Slice
    before: np.ndarray | None  # the places of the window before
    by: list[str]
    random: np.random.Generator

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.table.stored_rows(self.window.places).reset_index(drop=True)

    def incidents(self) -> Iterator[Incident]:
        """Those for which the table has the columns."""
        for plant in (self._in_a_source, self._in_all_rows, self._of_the_delivery):
            yield from (one for one in plant() if len(one.frame))

    def _any(self, choices: list[Any]) -> Any:
        return choices[self.random.integers(len(choices))]

    @cached_property
    def _sources(self) -> list[tuple[str, Any]]:
        """Those that are large in the whole table, and here."""
        whole, found = self.table.stored_rows(self.table.held), list[tuple[str, Any]]()
        for by in self.by:
            shares = whole[by].value_counts(normalize=True)
            found += [(by, one) for one in shares.index[shares >= _LEAST_SOURCE] if (self.frame[by] == one).any()]
        return found

    def _source(self) -> tuple[tuple[str, Any] | None, np.ndarray]:
        if not (sources := self._sources):
            return None, np.ones(len(self.frame), dtype=bool)
        by, value = source = self._any(sources)
        return source, (self.frame[by] == value).to_numpy(dtype=bool, na_value=False)

    @cached_property
    def _columns(self) -> list[str]:
        return [name for name in self.schema.features if name not in self.by and self.frame[name].notna().mean() > 0.7]

    @cached_property
    def _amounts(self) -> list[str]:
        numbers = (
            name for name in self._columns if self.schema.is_number(name) and stored_type(self.frame[name]) == "number"
        )
        return [
            name
            for name in numbers
            if self.frame[name].nunique() >= _FEWEST_VALUES and (self.frame[name] != 0).mean() > 0.5
        ]

    def _changed(self, column: str, rows: np.ndarray, values: Any) -> pd.DataFrame:
        cells = self.frame[column].astype(float) if column in self._amounts else self.frame[column]
        return self.frame.assign(**{column: cells.mask(rows, values)})

    def _in_a_source(self) -> Iterator[Incident]:
        source, rows = self._source()
        yield Incident("a feed stops", self.frame[~rows], [], source)
        source, rows = self._source()
        yield Incident("a join fans out", pd.concat([self.frame, self.frame[rows]]), [], source)
        if self._columns:
            (source, rows), column = self._source(), self._any(self._columns)
            yield Incident("a column is empty", self._changed(column, rows, None), [column], source)
        changes = {
            "a value is stuck": lambda cells: cells.median(),
            "a unit changes": lambda cells: cells * self._any([100, 1000, 0.01, 0.001]),
            "a sign changes": lambda cells: -cells,
        }
        for kind, change in changes.items() if self._amounts else ():
            (source, rows), column = self._source(), self._any(self._amounts)
            yield Incident(
                kind, self._changed(column, rows, change(self.frame[column].astype(float))), [column], source
            )

    def _in_all_rows(self) -> Iterator[Incident]:
        frame = self.frame
        if self._amounts:
            column, rows = self._any(self._amounts), self.random.random(len(frame)) < 0.2
            yield Incident("a default fills in", self._changed(column, rows, self._any([0, -1, -999])), [column])
        if len(self._amounts) > 1:
            first, second = map(str, self.random.choice(self._amounts, 2, replace=False))
            yield Incident(
                "two columns are swapped", frame.assign(**{first: frame[second], second: frame[first]}), [first, second]
            )
        named = [
            name
            for name in self.schema.features
            if self.schema.columns[name].as_text and stored_type(frame[name]) == "text"
        ]
        if named := [name for name in named if frame[name].value_counts(normalize=True).max() >= _LEAST_SOURCE]:
            cells = frame[column := self._any(named)]
            value = cells.mode().iloc[0]
            yield Incident("a value is renamed", frame.assign(**{column: cells.replace(value, f"{value}_2")}), [column])

    def _of_the_delivery(self) -> Iterator[Incident]:
        assert self.schema.time is not None
        time, times = self.schema.time, self.table.clock(self.schema.time).times[self.window.places]
        yield Incident(
            "the delivery is partial", self.frame.iloc[np.argsort(times, kind="stable")[: len(times) * 2 // 5]], []
        )
        if self.before is not None:
            stale = self.table.stored_rows(self.before).reset_index(drop=True)
            stamps = self.frame[time].sort_values().iloc[np.linspace(0, len(self.frame) - 1, len(stale)).astype(int)]
            yield Incident("the delivery is stale", stale.sort_values(time).assign(**{time: stamps.array}), [])
