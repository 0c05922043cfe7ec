"""Counts for looking up any column: in all rows, in a finding's rows, or in one source. No row is among them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dsdiff_ops.model import SIDES, Column, ColumnTrend, Finding, Period, Trends, Value
from dsdiff_ops.model.schema import WATCHED
from dsdiff_ops.model.wording import name, number, percent, value
from dsdiff_ops.products.base import Context
from dsdiff_ops.report.members import Windows, members_of
from dsdiff_ops.report.redaction import Mask
from dsdiff_ops.stats.draws import rows_within
from dsdiff_ops.stats.histograms import FEW_VALUES, bin_edges, binned

MOST_COLUMNS = 600
_MOST_VALUES, _MOST_LINES = 14, 3
_MOST_SOURCES, _MOST_SOURCE_COLUMNS = 60, 3
_BYTES = 650_000
_BYTES_OF_COUNTS, _BYTES_OF_A_WINDOW = 190, 12  # per column and subset
_COUNTED = (4_000_000, 10_000, 100_000)  # cells; the fewest and the most rows
Json = dict[str, Any]


class Subset(NamedTuple):
    label: str
    places: np.ndarray  # in the pooled sample
    finding: int | None = None
    column: str | None = None  # the one to show first


@dataclass
class Lookup:
    context: Context  # with the properties of texts and media as columns
    mask: Mask
    findings: Sequence[Finding]  # as they are published
    by: Sequence[str]
    trends: Trends | None

    def content(self) -> Json:
        per_subset = _BYTES_OF_COUNTS + _BYTES_OF_A_WINDOW * len(self._windows.periods if self._windows else ())
        subsets = [one for one in self._subsets() if len(one.places) >= max(self.mask.redact.min_rows, 1)]
        has_trends = len(self._columns) * per_subset * min(len(subsets), 4) <= _BYTES
        room = max(2, _BYTES // (max(len(self._columns), 1) * (per_subset if has_trends else _BYTES_OF_COUNTS)))
        kept = subsets[:room]
        return {
            "sides": [*self.context.terms],
            "subsets": [
                {"label": one.label, "rows": self._rows(one), "finding": one.finding, "column": one.column}
                for one in kept
            ],
            "columns": [self._column(column, kept, has_trends) for column in self._columns] if kept else [],
            "axes": [self._axis(one.periods) if one else None for one in (self.trends, self._windows)],
            "notes": self._notes(len(subsets) - len(kept)),
        }

    @cached_property
    def _every_column(self) -> list[Column]:
        """Those of the findings first."""
        first = [*dict.fromkeys(column for finding in self.findings for column in finding.columns)]
        columns = [one for one in self.context.schema.columns.values() if one.left_out != "ignored"]
        return sorted(columns, key=lambda one: first.index(one.name) if one.name in first else len(first))

    @property
    def _columns(self) -> list[Column]:
        return self._every_column[:MOST_COLUMNS]

    @cached_property
    def _limit(self) -> int:
        return rows_within(_COUNTED[0], len(self._columns), *_COUNTED[1:])

    @cached_property
    def _sample(self) -> list[np.ndarray]:
        """Per side, the places of the counted rows among the held ones."""
        frames = self.context.samples([], self._limit)
        return [self.context.tables[side].places(frame.index) for side, frame in zip(SIDES, frames, strict=True)]

    def _pooled(self, of_held_rows: Sequence[Any]) -> np.ndarray:
        return np.concatenate([np.asarray(own)[places] for own, places in zip(of_held_rows, self._sample, strict=True)])

    @cached_property
    def _side(self) -> np.ndarray:
        return np.repeat([0, 1], [*map(len, self._sample)])

    @cached_property
    def _windows(self) -> Windows | None:
        return Windows.of(self.context)

    @cached_property
    def _window(self) -> np.ndarray:
        assert self._windows is not None
        return self._pooled([*self._windows.of_rows.values()])

    def _rows(self, subset: Subset) -> list[int]:
        return np.bincount(self._side[subset.places], minlength=2).tolist()

    def _subsets(self) -> Iterator[Subset]:
        """The most telling first, as a wide table has no room for all."""
        yield Subset("All rows", np.arange(len(self._side)))
        for rank, finding in enumerate(self.findings, 1):
            if members := members_of(finding, self.context):
                places, column = np.flatnonzero(self._pooled([*members.values()])), [*map(name, finding.columns), None]
                yield Subset(f"The rows of finding {rank}", places, rank, column[0])
        affected = [test for finding in self.findings for test in finding.payload.source() if test.op == "in"]
        sources = []
        for column in self._source_columns([test.column for test in affected]):
            codes, levels = self._coded(column, _MOST_SOURCES)
            for code, level in enumerate(levels):
                is_affected = any(test.column == column and level in test.value for test in affected)
                subset = Subset(f"{name(column)} is {value(level)}", np.flatnonzero(codes == code))
                sources.append((not is_affected, subset))
        yield from (subset for _, subset in sorted(sources, key=lambda pair: pair[0]))

    def _source_columns(self, affected: list[str]) -> list[str]:
        """Where none are known, categories with a few values serve."""
        schema, current = self.context.schema, self.context.tables["current"]
        few = (one for one in schema.features if not schema.is_number(one) and 1 < current.column(one).nunique() <= 12)
        names = dict.fromkeys([*affected, *self.by] or few)
        return [one for one in names if one in schema.columns and not self.mask.hides(one)][:_MOST_SOURCE_COLUMNS]

    def _cells(self, column: str) -> list[pd.Series]:
        return [
            self.context.tables[side].column(column).iloc[own] for side, own in zip(SIDES, self._sample, strict=True)
        ]

    def _coded(self, column: str, most: int) -> tuple[np.ndarray, list[Any]]:
        """The commonest values that may be shown. The next code is that of the others, and the last that of gaps."""
        from dsdiff_ops.products.pictures import category_shares

        sides = self._cells(column)
        shares = category_shares(sides)
        levels = [level for level in sorted(shares, key=lambda level: -max(shares[level]))[:most] if any(shares[level])]
        levels = [level for level in levels if not self.mask.is_secret(Value.of(column, level))]
        if self.mask.redact.min_rows:  # a rare number is as telling as a rare category
            rows = {level: max(np.multiply(shares[level], [*map(len, sides)]).round()) for level in levels}
            levels = [level for level in levels if rows[level] >= self.mask.redact.min_rows]
        levels = sorted(levels) if sides[0].dtype == float else levels
        places = {level: code for code, level in enumerate(levels)}

        def codes_of(cells: pd.Series) -> np.ndarray:
            codes, found = pd.factorize(cells)
            return np.array([*(places.get(one, len(levels)) for one in found.tolist()), len(levels) + 1])[codes]

        return np.concatenate([*map(codes_of, sides)]), levels

    def _column(self, column: Column, subsets: list[Subset], has_trends: bool) -> Json:
        own: Json = {"name": name(column.name), "note": self._remark(column)}
        values, lines = None, list[Any]()
        if own["note"]:
            codes, count = self._gaps(column).astype(int), 2
        elif (
            column.kind == "number" and len(pd.unique(values := np.concatenate(self._cells(column.name)))) > FEW_VALUES
        ):
            edges = bin_edges(np.split(values, [len(self._sample[0])]))
            codes, count, own["edges"] = binned(values, edges), len(edges) + 2, edges.tolist()
        else:
            codes, levels = self._coded(column.name, _MOST_VALUES)
            count, own["labels"] = len(levels) + 2, [*map(value, levels), "other values"]
            lines = levels[:_MOST_LINES] if values is None else []
        own["unit"] = "the year" if column.as_date else "the hour of the day" if column.as_hours else ""
        own["subsets"] = [self._counts(codes, count, one) for one in subsets]
        own["typical"] = self._typical(own, values)
        values = None if self.mask.hides_rows else values
        for place, (subset, counted) in enumerate(zip(subsets, own["subsets"], strict=True)):
            if not place and self.trends and column.name in self.trends.columns:
                stored = self.trends.columns[column.name]
                counted["trend"] = self._trend(0, stored, self.trends.rows, values is not None, lines)
            elif self._windows and (has_trends or not place):
                measured, rows = self._measured(subset, codes, count, values, lines)
                counted["trend"] = self._trend(1, measured, rows, values is not None, lines)
        return own

    def _remark(self, column: Column) -> str:
        """Why only its gaps are counted."""
        if len(column.names) < 2:
            return f"It is only in the {self.context.terms.of(next(iter(column.names)))} data."
        if self.mask.hides(column.name):
            return "Its values are withheld."
        is_compared = column.kind in ("number", "category")
        return "" if is_compared else f"Its values are not counted ({column.left_out or column.kind})."

    def _gaps(self, column: Column) -> np.ndarray:
        is_read = len(column.names) == 2 and column.kind in ("number", "category", *WATCHED)
        tables = self.context.tables.values()
        cells = [one.column(column.name) if is_read else one.as_stored([column.name])[column.name] for one in tables]
        return self._pooled([own.isna() for own in cells])

    def _counts(self, codes: np.ndarray, count: int, subset: Subset) -> Json:
        """Per side: a count for each bin or value, and then that of the gaps."""
        places = subset.places
        counts = np.bincount(codes[places] + count * self._side[places], minlength=2 * count).reshape(2, count)
        counts[:, :-1] *= counts[:, :-1] >= self.mask.redact.min_rows
        return {"counts": counts.tolist()}

    def _typical(self, column: Json, values: np.ndarray | None) -> list[str]:
        said = []
        for side, counts in enumerate(column["subsets"][0]["counts"]):
            if column["note"] or not any(counts[:-1]):
                said.append("")
            elif values is not None:
                own = values[(self._side == side) & ~np.isnan(values)]
                said.append(f"median {number(float(np.quantile(own, 0.5, method='nearest')))}")
            else:
                top = int(np.argmax(counts[: max(len(counts) - 2, 1)]))
                said.append(f"{column['labels'][top]}, {percent(counts[top] / len(self._sample[side]))}")
        return said

    def _measured(
        self, subset: Subset, codes: np.ndarray, count: int, values: np.ndarray | None, lines: list[Any]
    ) -> tuple[ColumnTrend, np.ndarray]:
        assert self._windows is not None
        places, own, means = self._window[subset.places], codes[subset.places], self._windows.means
        mean: Any = []
        if values is not None and np.isfinite(inside := values[subset.places]).any():
            now = places == len(self._windows.periods) - 1
            mean = means(places, np.where(now, _trimmed(inside, now), _trimmed(inside, ~now)))
        shares = {str(level): means(places, (own == code) * 1.0) for code, level in enumerate(lines)}
        trend = ColumnTrend.model_construct(gaps=means(places, (own == count - 1) * 1.0), mean=mean, shares=shares)
        return trend, np.bincount(places[places >= 0], minlength=len(self._windows.periods))

    def _trend(self, axis: int, trend: ColumnTrend, rows: Any, has_mean: bool, lines: list[Any]) -> Json:
        least, rows = self.mask.redact.min_rows, np.asarray(rows)

        def line(figures: Any, is_count: bool = False) -> list[float | None]:
            figures = np.array(figures, dtype=float)
            counts = (figures * rows).round() if is_count else rows
            is_shown = np.isfinite(figures) & (rows >= least) & ((counts >= least) | (counts == 0))
            return [
                _short(one, 3 if is_count else 5) if shown else None
                for one, shown in zip(figures, is_shown, strict=True)
            ]

        found: Json = {"axis": axis}
        if any(gaps := line(trend.gaps)):
            found["gaps"] = gaps
        if has_mean and len(trend.mean):
            found["mean"] = line(trend.mean)
        named = {value(level): trend.shares.get(str(level)) for level in lines}
        return found | {"shares": [[label, line(own, True)] for label, own in named.items() if own is not None]}

    def _axis(self, periods: list[Period]) -> Json:
        now = periods[-1]
        starts = [one.start for one in periods]
        return {"x": [*map(now.on_axis, starts)], "x_labels": [*map(now.label, starts)], "is_dated": now.is_dated}

    def _notes(self, left_out: int) -> list[str]:
        tables, least, unlisted = self.context.tables, self.mask.redact.min_rows, self._every_column[MOST_COLUMNS:]
        sampled = [
            f"{len(own):,} of the {tables[side].rows:,} {self.context.terms.of(side)} rows"
            for side, own in zip(SIDES, self._sample, strict=True)
            if len(own) < tables[side].rows
        ]
        notes = {
            f"The counts are of a random {' and '.join(sampled)}.": sampled,
            f"Counts of fewer than {least} rows are withheld.": least,
            f"There was no room for {left_out:,} more sources or findings.": left_out,
            f"There was no room for {len(unlisted):,} more columns, none of them in a finding.": unlisted,
        }
        return [note for note, applies in notes.items() if applies]


def _trimmed(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """As in the statistics of a series, one absurd value must not move a mean."""
    own = values[among & np.isfinite(values)]
    return values.clip(*np.quantile(own, [0.01, 0.99], method="nearest")) if len(own) else values


def _short(figure: float, digits: int) -> float:
    rounded = float(f"{figure:.{digits}g}")
    return int(rounded) if rounded.is_integer() and abs(rounded) < 1e15 else rounded
