"""Parquet files, counted by DuckDB and sampled a batch at a time."""

import glob
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dsdiff_ops.errors import DsdiffError, describe
from dsdiff_ops.model import Predicate, ReadOptions
from dsdiff_ops.sources.backends.base import Backend, family
from dsdiff_ops.sources.loaded import Loaded
from dsdiff_ops.sources.numbers import typed_column
from dsdiff_ops.sources.parquet_files import open_parquet, streamed
from dsdiff_ops.sources.partitions import keys_in, with_cells
from dsdiff_ops.sources.pieces import common_schema, from_table, piece_of, tables_of
from dsdiff_ops.sources.types import clean_name, match_names
from dsdiff_ops.stats.draws import kept_positions
from dsdiff_ops.stats.threads import usable_cores
from dsdiff_ops.store.folder import Folder

if TYPE_CHECKING:
    from dsdiff_ops.sources.sql import Cells

_MOST_THREADS = 8
_PROBED_ROWS, _PROBED_COLUMNS, _TRIED_COLUMNS = 1_000, 30, 2
_FILE = "dsdiff file"
DUCKDB_OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}


def part_name(place: int) -> str:
    return f"part-{place:05}.parquet"


def _cells_of(folders: Sequence[str | dict[str, Any]]) -> list[dict[str, Any]]:
    """Snapshots of earlier releases have the folders' names, as /region=north/."""
    keys = [keys_in(one.split("/")) if isinstance(one, str) else {} for one in folders]
    names = dict.fromkeys(name for one in keys for name in one)
    typed = {name: typed_column([one.get(name) for one in keys], name, ReadOptions(decimal=".")) for name in names}
    return [
        one if isinstance(one, dict) else {name: cells[place].as_py() for name, cells in typed.items()}
        for place, one in enumerate(folders)
    ]


