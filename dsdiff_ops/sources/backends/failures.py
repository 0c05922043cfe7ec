"""Word a driver's errors without the password, and tell those that a retry can help from bad input."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from dsdiff_ops.errors import DsdiffError, InputError, SourceAbsentError, without_secrets

# Classes of SQLSTATE: connection, rollback, resources, operator intervention, system, internal; and a lock.
_PASSING = ("08", "40", "53", "57", "58", "XX", "55P03")
_NO_SUCH_TABLE_OR_PATH = ("42P01", "42S02", "42K03")
_ABSENT = re.compile(
    r"no such table|Table with name .* does not exist|TableNotFound|\(1146, |UNKNOWN_TABLE|TABLE_(OR_VIEW_)?NOT_FOUND"
    r"|Not found: Table|'C': '42P01'"
)
# libpq gives no SQLSTATE for a login that the server refused.
_REFUSED = re.compile(
    r"authentication failed|no password supplied|pg_hba\.conf|(role|database) \".*\" does not exist|permission denied"
    r"|not permitted to log in|Access [dD]enied|Login failed|command denied|Authentication failed|ACCESS_DENIED"
    r"|Incorrect username or password|Invalid access token|error 40[13]"
)
_BUSY = re.compile(r"database is locked|Could not set lock")
_TRANSPORT = {"OperationalError", "InterfaceError", "OSError", "Py4JError", "PySparkRuntimeError", "MemoryError"}
_TRANSPORT |= {"ServerError", "TooManyRequests", "TransportError", "Http503Error", "TrinoExternalError"}
_MYSQL_PASSING = {1040, 1053, 1205, 1213, 1317, 1412, 1927}  # connections, shutdown, locks, a kill, a new definition


class TimeLimitError(Exception):
    """A query was ended after so many seconds."""


@dataclass(frozen=True)
class Failures:
    label: str
    secrets: Sequence[str | None] = field(repr=False)

    @contextmanager
    def worded(self) -> Iterator[None]:
        try:
            yield
        except DsdiffError:
            raise
        except TimeLimitError as error:
            raise DsdiffError(
                f"{self.label} did not answer within its time limit of {error.args[0]:g} s. Raise the source's "
                "`timeout`, or read fewer rows. A load that holds a lock on the table can be the cause too."
            ) from None
        except Exception as error:
            raise self._as_ours(error) from None

    def _as_ours(self, error: Exception) -> DsdiffError:
        said, state = _what_was_said(error)
        cause = said.strip()
        for secret in sorted(filter(None, self.secrets), key=len, reverse=True):
            cause = cause.replace(repr(secret)[1:-1], "***").replace(secret, "***")
        first, *rest = cause.splitlines()
        cause = " ".join([first, *rest[: first.endswith(":")]])  # Snowflake gives the reason on the next line
        cause = without_secrets(cause)[:400].rstrip(". ")
        if state in _NO_SUCH_TABLE_OR_PATH or _ABSENT.search(said):
            return SourceAbsentError(
                f"{self.label} does not exist ({cause}). Check the name, and that the upstream load has finished."
            )
        if _REFUSED.search(said):
            return InputError(f"{self.label} refused access ({cause}). Check the user, the password and the database.")
        if _BUSY.search(said) or (state.startswith(_PASSING) if state else _is_transport(error)):
            return DsdiffError(
                f"{self.label} could not be reached, or broke off ({cause}). Check that it is up, and try again."
            )
        return InputError(f"{self.label} cannot be read ({cause}). Check its address, and the table or the query.")


def _what_was_said(error: Exception) -> tuple[str, str]:
    """The message and the SQLSTATE. Of a failed job of Spark's, those of the innermost cause that has a state."""
    said, state = f"{type(error).__name__}: {error}", getattr(error, "sqlstate", None)
    cause: Any = getattr(error, "java_exception", error if hasattr(error, "getSqlState") else None)
    while cause is not None:
        with suppress(Exception):  # the JVM is gone, or the exception is not Spark's own
            if own := cause.getSqlState():
                said, state = str(cause), own
        try:
            cause = cause.getCause()
        except Exception:
            break
    return said, str(state or "")


def _is_transport(error: Exception) -> bool:
    """By name, as drivers share no classes. SQLite calls even a syntax error operational."""
    if type(error).__module__.startswith("pymysql") and error.args and isinstance(code := error.args[0], int):
        return code in _MYSQL_PASSING or 2000 <= code < 3000 or not code  # it calls most errors operational
    is_embedded = type(error).__module__.lstrip("_").startswith(("sqlite3", "duckdb"))
    return not is_embedded and any(one.__name__ in _TRANSPORT for one in type(error).__mro__)
