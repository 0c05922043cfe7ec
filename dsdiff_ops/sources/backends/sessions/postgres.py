"""Postgres, through psycopg."""

import math
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

from dsdiff_ops.sources.backends import dialects
from dsdiff_ops.sources.backends.sessions.base import CONNECT_SECONDS, Address, Session, given, without_rows
from dsdiff_ops.sources.types import ignored_among

# Without keepalives, a connection that the network dropped would hold its task for hours.
_DEFAULTS = {"connect_timeout": CONNECT_SECONDS, "keepalives_idle": 60, "application_name": "dsdiff"}
_SETTINGS = {
    "TimeZone": "UTC",
    "standard_conforming_strings": "on",
    "enable_sort": "off",
    "jit": "off",  # compiling a wide row's hash takes longer than it saves
}


class Postgres(Session):
    dialect, package = dialects.Postgres(), "dsdiff_ops[sql]"

    def __init__(self, connection: Any, timeout: float, opened: ExitStack) -> None:
        super().__init__(connection, timeout, opened)
        is_idle = not connection.info.transaction_status
        opened.enter_context(connection.transaction(force_rollback=True))
        if is_idle:  # the digest, the sample and the profile then see the same rows, whatever is written meanwhile
            connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        # The table stays locked between two queries too, so a client that hangs must not keep it.
        limits = dict.fromkeys(("statement_timeout", "idle_in_transaction_session_timeout"), math.ceil(timeout * 1000))
        limits["idle_in_transaction_session_timeout"] += 1000 * CONNECT_SECONDS
        connection.execute("; ".join(f"SET LOCAL {key} = '{value}'" for key, value in (_SETTINGS | limits).items()))

    @staticmethod
    def _connection(address: Address, timeout: float) -> Any:
        import psycopg

        options = dict(zip(("database", "schema"), address.path, strict=False)) | address.options
        place = given({"host": address.host, "port": address.port, "dbname": options.pop("database", None)})
        schema = options.pop("schema", None)
        login: dict[str, Any] = _DEFAULTS | place | options
        connection = psycopg.connect(**login, autocommit=True)
        if schema:
            connection.execute("SELECT set_config('search_path', %s, false)", [schema])
        return connection

    def readable(self, table: str, ignore: Iterable[str], label: str) -> str:
        """With NULL for the ignored columns. A role may lack the right to read them, and `*` would be refused."""
        if not (ignore := list(ignore)):
            return super().readable(table, ignore, label)
        catalog = "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped"
        names = [name for (name,) in self.connection.execute(f"{catalog} ORDER BY attnum", [table])]
        ignored = ignored_among(names, ignore, label)
        columns = ("NULL AS " * (name in ignored) + self.dialect.quoted(name) for name in names)
        return f"SELECT {', '.join(columns)} FROM {table}"

    def _described(self, select: str) -> Iterable[tuple[str, str]]:
        """An enum, or an extension's type, shows as its number, and so becomes text."""
        return [(one.name, one.type_display) for one in self.connection.execute(without_rows(select)).description]

    def _cursor(self) -> Any:
        return self.connection.cursor(binary=True)
