"""Parquet files, counted by DuckDB and sampled a batch at a time."""

import glob
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from dsdiff_ops.errors import DsdiffError, describe
from dsdiff_ops.model import Predicate
from dsdiff_ops.sources.backends.base import Backend, family
from dsdiff_ops.sources.loaded import Loaded
from dsdiff_ops.sources.parts import add_partition_columns, join
from dsdiff_ops.sources.sql import Cells, sql_of
from dsdiff_ops.sources.types import clean_name, from_arrow
from dsdiff_ops.stats.draws import kept_positions
from dsdiff_ops.stats.threads import usable_cores
from dsdiff_ops.store.folder import Folder

_BATCH_CELLS = 2_000_000
_MOST_THREADS = 8
_FILE = "dsdiff file"
DUCKDB_OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}


def part_name(place: int) -> str:
    return f"part-{place:05}.parquet"


class ParquetCopy(Backend):
    """A snapshot's copy of the files. `parts` has the rows of each, and the folders that it lay in."""

    def __init__(self, folder: Folder, digest: str, parts: list[tuple[int, str]], label: str) -> None:
        self.rows, self.parts = sum(rows for rows, _ in parts), parts
        self._folder, self._digest, self._label = folder, digest, label
        with folder.open(part_name(0)) as file:
            self._in_files = pq.read_schema(file)
        in_names = [field for field in self._partitions.schema if field.name != _FILE]
        self.schema = pa.schema([*self._in_files, *in_names])

    def digest(self) -> str:
        return self._digest

    def sample(self, size: int) -> Loaded:
        wanted, pieces = kept_positions(self.rows, size), dict[int, list[pa.RecordBatch]]()
        for place, start, batch in self._batches():
            low, high = np.searchsorted(wanted, [start, start + len(batch)])
            pieces.setdefault(place, []).append(batch.take(wanted[low:high] - start))
        loaded = join({f"{self._label}, file {at + 1}": self._loaded(at, some) for at, some in pieces.items()})
        loaded.frame.index = pd.Index(wanted)
        return loaded

    def frames(self) -> Iterator[pd.DataFrame]:
        """Every row, some at a time."""
        for place, start, batch in self._batches():
            yield self._loaded(place, [batch]).frame.set_axis(pd.RangeIndex(start, start + len(batch)))

    def columns(self, names: Sequence[str]) -> pd.DataFrame:
        """A few columns of every row."""
        pieces = {}
        for place in range(len(self.parts)):
            with self._folder.open(part_name(place)) as file:
                parquet = pq.ParquetFile(file, page_checksum_verification=True)
                own = [name for name in parquet.schema_arrow.names if clean_name(name) in names]
                loaded = from_arrow(parquet.read(own, use_pandas_metadata=False).replace_schema_metadata(), self._label)
            add_partition_columns(loaded, self.parts[place][1], self._label)
            pieces[f"{self._label}, file {place + 1}"] = loaded
        return join(pieces).frame

    def _batches(self) -> Iterator[tuple[int, int, pa.RecordBatch]]:
        start = 0
        for place in range(len(self.parts)):
            with self._folder.open(part_name(place)) as file:
                parquet = pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True)
                for batch in parquet.iter_batches(max(5_000, _BATCH_CELLS // len(self.schema))):
                    yield place, start, batch
                    start += len(batch)

    def _loaded(self, place: int, batches: list[pa.RecordBatch]) -> Loaded:
        loaded = from_arrow(pa.Table.from_batches(batches), self._label)
        add_partition_columns(loaded, self.parts[place][1], self._label)
        return loaded

    @cached_property
    def _paths(self) -> list[str]:
        return [f"{self._folder.uri}/{part_name(place)}" for place in range(len(self.parts))]

    @cached_property
    def _partitions(self) -> pa.Table:
        """A row per file, with the columns that only its folders' names hold."""
        rows = {path: Loaded(pd.DataFrame({_FILE: [path]}), True) for path in self._paths}
        for row, (_, folders) in zip(rows.values(), self.parts, strict=True):
            add_partition_columns(row, folders, self._label)
            row.frame = row.frame.drop(columns=self._in_files.names, errors="ignore")
        return pa.Table.from_pandas(join(rows).frame, preserve_index=False)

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

    def _cells(self, column: str) -> Cells:
        cells, kind = Cells.of(f"c{self.schema.get_field_index(column)}"), self.schema.field(column).type
        return cells.text() if family(kind) == "text" else cells.fractions() if pa.types.is_floating(kind) else cells

    def counts(self, rules: Sequence[Predicate]) -> list[int]:
        tests = (sql_of(rule, lambda test: self._cells(test.column), "duckdb") for rule in rules)
        return list(self._fetch(self._query(", ".join(f"count(CASE WHEN {test} THEN 1 END)" for test in tests)))[0])

    def value_counts(self, column: str, most: int) -> list[tuple[Any, int]]:
        # Grouped before they are tidied, which then happens once for each value.
        grouped = self._query(f"c{self.schema.get_field_index(column)}, count(*) AS n") + " GROUP BY 1"
        value = self._cells(column).sql.sql("duckdb")
        tidied = f"SELECT {value} AS value, sum(n) FROM ({grouped}) WHERE value IS NOT NULL GROUP BY 1"
        return self._fetch(f"{tidied} ORDER BY 2 DESC, 1 LIMIT {most:d}")

    def distinct_rows(self, columns: Sequence[str]) -> int:
        places = ", ".join(f"c{self.schema.get_field_index(column)}" for column in columns)
        return int(self._fetch(self._query(f"count(DISTINCT hash({places}))"))[0][0])

    def close(self) -> None:
        if database := vars(self).pop("_database", None):
            database.close()
