"""Quote the texts of a finding, with the matching span marked."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dsdiff_ops.model import Exhibit, Finding, Value

if TYPE_CHECKING:
    from dsdiff_ops.data.window import Window

_PER_SIDE = 3
_AROUND = 160
_LONGEST_SPAN = 600
_SEARCHED = 40_000


def quotes(finding: Finding, table: Window, column: str) -> list[Exhibit]:
    from dsdiff_ops.sources.types import as_text
    from dsdiff_ops.stats.text.tokens import cut

    rows, exhibits = finding.rows[table.side][:_PER_SIDE], []
    for row, label, whole in zip(rows, table.ids(rows), as_text(table.cells(column, rows)).fillna(""), strict=True):
        text = cut(whole, _SEARCHED)
        start, end = _span(finding, text, column) or (0, 0)
        end = min(end, start + _LONGEST_SPAN)
        first = max(0, start - _AROUND)
        last = max(end + _AROUND, first + 2 * _AROUND)
        opening = "…" * (first > 0)
        shown = opening + text[first:last] + "…" * (last < len(text))
        span = (start - first + len(opening), end - first + len(opening)) if end else None
        exhibits.append(Exhibit(side=table.side, row=row, label=label, text=shown, span=span))
    return exhibits


def _span(finding: Finding, text: str, column: str) -> tuple[int, int] | None:
    from dsdiff_ops.stats.text.counted import span_of_attribute
    from dsdiff_ops.stats.text.tokens import span_of_words, words

    marks = finding.payload.highlights()
    attributes = [name.removeprefix(f"{column} (").removesuffix(")") for name in finding.columns]
    spans = [span_of_words(text, words(mark.raw)) for mark in marks if isinstance(mark, Value)]
    spans += [span_of_attribute(text, name) for name in (*marks, *attributes) if isinstance(name, str)]
    return next(filter(None, spans), None)
