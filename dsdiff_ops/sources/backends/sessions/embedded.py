"""DuckDB and SQLite, which run in this process."""

import hashlib
import marshal
import math
import re
import sqlite3
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow as pa

from dsdiff_ops.sources.backends import dialects
from dsdiff_ops.sources.backends.column_types import SqlType, type_named
from dsdiff_ops.sources.backends.sessions.base import Address, Session
from dsdiff_ops.sources.backends.statements import Statement

_PEEKED_ROWS = 1_000
_SQLITE_TYPES: dict[type, SqlType] = {str: "text", bytes: "binary", float: "float", int: "integer"}


class DuckDB(Session):
    dialect = dialects.DuckDB()

    @staticmethod
    def _connection(address: Address, timeout: float) -> Any:
        import duckdb

        from dsdiff_ops.sources.backends.parquet import DUCKDB_OFFLINE

        connection = duckdb.connect(address.host, read_only=True, config=DUCKDB_OFFLINE)
        connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        return connection

    def _described(self, select: str) -> Iterable[tuple[str, str]]:
        return [(name, kind) for name, kind, *_ in self.connection.execute(f"DESCRIBE {select}").fetchall()]

    def _fetch(self, statement: Statement) -> pa.Table:
        with self._cancelling(self.connection.interrupt):
            return pa.table(self.connection.sql(statement.sql))


class SQLite(Session):
    dialect = dialects.SQLite()

    def __init__(self, connection: sqlite3.Connection, timeout: float, opened: ExitStack) -> None:
        super().__init__(connection, timeout, opened)
        connection.create_function("dsdiff_hash", -1, _hashed, deterministic=True)
        connection.create_function("dsdiff_bucket", 2, _bucket, deterministic=True)

    @staticmethod
    def _connection(address: Address, timeout: float) -> Any:
        return sqlite3.connect(f"{Path(address.host).resolve().as_uri()}?mode=ro", uri=True)

    def columns(self, select: str) -> list[tuple[str, SqlType]]:
        """Only a view tells the declared types. A temporary one is this connection's own, and not in the file."""
        with self._limited(), self._cancelling(self.connection.interrupt):
            names = [name for name, *_ in self.connection.execute(f"SELECT * FROM ({select}) LIMIT 0").description]
            self.connection.execute(f"CREATE TEMPORARY VIEW dsdiff_source AS {select}")
            declared = [kind for _, _, kind, *_ in self.connection.execute("PRAGMA table_info(dsdiff_source)")]
            is_open = [
                not re.search("(?i)int|char|clob|text|real|floa|doub|bool|date|time|json", one) for one in declared
            ]
            peek = f"SELECT * FROM dsdiff_source LIMIT {_PEEKED_ROWS}"
            rows = self.connection.execute(peek).fetchall() if any(is_open) else []
        columns: list[tuple[str, SqlType]] = []
        for place, name in enumerate(names):
            seen = {type(row[place]) for row in rows}
            kind: SqlType = next((kind for own, kind in _SQLITE_TYPES.items() if own in seen), "text")
            if not is_open[place]:
                kind = "integer" if "int" in declared[place].lower() else type_named(declared[place])
            elif kind == "integer":  # a later row can hold a fraction
                kind = "decimal"
            columns.append((name, kind))
        return columns

    def _fetch(self, statement: Statement) -> pa.Table:
        with self._cancelling(self.connection.interrupt):
            return super()._fetch(statement)


def _hashed(*values: Any) -> int:
    packed = marshal.dumps(values, 2)  # later versions pack equal values in different ways
    return int.from_bytes(hashlib.blake2b(packed, digest_size=8).digest()) % dialects.HASHES


def _bucket(number: int, per_factor: int) -> int:
    return math.floor(per_factor * math.log(number + 1))
