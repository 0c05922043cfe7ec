"""Sources that a database or a cluster holds."""

from collections.abc import Collection, Mapping
from contextlib import ExitStack
from importlib.util import find_spec
from typing import Any

from narwhals.dependencies import is_ibis_table, is_pyspark_connect_dataframe, is_pyspark_dataframe

from dsdiff_ops.errors import InputError, missing_extra
from dsdiff_ops.model import Source
from dsdiff_ops.model.source import TIMEOUT, secrets_among
from dsdiff_ops.sources.backends.base import Backend
from dsdiff_ops.sources.backends.failures import Failures


def _is_spark_frame(source: Any) -> bool:
    return is_pyspark_dataframe(source) or is_pyspark_connect_dataframe(source)


def is_live(source: Any) -> bool:
    return source.is_live if isinstance(source, Source) else is_ibis_table(source) or _is_spark_frame(source)


def connect(source: Any, credentials: Mapping[str, Any], label: str, ignore: Collection[str] = ()) -> Backend | None:
    """None for files, and for frames in memory. No row is read yet."""
    if not is_live(source):
        return None
    from dsdiff_ops.sources.backends.databases import open_database
    from dsdiff_ops.sources.backends.spark import open_frame, open_spark, spark_session
    from dsdiff_ops.sources.backends.sql_table import SqlTable

    if is_named := isinstance(source, Source):
        _check(source, label)
    failures = Failures(label, [*secrets_among(credentials), *(source.secrets if is_named else ())])
    with failures.worded(), ExitStack() as opened:
        if is_named and source.is_spark:
            table = open_spark(source, opened, label)
        elif is_named:
            table = open_database(source, credentials, opened, label, ignore)
        elif _is_spark_frame(source):
            table = open_frame(spark_session(source.sparkSession, TIMEOUT, opened), source, opened)
        else:
            from dsdiff_ops.sources.backends.ibis_table import open_ibis

            table = open_ibis(source, TIMEOUT, opened, label)
        backend = SqlTable(table, failures, ignore, source.stretch if is_named else None)
        backend.opened = opened.pop_all()
        return backend


def _check(source: Source, label: str) -> None:
    if source.dialect and not (source.table or source.query or source.path):
        raise InputError(f"{label} names no table. Set `table` or `query`{' or `path`' * source.is_spark}.")
    if source.is_spark and not find_spec("pyspark"):
        raise InputError(missing_extra(label, "spark"))
