"""Find the table in the first rows of a CSV file or a sheet: the header, the body, and what is neither."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa

from dsdiff_ops.errors import InputError, SourceAbsentError
from dsdiff_ops.model import ReadOptions
from dsdiff_ops.sources.limits import check_size
from dsdiff_ops.sources.numbers import MISSING_WORDS

Row = tuple[int, list[str]]  # its line in the file, and its cells
HEAD_ROWS = 200
_CELLS_PER_CHUNK = 500_000
_NUMBER = re.compile(r"[+-]?\d[\d.,]*([eE][+-]?\d+)?")
_YEAR = re.compile(r"(19|20)\d\d")
_UNIT = re.compile(
    r"[(\[].+[)\]]|[$€£¥%‰]|°.?|[A-Z]{3}|\w{1,3}/\w{1,3}|[kmcµμM]?(?:g|m|l|L|s|W|Wh|Pa|Hz|V)[23²³]?|h|min|lbs?|pcs|"
    r"(?:second|minute|hour|day|month|year|piece|unit|dollar|euro)s"
)
_HEADER_REMEDY = "Set the read option `header_row` to the line that holds the column names."


@dataclass
class Layout:
    header: list[str]
    body: list[Row]  # as far as the first rows go
    notes: list[str]
    empty_rows: int


def find_layout(rows: Iterable[Row], label: str, options: ReadOptions) -> Layout:
    """Takes no more rows than it needs."""
    head, empty_rows, notes = list[Row](), 0, []
    line = 0
    for line, cells in rows:
        if line < (options.header_row or 0):
            continue
        # In a table of one column, a quoted empty cell is a missing value.
        if any(map(str.strip, cells)) or (cells == [""] and head and len(head[-1][1]) == 1):
            head.append((line, cells))
        else:
            empty_rows += len(cells) > 1
        if len(head) == HEAD_ROWS:
            break
    if not head and line and options.header_row:
        raise InputError(f"{label} has no line {options.header_row:,} with content. {_HEADER_REMEDY}")
    if not head:
        raise SourceAbsentError(f"{label} is empty. Check that the export finished.")
    # Below a title that is one cell short of the header, the numbers can only be years.
    is_from_r = _has_row_names(head) and any(_is_number(cell) and not _YEAR.fullmatch(cell) for cell in head[1][1])
    start = 0 if options.header_row or is_from_r else _find_header(head, label)
    if start:
        notes.append(f"The header is on line {head[start][0]}; the lines above it were skipped.")
    header, body = head[start][1], head[start + 1 :]
    if _has_row_names(head[start:]):
        notes.append("The header is one cell short, as R writes it, so the first cell of each row was skipped.")
        header = ["", *header]
    if _starts_with_units(body):
        notes.append(f"Line {body.pop(0)[0]} holds units or labels, not data, and was skipped.")
    check_size(label, 0, len(header))
    return Layout(header, body, notes, empty_rows)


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
    if len(_words_above_numbers(below)) > 1 and _filled(below[0][1]) > _filled(head[start][1]):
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


def _has_row_names(rows: list[Row]) -> bool:
    """R's write.table starts each row with its name, and gives that cell no place in the header."""
    header, body = rows[0][1], [cells for _, cells in rows[1:]]
    if not body or any(len(cells) != len(header) + 1 for cells in body) or not any(cells[-1].strip() for cells in body):
        return False
    names = {cells[0] for cells in body if cells[0].isdigit() or (cells[0].strip() and not _is_number(cells[0]))}
    return len(names) == len(body)


def _is_blank(cell: str) -> bool:
    return not cell.strip() or cell.strip().lower() in MISSING_WORDS


def _words_above_numbers(rows: list[Row]) -> dict[int, str]:
    """By their places, the first row's words in columns that hold numbers below it."""
    if len(rows) < 3 or any(map(_is_number, first := rows[0][1])):
        return {}
    rest = [cells for _, cells in rows[1:] if len(cells) == len(first)]
    return {
        place: first[place].strip()
        for place, column in enumerate(zip(*rest, strict=True))
        if not _is_blank(first[place])
        and any(map(_is_number, column))
        and all(_is_number(cell) or _is_blank(cell) for cell in column)
    }


def _starts_with_units(body: list[Row]) -> bool:
    """One word alone may be a value such as "unknown", so the rest of its row must be unlike data too."""
    if not body:
        return False
    first, words = body[0][1], _words_above_numbers(body)
    others = {place: cell for place, cell in enumerate(first) if place not in words and cell.strip() not in ("", "-")}
    if len(words) > 1 or (len(first) > 1 and not others):
        return True
    recurs = any(cells[place : place + 1] == [cell] for place, cell in others.items() for _, cells in body[1:])
    is_label = not recurs and not re.search(r"\d", "".join(others.values()))
    return is_label and any(map(_UNIT.fullmatch, words.values()))


def as_tables(rows: Iterable[Row], header: list[str], label: str) -> Iterator[pa.Table]:
    """A chunk at a time, so that the cells never all exist as Python strings. Columns go by their place."""
    width, needed, rows = len(header), max(_filled(header), default=0) + 1, iter(rows)
    while chunk := list(islice(rows, max(1, _CELLS_PER_CHUNK // width))):
        body = []
        for line, cells in chunk:
            if len(cells) != width:
                if not _filled(cells):
                    continue
                if len(cells) < needed or _filled(cells[width:]):
                    raise InputError(
                        f"{label}: line {line} has {len(cells)} cells where the header has {needed}. "
                        f"Check that the file is complete and that separators inside cells are quoted. {_HEADER_REMEDY}"
                    )
                cells = (cells + [""] * width)[:width]
            body.append(cells)
        if body:
            columns = [pa.array(cells, pa.string()) for cells in zip(*body, strict=True)]
            yield pa.table(columns, names=[*map(str, range(width))])
