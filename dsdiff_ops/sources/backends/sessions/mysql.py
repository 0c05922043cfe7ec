"""MySQL and MariaDB, through PyMySQL. The driver that Ibis uses is under the GPL."""

import json
import math
from collections.abc import Iterable
from contextlib import ExitStack, closing
from typing import Any

from dsdiff_ops.sources.backends import dialects
from dsdiff_ops.sources.backends.sessions.base import CONNECT_SECONDS, Address, Session, given, is_true, without_rows

_BINARY_CHARSET, _UNSIGNED = 63, 32
_TYPES = {"tiny": "int", "int24": "int", "longlong": "int", "year": "int", "newdecimal": "decimal", "bit": "decimal"}


class MySQL(Session):
    dialect, package = dialects.MySQL(), "dsdiff_ops[mysql]"

    def __init__(self, connection: Any, timeout: float, opened: ExitStack) -> None:
        super().__init__(connection, timeout, opened)
        with closing(connection.cursor()) as cursor:
            cursor.execute("SELECT VERSION()")
            self._is_mariadb = "mariadb" in cursor.fetchone()[0].lower()

    @staticmethod
    def _connection(address: Address, timeout: float) -> Any:
        import pymysql

        place = {"host": address.host, "port": address.port, "database": next(iter(address.path), None)}
        options = given(place) | {"connect_timeout": CONNECT_SECONDS} | _with_tls(address.options)
        options |= {key: int(options[key]) for key in ("port", "connect_timeout") if key in options}
        options |= {"charset": "utf8mb4", "local_infile": False, "read_timeout": timeout + CONNECT_SECONDS}
        connection = pymysql.connect(**options, program_name="dsdiff")
        with connection.cursor() as cursor:
            # The second ends the transaction, and with it the lock, of a client that hangs.
            cursor.execute(f"SET time_zone = '+00:00', wait_timeout = {math.ceil(timeout) + CONNECT_SECONDS}")
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            cursor.execute("START TRANSACTION READ ONLY, WITH CONSISTENT SNAPSHOT")
        return connection

    def _execute(self, cursor: Any, sql: str) -> None:
        if self._is_mariadb:
            cursor.execute(f"SET STATEMENT max_statement_time = {self.timeout} FOR {sql}")
        else:
            cursor.execute(f"SELECT /*+ MAX_EXECUTION_TIME({math.ceil(self.timeout * 1000)}) */{sql[6:]}")

    def _described(self, select: str) -> Iterable[tuple[str, str]]:
        from pymysql.constants import FIELD_TYPE

        names = {code: name.lower() for name, code in reversed(vars(FIELD_TYPE).items()) if name.isupper()}
        with self.connection.cursor() as cursor:
            self._execute(cursor, without_rows(select))
            fields = cursor._result.fields  # the public description cannot tell text from bytes
        for field in fields:
            kind = names[field.type_code]
            if kind.endswith(("blob", "string", "varchar", "geometry")):
                kind = "binary" if field.charsetnr == _BINARY_CHARSET else "text"
            yield field.name, "uint64" if kind == "longlong" and field.flags & _UNSIGNED else _TYPES.get(kind, kind)


def _with_tls(options: dict[str, Any]) -> dict[str, Any]:
    """PyMySQL has no `ssl_mode`."""
    options = {key: is_true(one) if key.startswith(("ssl_verify", "ssl_dis")) else one for key, one in options.items()}
    mode, tls = str(options.pop("ssl_mode", "")).upper(), options.pop("ssl", None) or {}
    tls = json.loads(tls) if isinstance(tls, str) else dict(tls)
    if mode == "DISABLED":
        return options | {"ssl_disabled": True}
    if mode in ("REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"):
        tls |= {key: options.pop(f"ssl_{key}") for key in ("ca", "cert", "key") if f"ssl_{key}" in options}
        tls |= {"verify_mode": mode != "REQUIRED", "check_hostname": mode == "VERIFY_IDENTITY"}
    return options | ({"ssl": tls} if tls else {})
