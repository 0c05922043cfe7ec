"""The live rows of a table with a log, or of the part of it that a path names."""

import glob
import math
import re
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from fsspec.utils import glob_translate

from dsdiff_ops.errors import InputError, SourceAbsentError
from dsdiff_ops.model import Source
from dsdiff_ops.model.source import Stretch
from dsdiff_ops.sources.backends.base import family
from dsdiff_ops.sources.dates import is_placeholder
from dsdiff_ops.sources.found import Found
from dsdiff_ops.sources.lakehouse.delta import delta_version
from dsdiff_ops.sources.lakehouse.finding import ICEBERG_METADATA, Table
from dsdiff_ops.sources.lakehouse.iceberg import catalog_version, iceberg_version
from dsdiff_ops.sources.lakehouse.live import LiveFile, Version, time_column
from dsdiff_ops.sources.parquet_files import parquet_piece
from dsdiff_ops.sources.partitions import LOAD_DATE, Span, dated_partitions, keys_in, within
from dsdiff_ops.sources.pieces import Piece, without_columns

_AT_ONCE = 4


def from_catalog(source: Source, credentials: Mapping[str, Any], label: str) -> Found:
    version = catalog_version(source, credentials, label)
    return _found(version, version.files, source)


def from_folder(fs: fsspec.AbstractFileSystem, table: Table, root: str, source: Source, label: str) -> Found:
    if table.format == "Delta":
        version = delta_version(fs, table.folder, source, label)
    else:
        version = iceberg_version(fs, table.folder, root, source, label)
    if root == table.folder or ICEBERG_METADATA.fullmatch(root):
        return _found(version, version.files, source)
    is_glob = glob.has_magic(root) and not fs.exists(root)
    named = re.compile(glob_translate(root).removesuffix(r"\Z") + "(?:/|$)" if is_glob else f"{re.escape(root)}(?:/|$)")
    folders = root.removeprefix(f"{table.folder}/").removeprefix("data/").split("/")
    spelled = keys_in(folder for folder in folders if not is_glob or not glob.has_magic(folder))
    # A writer may keep a partition's files under any name.
    wanted = spelled.items() if len(spelled) == len(folders) else None
    files = [
        one
        for one in version.files
        if named.match(f"{table.folder}/{one.inside}") or (wanted and wanted <= one.keys.items())
    ]
    if not files:
        raise SourceAbsentError(f"{label} holds no live file of {version.name}. Give the table's own folder.")
    found = _found(version, files, source)
    folded = found.partitions.folded
    found.partitions.spelled = [*spelled, *[LOAD_DATE] * bool(folded and {*folded} <= {*spelled})]
    return found


def _found(version: Version, files: list[LiveFile], source: Source) -> Found:
    partitions = dated_partitions([one.keys for one in files], source.text_columns)
    column = time_column(version.schema, stretch := source.stretch)
    places, covered = [*range(len(files))], Span(-math.inf, math.inf) if column else None
    if stretch and not column:
        places, covered = within(partitions.spans, stretch) or (places, None)
    # The table has its partitions as columns. Those that Iceberg derives from a column are not among them.
    partitions.folded = [name for name in partitions.folded if name in version.schema.names]
    partitions.dated = [name for name in partitions.dated if name in version.schema.names]
    partitions.dated += [LOAD_DATE] * bool(partitions.folded and LOAD_DATE not in partitions.dated)
    partitions.columns = {name: cells for name, cells in partitions.columns.items() if name in partitions.dated}
    # A date that the table keeps as text, such as 2026-03-05-07, is spelled as those of plain folders are.
    respelled = [name for name, cells in partitions.columns.items() if cells.type == pa.string()]
    as_text = [one.name for one in version.schema if one.name in respelled and family(one.type) == "text"]
    schema = without_columns(version.schema, as_text)

    def piece(place: int) -> Piece:
        live = files[place]
        try:
            own = parquet_piece(version.fs, live.file)
        except InputError as error:
            if not isinstance(error.__context__, FileNotFoundError):
                raise
            raise InputError(
                f"{live.file.label} is gone, although {version.name} lists it. It may have been vacuumed or expired. "
                "Give a later version, or a copy of this one."
            ) from None

        def tables() -> Iterator[pa.Table]:
            return (
                _during(table, column, stretch, bool(partitions.dated)).select(schema.names)
                for table in live.tables(own)
            )

        return Piece(own.label, schema, own.rows, own.expanded, tables).with_cells(partitions.of_file(place))

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        pieces = [*pool.map(piece, places)]
    stored = sum(files[place].file.size for place in places)
    return Found(pieces, stored, partitions, [f"It is {version.name}."], covered)


def _during(table: pa.Table, column: pa.Field | None, stretch: Stretch | None, has_load_date: bool) -> pa.Table:
    """With a load date, rows whose time is a gap or a placeholder stay, for the caller to place by it."""
    if column is None or stretch is None:
        return table
    times = table[column.name].cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    start, end = (round(one * 1e6) for one in (stretch.start, stretch.end))
    seconds = times.to_numpy(zero_copy_only=False) / 1e6
    is_undated = (np.isnan(seconds) | is_placeholder(seconds)) & has_load_date
    is_inside = pc.and_(pc.greater_equal(times, start), pc.less(times, end))
    return table.filter(pc.or_kleene(is_inside, pa.array(is_undated)))
