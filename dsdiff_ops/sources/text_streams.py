"""A file's bytes and its text, unpacked within the limit and handed on in blocks of whole lines."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import fsspec
from fsspec.compression import compr

from dsdiff_ops.sources.limits import CELL_BYTES, MAX_CELL_LENGTH, MAX_TEXT_RATIOS, cell_too_long, check_expansion
from dsdiff_ops.sources.listing import File

BLOCK_CHARACTERS = 4_000_000
_TRIED_BYTES = 8_000_000  # of the packed file


class _Limited(io.BufferedIOBase):
    """Unpacks a file, as long as what came out is in proportion to what went in."""

    def __init__(self, packed: IO[bytes], file: File) -> None:
        self._packed, self._file, self._expanded = packed, file, 0
        self._content = compr[file.compression](packed, mode="rb")

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < 0:
            return b"".join(iter(lambda: self.read(BLOCK_CHARACTERS), b""))
        content: bytes = self._content.read(size)
        self._expanded += len(content) + CELL_BYTES * content.count(b"\n")
        ratio = MAX_TEXT_RATIOS[self._file.compression or ""]
        check_expansion(self._file.label, self._expanded, self._packed.tell(), ratio)
        return content

    read1 = read


@contextmanager
def unpacked(fs: fsspec.AbstractFileSystem, file: File) -> Iterator[Any]:
    is_text = file.format not in ("parquet", "xlsx")  # the others are read from the end
    if file.compression and is_text:
        # Unpacking is many times faster than parsing, so a trial refuses a file before time is spent on it.
        with fs.open(file.path, "rb") as packed:
            trial = _Limited(packed, file)
            while packed.tell() < _TRIED_BYTES and trial.read(BLOCK_CHARACTERS):
                pass
    with fs.open(file.path, "rb") as packed:
        if not file.compression:
            yield packed
        else:
            yield _Limited(packed, file) if is_text else io.BytesIO(_Limited(packed, file).read())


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
