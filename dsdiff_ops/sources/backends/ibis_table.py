"""Open a caller's Ibis table, on the connection that Ibis holds."""

from contextlib import ExitStack, closing
from typing import Any

import ibis

from dsdiff_ops.sources.backends.column_types import SqlType
from dsdiff_ops.sources.backends.databases import SESSIONS
from dsdiff_ops.sources.backends.sessions.base import Opened
from dsdiff_ops.sources.backends.sessions.embedded import DuckDB
from dsdiff_ops.sources.backends.spark import open_frame, spark_session
from dsdiff_ops.sources.limits import check_size


def open_ibis(table: Any, timeout: float, opened: ExitStack, label: str) -> Opened:
    backend = ibis.get_backend(table)
    if backend.name not in (*SESSIONS, "pyspark"):
        return _copied(table, timeout, opened, label)
    backend._run_pre_execute_hooks(table)  # makes its in-memory tables and its functions known to the database
    select = backend.compile(table)
    if backend.name == "pyspark":
        spark = spark_session(backend._session, timeout, opened)
        return open_frame(spark, spark.connection.sql(select), opened)
    connection = backend.client if backend.name == "bigquery" else backend.con
    session = SESSIONS[backend.name](connection, timeout, opened)
    if backend.name in ("mysql", "sqlite"):  # Ibis knows what the one's driver and the other's expressions cannot tell
        return Opened.of(session, select, [(name, _type_of(kind)) for name, kind in table.schema().items()])
    return Opened.of(session, select, session.columns(select))


def _copied(table: Any, timeout: float, opened: ExitStack, label: str) -> Opened:
    """A backend whose SQL is not known here hands over all rows."""
    import duckdb

    check_size(label, int(table.count().execute()), len(table.columns))
    connection = opened.enter_context(closing(duckdb.connect()))
    connection.register("copied", table.to_pyarrow(limit=None))
    session, select = DuckDB(connection, timeout, opened), "SELECT * FROM copied"
    return Opened.of(session, select, session.columns(select))


def _type_of(kind: Any) -> SqlType:
    tests: dict[SqlType, bool] = {
        "decimal": kind.is_decimal() or kind.is_uint64(),
        "integer": kind.is_integer(),
        "float": kind.is_floating(),
        "boolean": kind.is_boolean(),
        "binary": kind.is_binary(),
        "date": kind.is_date(),
        "timestamp": kind.is_timestamp(),
        "nested": kind.is_nested() or kind.is_json(),
    }
    return next((name for name, holds in tests.items() if holds), "text")