class ParquetCopy(Backend):
    """A snapshot's copy of the files. `parts` has the rows of each, and the cells that its folders give."""

    def __init__(self, folder: Folder, digest: str, parts: list[tuple[int, Any]], label: str) -> None:
        self.rows, self.parts = sum(rows for rows, _ in parts), parts
        self._folder, self._digest, self._label = folder, digest, label
        with folder.open(part_name(0)) as file:
            self._in_files = open_parquet(file).schema_arrow
        in_names = [field for field in self._partitions.schema if field.name != _FILE]
        self.schema = pa.schema([*self._in_files, *in_names])

    def digest(self) -> str:
        return self._digest

    def sample(self, size: int) -> Loaded:
        wanted, taken = kept_positions(self.rows, size), []
        for start, table in self._tables():
            low, high = np.searchsorted(wanted, [start, start + len(table)])
            taken.append(table.take(wanted[low:high] - start))
        loaded = self._joined(taken)
        loaded.frame.index = pd.Index(wanted)
        return loaded

    def frames(self) -> Iterator[pd.DataFrame]:
        """Every row, some at a time."""
        for start, table in self._tables():
            yield from_table(table, self._label).frame.set_axis(pd.RangeIndex(start, start + len(table)))

    def columns(self, names: Sequence[str]) -> pd.DataFrame:
        """A few columns of every row."""
        return self._joined([table.replace_schema_metadata() for _, table in self._tables(names)]).frame

    def _tables(self, names: Sequence[str] | None = None) -> Iterator[tuple[int, pa.Table]]:
        start = 0
        for place in range(len(self.parts)):
            cells = {name: self._partitions[name][place] for name in self._partitions.column_names[1:]}
            with self._folder.open(part_name(place)) as file:
                own = None
                if names is not None:
                    spelled = {clean_name(name): name for name in open_parquet(file).schema_arrow.names}
                    own = [spelled[name] for name in match_names(names, spelled).values()] or [*spelled.values()][:1]
                for table in streamed(file, columns=own):
                    yield start, with_cells(table, cells)
                    start += len(table)

    def _joined(self, tables: list[pa.Table]) -> Loaded:
        pieces = [piece_of(table, self._label) for table in tables]
        return from_table(pa.concat_tables(tables_of(pieces, common_schema(pieces))), self._label)

    @cached_property
    def _paths(self) -> list[str]:
        return [f"{self._folder.uri}/{part_name(place)}" for place in range(len(self.parts))]

    @cached_property
    def _partitions(self) -> pa.Table:
        """A row per file, with the columns that only its folders' names hold."""
        cells, own = _cells_of([folders for _, folders in self.parts]), {*map(str.casefold, self._in_files.names)}
        names = [name for name in cells[0] if name.casefold() not in own]
        return pa.table({_FILE: self._paths} | {name: [one[name] for one in cells] for name in names})

    @cached_property
    def _database(self) -> Any:
        import duckdb

        threads = min(usable_cores(), _MOST_THREADS)
        room: dict[str, Any] = {"threads": threads, "memory_limit": f"{400 + 100 * threads + len(self.schema) // 2}MB"}
        room["temp_directory"] = f"{tempfile.gettempdir()}/dsdiff-{uuid.uuid4().hex}"  # made only if it is needed
        database = duckdb.connect(config=DUCKDB_OFFLINE | room)
        database.execute("SET preserve_insertion_order = false; SET enable_progress_bar = false")
        database.execute("SET parquet_metadata_cache = true")
        # Parquet's minimum and maximum leave NaN out, from which DuckDB would conclude that there is none.
        database.execute("SET disabled_optimizers = 'statistics_propagation'")
        if not self._folder.is_local:
            database.register_filesystem(self._folder.fs)
        own = len(self._in_files)
        names = [_FILE, *(f"c{place}" for place in range(own, len(self.schema)))]
        database.register("partitions", self._partitions.rename_columns(names))
        return database

    def _fetch(self, query: str) -> list[tuple[Any, ...]]:
        import duckdb

        try:
            return self._database.execute(query, [[glob.escape(path) for path in self._paths]]).fetchall()
        except duckdb.Error as error:
            raise DsdiffError(f"{self._label} could not be counted ({describe(error)}).") from None

    def _query(self, what: str) -> str:
        """Columns go by their place."""
        places = ", ".join(f"c{place}" for place in range(len(self._in_files)))
        table = f"read_parquet(?, union_by_name = true, hive_partitioning = false, filename = '{_FILE}') t({places})"
        table += f' JOIN partitions USING ("{_FILE}")' * (len(self.schema) > len(self._in_files))
        return f"SELECT {what} FROM {table}"

    def _cells(self, column: str) -> "Cells":
        from dsdiff_ops.sources.sql import Cells

        cells, kind = Cells.of(f"c{self.schema.get_field_index(column)}"), self.schema.field(column).type
        return cells.text() if family(kind) == "text" else cells.fractions() if pa.types.is_floating(kind) else cells

    def counts(self, rules: Sequence[Predicate]) -> list[int]:
        from dsdiff_ops.sources.sql import sql_of

        tests = (sql_of(rule, lambda test: self._cells(test.column), "duckdb") for rule in rules)
        return list(self._fetch(self._query(", ".join(f"count(CASE WHEN {test} THEN 1 END)" for test in tests)))[0])

    def value_counts(self, column: str, most: int) -> list[tuple[Any, int]]:
        # Grouped before they are tidied, which then happens once for each value.
        grouped = self._query(f"c{self.schema.get_field_index(column)}, count(*) AS n") + " GROUP BY 1"
        value = self._cells(column).sql.sql("duckdb")
        tidied = f"SELECT {value} AS value, sum(n) FROM ({grouped}) WHERE value IS NOT NULL GROUP BY 1"
        return self._fetch(f"{tidied} ORDER BY 2 DESC, 1 LIMIT {most:d}")

    def distinct_rows(self, columns: Sequence[str]) -> int:
        """A few columns of many values often tell all rows apart, and the others need not be read."""
        few = [*islice(filter(self._is_varied, columns), _TRIED_COLUMNS)]
        if 0 < 3 * len(few) < len(columns) and self._distinct_rows(few) == self.rows:
            return self.rows
        return self._distinct_rows(columns)

    def _is_varied(self, column: str) -> bool:
        cells = self._first_rows.get(column)
        return cells is not None and len({*cells}) > 0.99 * len(cells)

    @cached_property
    def _first_rows(self) -> dict[str, list[Any]]:
        flat = [one.name for one in self._in_files if family(one.type) in ("number", "text")][:_PROBED_COLUMNS]
        with self._folder.open(part_name(0)) as file:
            batches = open_parquet(file, buffer_size=1 << 16, pre_buffer=False).iter_batches(_PROBED_ROWS, columns=flat)
            return dict(next(batches).to_pydict()) if flat else {}

    def _distinct_rows(self, columns: Sequence[str]) -> int:
        places = ", ".join(f"c{self.schema.get_field_index(column)}" for column in columns)
        # By sorting, which can spill to disk. The table of count(DISTINCT) can outgrow the memory limit.
        hashes = self._query(f"hash({places}) AS own")
        neighbours = f"SELECT own, lag(own) OVER (ORDER BY own) AS earlier FROM ({hashes})"
        return int(self._fetch(f"SELECT count(*) FROM ({neighbours}) WHERE own IS DISTINCT FROM earlier")[0][0])

    def close(self) -> None:
        if database := vars(self).pop("_database", None):
            database.close()
