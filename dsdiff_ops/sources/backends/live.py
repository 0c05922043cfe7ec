"""Sources that a database or a cluster holds."""

from collections.abc import Collection, Mapping
from contextlib import ExitStack
from datetime import UTC, datetime
from importlib.util import find_spec
from typing import Any

from narwhals.dependencies import is_ibis_table, is_pyspark_connect_dataframe, is_pyspark_dataframe

from dsdiff_ops.errors import InputError, missing_extra
from dsdiff_ops.model import Source
from dsdiff_ops.model.source import Stretch
from dsdiff_ops.sources.backends.base import Backend
from dsdiff_ops.sources.backends.failures import Failures
from dsdiff_ops.sources.types import clean_name, match_names


def _is_spark_frame(source: Any) -> bool:
    return is_pyspark_dataframe(source) or is_pyspark_connect_dataframe(source)


def is_live(source: Any) -> bool:
    return source.is_live if isinstance(source, Source) else is_ibis_table(source) or _is_spark_frame(source)


def connect(source: Any, credentials: Mapping[str, Any], label: str, ignore: Collection[str] = ()) -> Backend | None:
    """None for files, and for frames in memory."""
    if not is_live(source):
        return None
    is_named = isinstance(source, Source)
    is_spark = source.is_spark if is_named else _is_spark_frame(source)
    if is_named and not (source.table or source.query or source.path):
        raise InputError(f"{label} names no table. Set `table` or `query`{' or `path`' * is_spark}.")
    if not all(map(find_spec, ["ibis", *["pyspark"] * is_spark])):
        raise InputError(missing_extra(label, "spark" if is_spark else "sql"))

    from dsdiff_ops.sources.backends.databases import open_database
    from dsdiff_ops.sources.backends.ibis_table import IbisTable
    from dsdiff_ops.sources.backends.spark import open_spark

    failures = Failures(label, [credentials.get("password"), *(source.secrets if is_named else ())])
    with failures.worded(), ExitStack() as opened:
        if is_spark:
            table, names = open_spark(source, opened, label)
        elif is_named:
            table, names = open_database(source, credentials, opened, label, ignore)
        else:
            table, names = source, list(source.columns)
        if is_named and source.stretch:
            table = _within(table, names, source.stretch)
        backend = IbisTable(table, names, failures, ignore)
        backend.opened = opened.pop_all()
        return backend


def _within(table: Any, names: list[str], stretch: Stretch) -> Any:
    """All rows, where the database does not know the column to hold dates. Times without a zone are in UTC."""
    cleaned = [*map(clean_name, names)]
    for name in match_names([clean_name(stretch.column)], cleaned).values():
        column = table[table.columns[cleaned.index(name)]]
        if (kind := column.type()).is_date() or kind.is_timestamp():
            ends = (datetime.fromtimestamp(one, UTC) for one in (stretch.start, stretch.end))
            start, end = (one if getattr(kind, "timezone", None) else one.replace(tzinfo=None) for one in ends)
            column = column.cast("timestamp") if kind.is_date() else column
            return table.filter((column >= start) & (column < end))
    return table
