"""Open a Spark DataFrame, table, query or path."""

import logging
import posixpath
import re
import uuid
from contextlib import ExitStack, suppress
from typing import Any

import pyarrow as pa

from dsdiff_ops.errors import InputError
from dsdiff_ops.model import Source
from dsdiff_ops.sources.backends import dialects
from dsdiff_ops.sources.backends.column_types import Typed, type_named
from dsdiff_ops.sources.backends.queries import query_of, table_of
from dsdiff_ops.sources.backends.sessions.base import Opened, Session
from dsdiff_ops.sources.backends.sessions.warehouses import spark_type
from dsdiff_ops.sources.backends.spark_csv import java_charset, read_csv
from dsdiff_ops.sources.backends.statements import Statement

_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.variable.substitute": "false",  # or ${...} in a name would be expanded
}
_CSV_SETTINGS = {
    "spark.sql.legacy.javaCharsets": "true",  # or only Unicode and Latin-1 are known
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",  # zip=01234 keeps its zero
}
_TABLE_LOGS = {"Delta": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json*"}


class Spark(Session):
    dialect = dialects.Spark()

    def _fetch(self, statement: Statement) -> pa.Table:
        return self.collected(self.connection.sql(statement.sql))

    def collected(self, frame: Any) -> pa.Table:
        spark, tag = self.connection, f"dsdiff-{uuid.uuid4().hex}"
        if _is_remote(spark):
            add, cancel, remove = spark.addTag, spark.interruptTag, spark.removeTag
        else:  # the session's tags do not reach the jobs of `toArrow`
            context = spark.sparkContext
            add, cancel, remove = context.addJobTag, context.cancelJobsWithTag, context.removeJobTag
        add(tag)
        try:
            with self._limited(), self._cancelling(lambda: cancel(tag)):
                return frame.toArrow()
        finally:
            remove(tag)


def _is_remote(spark: Any) -> bool:
    return ".connect." in type(spark).__module__


def spark_session(session: Any, timeout: float, opened: ExitStack) -> Spark:
    """It is left running, and as it was: it may be the caller's."""
    _set(session, _SETTINGS, opened)
    return Spark(session, timeout, opened)


def _set(session: Any, settings: dict[str, str], opened: ExitStack) -> None:
    for key, value in settings.items():
        opened.callback(session.conf.set, key, session.conf.get(key))
        session.conf.set(key, value)


def open_frame(session: Spark, frame: Any, opened: ExitStack) -> Opened:
    """Its columns go by their place, as two of them can have one name."""
    placed, view = frame.toDF(*(f"c{place}" for place in range(len(frame.columns)))), f"dsdiff_v{uuid.uuid4().hex}"
    placed.createTempView(view)
    opened.callback(session.connection.catalog.dropTempView, view)
    columns = [Typed(name, type_named(spark_type(kind))) for name, kind in placed.dtypes]
    return Opened(session, f"SELECT * FROM {view}", frame.columns, columns)


def open_spark(source: Source, opened: ExitStack, label: str) -> Opened:
    session = spark_session(spark := _started(source), source.timeout, opened)
    if source.table:
        return open_frame(session, spark.sql(f"SELECT * FROM {table_of(source, session.dialect)}"), opened)
    if source.query:
        return open_frame(session, spark.sql(query_of(source, session.dialect, label)), opened)
    kind = _format_of(spark, source, label)
    if kind == "csv":
        _set(spark, _CSV_SETTINGS, opened)
        frame, untyped = read_csv(spark, session.collected, source, label)
        return open_frame(session, frame, opened)._replace(untyped=untyped)
    options = {"mergeSchema": "true"} if kind in ("parquet", "orc") else {}
    if kind == "jsonl":
        _set(spark, _CSV_SETTINGS, opened)
        kind, options = "json", {"mode": "FAILFAST", "encoding": java_charset(source.encoding), "lineSep": "\n"}
    try:
        frame = spark.read.format(kind).options(**options).load(source.path)
    except Exception as error:
        if "DATA_SOURCE_NOT_FOUND" not in str(error):
            raise
        raise InputError(
            f"{label} is a {kind.title()} table, and this Spark has no reader for those. Add its package to Spark, or "
            "give the folder as the `uri` to read it without Spark."
        ) from None
    return open_frame(session, frame, opened)


def _started(source: Source) -> Any:
    from pyspark.sql import SparkSession

    logging.getLogger("SQLQueryContextLogger").disabled = True  # it prints a JVM stack for every bad query
    address, options = source.address_and_options
    builder = SparkSession.builder
    if source.scheme == "sc":
        builder = builder.remote(source.uri)
    elif not address.endswith("://"):
        builder = builder.master(address.rstrip("/"))
    elif active := SparkSession.getActiveSession():
        return active
    quiet = {} if source.scheme == "sc" else {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    return builder.config(map=quiet | options).getOrCreate()


def _format_of(spark: Any, source: Source, label: str) -> str:
    path = (source.path or "").rstrip("/")
    suffix = re.search(r"\.(csv|jsonl|orc|xlsx)(\.gz|\.bz2)?$", path)
    kind = source.format or (suffix[1] if suffix else "parquet")
    unknown = {"format: xlsx": kind == "xlsx"}
    if kind in ("csv", "jsonl"):
        unknown |= {"sheet": bool(source.sheet), "header_row": (source.header_row or 1) > 1}
    for option in (name for name, is_set in unknown.items() if is_set):
        raise InputError(f"{label} cannot be read with `{option}` by Spark. Give the files as the `uri` instead.")
    if (found := _table_around(spark, path)) is None:
        return kind
    table, root = found
    if root == path and table != "Hudi" and source.format in (None, table.lower()):
        return table.lower()
    remedy = "Name it as a `table` of Spark's catalog" if table == "Hudi" else "Give its own folder, with no `format`"
    raise InputError(f"{label} lies in a table in {table}'s format, whose files also hold deleted rows. {remedy}.")


def _table_around(spark: Any, path: str) -> tuple[str, str] | None:
    """The format and the folder of a table with a log, if the path is one or lies in one."""
    while path.partition("://")[2].strip("/") if "://" in path else path.strip("/"):
        for table, log in _TABLE_LOGS.items():
            if _exists(spark, f"{path}/{log}"):
                return table, path
        path = posixpath.dirname(path)
    return None


def _exists(spark: Any, pattern: str) -> bool:
    """Spark is asked, as it may see other files than this process. A folder above the path may be closed to it."""
    with suppress(Exception):
        if _is_remote(spark):
            return bool(spark.read.format("binaryFile").load(pattern).columns)
        path = spark._jvm.org.apache.hadoop.fs.Path(pattern)
        return bool(path.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf()).globStatus(path))
    return False
