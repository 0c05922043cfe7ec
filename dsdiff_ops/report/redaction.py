"""The one place where values are withheld. It goes by type: a `Value`, a `Condition`, or a row of the data."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from dsdiff_ops.model import (
    SIDES,
    WITHHELD,
    Bars,
    Condition,
    Curve,
    Evidence,
    Finding,
    Gallery,
    Grid,
    Histogram,
    Profile,
    Redact,
    Side,
    Value,
)
from dsdiff_ops.model.redact import EMAIL
from dsdiff_ops.model.values import mapped
from dsdiff_ops.model.wording import name, value
from dsdiff_ops.policy import Outcome
from dsdiff_ops.products.base import Context
from dsdiff_ops.report.exhibits import parent_of

_COMPARED_LENGTH = 70  # tables cut long cells short


def _folded(value: Any) -> str:
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return text.strip().casefold()[:_COMPARED_LENGTH]


@dataclass(frozen=True)
class Mask:
    redact: Redact
    context: Context | None = None  # without the data, any category or phrase may be a rare one
    is_harmless: Callable[[int], bool] | None = None  # whether a current row copies no reference row
    related: Sequence[Mask] = ()  # of a gate's other tables
    _texts: dict[str, Any] = field(default_factory=dict)
    _counts: dict[str, list[dict[str, int]]] = field(default_factory=dict)

    def of_table(self, table: str | None) -> Mask:
        named = (one for one in self.related if one.context and one.context.keys and one.context.keys.name == table)
        return next(named, self)

    @property
    def hides_rows(self) -> bool:
        return self.is_harmless is not None if self.redact.rows is None else self.redact.rows

    @property
    def is_on(self) -> bool:
        return bool(self.redact) or self.hides_rows

    def _shows(self, side: Side, row: int) -> bool:
        harmless = side == "current" and not self.redact.rows and self.is_harmless and self.is_harmless(row)
        return not self.hides_rows or bool(harmless)

    def hides(self, column: str) -> bool:
        """A property of a text, an image or a signal is as secret as its content."""
        content = parent_of([column], self.context.schema) if self.context else column.rpartition(" (")[0]
        return bool({column, content} & {*self.redact.columns}) or (not column and self.is_on)

    def _hides_addresses(self, column: str) -> bool:
        """An e-mail address can stray into any column, or stand in a text."""
        return self.redact.show is not True and column not in (self.redact.show or ())

    def _rows_with(self, column: str) -> list[dict[str, int]]:
        assert self.context is not None
        if column not in self._counts:
            counted = (table.value_counts(column).items() for table in self.context.tables.values())
            self._counts[column] = [{_folded(value): rows for value, rows in reversed([*side])} for side in counted]
        return self._counts[column]

    def _is_rare(self, column: str, raw: Any) -> bool:
        if not self.redact.min_rows or self.context is None:
            return bool(self.redact.min_rows)
        if column not in self.context.schema.columns and self.context.parents:  # a child's finding names its parent's
            parents = (Mask(self.redact, one, self.is_harmless) for one in self.context.parents.values())
            return any(parent._is_rare(column, raw) for parent in parents)
        if column not in self.context.schema.compared or self.context.schema.is_number(column):
            return False
        before, after = (side.get(_folded(raw), 0) for side in self._rows_with(column))
        # A generator that repeats a rare real value does not make it any less telling.
        return 0 < (before or after if self.is_harmless else max(before, after)) < self.redact.min_rows

    def _is_telling(self, column: str, phrase: str) -> bool:
        """A rare phrase is like a rare category, and a long one like a row."""
        from dsdiff_ops.data.phrases import holding
        from dsdiff_ops.stats.text.tokens import words

        is_long = self.hides_rows and len(words(phrase)) > 5
        if self.context is None or not self.is_on:
            return is_long or bool(self.redact.min_rows)
        sides = SIDES[:1] if self.is_harmless and not self.redact.rows else SIDES
        most = max(
            holding(table.cells(column, table.held), phrase).sum()
            for table in map(self.context.tables.__getitem__, sides)
        )
        return bool(most and (is_long or most < self.redact.min_rows))

    def _is_of_an_address(self, column: str, phrase: str) -> bool:
        """Whether it mostly occurs as a piece of one, or reaches into one."""
        from dsdiff_ops.data.phrases import holding
        from dsdiff_ops.sources.types import as_text

        if self.context is None or column not in self.context.schema.contents:
            return False
        if column not in self._texts:
            sides = [as_text(table.cells(column, table.held)) for table in self.context.tables.values()]
            signed = [own[own.str.contains("@", regex=False, na=False)] for own in sides]
            self._texts[column] = sides, [(own, own.str.replace(EMAIL, "x", regex=True)) for own in signed if len(own)]
        sides, signed = self._texts[column]
        lost = sum(holding(own, phrase).sum() - holding(blanked, phrase).sum() for own, blanked in signed)
        return bool(lost > 0 and 2 * lost > sum(holding(own, phrase).sum() for own in sides))

    def is_secret(self, value: Value, in_shown_row: bool = False) -> bool:
        column, raws = value.column, value.raw if isinstance(value.raw, list) else [value.raw]
        if value.raw in (None, WITHHELD):
            return False
        if self.hides(column):
            return True
        if self._hides_addresses(column) and any(isinstance(raw, str) and EMAIL.search(raw) for raw in raws):
            return True
        is_phrase = value.form == "phrase" and self._hides_addresses(column)
        if is_phrase and any(self._is_of_an_address(column, raw) for raw in raws):
            return True
        # A word among a column's numbers is a single cell, however it is listed.
        known = self.context and self.context.schema.columns.get(column)
        is_word = known and known.kind == "number" and not known.is_temporal and isinstance(value.raw, str)
        if self.hides_rows and (value.form == "cell" or (is_word and value.form == "value")):
            # A generator may hand a real name or address on to a row that is otherwise new.
            is_id = in_shown_row and self.context and self.context.schema.columns[column].kind == "id"
            if not in_shown_row or (is_id and _folded(value.raw) in self._rows_with(column)[0]):
                return True
        test = self._is_telling if value.form == "phrase" else self._is_rare
        return value.form != "figure" and any(test(column, raw) for raw in raws)

    def _masked(self, part: Value | Condition, in_shown_row: bool = False) -> Value | Condition:
        if isinstance(part, Value):
            return Value.of(part.column, WITHHELD, part.form) if self.is_secret(part, in_shown_row) else part
        if not isinstance(part.value, list):
            return part.but(value=WITHHELD) if self.is_secret(Value.of(part.column, part.value, "figure")) else part
        shown = [raw for raw in part.value if not self.is_secret(Value.of(part.column, raw))]
        return part if shown == part.value else part.but(value=[*shown, WITHHELD])

    def finding(self, finding: Finding) -> Finding:
        """Without its pictures, which are evidence. Free-form text and detail can hold anything, and go whole."""
        mask, tables = self, self.context.tables.items() if self.context else ()
        rows = [(getattr(finding, side) or 0) * table.rows for side, table in tables]
        if finding.where and rows and round(max(rows)) < self.redact.min_rows:
            mask = replace(
                self, redact=self.redact | Redact(columns=[test.column for test in finding.where], min_rows=0)
            )
        where, payload = mapped([finding.where, finding.payload], Value | Condition, mask._masked)
        is_free_form = self.is_on and (finding.text or finding.detail)
        if (where, payload) == (finding.where, finding.payload) and not is_free_form:
            return finding
        return finding.but(where=where, payload=payload, text="", detail={"withheld": True})

    def evidence(self, shape: Evidence) -> Evidence | None:
        """With plain values in place of each `Value`. None where nothing of it may be shown."""
        if (shape.plots and self.hides_rows) or any(map(self.hides, [*shape.plots, *shape.about])):
            return None
        match shape:
            case Gallery():
                return self._gallery(shape)
            case Bars():
                return self._bars(shape)
            case Histogram():
                return self._histogram(shape)
            case Grid():
                return self._grid(shape)
            case Curve():
                return self._curve(shape)
        return shape

    def _curve(self, curve: Curve) -> Curve | None:
        if source := curve.within:
            curve = curve.but(title=f"{curve.title}, where {name(source.column)} is {value(self._plain(source))}")
        few, curve = {at for at, rows in enumerate(curve.rows) if rows < self.redact.min_rows}, curve.but(rows=[])
        series = {key: [None if at in few else y for at, y in enumerate(own)] for key, own in curve.series.items()}
        if series != curve.series:
            bands = [(None, None) if at in few else band for at, band in enumerate(curve.bands)]
            caption = f"{curve.caption} Points of fewer than {self.redact.min_rows} rows are withheld.".lstrip()
            curve = curve.but(series=series, bands=bands, caption=caption)
        return curve.but(within=None) if any(y is not None for own in series.values() for y in own) else None

    def _histogram(self, histogram: Histogram) -> Histogram | None:
        least = self.redact.min_rows
        series = {key: [*(n * (n >= least) for n in own[:-1]), own[-1]] for key, own in histogram.series.items()}
        if series == histogram.series:
            return histogram
        caption = f"{histogram.caption} Bars of fewer than {least} rows are withheld.".lstrip()
        return histogram.but(series=series, caption=caption) if any(any(own[:-1]) for own in series.values()) else None

    def _gallery(self, gallery: Gallery) -> Gallery | None:
        assert self.context is not None
        contents, exhibits = self.context.schema.contents, []
        for one in gallery.exhibits if not any(map(self.hides, contents)) else ():
            if one.text and all(map(self._hides_addresses, contents)):  # as long as it was, so the span stays in place
                one = one.but(text=EMAIL.sub(lambda found: "•" * len(found[0]), one.text))
            if self._shows(one.side, one.row):
                exhibits.append(one.but(label=str(self._plain(one.label, True)).replace(WITHHELD, "")))
        return gallery.but(exhibits=exhibits) if exhibits else None

    def _bars(self, bars: Bars) -> Bars | None:
        least = self.redact.min_rows
        few = {(side, at) for at, own in enumerate(bars.rows) for side, rows in enumerate(own) if 0 < rows < least}
        kept = [
            at
            for at, label in enumerate(bars.labels)
            if self._plain(label) != WITHHELD and not (bars.rows and 0 < max(bars.rows[at]) < least)
        ]
        series = {
            key: [None if (side, at) in few else own[at] for at in kept]
            for side, (key, own) in enumerate(bars.series.items())
        }
        shown = bars.but(
            labels=[str(bars.labels[at]) for at in kept],
            series=series,
            intervals={key: [own[at] for at in kept] for key, own in bars.intervals.items()},
            marked=[kept.index(at) for at in bars.marked if at in kept],
            caption=bars.caption if series == bars.series else f"{bars.caption} Some bars are withheld.".lstrip(),
            rows=[],
        )
        return shown if kept else None

    def _grid(self, grid: Grid) -> Grid | None:
        lines = [line for line in range(len(grid.rows)) if not grid.sources or self._shows(*grid.sources[line])]
        rows = {line: [self._plain(cell, bool(grid.sources)) for cell in grid.rows[line]] for line in lines}
        rows = {line: row for line, row in rows.items() if row[:1] != [WITHHELD]}  # its first cell is what it is about
        marked = [(list(rows).index(line), column) for line, column in grid.marked if line in rows]
        return grid.but(rows=[*rows.values()], marked=marked, sources=[]) if rows else None

    def _plain(self, cell: Any, in_shown_row: bool = False) -> Any:
        cell = mapped(cell, Value, partial(self._masked, in_shown_row=in_shown_row))
        return cell.label or cell.raw if isinstance(cell, Value) else str(cell) if isinstance(cell, Profile) else cell

    def outcome(self, outcome: Outcome) -> Outcome:
        """Of an engine that does not mark its values, only what cannot hold one."""
        if outcome.marks_values or not self.is_on:
            return outcome
        result = outcome.result
        findings = [one.without_evidence() for one in result.findings]
        metrics = {key: figure for key, figure in result.metrics.items() if not self._is_named_in(key.casefold())}
        result = result.but(findings=findings, metrics=metrics, evidence=[], notes=[], caveat=None, trends=None)
        return replace(outcome, result=result)

    def _is_named_in(self, key: str) -> bool:
        assert self.context is not None
        schema = self.context.schema
        columns = {*self.redact.columns, *(name for name in schema.compared if not schema.is_number(name))}
        held = ((name, raw) for name in columns for side in self._rows_with(name) for raw in side if raw in key)
        found = any(
            self.is_secret(Value.of(name, raw))
            for name, raw in held
            if re.search(rf"(?<![^\W_]){re.escape(raw)}(?![^\W_])", key)
        )
        return found or any(name.casefold() in key for name in self.redact.columns)
