"""Cut CSV into cells. pyarrow takes each regular block, and Python's csv, which names faulty lines, the rest."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dsdiff_ops.errors import InputError
from dsdiff_ops.model import ReadOptions
from dsdiff_ops.sources.layout import HEAD_ROWS, Row, as_tables
from dsdiff_ops.sources.limits import MAX_CELL_LENGTH, MAX_COLUMNS, check_size
from dsdiff_ops.sources.text_streams import Lines

SEPARATORS = [",", ";", "\t", "|"]
_SNIFFED_CHARACTERS = 50_000
_LINES_OF_A_CELL = 1_000  # that are added to a block, for it to end outside quotes
_BACKSLASHED = re.compile(r'"(?:[^"\\]|\\.)*+"', re.S)
_ESCAPE = re.compile(r'\\([\\"])')
_QUOTED_NAMES = re.compile(r'"[^"]*" ["\w-]')


def _sniff_separator(head: list[str]) -> str:
    lines = [line.rstrip("\r\n") for line in head if line.strip()]
    if lines and any(map(_QUOTED_NAMES.match, lines[:2])):  # as R's write.table has them
        return " "
    enough = max(10, _SNIFFED_CHARACTERS // max(map(len, lines), default=1))
    sample = "\n".join(line[:_SNIFFED_CHARACTERS] for line in lines[:enough])
    # A separator is in the header too; a decimal comma or a list inside a cell is not.
    present = [mark for mark in SEPARATORS if mark in sample]
    if len(present) <= 1:
        return present[0] if present else ","
    import clevercsv

    dialect = clevercsv.Sniffer().sniff(sample, delimiters=present)
    return dialect.delimiter if dialect and dialect.delimiter else present[0]


class CsvText:
    """`rows` gives the first rows one at a time, and `tables` all that are left."""

    def __init__(self, lines: Lines, label: str, options: ReadOptions, known: dict[str, str]) -> None:
        """`known` has the separators of the source's earlier files, by their first lines."""
        self._lines, self._label, separator = lines, label, options.separator
        first = lines.block()
        head = [*islice(io.StringIO(first[: 40 * _SNIFFED_CHARACTERS], newline=""), HEAD_ROWS)]
        if head and (hint := head[0].strip("\r\n")).lower().startswith("sep=") and len(hint) == 5:  # Excel's own hint
            separator, head[0], first = separator or hint[4], "\n", first[5:]
        head = head[(options.header_row or 1) - 1 :]
        top = "".join(head[:1])
        self.separator = separator or known.get(top) or _sniff_separator(head)
        known |= {top: self.separator} if self.separator in top else {}
        self._take(first, 0)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))

    def _take(self, block: str, before: int) -> None:
        """Make it the block that is being read, with quotes as RFC 4180 has them."""
        self._before, self._is_regular = before, True
        if '"' in block:
            block = self._closed(block, lambda text: text.count('"'))
            self._is_regular = self._fits(block, '(?:[^"]|"")*')
        if not self._is_regular and '\\"' in block:  # as Spark and MySQL write a quote inside a cell
            block = self._closed(block, lambda text: _ESCAPE.sub("", text).count('"'))
            if self._fits(block, r'(?:[^"\\]|\\.)*'):
                block, self._is_regular = _BACKSLASHED.sub(_with_doubled_quotes, block), True
        self._block = block

    def _closed(self, block: str, quotes: Callable[[str], int]) -> str:
        count, lines, length = quotes(block), list[str](), 0
        while count % 2 and len(lines) < _LINES_OF_A_CELL and length < MAX_CELL_LENGTH and (line := self._lines.line()):
            count, length = count + quotes(line), length + len(line)
            lines.append(line)
        return block + "".join(lines)

    def _fits(self, block: str, quoted: str) -> bool:
        mark = rf"\x{{{ord(self.separator):x}}}"
        cell = rf'(?:"{quoted}"|[^"\r\n{mark}]*)'
        return bool(pc.match_substring_regex(pa.scalar(block), rf"(?s)^{cell}(?:[\r\n{mark}]{cell})*$").as_py())

    def _rows_of_block(self) -> Iterator[Row]:
        """A row that the block leaves open is finished from the lines after it."""
        text, before, length = io.StringIO(self._block, newline=""), self._before, len(self._block)
        lines = chain(text, iter(self._lines.line, ""))
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=self.separator != " ", strict=True)
        self._unread: Callable[[], tuple[str, int]] = lambda: (text.read(), before + reader.line_num)
        try:
            while text.tell() < length and (cells := next(reader, None)) is not None:
                check_size(self._label, 0, len(cells) * (len(cells) > 4 * MAX_COLUMNS))  # Excel pads to 16,384
                yield before + reader.line_num, cells
        except csv.Error as error:
            raise InputError(
                f"{self._label}: line {before + reader.line_num} is not valid CSV ({error}). Check its quotes, and "
                "that it is whole."
            ) from None

    def _next_block(self) -> bool:
        before = self._lines.count
        self._take(self._lines.block(), before)
        return bool(self._block)

    def rows(self) -> Iterator[Row]:
        yield from self._rows_of_block()
        while self._next_block():
            yield from self._rows_of_block()

    def tables(self, header: list[str]) -> Iterator[pa.Table]:
        self._block, self._before = self._unread()
        while self._block or self._next_block():
            table = self._regular_table(len(header))
            yield from as_tables(self._rows_of_block(), header, self._label) if table is None else [table]
            self._block = ""

    def _regular_table(self, width: int) -> pa.Table | None:
        if not self._is_regular or not self.separator.isascii():
            return None
        names, content = [*map(str, range(width))], self._block.encode()
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(content),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None


def _with_doubled_quotes(cell: re.Match[str]) -> str:
    return _ESCAPE.sub(lambda found: '""' if found[1] == '"' else "\\", cell[0]) if "\\" in cell[0] else cell[0]
