"""A file's bytes and its text, unpacked within the limit and handed on in blocks of whole lines."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import fsspec
from fsspec.compression import compr

from dsdiff_ops.sources.formats import reading_as
from dsdiff_ops.sources.limits import CELL_BYTES, MAX_CELL_LENGTH, MAX_TEXT_RATIOS, cell_too_long, check_expansion
from dsdiff_ops.sources.listing import File

BLOCK_CHARACTERS = 4_000_000
_TRIED_BYTES = 8_000_000  # of the packed file


@dataclass
class Unpacking:
    """The bytes so far, over all the files of a source."""

    packed: int = 0
    expanded: int = 0


class _Limited(io.BufferedIOBase):
    """Unpacks a file, as long as what came out is in proportion to what went in."""

    def __init__(self, packed: IO[bytes], file: File, so_far: Unpacking) -> None:
        self._packed, self._file, self._so_far, self._before = packed, file, so_far, so_far.packed
        self._content = compr[file.compression](packed, mode="rb")

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < 0:
            return b"".join(iter(lambda: self.read(BLOCK_CHARACTERS), b""))
        content: bytes = self._content.read(size)
        self._so_far.expanded += len(content) + CELL_BYTES * content.count(b"\n")
        self._so_far.packed = self._before + self._packed.tell()
        ratio = MAX_TEXT_RATIOS[self._file.compression or ""]
        label = self._file.label + ", with the files before it," * bool(self._before)
        check_expansion(label, self._so_far.expanded, self._so_far.packed, ratio)
        return content

    read1 = read


def try_unpacking(fs: fsspec.AbstractFileSystem, files: Sequence[File]) -> None:
    """Unpacking is many times faster than parsing, so a trial refuses files before time is spent on them."""
    so_far = Unpacking()
    for file in (file for file in files if file.compression and so_far.packed < _TRIED_BYTES):
        with reading_as(file.format or "", file.label), fs.open(file.path, "rb") as packed:
            trial = _Limited(packed, file, so_far)
            while so_far.packed < _TRIED_BYTES and trial.read(BLOCK_CHARACTERS):
                pass


@contextmanager
def unpacked(fs: fsspec.AbstractFileSystem, file: File, so_far: Unpacking | None = None) -> Iterator[Any]:
    with fs.open(file.path, "rb") as packed:
        if not file.compression:
            yield packed
        else:
            content = _Limited(packed, file, so_far or Unpacking())
            yield io.BytesIO(content.read()) if file.format in ("parquet", "xlsx") else content  # read from the end


class Lines:
    """`count` is the number of lines that were handed on."""

    def __init__(self, content: IO[bytes], label: str, encoding: str) -> None:
        self._text, self._label, self.count = io.TextIOWrapper(content, encoding=encoding, newline=""), label, 0

    def line(self, begun: int = 0) -> str:
        line = self._text.readline(MAX_CELL_LENGTH + 1)
        if begun + len(line) > MAX_CELL_LENGTH:
            raise cell_too_long(self._label, f"line {self.count + 1}")
        self.count += bool(line)
        return line

    def block(self, characters: int = 0) -> str:
        """Empty at the end of the file."""
        block = self._text.read(characters or BLOCK_CHARACTERS)
        self.count += block.count("\n") + (block.count("\r") - block.count("\r\n") if "\r" in block else 0)
        rest = self.line(len(block) - 1 - max(block.rfind("\n"), block.rfind("\r")))
        self.count -= block.endswith("\r") and rest == "\n"
        return block + rest
