"""What both formats give: the live files of one version."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from dsdiff_ops.errors import DsdiffError, InputError, describe
from dsdiff_ops.model.source import Stretch
from dsdiff_ops.sources.backends.base import family
from dsdiff_ops.sources.listing import File
from dsdiff_ops.sources.partitions import Keys
from dsdiff_ops.sources.pieces import Piece
from dsdiff_ops.sources.types import clean_name, match_names
from dsdiff_ops.store.buckets import is_passing

_PASSING_WORDS = ("error sending request", "timed out", "service unavailable", "internal server error")


@dataclass(frozen=True)
class LiveFile:
    file: File
    inside: str  # its path within the table's folder
    keys: Keys  # its partition
    tables: Callable[[Piece], Iterable[pa.Table]]  # its live rows in the table's schema, given those of the file


@dataclass(frozen=True)
class Version:
    name: str
    fs: Any
    schema: pa.Schema
    files: list[LiveFile]  # where the stretch is of a column of times, only those that can hold rows of it


def time_column(schema: pa.Schema, stretch: Stretch | None) -> pa.Field | None:
    """The stretch's column, if the table knows it to hold times."""
    own = {clean_name(one.name): one for one in schema if family(one.type) == "timestamp"}
    return (
        next((own[name] for name in match_names([clean_name(stretch.column)], own).values()), None) if stretch else None
    )


def without_scheme(uri: str) -> str:
    """Writers spell one place as s3:// and s3a://, or as file:/ and file:///."""
    return re.sub(r"^\w+:/+|^/", "", uri)


def in_utc(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def not_yet(label: str, moment: datetime) -> InputError:
    return InputError(f"{label} has no version as early as {moment.isoformat()} in its log. Set a later `as_of`.")


@contextmanager
def reading_log(name: str, label: str) -> Iterator[None]:
    """Both libraries raise errors of many kinds, some of them plain Exception."""
    try:
        yield
    except (DsdiffError, PermissionError):
        raise
    except Exception as error:
        if is_passing(error) or type(error).__module__.startswith(("botocore", "aiobotocore", "aiohttp")):
            raise
        if any(words in str(error).lower() for words in _PASSING_WORDS):
            raise DsdiffError(f"{label} could not be reached ({describe(error)}). Try again.") from None
        raise InputError(
            f"{label} cannot be read as {name} ({describe(error)}). Check that its log has this version."
        ) from None
