"""A rule as a filter for the user's own table, in that side's spelling."""

from sqlglot import Dialects

from dsdiff_ops.data.conform import MOST_WORDS, is_about_words
from dsdiff_ops.data.window import Window
from dsdiff_ops.errors import InputError, suggestion
from dsdiff_ops.model import Column, Condition, Predicate, Schema, Source
from dsdiff_ops.sources.numbers import is_missing_word, parse_plain
from dsdiff_ops.sources.sql import Cells, sql_of
from dsdiff_ops.sources.types import stored_type

_TRUTH_WORDS = ["yes", "no", "y", "n", "t", "f", "true", "false"]
_DIALECTS = {one.value for one in Dialects} - {""}


def sql_filter(where: Predicate, schema: Schema, table: Window, dialect: str | None = None) -> str:
    scheme = Source(uri=table.dataset.source.partition(",")[0] or "-").scheme
    dialect = dialect or {"sc": "spark", "mssql": "tsql"}.get(scheme, scheme if scheme in _DIALECTS else "duckdb")
    if dialect not in _DIALECTS:
        raise InputError(f"There is no SQL dialect {dialect!r}. {suggestion(dialect, sorted(_DIALECTS))}")
    return sql_of(where, lambda test: _as_read(schema.columns[test.column], table, test), dialect)


def _as_read(column: Column, table: Window, test: Condition) -> Cells:
    """The column, with what reading did to its cells."""
    own, stored = Cells.of(column.names.get(table.side, column.name)), table.cells(column.name, table.held)
    kind, is_number = stored_type(stored), column.kind == "number"
    if column.as_date and test.value is not None:
        return own.parsed("timestamp") if kind == "text" else own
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
