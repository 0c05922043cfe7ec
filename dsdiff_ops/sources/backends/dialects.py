"""How each database spells the few functions that sampling and counting need."""

import hashlib
import math
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime
from typing import Any

from sqlglot import exp

from dsdiff_ops.sources.backends.base import SPACES
from dsdiff_ops.sources.backends.column_types import SqlType, Typed

HASHES = 2**60  # fifteen hexadecimal digits, which every database can turn into an integer
_MASK = HASHES - 1
_MOST_ARGUMENTS = 50
_BETWEEN, _GAP = "\x1f", "\x1e"
_OUTER_SPACES = f"^[{SPACES}]+|[{SPACES}]+$"


def _folded(parts: Sequence[str], join: Callable[[Sequence[str]], str]) -> str:
    """As a tree, since databases limit a call's arguments and an expression's depth."""
    joined = [join(parts[start : start + _MOST_ARGUMENTS]) for start in range(0, len(parts), _MOST_ARGUMENTS)]
    return joined[0] if len(joined) == 1 else _folded(joined, join)


def _listed(numbers: Sequence[int]) -> str:
    return ", ".join(map(str, numbers))


class Dialect:
    name: str  # sqlglot's
    text_type, double_type = "VARCHAR", "DOUBLE"
    trim, cross_join = "TRIM", "CROSS JOIN"
    has_cheap_arrays = False  # whether grouping by an array takes less time than by its elements
    unordered = ""  # ends a GROUP BY that would otherwise sort
    fence: str | None = ""  # ends a subquery whose columns must be computed once; None if that would copy the table

    def hash(self, columns: Sequence[Typed]) -> str:
        """A whole number below HASHES, never NULL."""
        raise NotImplementedError

    def quoted(self, name: str) -> str:
        return str(exp.to_identifier(name, quoted=True).sql(self.name))

    def literal(self, value: Any) -> str:
        if isinstance(value, float):
            if not math.isfinite(value):
                return self.double(self.literal(repr(float(value)).replace("inf", "Infinity")))
            digits = repr(float(value))
            return digits if "e" in digits else f"{digits}e0"  # as a decimal, it could become the float beside it
        return str(exp.convert(value).sql(self.name))

    def moment(self, value: date, kind: SqlType = "instant") -> str:
        """A literal to compare with a column of this type. Times without a zone are in UTC."""
        if not isinstance(value, datetime):
            return f"CAST('{value.isoformat()}' AS DATE)"
        value = value.astimezone(UTC) if value.tzinfo else value
        return self._timestamp(value.replace(tzinfo=None).isoformat(" "), kind == "instant")

    def _timestamp(self, text: str, has_zone: bool) -> str:
        return f"CAST('{text}+00:00' AS TIMESTAMPTZ)" if has_zone else f"CAST('{text}' AS TIMESTAMP)"

    def ordered(self, column: Typed) -> str:
        """A date or a time, as it can be compared with `moment`."""
        return column.sql

    def plain(self, column: Typed) -> str:
        """As one of the few types that every driver can fetch."""
        ways = {
            "float": self.double,
            "decimal": self.decimal,
            "text": self.text,
            "nested": self.json,
            "interval": self.seconds,
            **dict.fromkeys(("date", "timestamp", "instant"), lambda sql: self.dated(sql, column.type)),
        }
        return ways[column.type](column.sql) if column.type in ways else column.sql

    def text(self, value: str) -> str:
        return f"CAST({value} AS {self.text_type})"

    def double(self, value: str) -> str:
        return f"CAST({value} AS {self.double_type})"

    def decimal(self, value: str) -> str:
        return value

    def dated(self, value: str, kind: SqlType) -> str:
        """NULL for what is no date to Python."""
        return value

    def seconds(self, duration: str) -> str:
        return f"EXTRACT(EPOCH FROM {duration})"

    def json(self, nested: str) -> str:
        return self.text(f"TO_JSON({nested})")

    def trimmed(self, text: str) -> str:
        return f"{self.trim}({text}, {self.literal(SPACES)})"

    def without_nan(self, number: str) -> str:
        return f"NULLIF({number}, {self.double(self.literal('NaN'))})"

    def remainder(self, number: str, divisor: int) -> str:
        return f"MOD({number}, {divisor})"

    def bucket(self, number: str, per_factor: int) -> str:
        """So many buckets for each factor of e."""
        return f"FLOOR({per_factor} * LN({self.double(f'{number} + 1')}))"

    def repeated(self, rows: str, parts: Sequence[int]) -> str:
        """Each row once for each of these numbers, which is its `part`. The rows are read once."""
        numbers = " UNION ALL ".join(f"SELECT {part} AS part" for part in parts)
        return f"SELECT part, once.* FROM ({rows}) AS once {self.cross_join} ({numbers}) AS parts"

    def repeated_if(self, rows: str, parts: Sequence[int], test: str) -> str:
        """The same, but for the first part only the rows that pass the test."""
        return f"SELECT * FROM ({self.repeated(rows, parts)}) AS every_part WHERE part <> {parts[0]} OR {test}"

    def _spelled(self, columns: Sequence[Typed], hexadecimal: str) -> list[str]:
        """Each as text that is never NULL."""
        texts = (f"{hexadecimal}({sql})" if kind == "binary" else self.text(sql) for sql, kind in columns)
        return [f"COALESCE({text}, {self.literal(_GAP)})" for text in texts]

    def _joined(self, texts: Sequence[str]) -> str:
        return _folded(texts, lambda some: f"CONCAT_WS({self.literal(_BETWEEN)}, {', '.join(some)})")


