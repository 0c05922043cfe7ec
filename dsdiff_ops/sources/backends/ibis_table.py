"""A table in a database or in Spark, counted and sampled there by Ibis expressions."""

import json
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import ibis
import pyarrow as pa

from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.model import Predicate
from dsdiff_ops.sources.backends.base import Backend
from dsdiff_ops.sources.backends.dialects import as_text, dialect_of
from dsdiff_ops.sources.backends.failures import Failures
from dsdiff_ops.sources.limits import check_size
from dsdiff_ops.sources.loaded import Loaded
from dsdiff_ops.sources.types import NESTED, check_names, clean_name, from_arrow, ignored_among
from dsdiff_ops.store.folder import digest_of

_LOTS = 2**40
_MOST_ARGUMENTS = 50
_BETWEEN, _GAP = "\x1f", "\x1e"


class IbisTable(Backend):
    """`names` are those of the table's columns, which go by their place from here on."""

    def __init__(self, table: Any, names: list[str], failures: Failures, ignore: Collection[str] = ()) -> None:
        check_size(failures.label, 0, len(names))
        check_names(failures.label, [*map(clean_name, names)])
        self.opened, self._failures, self._dialect = ExitStack(), failures, dialect_of(ibis.get_backend(table))
        self.ignored = ignored_among(names, ignore, failures.label)
        own = {
            name: table[column] for name, column in zip(names, table.columns, strict=True) if name not in self.ignored
        }
        self._places = {name: f"c{place}" for place, name in enumerate(own)}
        self._nested = [name for name, column in own.items() if _is_nested(column.type())]
        self._table = table.select(**{self._places[name]: self._plain(column) for name, column in own.items()})
        self.schema = pa.schema([(name, self._arrow_type(name, column.type())) for name, column in own.items()])
        hashed = self._table.select(hash=self._row_hash(list(own)))
        ((rows, total),) = self._run(hashed.aggregate(rows=hashed.count(), total=self._dialect.total(hashed.hash)))
        self.rows = int(rows)
        self._digest = digest_of(sorted((field.name, str(field.type)) for field in self.schema), self.rows, total)

    def _plain(self, column: Any) -> Any:
        """As one of the few types that every driver can fetch."""
        kind = column.type()
        if kind.is_floating() or kind.is_decimal():
            return self._dialect.fraction(column)
        if kind.is_temporal() and not kind.is_time():
            return self._dialect.moment(column)
        if kind.is_interval():
            return self._dialect.seconds(column)
        if kind.is_integer() or kind.is_boolean() or kind.is_binary():
            return column
        return self._dialect.json(column) if _is_nested(kind) else as_text(column)

    def _arrow_type(self, name: str, own: Any) -> pa.DataType:
        if name in self._nested:
            return pa.list_(pa.string())
        return (own if own.is_float32() else self._table[self._places[name]].type()).to_pyarrow()

    def _row_hash(self, names: Sequence[str]) -> Any:
        columns = (self._table[self._places[name]] for name in sorted(names))
        texts = [self._dialect.spelled(one) if one.type().is_binary() else one.cast("string") for one in columns]
        texts = [ibis.coalesce(text, _GAP) for text in texts]
        while len(texts) > 1:
            chunks = (texts[start : start + _MOST_ARGUMENTS] for start in range(0, len(texts), _MOST_ARGUMENTS))
            texts = [ibis.literal(_BETWEEN).join(chunk) for chunk in chunks]
        return self._dialect.hash(texts[0])

    def _run(self, table: Any) -> list[list[Any]]:
        with self._failures.worded():
            return table.execute(limit=None).astype(object).to_numpy().tolist()

    def digest(self) -> str:
        return self._digest

    def sample(self, size: int) -> Loaded:
        """A row's lot comes from its values, so that neither the order of rows nor the query plan matters."""
        with self._failures.worded():
            table = self._table.mutate(hash=self._row_hash(self.schema.names))
            # Equal rows are numbered, or they would be drawn all together or not at all.
            table = table.mutate(copy=ibis.row_number().over(group_by="hash", order_by="hash"))
            lot = self._dialect.hash(table.hash.cast("string") + _BETWEEN + table.copy.cast("string"))
            table = table.mutate(lot=lot & (_LOTS - 1)).drop("copy")
            if size < self.rows:
                table = table.filter(table.lot < _LOTS * size // self.rows)
            drawn = self._dialect.fetch(table).sort_by([("lot", "ascending"), ("hash", "ascending")])
        if (len(drawn) if size >= self.rows else self.counts([[]])[0]) != self.rows:
            raise DsdiffError(
                f"{self._failures.label} changed while it was being read. Try again when its load has finished."
            )
        drawn = drawn.select(list(self._places.values())).rename_columns(self.schema.names)
        loaded = from_arrow(drawn.replace_schema_metadata(), self._failures.label)
        for name in map(clean_name, self._nested):
            loaded.frame[name] = loaded.frame[name].astype(object).map(_respelled, na_action="ignore").astype(NESTED)
        return loaded

    def _value(self, name: str) -> Any:
        column = self._table[self._places[name]]
        if column.type().is_string():
            return self._dialect.trimmed(column).nullif("")
        return self._dialect.without_nan(column) if column.type().is_floating() else column

    def counts(self, rules: Sequence[Predicate]) -> list[int]:
        with self._failures.worded():
            tests = [
                ibis.and_(*(one.holds(self._value(one.column)) for one in rule)) if rule else None for rule in rules
            ]
            sums = {f"n{place}": self._table.count(where=test) for place, test in enumerate(tests)}
            return [int(count) for count in self._run(self._table.aggregate(**sums))[0]]

    def value_counts(self, column: str, most: int) -> list[tuple[Any, int]]:
        values = self._table.select(value=self._value(column)).drop_null()
        counted = values.group_by("value").aggregate(n=values.count()).order_by([ibis.desc("n"), "value"])
        return [(value, int(count)) for value, count in self._run(counted.limit(most))]

    def distinct_rows(self, columns: Sequence[str]) -> int:
        hashes = self._table.select(hash=self._row_hash(columns)).distinct()
        return int(self._run(hashes.aggregate(n=hashes.count()))[0][0])

    def close(self) -> None:
        with suppress(Exception):  # a connection that broke has been reported already
            self.opened.close()


def _is_nested(kind: Any) -> bool:
    return bool(kind.is_nested() or kind.is_json())


def _respelled(text: str) -> str:
    """As a frame's lists and dicts are spelled."""
    try:
        return json.dumps(json.loads(text))
    except ValueError:
        return text
