"""Quote the texts of a finding, with all that carries it marked."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dsdiff_ops.model import Exhibit, Finding, Value
from dsdiff_ops.model.redact import clear_of_addresses

if TYPE_CHECKING:
    from dsdiff_ops.data.window import Window

_PER_SIDE = 3
_AROUND = 160
_LONGEST_SPAN = 600
_SEARCHED = 40_000
_MOST_TRIED = 100


def quotes(finding: Finding, table: Window, column: str) -> list[Exhibit]:
    from dsdiff_ops.sources.types import as_text
    from dsdiff_ops.stats.text.tokens import cut

    rows, exhibits = finding.rows[table.side][:_PER_SIDE], []
    for row, label, whole in zip(rows, table.ids(rows), as_text(table.cells(column, rows)).fillna(""), strict=True):
        text = cut(whole, _SEARCHED)
        spans = _spans(finding, text, column)
        first, last = (clear_of_addresses(text, end) for end in _densest(spans))
        opening = "…" * (first > 0)
        shown, shift = opening + text[first:last] + "…" * (last < len(text)), len(opening) - first
        marks = [(start + shift, min(end, last) + shift) for start, end in spans if first <= start < last]
        marked = {"span": marks[0], "later_spans": marks[1:]} if marks else {}
        exhibits.append(Exhibit(side=table.side, row=row, label=label, text=shown, **marked))
    return exhibits


def _densest(spans: list[tuple[int, int]]) -> tuple[int, int]:
    """The stretch to quote: around the span that has the most marked text near it."""

    def near(span: tuple[int, int]) -> int:
        return sum(end - start for start, end in spans if span[0] - _AROUND <= start <= span[1] + _AROUND)

    start, end = max(spans[:_MOST_TRIED], key=near, default=(0, 0))
    first = max(0, start - _AROUND)
    return first, max(min(end, start + _LONGEST_SPAN) + _AROUND, first + 2 * _AROUND)


def _spans(finding: Finding, text: str, column: str) -> list[tuple[int, int]]:
    """In order, and with those that overlap joined."""
    from dsdiff_ops.stats.text.counted import spans_of_attribute
    from dsdiff_ops.stats.text.tokens import spans_of_words, words

    marks = finding.payload.highlights()
    attributes = [name.removeprefix(f"{column} (").removesuffix(")") for name in finding.columns]
    found = [spans_of_words(text, words(mark.raw)) for mark in marks if isinstance(mark, Value)]
    found += [spans_of_attribute(text, name) for name in (*marks, *attributes) if isinstance(name, str)]
    joined: list[tuple[int, int]] = []
    for start, end in sorted(span for spans in found for span in spans if span[0] < span[1]):
        if joined and start <= joined[-1][1]:
            start, end = joined[-1][0], max(end, joined.pop()[1])
        joined.append((start, end))
    return joined
