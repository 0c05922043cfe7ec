"""The one place where values are withheld. Where it cannot tell that something is safe, it leaves it out."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dsdiff_ops.model import (
    WITHHELD,
    Bars,
    Condition,
    Evidence,
    Finding,
    Gallery,
    Grid,
    Redact,
    Report,
    Scatter,
    Schema,
    Side,
)
from dsdiff_ops.report.secret_phrases import SecretPhrases

if TYPE_CHECKING:
    from dsdiff_ops.data.window import Window

_OPTIONAL_DETAIL = ("concentrated_in", "new", "lost", "profile", "words")
_VALUE_FREE_DETAIL = ("check", "limit", "yardstick", "warning", "change", "explains", "moved_along", "relations")
_VALUE_FREE_KINDS = ("missing", "infinite", "duplicates", "unexplained", "memorised", "collapsed", "utility")
_QUOTES_CELLS = ("words", "observed", "error")  # details that hold single cells
_NAME_LENGTH = 25  # labels cut long names short
_ID_LENGTH = 70  # and tables cut long cells short


def _folded(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip().casefold()


def _within(value: Any) -> Iterator[Any]:
    yield value
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _within(part)


@dataclass(frozen=True)
class Mask:
    redact: Redact
    schema: Schema
    tables: Mapping[Side, Window]
    is_original: Callable[[int], bool] | None = None  # for a gate: whether a synthetic row copies no real row
    _rare: dict[str, set[str]] = field(default_factory=dict)
    _real_ids: dict[str, set[str]] = field(default_factory=dict)

    @property
    def hides_rows(self) -> bool:
        return self.is_original is not None if self.redact.rows is None else self.redact.rows

    def shows(self, side: Any, row: Any) -> bool:
        if not self.hides_rows:
            return True
        return side == "current" and not self.redact.rows and self.is_original is not None and self.is_original(row)

    @property
    def _hides_content(self) -> bool:
        return bool({*self.redact.columns} & {*self.schema.contents})

    @cached_property
    def _phrases(self) -> SecretPhrases:
        only_real = self.is_original is not None and not self.redact.rows
        tables = {side: table for side, table in self.tables.items() if side == "reference" or not only_real}
        columns = self.schema.contents if self.schema.modality in ("text", "table") else []
        return SecretPhrases(tables, columns, self.redact.min_rows, self.hides_rows)

    def _rare_values(self, name: str) -> set[str]:
        if name not in self._rare:
            self._rare[name] = set()
            if self.redact.min_rows and name in self.schema.compared and not self.schema.is_number(name):
                before, after = (table.value_counts(name).to_dict() for table in self.tables.values())
                # A generator that repeats a rare real value does not make it any less telling.
                most = after | before if self.is_original else {v: max(n, after.get(v, 0)) for v, n in before.items()}
                counts = after | most
                self._rare[name] = {_folded(value) for value in counts if counts[value] < self.redact.min_rows}
        return self._rare[name]

    def _secret(self, column: Any, value: Any) -> bool:
        """Whether this value of this column, or any part of it, must not be shown."""
        if column in self.redact.columns:
            return value is not None
        rare = self._rare_values(column) if isinstance(column, str) else ()
        return bool(rare) and any(_folded(part) in rare for part in _within(value) if part is not None)

    def _is_real_id(self, column: str | None, value: Any) -> bool:
        """A generator may hand a real name or address on to a row that is otherwise new."""
        known = self.schema.columns.get(column or "")
        if not (self.hides_rows and known and known.kind == "id" and "reference" in known.names) or value is None:
            return False
        if known.name not in self._real_ids:
            ids = self.tables["reference"].column(known.name).cat.categories
            self._real_ids[known.name] = {_folded(one)[:_ID_LENGTH] for one in ids}
        return _folded(value)[:_ID_LENGTH] in self._real_ids[known.name]

    def _tells(self, structure: Any) -> bool:
        """Conditions and profiles are mappings with a `column`."""
        return any(
            self._secret(part["column"], part.get("value", part.get("median")))
            for part in _within(structure)
            if isinstance(part, dict) and "column" in part
        )

    def _named_in(self, text: str) -> list[str]:
        starts = {name: name[:_NAME_LENGTH] for name in self.schema.columns if name[:_NAME_LENGTH] in text}
        ends = {name: r"(?!\w)" * (len(name) <= _NAME_LENGTH) for name in starts}
        return [name for name in starts if re.search(rf"(?<!\w){re.escape(starts[name])}{ends[name]}", text)]

    def _says(self, text: Any) -> bool:
        """Whether a label such as "region is north" may give a value away. A bare column name does not."""
        if not isinstance(text, str) or all(part in self.schema.columns for part in text.split(", ")):
            return False
        return self._phrases.quoted_in(text) or any(
            name in self.redact.columns or any(value in text.casefold() for value in self._rare_values(name))
            for name in self._named_in(text)
        )

    def rest_of(self, report: Report) -> Report:
        """Everything but the findings."""

        def message(text: str | None) -> str | None:
            return text and self.redact.without_quotes(text)

        def is_safe(text: str) -> bool:
            return not {*self._named_in(text)} & {*self.redact.columns}

        update = {
            "lead": message(report.lead),
            "error": message(report.error),
            "notes": [message(note) for note in report.notes if is_safe(note)],
            "engines": {
                engine: state.model_copy(update={"reason": message(state.reason)})
                for engine, state in report.engines.items()
            },
            "metrics": {
                key: figure
                for key, figure in report.metrics.items()
                if not self._says(key.split("/", 2)[-1]) and not (self._hides_content and key.count("/") > 1)
            },
            "evidence": {
                engine: [*filter(None, map(self.evidence, shapes))] for engine, shapes in report.evidence.items()
            },
        }
        return report.model_copy(update=update)

    def _without_rare_values(self, test: Condition) -> Condition:
        """A list of categories is still worth reading without its rare ones."""
        if not isinstance(test.value, list):
            return test
        shown = [value for value in test.value if not self._secret(test.column, value)]
        return test.model_copy(update={"value": [*shown, WITHHELD]}) if 0 < len(shown) < len(test.value) else test

    def finding(self, finding: Finding) -> Finding | None:
        """None for one that only describes, and cannot be said without a secret."""
        finding = finding.model_copy(update={"where": [*map(self._without_rare_values, finding.where)]})
        own = finding.columns

        def secret(key: str, value: Any) -> bool:
            quoted = key in _QUOTES_CELLS and self.hides_rows and isinstance(value, str | list)
            listed = key in ("new", "lost", "words", "label", "arguments") and any(
                self._secret(name, value) for name in [*own, finding.detail.get("target")]
            )
            quoted = quoted or (key == "phrase" and value in self._phrases)
            return bool(value) and (quoted or listed or self._tells(value))

        detail = {k: v for k, v in finding.detail.items() if k not in _OPTIONAL_DETAIL or not secret(k, v)}
        if "phrases" in detail:
            detail["phrases"] = [one for one in detail["phrases"] if not (self._hides_content or one in self._phrases)]
        shares = [(getattr(finding, side) or 0) * table.rows for side, table in self.tables.items()]
        too_few = bool(finding.where) and round(max(shares)) < self.redact.min_rows
        hidden = [
            test for test in finding.where if test.value is not None and (too_few or self._tells(test.model_dump()))
        ]
        value_free = finding.kind in _VALUE_FREE_KINDS or (finding.kind == "schema" and "words" not in detail)
        about_secret = {*own, detail.get("target")} & {*self.redact.columns} or (self._hides_content and not own)
        shows_extremes = finding.kind == "expectation" and self.hides_rows
        update: dict[str, Any] = {
            "detail": detail,
            "picture": finding.picture and self.evidence(finding.picture),
            "examples": finding.examples and self.evidence(finding.examples),
        }
        if hidden or (about_secret and not value_free) or shows_extremes or any(map(secret, detail, detail.values())):
            if not finding.decides and not detail.get("warning"):
                return None
            kept = (*_VALUE_FREE_DETAIL, *["value"] * ("limit" in detail))
            update |= {
                "text": "",
                "picture": None,
                "where": [t.model_copy(update={"value": WITHHELD}) if t in hidden else t for t in finding.where],
                "detail": {key: detail[key] for key in kept if key in detail} | {"withheld": True},
            }
        return finding.model_copy(update=update)

    def evidence(self, shape: Evidence) -> Evidence | None:
        if isinstance(shape, Gallery):
            shown = [one for one in shape.exhibits if self.shows(one.side, one.row) and not self._hides_content]
            shown = [
                one.model_copy(update={"label": ""}) if self._is_real_id(self.schema.id, one.label) else one
                for one in shown
            ]
            return shape.model_copy(update={"exhibits": shown}) if shown else None
        axes = [getattr(shape, axis, "") for axis in ("axis", "x_axis", "y_axis")]
        about = [name for text in axes for name in self._named_in(text)]
        if {*about} & {*self.redact.columns} or self._says(shape.title):
            return None
        shape = shape.model_copy(update={"caption": ""}) if self._says(shape.caption) else shape
        if isinstance(shape, Grid):
            return self._grid(shape)
        if isinstance(shape, Bars):
            return self._bars(shape, about)
        if isinstance(shape, Scatter):  # on the axes of real columns, each dot is a row
            labels = shape.marks.labels if shape.marks else []
            return None if (about and self.hides_rows) or any(map(self._says, labels)) else shape
        return shape

    def _bars(self, bars: Bars, about: list[str]) -> Bars | None:
        kept = [
            place
            for place, label in enumerate(bars.labels)
            if not self._says(label) and not any(self._secret(name, label) for name in about)
        ]
        if not kept or (self._hides_content and any(bars.labels)):
            return None
        series, intervals = (
            {label: [values[place] for place in kept] for label, values in part.items()}
            for part in (bars.series, bars.intervals)
        )
        labels = [bars.labels[place] for place in kept]
        return bars.model_copy(update={"labels": labels, "series": series, "intervals": intervals})

    def _grid(self, grid: Grid) -> Grid | None:
        is_of_rows = "row" in grid.columns[:3]
        if self._hides_content and not is_of_rows:
            return None

        def cell(column: str, value: Any, subject: Any) -> Any:
            if isinstance(value, dict) and "profile" in value:
                return {"profile": [entry for entry in value["profile"] if not self._tells(entry)]}
            # In a table with a row per column, the first cell names what the others are about.
            secret = self._secret(column, value) or (
                self._is_real_id(column, value) if is_of_rows else value != subject and self._secret(subject, value)
            )
            return WITHHELD if secret or self._tells(value) or (not is_of_rows and self._says(value)) else value

        def is_shown(row: list[Any]) -> bool:
            side = row[0] if grid.columns[0] == "side" else None
            return self.shows(side, row[grid.columns.index("row")]) if is_of_rows else not self._says(row[0])

        kept = {line: row for line, row in enumerate(grid.rows) if is_shown(row)}
        rows = [[cell(*pair, row[0]) for pair in zip(grid.columns, row, strict=False)] for row in kept.values()]
        marked = [(list(kept).index(line), column) for line, column in grid.marked if line in kept]
        return grid.model_copy(update={"rows": rows, "marked": marked}) if rows else None
