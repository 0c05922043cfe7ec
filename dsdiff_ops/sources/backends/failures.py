"""Word a driver's errors without the password, and tell those that a retry can help from bad input."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from dsdiff_ops.errors import DsdiffError, InputError, SourceAbsentError, without_secrets

# Classes of SQLSTATE: connection, rollback, resources, operator intervention, system, internal; and a lock.
_PASSING = ("08", "40", "53", "57", "58", "XX", "55P03")
_NO_SUCH_TABLE_OR_PATH = ("42P01", "42S02", "42K03")
_ABSENT = re.compile(r"no such table|Table with name .* does not exist|TableNotFound")
# libpq gives no SQLSTATE for a login that the server refused.
_REFUSED = re.compile(
    r"authentication failed|no password supplied|pg_hba\.conf|(role|database) \".*\" does not exist|permission denied"
    r"|not permitted to log in|Access denied|Login failed"
)
_BUSY = re.compile(r"database is locked|Could not set lock")
_TRANSPORT = {"OperationalError", "InterfaceError", "OSError", "Py4JError", "PySparkRuntimeError", "MemoryError"}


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
        except Exception as error:
            raise self._as_ours(error) from None

    def _as_ours(self, error: Exception) -> DsdiffError:
        said, state = f"{type(error).__name__}: {getattr(error, 'java_exception', error)}", _sql_state(error)
        cause = said.strip().splitlines()[0]
        for secret in filter(None, self.secrets):
            cause = cause.replace(secret, "***")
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


def _sql_state(error: Exception) -> str:
    spark = getattr(error, "getSqlState", None) or getattr(getattr(error, "java_exception", None), "getSqlState", None)
    try:
        return str(getattr(error, "sqlstate", None) or (spark and spark()) or "")
    except Exception:  # the JVM is gone, or the exception is not Spark's own
        return ""


def _is_transport(error: Exception) -> bool:
    """By name, as drivers share no classes. SQLite calls even a syntax error operational."""
    is_embedded = type(error).__module__.lstrip("_").startswith(("sqlite3", "duckdb"))
    return not is_embedded and any(one.__name__ in _TRANSPORT for one in type(error).__mro__)
