"""ClickHouse, through clickhouse-connect."""

import math
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from dsdiff_ops.sources.backends import dialects
from dsdiff_ops.sources.backends.sessions.base import CONNECT_SECONDS, Address, Session, given, is_true
from dsdiff_ops.sources.backends.statements import Statement


class ClickHouse(Session):
    dialect, package = dialects.ClickHouse(), "dsdiff_ops[clickhouse]"

    @staticmethod
    def _connection(address: Address, timeout: float) -> Any:
        import clickhouse_connect

        place = {"host": address.host, "port": address.port, "database": next(iter(address.path), None)}
        options = given(place | {"client_name": "dsdiff", "send_receive_timeout": math.ceil(timeout) + CONNECT_SECONDS})
        options |= {key: is_true(one) if key == "secure" else one for key, one in address.options.items()}
        return clickhouse_connect.get_client(**options)

    @property
    def _settings(self) -> dict[str, Any]:
        """A login with `readonly = 1` may change none. The client then hangs up when its own time is over."""
        wanted = {
            "max_execution_time": math.ceil(self.timeout),
            "timeout_overflow_mode": "throw",  # or a part of the result would pass for the whole
            "output_format_json_quote_64bit_integers": 0,
        }
        known = self.connection.server_settings
        return {key: value for key, value in wanted.items() if key in known and not known[key].readonly}

    def _described(self, select: str) -> Iterable[tuple[str, str]]:
        described = self.connection.query(f"DESCRIBE ({select})", settings=self._settings)
        return [(name, kind) for name, kind, *_ in described.result_rows]

    def _fetch(self, statement: Statement) -> pa.Table:
        fetched = self.connection.query_arrow(statement.sql, settings=self._settings)
        return fetched if fetched.num_columns else pa.table(dict.fromkeys(statement.types, pa.nulls(0)))