class Postgres(Dialect):
    name, text_type, double_type, has_cheap_arrays = "postgres", "TEXT", "DOUBLE PRECISION", True
    trim = "BTRIM"
    fence = " OFFSET '0'"  # without the quotes it would need a cast, which rules out parallel workers

    def hash(self, columns: Sequence[Typed]) -> str:
        """By the types' own hash functions: spelling numbers as text would take most of the time."""
        parts = []
        for place, column in enumerate(columns):
            seed = int.from_bytes(hashlib.blake2b(str(place).encode(), digest_size=7).digest())
            parts.append(f"COALESCE({self._hashed(column, seed)}, {seed * 3})")
        # Without the last hash, values that changed rows could leave the sum of all hashes as it was.
        mixed = _folded(parts, lambda some: f"({' # '.join(some)})")
        return f"(HASHTEXTEXTENDED(CAST({mixed} AS TEXT), 0) & {_MASK})"

    def _hashed(self, column: Typed, seed: int) -> str:
        sql, kind = column
        if kind == "integer":  # its function folds 64 bits into 32
            return f"HASHINT8EXTENDED({sql}, {seed}) # HASHINT8EXTENDED(CAST({sql} AS BIGINT) >> 32, {seed * 5})"
        if kind in ("date", "timestamp", "instant"):
            return f"HASHFLOAT8EXTENDED(DATE_PART('epoch', {sql}), {seed})"
        if kind in ("float", "interval"):
            return f"HASHFLOAT8EXTENDED({sql}, {seed})"
        return f"HASHTEXTEXTENDED({f'MD5({sql})' if kind == 'binary' else self.text(sql)}, {seed})"

    def text(self, value: str) -> str:
        return f'(CAST({value} AS TEXT) COLLATE "C")'

    def decimal(self, value: str) -> str:
        return f"NULLIF(CAST({value} AS NUMERIC), 'NaN')"

    def dated(self, value: str, kind: SqlType) -> str:
        return f"CASE WHEN {value} BETWEEN '0001-01-01' AND '9999-12-31 23:59:59.999999' THEN {value} END"

    def seconds(self, duration: str) -> str:
        return f"DATE_PART('epoch', {duration})"

    def repeated(self, rows: str, parts: Sequence[int]) -> str:
        return f"SELECT UNNEST(ARRAY[{_listed(parts)}]) AS part, once.* FROM ({rows}) AS once"

    def repeated_if(self, rows: str, parts: Sequence[int], test: str) -> str:
        """A copy that is made and dropped would first be sent from one worker to another."""
        chosen = f"CASE WHEN {test} THEN ARRAY[{_listed(parts)}] ELSE ARRAY[{_listed(parts[1:])}] END"
        return f"SELECT UNNEST({chosen}) AS part, once.* FROM ({rows}{self.fence}) AS once"


