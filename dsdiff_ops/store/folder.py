"""A folder on any fsspec file system, with atomic writes and versioned JSON records."""

import errno
import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from operator import attrgetter
from typing import IO, Any, TypeVar

import fsspec
from pydantic import BaseModel, ValidationError

from dsdiff_ops.errors import DamagedRecordError, DsdiffError, InputError, missing_extra, without_secrets
from dsdiff_ops.store.buckets import is_s3, using_store
from dsdiff_ops.store.migrations import from_format_1

FORMAT_VERSION = 2
_SIZE_AND_TIME = attrgetter("st_size", "st_mtime_ns")
_SIGNS_OF_CHANGE = ("size", "ETag", "etag", "mtime", "created")  # file systems name them differently
Record = TypeVar("Record", bound=BaseModel)


def digest_of(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def versioned(record: dict[str, Any]) -> bytes:
    return json.dumps({"format_version": FORMAT_VERSION} | record, allow_nan=False, separators=(",", ":")).encode()


def safe_name(text: str) -> str:
    """A name that any file system, and MLflow, accepts. Texts that differ keep names that differ."""
    cleaned = re.sub(r"[^A-Za-z0-9_-]+", "_", text)[:80]
    return cleaned if cleaned == text else f"{cleaned}-{digest_of(text)[:8]}"


@dataclass(frozen=True)
class Folder:
    fs: fsspec.AbstractFileSystem
    path: str

    @classmethod
    def at(cls, uri: str) -> "Folder":
        if is_s3(uri) and find_spec("s3fs") is None:
            raise InputError(missing_extra(without_secrets(uri), "s3"))
        # A listing that is kept would hide what other workers write.
        fs, path = fsspec.core.url_to_fs(uri, **({"use_listings_cache": False} if is_s3(uri) else {}))
        return cls(fs, path.rstrip("/"))

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.fs, f"{self.path}/{name}")

    def up(self, levels: int) -> "Folder":
        return Folder(self.fs, self.path.rsplit("/", levels)[0])

    @property
    def is_local(self) -> bool:
        return "file" in self.fs.protocol

    @property
    def uri(self) -> str:
        return self.path if self.is_local else self.fs.unstrip_protocol(self.path)

    def has(self, name: str) -> bool:
        self.fs.invalidate_cache(self.path)  # another worker may have written since the last listing
        return bool(self.fs.exists(f"{self.path}/{name}"))

    def open(self, name: str) -> IO[bytes]:
        return self.fs.open(f"{self.path}/{name}", "rb")

    def read(self, name: str) -> bytes:
        if not self.is_local:
            return self.fs.cat_file(f"{self.path}/{name}")
        with open(f"{self.path}/{name}", "rb") as file:  # the list of monitors reads thousands
            return file.read()

    def names(self) -> list[str]:
        """What lies directly in it, without writes that are under way."""
        self.fs.invalidate_cache(self.path)
        try:
            # fsspec would ask the disk about each file.
            paths = os.listdir(self.path) if self.is_local else self.fs.ls(self.path, detail=False)
            found = [path.rstrip("/").rpartition("/")[2] for path in paths]
        except (FileNotFoundError, NotADirectoryError):
            return []
        return sorted(name for name in found if not name.startswith("."))

    def fingerprint(self, watched: int) -> str:
        """It changes when a file in it comes or goes, or one of the last `watched` by name is written to."""
        marks: list[Any] = []
        with suppress(FileNotFoundError):
            if self.is_local:
                marks += (names := self.names())
                marks += [_SIZE_AND_TIME(os.stat(f"{self.path}/{name}")) for name in names[-watched:]]
            else:
                self.fs.invalidate_cache(self.path)
                files = sorted(self.fs.ls(self.path, detail=True), key=lambda one: one["name"])
                marks += [[one["name"].rpartition("/")[2], *map(one.get, _SIGNS_OF_CHANGE)] for one in files]
        return digest_of(marks)

    def read_all(self) -> dict[str, bytes]:
        """An object store fetches them side by side. A file that is removed meanwhile is left out."""
        paths = [f"{self.path}/{name}" for name in self.names()]
        contents = self.fs.cat(paths, on_error="return") if paths else {}
        for content in contents.values():
            if isinstance(content, Exception) and not isinstance(content, FileNotFoundError):
                raise content
        return {path.rpartition("/")[2]: content for path, content in contents.items() if isinstance(content, bytes)}

    def remove(self, name: str) -> None:
        with self.refusing_writes(), suppress(FileNotFoundError):
            self.fs.rm_file(f"{self.path}/{name}")

    def check_writable(self, label: str) -> None:
        """Not `makedirs` on S3, where it would create a bucket whose name was mistyped."""
        with using_store(self.uri, {}, label):
            if not is_s3(self.uri):
                with self.refusing_writes():
                    self.fs.makedirs(self.path, exist_ok=True)

    @contextmanager
    def refusing_writes(self) -> Iterator[None]:
        """Word a read-only folder as the bad setting that it is."""
        try:
            yield
        except OSError as error:
            if not self.is_local or error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
                raise
            raise InputError(
                f"The folder {self.path} cannot be written to ({error.strerror}). Give this user the right to, or "
                "choose another with DSDIFF_HOME or `out`."
            ) from None

    @contextmanager
    def writing(self, name: str) -> Iterator[IO[bytes]]:
        """Readers see the whole file or none of it."""
        if is_s3(self.uri):  # an upload shows only once it is complete, and a rename would copy it
            with self._uploading(name) as file:
                yield file
            return
        partial = f"{self.path}/.{name}.{uuid.uuid4().hex}.partial"
        with self.refusing_writes():
            self.fs.makedirs(self.path, exist_ok=True)
            file = self.fs.open(partial, "wb")
        try:
            with file:
                yield file
            self.fs.mv(partial, f"{self.path}/{name}")
        except BaseException:
            with suppress(FileNotFoundError):
                self.fs.rm_file(partial)
            raise

    @contextmanager
    def _uploading(self, name: str) -> Iterator[IO[bytes]]:
        upload = self.fs.open(f"{self.path}/{name}", "wb", autocommit=False)
        try:
            with upload:
                yield upload
            upload.commit()
        except BaseException:
            with suppress(Exception):  # the first error is the one to report
                upload.discard()
            raise

    def write(self, name: str, content: bytes) -> None:
        if is_s3(self.uri):
            self.fs.pipe_file(f"{self.path}/{name}", content)  # one request, where an upload takes three
            return
        with self.writing(name) as file:
            file.write(content)

    def write_record(self, name: str, record: dict[str, Any]) -> None:
        self.write(name, versioned(record))

    def read_record(self, name: str) -> dict[str, Any] | None:
        return self.record_in(name, self.read(name)) if self.has(name) else None

    def read_as(self, name: str, kind: type[Record]) -> Record | None:
        return self.parsed(name, self.read(name), kind) if self.has(name) else None

    def parsed(self, name: str, content: bytes, kind: type[Record], context: Any = None) -> Record:
        try:
            return kind.model_validate(self.record_in(name, content), context=context)
        except ValidationError:
            raise self._damaged(name) from None

    def _damaged(self, name: str) -> DamagedRecordError:
        return DamagedRecordError(f"{without_secrets(self.uri)}/{name} is damaged. Restore it, or remove it.")

    def record_in(self, name: str, content: bytes) -> dict[str, Any]:
        try:
            record: dict[str, Any] = json.loads(content)
            version = int(record.pop("format_version"))
        except (ValueError, KeyError, TypeError, AttributeError):
            raise self._damaged(name) from None
        if version > FORMAT_VERSION:
            raise DsdiffError(
                f"{without_secrets(self.uri)}/{name} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade dsdiff_ops."
            )
        if version == 1 and name == "plan.json":  # its steps' records name it by the digest of what was stored
            record["fingerprint"] = digest_of(record)
        return from_format_1(record) if version == 1 else record
