"""The errors that users meet, and the helpers that word them."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


class DsdiffError(Exception):
    """The work could not be finished. The message is complete without a traceback."""


class InputError(DsdiffError, ValueError):
    """Bad input, which no retry can fix. The message names the source, the cause and the remedy."""


class SourceAbsentError(InputError):
    """A source is not there, or has no rows. For the current data, that is a load which is late."""


class NothingDueError(SourceAbsentError):
    """A period of a dated table has no rows, and usually has none. That is no failure."""


class DamagedRecordError(DsdiffError, ValueError):
    """A stored file is not what was written. The message names it."""


class NotApplicableError(DsdiffError):
    """A step has nothing to do on this data. It is recorded as skipped, with this reason."""


def missing_extra(what: str, extra: str) -> str:
    return f"{what} needs the {extra!r} extra: pip install 'dsdiff_ops[{extra}]'"


def listed(names: Iterable[object], most: int = 12) -> str:
    quoted = [repr(name) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")


def suggestion(name: str, known: Iterable[str]) -> str:
    """Offer the near miss, or else the choices."""
    choices = list(known)
    close = get_close_matches(name, choices, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from {listed(choices, 30)}."


_CREDENTIALS = re.compile(r"(?<=://)[^/\s:@]*(?::[^\s@]*)?@(?:[^/\s@]*@)*")
_QUERY = re.compile(r"(://[^\s?;]*)[?;][^\s'\"]*=[^\s'\"]*(?<!,)")


def without_secrets(text: str) -> str:
    """Remove the logins and parameters, where signatures and tokens travel, from every URL in a text."""
    return _QUERY.sub(r"\1", _CREDENTIALS.sub("", text))


def describe(error: BaseException) -> str:
    """One line about an exception that is safe to publish."""
    lines = str(error).strip().splitlines() or [""]
    if isinstance(error, DsdiffError):
        return without_secrets(" ".join(lines))
    return without_secrets(f"{type(error).__name__}: {lines[0]}")[:400]
