"""Open a database's table or query through Ibis."""

import os
import re
import sqlite3
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import ibis
from sqlglot import exp

from dsdiff_ops.errors import InputError, SourceAbsentError, missing_extra
from dsdiff_ops.model import Source
from dsdiff_ops.sources.backends.parquet import DUCKDB_OFFLINE
from dsdiff_ops.sources.backends.queries import select_of
from dsdiff_ops.sources.types import check_names, ignored_among

# Without keepalives, a connection that the network dropped would hold its task for hours.
_POSTGRES = {"connect_timeout": 30, "keepalives_idle": 60, "application_name": "dsdiff"}


def open_database(
    source: Source, credentials: Mapping[str, Any], opened: ExitStack, label: str, ignore: Collection[str]
) -> tuple[Any, list[str]]:
    """The table, and the names of its columns."""
    try:
        backend = _connect(source, credentials, label)
    except ImportError:
        if source.scheme != "postgres":
            raise InputError(f"{label} needs its driver: pip install 'ibis-framework[{source.scheme}]'") from None
        raise InputError(f"{missing_extra(label, 'sql')}, and libpq or psycopg-binary") from None
    opened.callback(backend.disconnect)
    select = select_of(source, backend.dialect, label)
    if backend.name == "duckdb":  # Ibis 12 finds the types by a call that DuckDB 2 no longer has
        described = backend.raw_sql(f"DESCRIBE {select}").fetchall()
        table = backend.sql(select, schema=_schema(backend, [(name, kind) for name, kind, *_ in described], label))
    elif backend.name == "postgres":
        # The digest, the sample and the profile then see the same rows, whatever is written meanwhile.
        backend.raw_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").close()
        select = _blanked(backend, select, ignore, label) if source.table and ignore else select
        table = backend.sql(select, schema=_schema(backend, _postgres_types(backend, select), label))
    else:
        table = backend.sql(select)
    return table, list(table.columns)


def _blanked(backend: Any, select: str, ignore: Collection[str], label: str) -> str:
    """With NULL for the ignored columns. A role may lack the right to read them, and `*` would be refused."""
    table = select.removeprefix("SELECT * FROM ")
    catalog = "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped"
    names = [name for (name,) in backend.con.execute(f"{catalog} ORDER BY attnum", [table])]
    ignored = ignored_among(names, ignore, label)
    columns = ("NULL AS " * (name in ignored) + exp.column(name, quoted=True).sql("postgres") for name in names)
    return f"SELECT {', '.join(columns)} FROM {table}"


def _connect(source: Source, credentials: Mapping[str, Any], label: str) -> Any:
    if file := source.database_file:
        if not os.path.isfile(file):
            raise SourceAbsentError(f"{label} does not exist. Check the path, and that the upstream load has finished.")
        if source.scheme == "duckdb":
            return ibis.duckdb.connect(file, read_only=True, **DUCKDB_OFFLINE)
        return ibis.sqlite.from_connection(sqlite3.connect(f"{Path(file).resolve().as_uri()}?mode=ro", uri=True))
    if not hasattr(ibis, source.scheme):
        raise InputError(f"{label} is no database that Ibis knows. Check the URL's scheme, or the connection's type.")
    address, options = source.address_and_options
    defaults = _POSTGRES if source.scheme == "postgres" else {}
    return ibis.connect(address, **(defaults | options | dict(credentials)))


def _schema(backend: Any, types: list[tuple[str, str]], label: str) -> dict[str, Any]:
    check_names(label, [name for name, _ in types])
    return {name: backend.compiler.type_mapper.from_string(kind) for name, kind in types}


def _postgres_types(backend: Any, select: str) -> list[tuple[str, str]]:
    """Ibis would create a view to find them, which a replica or a read-only transaction refuses."""
    with backend.raw_sql(f"SELECT * FROM ({select}) AS source LIMIT 0") as cursor:
        types = [(column.name, column.type_display) for column in cursor.description]
    # An enum, or an extension's type, shows as its number. A precision can be one that Ibis refuses.
    return [(name, "text" if kind.isdecimal() else re.sub(r"\(.*\)", "", kind)) for name, kind in types]
