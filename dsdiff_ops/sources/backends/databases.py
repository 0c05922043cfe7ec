"""Open a database's table or query."""

import os
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from typing import Any
from urllib.parse import unquote, urlsplit

from dsdiff_ops.errors import InputError, SourceAbsentError
from dsdiff_ops.model import Source
from dsdiff_ops.sources.backends.queries import query_of, table_of
from dsdiff_ops.sources.backends.sessions import clickhouse, embedded, mysql, postgres, warehouses
from dsdiff_ops.sources.backends.sessions.base import Address, Opened, Session

SESSIONS: dict[str, type[Session]] = {
    "bigquery": warehouses.BigQuery,
    "clickhouse": clickhouse.ClickHouse,
    "databricks": warehouses.Databricks,
    "duckdb": embedded.DuckDB,
    "mysql": mysql.MySQL,
    "postgres": postgres.Postgres,
    "redshift": warehouses.Redshift,
    "snowflake": warehouses.Snowflake,
    "sqlite": embedded.SQLite,
    "trino": warehouses.Trino,
}


def open_database(
    source: Source, credentials: Mapping[str, Any], opened: ExitStack, label: str, ignore: Collection[str]
) -> Opened:
    if (kind := SESSIONS.get(source.scheme)) is None:
        raise InputError(
            f"{label} is in {source.scheme!r}, which is not supported. The databases are {', '.join(SESSIONS)} and "
            "Spark. Export the rows as Parquet, or pass them as a DataFrame."
        )
    query = source.query and query_of(source, kind.dialect, label)
    try:
        session = kind.connect(_address(source, credentials, label), source.timeout, opened)
    except ImportError:
        libpq = ", and libpq or psycopg-binary" * (kind is postgres.Postgres)
        raise InputError(f"{label} needs its driver: pip install '{kind.package}'{libpq}") from None
    select = query or session.readable(table_of(source, session.dialect), ignore, label)
    return Opened.of(session, select, session.columns(select))


def _address(source: Source, credentials: Mapping[str, Any], label: str) -> Address:
    if file := source.database_file:
        if not os.path.isfile(file):
            raise SourceAbsentError(f"{label} does not exist. Check the path, and that the upstream load has finished.")
        return Address(file, None, [], {})
    place, options = source.address_and_options
    url = urlsplit(place)
    path = [unquote(part) for part in url.path.split("/") if part]
    return Address(unquote(url.hostname or ""), url.port, path, options | dict(credentials))
