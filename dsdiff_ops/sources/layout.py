"""Find the table in the rows of a CSV file or a sheet: the header, the body, and what is neither."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import pandas as pd
import pyarrow as pa

from dsdiff_ops.errors import InputError, SourceAbsentError
from dsdiff_ops.model import ReadOptions
from dsdiff_ops.sources.limits import check_size
from dsdiff_ops.sources.loaded import Loaded
from dsdiff_ops.sources.numbers import MISSING_WORDS, infer_types
from dsdiff_ops.sources.types import SAVED_INDEX, TEXT, check_names, clean_name, tidy_text

Row = tuple[int, list[str]]  # its line in the file, and its cells
HEAD_ROWS = 200
_CELLS_PER_CHUNK = 500_000
_NUMBER = re.compile(r"[+-]?\d[\d.,]*([eE][+-]?\d+)?")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_HEADER_REMEDY = "Set the read option `header_row` to the line that holds the column names."


def read_rows(rows: Iterable[Row], label: str, options: ReadOptions, separator: str) -> Loaded:
    notes: list[str] = []
    filled = _without_empty_rows(rows, notes)
    if options.header_row:
        filled = (row for row in filled if row[0] >= options.header_row)
    head = list(islice(filled, HEAD_ROWS))
    if not head and options.header_row:
        raise InputError(f"{label} has no line {options.header_row:,} with content. {_HEADER_REMEDY}")
    if not head:
        raise SourceAbsentError(f"{label} is empty. Check that the export finished.")
    start = 0 if options.header_row else _find_header(head, label)
    if start:
        notes.append(f"The header is on line {head[start][0]}; the lines above it were skipped.")
    header, body = head[start][1], head[start + 1 :]
    if _is_words_above_numbers(body) or (body and len(header) > 1 and {*map(str.strip, body[0][1])} <= {"", "-"}):
        notes.append(f"Line {body.pop(0)[0]} holds units or labels, not data, and was skipped.")
    check_size(label, 0, len(header))
    columns = _named(header, _collect(chain(body, filled), header, label), label)
    columns = _without_total_row(columns, notes)
    loaded = infer_types(columns, label, options, separator)
    return replace(loaded, notes=notes + loaded.notes)


def _without_empty_rows(rows: Iterable[Row], notes: list[str]) -> Iterator[Row]:
    skipped, width = 0, 0
    for line, cells in rows:
        # In a table of one column, a quoted empty cell is a missing value.
        if any(map(str.strip, cells)) or (width == 1 and cells == [""]):
            width = len(cells)
            yield line, cells
        else:
            skipped += len(cells) > 1
    if skipped:
        notes.append(f"Rows with every cell empty were skipped: {skipped:,}.")


def _filled(cells: list[str]) -> set[int]:
    return {place for place, cell in enumerate(cells) if cell.strip()}


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def _find_header(head: list[Row], label: str) -> int:
    """The first row that spans the table. Titles and export details above it fill only a cell or two."""
    width = Counter(len(cells) for _, cells in reversed(head)).most_common(1)[0][0]
    used = set().union(*(_filled(cells) for _, cells in head if len(cells) == width))

    def spans(cells: list[str]) -> bool:
        filled = _filled(cells)
        return len(filled) > max(2, len(used) / 2) or (len(cells) >= width - 1 and filled >= used - {0})

    start = next((place for place, (_, cells) in enumerate(head) if spans(cells)), 0)
    below = head[start + 1 :]
    if _is_words_above_numbers(below) and _filled(below[0][1]) > _filled(head[start][1]):
        start += 1  # group names stand above the column names
    if _is_data(head[start][1], head[start + 1 :], under_a_title=start > 0):
        raise InputError(
            f"{label} seems to have no header: line {head[start][0]} holds values, not names. "
            "Add a header, or set the read options `header_row` and `separator`."
        )
    return start


def _is_data(cells: list[str], below: list[Row], *, under_a_title: bool) -> bool:
    numbers = [cell.strip() for cell in cells if _is_number(cell)]
    if not numbers or numbers == [str(place) for place in range(len(numbers))]:  # pandas numbers unnamed columns
        return False
    words = [(place, cell) for place, cell in enumerate(cells) if cell.strip() and not _is_number(cell)]
    recurs = any(row[place : place + 1] == [cell] for place, cell in words for _, row in below if row != cells)
    return recurs or not all(number.isdigit() for number in numbers) or (under_a_title and not words)


def _is_words_above_numbers(rows: list[Row]) -> bool:
    if len(rows) < 3:
        return False
    first, rest = rows[0][1], [cells for _, cells in rows[1:] if len(cells) == len(rows[0][1])]
    numeric = [
        first[place].strip().lower()
        for place, column in enumerate(zip(*rest, strict=True))
        if any(map(_is_number, column)) and all(_is_number(cell) or not cell.strip() for cell in column)
    ]
    words = [cell for cell in numeric if cell and cell not in MISSING_WORDS]
    return len(words) >= 2 and not any(map(_is_number, first))


def _collect(rows: Iterator[Row], header: list[str], label: str) -> list[pd.Series]:
    """Gather the body by column, a chunk at a time, so that the cells never all exist as Python strings."""
    width, needed = len(header), max(_filled(header), default=0) + 1
    chunks: list[list[pa.Array]] = [[] for _ in header]
    count = 0
    while chunk := list(islice(rows, max(1, _CELLS_PER_CHUNK // width))):
        body = []
        for line, cells in chunk:
            if len(cells) != width:
                if len(cells) < needed or _filled(cells[width:]):
                    raise InputError(
                        f"{label}: line {line} has {len(cells)} cells where the header has {needed}. "
                        f"Check that the file is complete and that separators inside cells are quoted. {_HEADER_REMEDY}"
                    )
                cells = (cells + [""] * width)[:width]
            if cells != header or width == 1 or _is_number(header[-1]):  # files joined end to end repeat the header
                body.append(cells)
        count += len(body)
        check_size(label, count, width)
        for column, values in zip(chunks, zip(*body, strict=True), strict=False):
            column.append(pa.array(values, pa.large_string()))
    return [tidy_text(pd.Series(pd.array(pa.chunked_array(column, pa.large_string()), TEXT))) for column in chunks]


def _named(header: list[str], columns: list[pd.Series], label: str) -> dict[str, pd.Series]:
    named = []
    for place, (cell, values) in enumerate(zip(header, columns, strict=True)):
        name = clean_name(cell)
        saved_index = (place == 0 and not name) or SAVED_INDEX.fullmatch(name)
        if not saved_index and (name or values.notna().any()):
            named.append((name or f"column {place + 1}", values))
    check_names(label, [name for name, _ in named])
    return dict(named)


def _without_total_row(columns: dict[str, pd.Series], notes: list[str]) -> dict[str, pd.Series]:
    for values in columns.values():
        last = values.iloc[-1] if len(values) > 2 else pd.NA
        if last is not pd.NA and _TOTAL.fullmatch(last) and (values == last).sum() == 1:
            notes.append("The last row holds totals and was skipped.")
            return {name: column.iloc[:-1] for name, column in columns.items()}
    return columns