class Redshift(Dialect):
    name, text_type, double_type, trim = "redshift", "VARCHAR(65535)", "DOUBLE PRECISION", "BTRIM"

    def hash(self, columns: Sequence[Typed]) -> str:
        """A text has 65,535 bytes at most, and a boolean has no cast to one."""
        short = {"text": "MD5({})", "nested": "MD5({})", "boolean": "CAST({} AS INTEGER)"}
        texts = self._spelled([Typed(short.get(kind, "{}").format(sql), kind) for sql, kind in columns], "MD5")
        digits = _folded(texts, lambda some: f"MD5({f' || {self.literal(_BETWEEN)} || '.join(some)})")
        return f"STRTOL(LEFT({digits}, 15), 16)"

    def json(self, nested: str) -> str:
        return f"JSON_SERIALIZE({nested})"


class DuckDB(Dialect):
    name = "duckdb"

    def hash(self, columns: Sequence[Typed]) -> str:
        return f"CAST(HASH(HASH({', '.join(sql for sql, _ in columns)})) >> 4 AS BIGINT)"

    def dated(self, value: str, kind: SqlType) -> str:
        return f"CASE WHEN YEAR({value}) BETWEEN 1 AND 9999 THEN {value} END"

    def repeated(self, rows: str, parts: Sequence[int]) -> str:
        return f"SELECT UNNEST([{_listed(parts)}]) AS part, once.* FROM ({rows}) AS once"


class SQLite(Dialect):
    """It has no hash function, but it runs in this process, where its session lends it some."""

    name, text_type, double_type, fence = "sqlite", "TEXT", "REAL", " LIMIT -1 OFFSET 0"

    def hash(self, columns: Sequence[Typed]) -> str:
        return _folded([sql for sql, _ in columns], lambda some: f"DSDIFF_HASH({', '.join(some)})")

    def moment(self, value: date, kind: SqlType = "instant") -> str:
        return super().moment(value, kind) if isinstance(value, datetime) else f"'{value.isoformat()}'"

    def _timestamp(self, text: str, has_zone: bool) -> str:
        return f"'{text}'"

    def ordered(self, column: Typed) -> str:
        return f"DATETIME({column.sql})"

    def text(self, value: str) -> str:
        return f"(CAST({value} AS TEXT) COLLATE BINARY)"

    def double(self, value: str) -> str:
        """A cast would make 0 of a word, which any column can hold."""
        return f"CASE TYPEOF({value}) WHEN 'integer' THEN CAST({value} AS REAL) ELSE {value} END"

    def dated(self, value: str, kind: SqlType) -> str:
        return f"CASE WHEN {value} <> '' AND {value} NOT LIKE '0000-%' THEN {value} END"

    def json(self, nested: str) -> str:
        return self.text(nested)

    def without_nan(self, number: str) -> str:
        return number

    def remainder(self, number: str, divisor: int) -> str:
        return f"({number} % {divisor})"

    def bucket(self, number: str, per_factor: int) -> str:
        return f"DSDIFF_BUCKET({number}, {per_factor})"


