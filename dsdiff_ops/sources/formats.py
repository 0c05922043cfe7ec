"""What a file's name says of its format, and how a failure to read it is worded."""

import lzma
import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from dsdiff_ops.errors import InputError, describe
from dsdiff_ops.store.buckets import is_passing

SUFFIXES = {
    ".csv": "csv",
    ".tsv": "csv",
    ".txt": "csv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".xlsx": "xlsx",
}
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz"}
_DAMAGE = (
    pa.ArrowException,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    LookupError,
    SyntaxError,
    OSError,
)


def named_format(path: str) -> tuple[str | None, str | None]:
    """The format and the compression."""
    stem, suffix = posixpath.splitext((path.partition("?")[0] if "://" in path else path).lower())
    compression = _COMPRESSIONS.get(suffix)
    return SUFFIXES.get(posixpath.splitext(stem)[1] if compression else suffix), compression


@contextmanager
def reading_as(file_format: str, label: str, encoding: str = "utf-8") -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(
            f"{label} is not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or set the read option "
            "`encoding`, for example to cp1252 or utf-16."
        ) from None
    except PermissionError:
        raise InputError(f"{label} may not be read. Check its permissions and the credentials.") from None
    except _DAMAGE as error:
        if is_passing(error):
            raise  # the file may be sound, so a retry can help
        raise InputError(
            f"{label} cannot be read as {file_format} ({describe(error)}). Check that it is whole, or export it again."
        ) from None
