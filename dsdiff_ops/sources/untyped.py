"""CSV files and sheets, which hold only text. All rows are tallied first, and only then given their types."""

import operator
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dsdiff_ops.errors import SourceAbsentError
from dsdiff_ops.model import ReadOptions
from dsdiff_ops.sources.csv_files import CsvText
from dsdiff_ops.sources.formats import reading_as
from dsdiff_ops.sources.layout import as_tables, find_layout
from dsdiff_ops.sources.limits import CELL_BYTES
from dsdiff_ops.sources.listing import File
from dsdiff_ops.sources.numbers import ColumnType, Tally, column_types, unit_notes
from dsdiff_ops.sources.pieces import Piece, in_runs
from dsdiff_ops.sources.spool import Kept, Spool
from dsdiff_ops.sources.text_streams import Lines, unpacked
from dsdiff_ops.sources.types import SAVED_INDEX, check_names, clean_name
from dsdiff_ops.sources.workbooks import Sheet

_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_CELLS_AT_ONCE = 1_000_000
_ROWS_AT_ONCE = 2_000  # of a wide table, where each call costs more than its cells


@dataclass
class _Text:
    """The trimmed cells of one file."""

    label: str
    header: tuple[str, ...] = ()
    separator: str = ","
    chunks: list[Kept] = field(default_factory=list)
    rows: int = 0
    expanded: int = 0
    notes: list[str] = field(default_factory=list)

    def tables(self) -> Iterator[pa.Table]:
        return (chunk() for chunk in self.chunks)

    @property
    def step(self) -> int:
        return max(_CELLS_AT_ONCE, _ROWS_AT_ONCE * len(self.header))


def untyped_pieces(
    fs: fsspec.AbstractFileSystem, files: Sequence[File], options: ReadOptions, spool: Spool
) -> list[Piece]:
    """One for each file. Files with one header are typed as one, so that a column is alike in all of them."""
    texts, separators = [], dict[str, str]()
    for file in files:
        with (
            reading_as(file.format or "", file.label, options.encoding),
            unpacked(fs, file, spool.unpacking) as content,
        ):
            try:
                if file.format == "xlsx":
                    sheet = Sheet(content, file, options)
                    texts.append(_read(sheet, _Text(file.label, notes=sheet.notes), options, spool))
                else:
                    text = CsvText(Lines(content, file.label, options.encoding), file.label, options, separators)
                    texts.append(_read(text, _Text(file.label), options, spool))
            except SourceAbsentError:
                texts.append(_Text(file.label))
    alike: dict[tuple[str, ...], list[_Text]] = {}
    for one in texts:
        alike.setdefault((one.separator, *one.header), []).append(one)
    pieces = {piece.label: piece for some in alike.values() for piece in _typed(some, options)}
    return [pieces[one.label] for one in texts]


def _read(cells: CsvText | Sheet, text: _Text, options: ReadOptions, spool: Spool) -> _Text:
    layout = find_layout(cells.rows(), text.label, options)
    text.header, text.separator = tuple(map(str.strip, layout.header)), cells.separator
    text.notes += layout.notes
    empty_rows = layout.empty_rows
    for raw in in_runs(
        chain(as_tables(layout.body, layout.header, text.label), cells.tables(layout.header)), text.step
    ):
        table, skipped = _tidy(raw.combine_chunks(), text.header)
        empty_rows += skipped
        if len(table):
            text.chunks.append(spool.keep(table))
            text.rows += len(table)
            text.expanded += table.get_total_buffer_size() + len(table) * table.num_columns * CELL_BYTES // 2
    if empty_rows:
        text.notes.append(f"Rows with every cell empty were skipped: {empty_rows:,}.")
    _drop_totals(text)
    return text


def _tidy(raw: pa.Table, header: tuple[str, ...]) -> tuple[pa.Table, int]:
    """Trimmed, with null for an empty cell, and without empty rows, which are counted."""
    if not len(raw):
        return raw, 0
    trimmed = [pc.utf8_trim_whitespace(cells.chunk(0)) for cells in raw.columns]
    filled = [pc.binary_length(cells).to_numpy() > 0 for cells in trimmed]
    is_kept = reduce(operator.or_, filled)
    skipped = int((~is_kept).sum()) * (len(header) > 1)
    if len(header) == 1:  # a quoted empty cell is a missing value there
        is_kept = is_kept | (pc.binary_length(raw[0]).to_numpy() == 0)
    elif not re.fullmatch(r"[\d.,+-]+", header[-1]):  # files joined end to end repeat the header
        repeats = np.flatnonzero(pc.equal(trimmed[-1], header[-1]).to_numpy(zero_copy_only=False))
        for cells, name in zip(trimmed if len(repeats) else (), header, strict=False):
            same = pc.equal(pc.utf8_ltrim(cells.take(repeats), "\ufeff"), name)
            repeats = repeats[same.to_numpy(zero_copy_only=False)]
        is_kept[repeats] = False
    columns = [cells if has.all() else pc.if_else(has, cells, None) for cells, has in zip(trimmed, filled, strict=True)]
    table = pa.table(columns, names=raw.column_names)
    return table if is_kept.all() else table.filter(is_kept), skipped


def _drop_totals(text: _Text) -> None:
    if text.rows <= 2:
        return
    last = (chunk := text.chunks[-1])()
    for place, cells in enumerate(last.columns):
        word = cells[-1].as_py()
        is_total = word and _TOTAL.fullmatch(word)
        if is_total and sum(pc.sum(pc.equal(table[place], word)).as_py() or 0 for table in text.tables()) == 1:
            text.notes.append("The last row holds totals and was skipped.")
            text.chunks[-1], text.rows = lambda: chunk()[:-1], text.rows - 1
            return


def _typed(texts: list[_Text], options: ReadOptions) -> list[Piece]:
    first = texts[0]
    tallies = [Tally() for _ in first.header]
    for table in in_runs((table for text in texts for table in text.tables()), first.step):
        for tally, cells in zip(tallies, table.columns, strict=True):
            tally.add(_whole(cells))
    if len(texts) > 1 and any(tally.is_mixed for tally in tallies):  # each may have its own decimal mark or unit
        return [piece for text in texts for piece in _typed([text], options)]
    named = []
    for place, (name, tally) in enumerate(zip(map(clean_name, first.header), tallies, strict=True)):
        is_saved_index = (place == 0 and not name) or SAVED_INDEX.fullmatch(name)
        if not is_saved_index and (name or tally.spellings):
            named.append((name or f"column {place + 1}", place))
    check_names(first.label, [name for name, _ in named])
    places = dict(named)
    types = column_types({name: tallies[place] for name, place in named}, first.label, options, first.separator)
    empty = {name for name, place in named if not tallies[place].present}
    schema = pa.schema({name: pa.null() if name in empty else one.type for name, one in types.items()})
    units = {name: one.unit for name, one in types.items() if one.unit}
    notes = unit_notes(units)

    def piece(text: _Text) -> Piece:
        def tables() -> Iterator[pa.Table]:
            return (_with_types(table, places, types) for table in text.tables())

        return Piece(
            text.label, schema, text.rows * bool(named), text.expanded, tables, False, text.notes + notes, units
        )

    return [*map(piece, texts)]


def _whole(cells: pa.ChunkedArray) -> pa.Array:
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


def _with_types(table: pa.Table, places: dict[str, int], types: dict[str, ColumnType]) -> pa.Table:
    return pa.table({name: one.read(_whole(table[places[name]])) for name, one in types.items()})