class MySQL(Dialect):
    name, unordered, fence, cross_join = "mysql", " ORDER BY NULL", None, "STRAIGHT_JOIN"

    def hash(self, columns: Sequence[Typed]) -> str:
        """A point holds the bytes of a float. Spelling it as text would take most of the time."""
        ways = {"float": "ST_ASBINARY(POINT({}, 0))", "binary": "CAST(HEX({}) AS BINARY)"}
        cells = [f"COALESCE({ways.get(kind, 'CAST({} AS BINARY)').format(sql)}, x'1e')" for sql, kind in columns]
        joined = _folded(cells, lambda some: f"CONCAT_WS(x'1f', {', '.join(some)})")
        return f"CAST(CONV(LEFT(SHA2({joined}, 256), 15), 16, 10) AS SIGNED)"

    def literal(self, value: Any) -> str:
        """A backslash means one thing or another, as the server's `sql_mode` has it."""
        if isinstance(value, str) and not (value.isprintable() and "\\" not in value):
            return f"_utf8mb4 x'{value.encode().hex()}'"
        return super().literal(value)

    def _timestamp(self, text: str, has_zone: bool) -> str:
        return f"CAST('{text}' AS DATETIME(6))"

    def text(self, value: str) -> str:
        """The usual collations take a, A and ä for one letter."""
        return f"(CONVERT({value} USING utf8mb4) COLLATE utf8mb4_bin)"

    def double(self, value: str) -> str:
        return f"({value} + 0e0)"

    def decimal(self, value: str) -> str:
        return f"({value} + 0)"  # BIT is bytes until it is added to

    def dated(self, value: str, kind: SqlType) -> str:
        """0000-00-00 and 2026-02-30 can be stored."""
        is_date = f"YEAR({value}) > 0 AND DAYOFMONTH({value}) BETWEEN 1 AND DAYOFMONTH(LAST_DAY({value}))"
        return f"CASE WHEN {is_date} THEN {value} END"

    def json(self, nested: str) -> str:
        return self.text(nested)

    def trimmed(self, text: str) -> str:
        return f"REGEXP_REPLACE({text}, {self.literal(_OUTER_SPACES)}, '')"

    def without_nan(self, number: str) -> str:
        return number


class ClickHouse(Dialect):
    name = "clickhouse"

    def hash(self, columns: Sequence[Typed]) -> str:
        parts = (f"isNull({sql}), ifNull(toString({sql}), '')" for sql, _ in columns)
        return f"toInt64(bitAnd(sipHash64({', '.join(parts)}), {_MASK}))"

    def _timestamp(self, text: str, has_zone: bool) -> str:
        return f"toDateTime64('{text}', 6, 'UTC')"

    def ordered(self, column: Typed) -> str:
        """A date would be taken for midnight in the server's zone."""
        return f"toDateTime64({column.sql}, 6, 'UTC')" if column.type == "date" else column.sql

    def text(self, value: str) -> str:
        return f"toValidUTF8(toString({value}))"

    def double(self, value: str) -> str:
        return f"toFloat64({value})"

    def dated(self, value: str, kind: SqlType) -> str:
        return f"toDate32({value})" if kind == "date" else f"toDateTime64({value}, 6, 'UTC')"

    def json(self, nested: str) -> str:
        return f"toJSONString({nested})"

    def trimmed(self, text: str) -> str:
        return f"replaceRegexpAll({text}, {self.literal(_OUTER_SPACES)}, '')"

    def without_nan(self, number: str) -> str:
        return f"if(isNaN({number}), NULL, {number})"

    def remainder(self, number: str, divisor: int) -> str:
        return f"modulo({number}, {divisor})"

    def repeated(self, rows: str, parts: Sequence[int]) -> str:
        return f"SELECT arrayJoin([{_listed(parts)}]) AS part, once.* FROM ({rows}) AS once"


