"""A source's table or query in SQL, with its parameters bound."""

import csv
from collections.abc import Mapping
from datetime import date
from itertools import pairwise
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.tokens import TokenType

from dsdiff_ops.errors import InputError
from dsdiff_ops.model import Source
from dsdiff_ops.model.source import INTERVAL_PARAMS
from dsdiff_ops.sources.backends.dialects import Dialect


def table_of(source: Source, dialect: Dialect) -> str:
    parts = next(csv.reader([source.table or ""], delimiter="."))  # "a.b" in double quotes is one name
    return ".".join(map(dialect.quoted, parts))


def query_of(source: Source, dialect: Dialect, label: str) -> str:
    """As the user wrote it: a parser that spelled it anew could change what it means."""
    query = _bound(source.query or "", source.params, dialect, label)
    statements = [one for one in sqlglot.parse(query, dialect.name) if one and not isinstance(one, exp.Semicolon)]
    if len(statements) != 1 or not isinstance(statements[0], exp.Query) or statements[0].find(exp.DML, exp.Into):
        raise InputError(f"{label} has a query that is not one SELECT. Give one that only reads.")
    tokens = [one for one in sqlglot.tokenize(query, dialect.name) if one.token_type != TokenType.SEMICOLON]
    return query[tokens[0].start : tokens[-1].end + 1]


def _bound(query: str, params: Mapping[str, Any], dialect: Dialect, label: str) -> str:
    """By tokens, so that :name is left alone in a string, a comment or a cast."""
    for colon, word in reversed(list(pairwise(sqlglot.tokenize(query, dialect.name)))):
        name = query[word.start : word.end + 1]
        if colon.token_type != TokenType.COLON or word.start != colon.end + 1:
            continue
        if name in params:
            query = f"{query[: colon.start]} ({_literal(params[name], dialect)}) {query[word.end + 1 :]}"
        elif name in INTERVAL_PARAMS:
            raise InputError(f"{label} needs a value for :{name}. Outside Airflow, give `at`, or set it in `params`.")
    return query


def _literal(value: Any, dialect: Dialect) -> str:
    if isinstance(value, date):
        return dialect.moment(value)
    return str(exp.convert(value).sql(dialect.name)) if isinstance(value, float) else dialect.literal(value)
