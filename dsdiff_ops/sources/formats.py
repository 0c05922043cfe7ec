"""One reader per file format."""

import csv
import io
import json
from collections.abc import Callable, Iterator
from datetime import date
from itertools import chain, islice
from typing import IO, Any

import pandas as pd
import pyarrow.parquet as pq

from dsdiff_ops.errors import InputError, listed, suggestion
from dsdiff_ops.model import ReadOptions
from dsdiff_ops.sources.layout import HEAD_ROWS, Row, read_rows
from dsdiff_ops.sources.limits import MAX_CELL_LENGTH, cell_too_long, check_size
from dsdiff_ops.sources.loaded import Loaded
from dsdiff_ops.sources.types import check_names, from_arrow, from_frame

_SEPARATORS = [",", ";", "\t", "|"]
_SNIFFED_CHARACTERS = 50_000


def _lines(file: IO[bytes], label: str, options: ReadOptions) -> Iterator[str]:
    text = io.TextIOWrapper(file, encoding=options.encoding, newline="")
    for number, line in enumerate(iter(lambda: text.readline(MAX_CELL_LENGTH + 1), ""), 1):
        if len(line) > MAX_CELL_LENGTH:
            raise cell_too_long(label, f"line {number}")
        yield line


def _sniff_separator(head: list[str]) -> str:
    import clevercsv

    lines = [line.rstrip("\r\n") for line in head if line.strip()]
    enough = max(10, _SNIFFED_CHARACTERS // max(map(len, lines), default=1))
    sample = "\n".join(line[:_SNIFFED_CHARACTERS] for line in lines[:enough])
    # A separator is in the header too; a decimal comma or a list inside a cell is not.
    present = [mark for mark in _SEPARATORS if mark in sample]
    if len(present) <= 1:
        return present[0] if present else ","
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=present)
    return dialect.delimiter if dialect and dialect.delimiter else present[0]


def read_csv(file: IO[bytes], label: str, options: ReadOptions) -> Loaded:
    lines = _lines(file, label, options)
    head = list(islice(lines, HEAD_ROWS))
    separator = options.separator
    if head and (hint := head[0].strip("\r\n")).lower().startswith("sep=") and len(hint) == 5:  # Excel's own hint
        separator, head[0] = separator or hint[4], "\n"
    separator = separator or _sniff_separator(head[(options.header_row or 1) - 1 :])
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    reader = csv.reader(chain(head, lines), delimiter=separator, skipinitialspace=separator != " ", strict=True)
    try:
        return read_rows(((reader.line_num, cells) for cells in reader), label, options, separator)
    except csv.Error as error:
        raise InputError(
            f"{label}: line {reader.line_num} is not valid CSV ({error}). Check its quotes, and that it is whole."
        ) from None


def read_parquet(file: IO[bytes], label: str, options: ReadOptions) -> Loaded:
    parquet = pq.ParquetFile(file)
    check_size(label, parquet.metadata.num_rows, len(parquet.schema_arrow))
    check_names(label, parquet.schema_arrow.names)
    return from_arrow(parquet.read(), label)


def read_json_lines(file: IO[bytes], label: str, options: ReadOptions) -> Loaded:
    records: list[dict[str, Any]] = []
    names: set[str] = set()
    for number, line in enumerate(_lines(file, label, options), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except ValueError:
            record = None
        if not isinstance(record, dict):
            raise InputError(f"{label}: line {number} is not a JSON object. Save one whole object on each line.")
        records.append(record)
        names.update(record)
        check_size(label, len(records), len(names))
    if len(records) == 1 and all(isinstance(cell, dict | list) for cell in records[0].values()):
        raise InputError(
            f"{label} is one JSON document, not a row per line. In pandas, save with orient='records', lines=True."
        )
    return from_frame(pd.DataFrame(records, dtype=object), label)


def _cell_text(cell: object) -> str:
    return "" if cell is None else cell.isoformat() if isinstance(cell, date) else str(cell)


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        yield number, [_cell_text(cell) for cell in cells]


def _choose_sheet(book: Any, label: str, wanted: str | None) -> Any:
    if wanted is not None:
        if wanted not in book.sheetnames:
            raise InputError(f"{label} has no sheet {wanted!r}. {suggestion(wanted, book.sheetnames)}")
        return book[wanted]
    tables = [
        sheet
        for sheet in book.worksheets
        if sum(sum(map(bool, cells)) > 1 for _, cells in islice(_sheet_rows(sheet), HEAD_ROWS)) > 1
    ]
    if len(tables) > 1:
        raise InputError(
            f"{label} has several sheets with a table: {listed(sheet.title for sheet in tables)}. "
            "Set the read option `sheet` to one of them."
        )
    return (tables or book.worksheets)[0]


def read_xlsx(file: IO[bytes], label: str, options: ReadOptions) -> Loaded:
    import openpyxl

    book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    sheet = _choose_sheet(book, label, options.sheet)
    sheet.calculate_dimension(force=True)  # without a recorded size, rows would come back ragged
    return read_rows(_sheet_rows(sheet), label, options, separator=",")


READERS: dict[str, Callable[[IO[bytes], str, ReadOptions], Loaded]] = {
    "csv": read_csv,
    "parquet": read_parquet,
    "jsonl": read_json_lines,
    "xlsx": read_xlsx,
}
SUFFIXES = {
    ".csv": "csv",
    ".tsv": "csv",
    ".txt": "csv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".xlsx": "xlsx",
}