class Spark(Dialect):
    name, text_type, trim = "spark", "STRING", "BTRIM"

    def hash(self, columns: Sequence[Typed]) -> str:
        """Its `hash` has 32 bits. This one passes over a NULL."""
        return f"(XXHASH64({', '.join(f'{sql}, {sql} IS NULL' for sql, _ in columns)}) & {_MASK})"

    def literal(self, value: Any) -> str:
        return super().literal(value).replace("${", "$\\u007B")  # or it would be replaced by a variable

    def _timestamp(self, text: str, has_zone: bool) -> str:
        return f"CAST('{text}+00:00' AS TIMESTAMP)" if has_zone else f"CAST('{text}' AS TIMESTAMP_NTZ)"

    def dated(self, value: str, kind: SqlType) -> str:
        return f"CASE WHEN YEAR({value}) BETWEEN 1 AND 9999 THEN {value} END"

    def seconds(self, duration: str) -> str:
        return f"(UNIX_MICROS(TIMESTAMP_SECONDS(0) + {duration}) / 1e6)"

    def repeated(self, rows: str, parts: Sequence[int]) -> str:
        return f"SELECT EXPLODE(ARRAY({_listed(parts)})) AS part, once.* FROM ({rows}) AS once"


class Databricks(Spark):
    name = "databricks"


class Snowflake(Dialect):
    name = "snowflake"

    def hash(self, columns: Sequence[Typed]) -> str:
        return f"BITAND(HASH({', '.join(sql for sql, _ in columns)}), {_MASK})"

    def _timestamp(self, text: str, has_zone: bool) -> str:
        return f"CAST('{text} +00:00' AS TIMESTAMP_TZ)" if has_zone else f"CAST('{text}' AS TIMESTAMP_NTZ)"

    def json(self, nested: str) -> str:
        return f"TO_JSON(CAST({nested} AS VARIANT))"


class BigQuery(Dialect):
    name, text_type, double_type = "bigquery", "STRING", "FLOAT64"

    def hash(self, columns: Sequence[Typed]) -> str:
        fields = ", ".join(f"{sql} AS f{place}" for place, (sql, _) in enumerate(columns))
        return f"(FARM_FINGERPRINT(TO_JSON_STRING(STRUCT({fields}))) & {_MASK})"

    def _timestamp(self, text: str, has_zone: bool) -> str:
        return f"CAST('{text}+00:00' AS TIMESTAMP)" if has_zone else f"CAST('{text}' AS DATETIME)"

    def json(self, nested: str) -> str:
        return f"NULLIF(TO_JSON_STRING({nested}), 'null')"

    def without_nan(self, number: str) -> str:
        return f"IF(IS_NAN({number}), NULL, {number})"

    def repeated(self, rows: str, parts: Sequence[int]) -> str:
        return f"SELECT part, once.* FROM ({rows}) AS once CROSS JOIN UNNEST([{_listed(parts)}]) AS part"


class Trino(Dialect):
    name = "trino"

    def hash(self, columns: Sequence[Typed]) -> str:
        text = self._joined(self._spelled(columns, "TO_HEX"))
        return f"BITWISE_AND(FROM_BIG_ENDIAN_64(XXHASH64(TO_UTF8({text}))), {_MASK})"

    def _timestamp(self, text: str, has_zone: bool) -> str:
        return f"TIMESTAMP '{text}{' UTC' * has_zone}'"

    def seconds(self, duration: str) -> str:
        return f"(TO_MILLISECONDS({duration}) / 1e3)"

    def json(self, nested: str) -> str:
        return f"JSON_FORMAT(CAST({nested} AS JSON))"

    def trimmed(self, text: str) -> str:
        return f"REGEXP_REPLACE({text}, {self.literal(_OUTER_SPACES)}, '')"

    def without_nan(self, number: str) -> str:
        return f"IF(IS_NAN({number}), NULL, {number})"

    def repeated(self, rows: str, parts: Sequence[int]) -> str:
        return f"SELECT part, once.* FROM ({rows}) AS once CROSS JOIN UNNEST(ARRAY[{_listed(parts)}]) AS parts (part)"
