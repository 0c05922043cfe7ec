"""The rows of the table on a workbook's sheet."""

import zipfile
from collections import Counter
from collections.abc import Iterator
from datetime import date
from itertools import islice
from typing import IO, Any, NamedTuple

import pyarrow as pa

from dsdiff_ops.errors import InputError, listed, suggestion
from dsdiff_ops.model import ReadOptions
from dsdiff_ops.sources.layout import HEAD_ROWS, Row, as_tables
from dsdiff_ops.sources.limits import CELL_BYTES, MAX_HELD_RATIO, check_expansion, check_size
from dsdiff_ops.sources.listing import File

MAX_XML_RATIO = 100  # a sheet names each cell's place, and so packs to a thirtieth at best
_ANY_XML_BYTES = 5_000_000
_SHEET_ROWS = 1_048_576
_FAR = 10  # empty rows or columns
_FEW_STRAYS = 10


class _Cells(NamedTuple):
    """The filled cells of a row."""

    line: int
    places: tuple[int, ...]
    texts: tuple[str, ...]


class Sheet:
    """`rows` gives the first rows one at a time, and `tables` all that are left."""

    separator = ","

    def __init__(self, content: IO[bytes], file: File, options: ReadOptions) -> None:
        import openpyxl

        self._file = file
        _check_packing(content, file)
        try:
            book = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False)
        except ValueError as error:
            raise InputError(
                f"{file.label} is no valid workbook ({error.__cause__ or error}). Save it again."
            ) from None
        rows = [*self._filled_rows(self._chosen(book, options.sheet))]
        self._width = _table_width(rows)
        check_size(file.label, 0, self._width)
        kept = rows[: _table_height(rows, self._width)]
        check_expansion(file.label, len(kept) * self._width * CELL_BYTES, file.size, MAX_HELD_RATIO)
        strays = [(row.line, place) for row in kept for place in row.places if place >= self._width]
        strays += [(row.line, place) for row in rows[len(kept) :] for place in row.places]
        names = [f"{openpyxl.utils.get_column_letter(place + 1)}{line}" for line, place in strays]
        self.notes = [f"Cells that lie apart from the table were skipped: {listed(names)}."] * bool(names)
        self._rows = self._as_rows(kept)

    def rows(self) -> Iterator[Row]:
        return self._rows

    def tables(self, header: list[str]) -> Iterator[pa.Table]:
        return as_tables(self._rows, header, self._file.label)

    def _as_rows(self, rows: list[_Cells]) -> Iterator[Row]:
        last = rows[0].line if rows else 0
        for row in rows:
            if self._width == 1:  # there, an empty row is a missing value
                yield from ((line, [""]) for line in range(last + 1, row.line))
            cells, last = [""] * self._width, row.line
            for place, text in zip(row.places, row.texts, strict=True):
                if place < self._width:
                    cells[place] = text
            yield row.line, cells

    def _filled_rows(self, sheet: Any) -> Iterator[_Cells]:
        """From openpyxl's parser, as its `iter_rows` trusts the recorded size and fills in every cell up to a stray."""
        from openpyxl.worksheet._reader import WorkSheetParser

        book, expanded = sheet.parent, 0
        dates = {"epoch": book.epoch, "date_formats": book._date_formats, "timedelta_formats": book._timedelta_formats}
        with sheet._get_source() as source:
            for line, cells in WorkSheetParser(source, sheet._shared_strings, data_only=True, **dates).parse():
                if line > _SHEET_ROWS:
                    raise InputError(f"{self._file.label} is past a sheet's limit of {_SHEET_ROWS:,} rows.")
                texts = {cell["column"] - 1: _text(cell["value"]) for cell in cells if cell["value"] is not None}
                texts = {place: text for place, text in texts.items() if text and not text.isspace()}
                expanded += sum(map(len, texts.values()))
                check_expansion(self._file.label, expanded, self._file.size, MAX_HELD_RATIO)
                if texts:
                    yield _Cells(line, tuple(texts), tuple(texts.values()))

    def _chosen(self, book: Any, wanted: str | None) -> Any:
        label = self._file.label
        if wanted is not None:
            if wanted not in book.sheetnames:
                raise InputError(f"{label} has no sheet {wanted!r}. {suggestion(wanted, book.sheetnames)}")
            return book[wanted]
        heads = {sheet: [*islice(self._filled_rows(sheet), HEAD_ROWS)] for sheet in book.worksheets}
        tables = [sheet for sheet, rows in heads.items() if sum(len(row.places) > 1 for row in rows) > 1]
        if len(tables) > 1:
            raise InputError(
                f"{label} has several sheets with a table: {listed(sheet.title for sheet in tables)}. "
                "Set the read option `sheet` to one of them."
            )
        return tables[0] if tables else max(heads, key=lambda sheet: len(heads[sheet]))


def _check_packing(content: IO[bytes], file: File) -> None:
    """The stated sizes can be trusted, as zipfile never returns more than a member states."""
    expanded = sum(member.file_size for member in zipfile.ZipFile(content).infolist())
    if expanded > max(_ANY_XML_BYTES, MAX_XML_RATIO * file.size):
        raise InputError(
            f"{file.label} expands from {file.size:,} bytes to {expanded / 1e6:,.0f} MB. The limit for a workbook is "
            f"{MAX_XML_RATIO} times its size. If you trust it, export it as CSV."
        )


def _text(cell: object) -> str:
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def _table_width(rows: list[_Cells]) -> int:
    """Past an empty column, one cell is a remark. Past many, so are a few."""
    filled = Counter(place for row in rows for place in row.places)
    width = next((place + 1 for place in sorted(filled) if filled[place] * 2 >= max(filled.values())), 0)
    for place in sorted(filled):
        gap, most = place - width, min(_FEW_STRAYS, len(rows) / 2)
        if gap == 0 or (gap > 0 and filled[place] > (most if gap >= _FAR else 1)):
            width = place + 1
    return width


def _table_height(rows: list[_Cells], width: int) -> int:
    """Without the last rows, if they hold a cell or two and stand below empty ones."""
    usual = max((sum(place < width for place in row.places) for row in rows[:HEAD_ROWS]), default=0)
    height = len(rows)
    for place in range(len(rows) - 1, max(len(rows) - 1 - _FEW_STRAYS, 1), -1):
        cells, gap = sum(one < width for one in rows[place].places), rows[place].line - rows[place - 1].line - 1
        if cells > max(1, usual // 3):
            break
        if gap >= (1 if usual > 2 else _FAR * _FAR):
            height = place
    return height
