"""A source's table or query as one SELECT, with its parameters bound."""

import csv
from collections.abc import Mapping
from datetime import UTC, date, datetime
from itertools import pairwise
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.tokens import TokenType

from dsdiff_ops.errors import InputError
from dsdiff_ops.model import Source
from dsdiff_ops.model.source import INTERVAL_PARAMS


def select_of(source: Source, dialect: Any, label: str) -> str:
    if source.table:
        parts = next(csv.reader([source.table], delimiter="."))  # "a.b" in double quotes is one name
        return "SELECT * FROM " + ".".join(exp.to_identifier(part, quoted=True).sql(dialect) for part in parts)
    assert source.query is not None
    query = _bound(source.query, source.params, dialect, label)
    statements = [one for one in sqlglot.parse(query, dialect) if one and not isinstance(one, exp.Semicolon)]
    if len(statements) != 1 or not isinstance(statements[0], exp.Query) or statements[0].find(exp.DML, exp.Into):
        raise InputError(f"{label} has a query that is not one SELECT. Give one that only reads.")
    return statements[0].sql(dialect, comments=False)


def _bound(query: str, params: Mapping[str, Any], dialect: Any, label: str) -> str:
    """By tokens, so that :name is left alone in a string, a comment or a cast."""
    for colon, word in reversed(list(pairwise(sqlglot.tokenize(query, dialect)))):
        name = query[word.start : word.end + 1]
        if colon.token_type != TokenType.COLON or word.start != colon.end + 1:
            continue
        if name in params:
            query = f"{query[: colon.start]} {_literal(params[name], dialect)} {query[word.end + 1 :]}"
        elif name in INTERVAL_PARAMS:
            raise InputError(f"{label} needs a value for :{name}. Outside Airflow, give `at`, or set it in `params`.")
    return query


def _literal(value: Any, dialect: Any) -> str:
    if not isinstance(value, date):
        return exp.paren(exp.convert(value)).sql(dialect)
    is_sqlite = sqlglot.Dialect.get_or_raise(dialect) == "sqlite"  # it keeps dates as text, in UTC
    if isinstance(value, datetime):
        moment = value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
        text, kind = (moment.replace(tzinfo=None) if is_sqlite else moment).isoformat(" "), "timestamptz"
    else:
        text, kind = value.isoformat(), "date"
    literal = exp.Literal.string(text)
    return (literal if is_sqlite else exp.cast(literal, kind)).sql(dialect)
