"""The few functions that Ibis does not translate for every database."""

import hashlib
import sqlite3
from datetime import datetime
from typing import Any

import ibis
import ibis.expr.datatypes as dt
import ibis.expr.operations as ops
import pyarrow as pa

from dsdiff_ops.sources.backends.base import SPACES

_BATCH_CELLS = 1_000_000


def _call(function: str, returns: str, *values: Any) -> Any:
    def one(first: Any) -> None: ...
    def two(first: Any, second: Any) -> None: ...

    values = tuple(ibis.literal(value) if isinstance(value, str) else value for value in values)
    signature = tuple(value.type().copy(nullable=True) for value in values), dt.dtype(returns)
    return ibis.udf.scalar.builtin((one, two)[len(values) - 1], name=function, signature=signature)(*values)


def as_text(value: Any) -> Any:
    """`cast` would be dropped for what Ibis takes for text already, such as an enum."""
    return ops.Cast(value, dt.string).to_expr()


class Dialect:
    def hash(self, text: Any) -> Any:
        """64 bits."""
        return text.hash()

    def total(self, hashes: Any) -> Any:
        return hashes.cast("decimal(38, 0)").sum().cast("string")

    def trimmed(self, text: Any) -> Any:
        return text.strip()

    def without_nan(self, number: Any) -> Any:
        return number.isnan().ifelse(ibis.null("float64"), number)

    def fraction(self, number: Any) -> Any:
        return number.cast("float64")

    def moment(self, value: Any) -> Any:
        return value

    def seconds(self, duration: Any) -> Any:
        return as_text(duration)

    def json(self, nested: Any) -> Any:
        return as_text(_call("to_json", "string", nested))

    def spelled(self, binary: Any) -> Any:
        return _call("md5", "string", binary)

    def fetch(self, table: Any) -> pa.Table:
        return table.to_pyarrow(limit=None)


class DuckDB(Dialect):
    def trimmed(self, text: Any) -> Any:
        return _call("trim", "string", text, SPACES)

    def seconds(self, duration: Any) -> Any:
        return _call("epoch", "float64", duration)


class Postgres(Dialect):
    def trimmed(self, text: Any) -> Any:
        return _call("btrim", "string", text, SPACES)

    def fraction(self, number: Any) -> Any:
        """Money has no cast of its own to a float."""
        return (ops.Cast(number, dt.decimal).to_expr() if number.type().is_decimal() else number).cast("float64")

    def moment(self, value: Any) -> Any:
        """Python has no 'infinity'."""
        return value.between(datetime.min, datetime.max).ifelse(value, ibis.null(value.type().copy(nullable=True)))

    def seconds(self, duration: Any) -> Any:
        return _call("date_part", "float64", "epoch", duration)

    def fetch(self, table: Any) -> pa.Table:
        return table.to_pyarrow(limit=None, chunk_size=_BATCH_CELLS // len(table.columns))


class Spark(Dialect):
    def hash(self, text: Any) -> Any:
        return _call("xxhash64", "int64", text)

    def trimmed(self, text: Any) -> Any:
        return _call("btrim", "string", text, SPACES)

    def fetch(self, table: Any) -> pa.Table:
        """Ibis goes through pandas, which rounds large whole numbers in a column with gaps."""
        backend = ibis.get_backend(table)
        return backend.raw_sql(backend.compile(table)).toArrow()


class SQLite(Dialect):
    """It has no hash function and no wide integers, but it runs in this process."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        class Total:
            total = 0

            def step(self, value: int) -> None:
                self.total += value

            def finalize(self) -> str:
                return str(self.total)

        def hashed(text: str) -> int:
            return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)

        connection.create_function("dsdiff_hash", 1, hashed, deterministic=True)
        connection.create_aggregate("dsdiff_total", 1, Total)  # type: ignore[arg-type]

    def hash(self, text: Any) -> Any:
        return _call("dsdiff_hash", "int64", text)

    def total(self, hashes: Any) -> Any:
        def dsdiff_total(value: int) -> str:
            raise NotImplementedError

        return ibis.udf.agg.builtin(dsdiff_total)(hashes)

    def trimmed(self, text: Any) -> Any:
        return _call("trim", "string", text, SPACES)

    def without_nan(self, number: Any) -> Any:
        return number

    def json(self, nested: Any) -> Any:
        return as_text(nested)

    def spelled(self, binary: Any) -> Any:
        return _call("hex", "string", binary)

    def fetch(self, table: Any) -> pa.Table:
        """Ibis's pandas route parses the text that holds dates, but rounds large whole numbers."""
        whole = [name for name, kind in table.schema().items() if kind.is_integer()]
        frame = table.cast(dict.fromkeys(whole, "string")).execute(limit=None)
        return pa.Table.from_pandas(frame, preserve_index=False).cast(table.schema().to_pyarrow())


def dialect_of(backend: Any) -> Dialect:
    if backend.name == "sqlite":
        return SQLite(backend.con)
    return {"duckdb": DuckDB, "postgres": Postgres, "pyspark": Spark}.get(backend.name, Dialect)()
