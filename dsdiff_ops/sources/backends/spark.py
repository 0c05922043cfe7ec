"""Open a Spark DataFrame, table, query or path as an Ibis table."""

import logging
import uuid
from contextlib import ExitStack
from typing import Any

import ibis

from dsdiff_ops.model import Source
from dsdiff_ops.sources.backends.queries import select_of

_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.mapKeyDedupPolicy": "LAST_WIN",  # Ibis sets these two, and the caller's values must come back
    "spark.sql.variable.substitute": "false",  # or ${...} in a category would be expanded
}
_READ_OPTIONS = {"parquet": {"mergeSchema": "true"}, "csv": {"header": "true", "inferSchema": "true"}}


def open_spark(source: Any, opened: ExitStack, label: str) -> tuple[Any, list[str]]:
    """The table, and the names of its columns. The session is left running: it may be the caller's."""
    session = _session(source) if isinstance(source, Source) else source.sparkSession
    for key, value in _SETTINGS.items():
        opened.callback(session.conf.set, key, session.conf.get(key))
        session.conf.set(key, value)
    frame = _read(session, source, label) if isinstance(source, Source) else source
    placed = frame.toDF(*(f"c{place}" for place in range(len(frame.columns))))
    view = f"dsdiff_{uuid.uuid4().hex}"
    placed.selectExpr(*map(_known_to_ibis, placed.schema)).createTempView(view)
    opened.callback(session.catalog.dropTempView, view)
    return ibis.pyspark.connect(session).table(view), frame.columns


def _session(source: Source) -> Any:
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


def _read(session: Any, source: Source, label: str) -> Any:
    if source.path is None:
        return session.sql(select_of(source, "spark", label))
    kind = {"jsonl": "json"}.get(source.format or "", source.format or "parquet")
    options = _READ_OPTIONS.get(kind, {}) | ({"sep": source.separator} if source.separator else {})
    return session.read.format(kind).options(**options).load(source.path)


def _known_to_ibis(field: Any) -> str:
    name, kind = field.name, field.dataType.typeName()
    if kind == "daytimeinterval":
        return f"unix_micros(timestamp_seconds(0) + {name}) / 1e6 AS {name}"
    if kind in ("variant", "yearmonthinterval", "void") or kind.endswith("udt"):
        return f"CAST({name} AS STRING) AS {name}"
    return name
