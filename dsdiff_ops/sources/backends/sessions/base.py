"""What a connection must do: name a query's columns, and run a SELECT within a time limit."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from typing import Any, ClassVar, NamedTuple, Self

import pyarrow as pa

from dsdiff_ops.sources.backends.column_types import ARROW_TYPES, SqlType, Typed, from_cells, type_named
from dsdiff_ops.sources.backends.dialects import Dialect
from dsdiff_ops.sources.backends.failures import TimeLimitError
from dsdiff_ops.sources.backends.statements import Statement
from dsdiff_ops.sources.loaded import Loaded

CONNECT_SECONDS = 30
_BATCH_CELLS = 500_000


class Address(NamedTuple):
    host: str
    port: int | None
    path: list[str]  # the database, and for some a schema in it
    options: dict[str, Any]  # with the login


class Session:
    """On a DB-API connection, unless a subclass says otherwise."""

    dialect: Dialect
    package: ClassVar[str] = ""  # its driver, as pip knows it

    def __init__(self, connection: Any, timeout: float, opened: ExitStack) -> None:
        """The connection may be the caller's. `opened` undoes whatever is set on it."""
        self.connection, self.timeout = connection, timeout

    @classmethod
    def connect(cls, address: Address, timeout: float, opened: ExitStack) -> Self:
        return cls(opened.enter_context(closing(cls._connection(address, timeout))), timeout, opened)

    @staticmethod
    def _connection(address: Address, timeout: float) -> Any:
        raise NotImplementedError

    def readable(self, table: str, ignore: Iterable[str], label: str) -> str:
        """A SELECT of the table."""
        return f"SELECT * FROM {table}"

    def columns(self, select: str) -> list[tuple[str, SqlType]]:
        with self._limited():
            return [(name, type_named(kind)) for name, kind in self._described(select)]

    def _described(self, select: str) -> Iterable[tuple[str, str]]:
        """The columns, with the database's names for their types. No row is read."""
        raise NotImplementedError

    def fetch(self, statement: Statement) -> pa.Table:
        with self._limited():
            fetched = self._fetch(statement)
        # Unsafe, so that nanoseconds are cut off.
        columns = zip(fetched.columns, statement.types.items(), strict=True)
        return pa.table({name: cells.cast(ARROW_TYPES[kind], safe=False) for cells, (name, kind) in columns})

    def _fetch(self, statement: Statement) -> pa.Table:
        chunks: list[list[pa.Array]] = [[from_cells([], kind)] for kind in statement.types.values()]
        with closing(self._cursor()) as cursor:
            self._execute(cursor, statement.sql)
            while rows := cursor.fetchmany(_BATCH_CELLS // len(chunks)):
                for column, cells, kind in zip(chunks, zip(*rows, strict=True), statement.types.values(), strict=True):
                    column.append(from_cells(cells, kind))
        return pa.table([*map(pa.chunked_array, chunks)], names=[*statement.types])

    def _cursor(self) -> Any:
        return self.connection.cursor()

    def _execute(self, cursor: Any, sql: str) -> None:
        cursor.execute(sql)

    @contextmanager
    def _limited(self) -> Iterator[None]:
        """Every driver has its own error for a query that was ended, so the clock tells."""
        started = time.monotonic()
        try:
            yield
        except Exception:
            if time.monotonic() - started >= self.timeout:
                raise TimeLimitError(self.timeout) from None
            raise

    @contextmanager
    def _cancelling(self, cancel: Callable[[], Any]) -> Iterator[None]:
        """For a database that keeps no time itself. A call that comes just before the query starts is lost."""
        done = threading.Event()

        def watch() -> None:
            wait = self.timeout
            while not done.wait(wait):
                cancel()
                wait = 1

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            done.set()


class Untyped(NamedTuple):
    """How columns of text are read, as those of a CSV file are."""

    values: Mapping[str, Typed]  # in SQL, with {} for the column
    parse: Callable[[pa.Table], Loaded]


class Opened(NamedTuple):
    session: Session
    select: str
    names: list[str]
    columns: list[Typed]  # of the SELECT, which is called `source`
    untyped: Untyped | None = None

    @classmethod
    def of(cls, session: Session, select: str, columns: Iterable[tuple[str, SqlType]]) -> Self:
        pairs = list(columns)
        typed = [Typed(f"source.{session.dialect.quoted(name)}", kind) for name, kind in pairs]
        return cls(session, select, [name for name, _ in pairs], typed)


def without_rows(select: str) -> str:
    return f"SELECT * FROM ({select}) AS source LIMIT 0"


def is_true(value: Any) -> bool:
    """A URL gives every option as text."""
    return str(value).lower() in ("true", "1", "yes")


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value not in (None, "")}
