"""A rule as standard SQL, in one side's own spelling."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from dsdiff_ops.data.conform import SECONDS_PER_YEAR
from dsdiff_ops.model import Column, Condition, Schema, Side


def sql_filter(where: Sequence[Condition], schema: Schema, side: Side) -> str:
    return " AND ".join(_clause(test, schema.columns[test.column], side) for test in where)


def _clause(test: Condition, column: Column, side: Side) -> str:
    name = '"{}"'.format(column.names.get(side, column.name).replace('"', '""'))
    aliases = column.aliases.get(side, {})
    nulls = [word for word, meaning in aliases.items() if meaning is None]

    def among(values: list[Any]) -> str:
        return f"IN ({', '.join(_literal(value, column) for value in values)})"

    if test.op == "missing":
        return f"({name} IS NULL OR {name} {among(nulls)})" if nulls else f"{name} IS NULL"
    if test.op == "present":
        return f"{name} NOT {among(nulls)}" if nulls else f"{name} IS NOT NULL"
    if test.op in ("<=", ">"):
        return f"{name} {test.op} {_literal(test.value, column)}"
    values = [*test.value, *(word for word, meaning in aliases.items() if meaning in test.value)]
    return f"{name} {among(values)}" if test.op == "in" else f"{name} NOT {among(values + nulls)}"


def _literal(value: Any, column: Column) -> str:
    if column.as_date:
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=(value - 1970) * SECONDS_PER_YEAR)
        return f"TIMESTAMP '{moment:%Y-%m-%d %H:%M:%S}'"
    if isinstance(value, str):
        return "'{}'".format(value.replace("'", "''"))
    return str(value).upper() if isinstance(value, bool) else repr(value)
