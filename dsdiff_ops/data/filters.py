"""A rule as a filter for the user's own table, in that side's spelling."""

from sqlglot import Dialects

from dsdiff_ops.data.conform import MOST_WORDS, is_about_words
from dsdiff_ops.data.window import Window
from dsdiff_ops.errors import InputError, suggestion
from dsdiff_ops.model import Condition, Predicate, Schema, Source
from dsdiff_ops.sources.numbers import is_missing_word, parse_plain
from dsdiff_ops.sources.sql import Cells, sql_of
from dsdiff_ops.sources.types import stored_type

_TRUTH_WORDS = ["yes", "no", "y", "n", "t", "f", "true", "false"]
_WITHOUT_STRUCTS = ("postgres", "mysql", "sqlite", "snowflake")  # their nested cells are JSON
_SQL_TYPES = {"number": "double", "boolean": "boolean"}
_DIALECTS = {one.value for one in Dialects} - {""}


def dialect_of(table: Window) -> str:
    return Source(uri=table.dataset.source.partition(",")[0] or "-").dialect or "duckdb"


def sql_filter(where: Predicate, schema: Schema, table: Window, dialect: str | None = None) -> str:
    dialect = dialect or dialect_of(table)
    if dialect not in _DIALECTS:
        raise InputError(f"There is no SQL dialect {dialect!r}. {suggestion(dialect, sorted(_DIALECTS))}")
    return sql_of(where, lambda test: _as_read(schema, table, test, dialect), dialect)


def _as_read(schema: Schema, table: Window, test: Condition, dialect: str) -> Cells:
    """The column, with what reading did to its cells."""
    column = schema.columns[test.column]
    own, stored = Cells.of(column.names.get(table.side, column.name)), table.cells(column.name, table.held)
    kind, is_number = stored_type(stored), column.kind == "number"
    if path := column.paths.get(table.side):
        is_text = any(one.is_packed and one.names.get(table.side) == path[0] for one in schema.columns.values())
        is_json = is_text or dialect in _WITHOUT_STRUCTS
        own = Cells.of(str(path[0])).field(path[1:], is_json)
        own = own.parsed(_SQL_TYPES[kind]) if is_json and kind in _SQL_TYPES else own
    if column.is_temporal and test.value is not None:
        return own.parsed("time" if column.as_hours else "timestamp") if kind == "text" else own
    if column.as_truth:
        return own.parsed("boolean")
    if is_number and kind == "text" and is_about_words(test):
        return own.text(None).respelled(dict.fromkeys(stored[is_missing_word(stored)].unique()))
    if is_number and kind == "text":  # not every database has a cast that gives NULL for a word
        words = stored[parse_plain(stored).isna()].value_counts().index[:MOST_WORDS]
        return own.text(None).respelled(dict.fromkeys(words)).parsed("double")
    if kind == "text" and stored.str.lower().dropna().isin(_TRUTH_WORDS).all() and not column.aliases:
        return own  # a database may have loaded them as true and false, and then reads the literal so too
    is_text = column.as_text or kind == "text" or (kind == "empty" and not is_number)
    if is_text or (test.value and is_about_words(test)):
        return own.text(None).respelled(column.aliases.get(table.side, {}))
    # A gap among numbers can be a NaN in the source, and a large source can have some outside its sample.
    has_gaps = is_number and (table.is_sampled or stored.hasnans) and table.source_cells(test).dtype != "Int64"
    return own.fractions() if kind in ("number", "empty") and (has_gaps or stored.dtype == float) else own
