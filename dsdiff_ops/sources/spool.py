"""Keep the tables of a source while it is read: in memory at first, and then in a temporary file."""

import tempfile
from collections.abc import Callable
from typing import IO

import pyarrow as pa

from dsdiff_ops.sources.limits import MAX_STREAMED_RATIO, check_expansion
from dsdiff_ops.sources.text_streams import Unpacking

Kept = Callable[[], pa.Table]
_HELD_BYTES = 150_000_000


class Spool:
    def __init__(self, label: str, stored: int) -> None:
        """`stored` is the size of the source's files."""
        self._label, self._stored = label, stored
        self._held = self._expanded = 0
        self.unpacking = Unpacking()
        self._file: IO[bytes] | None = None

    def expect(self, expanded: int) -> None:
        check_expansion(self._label, self._expanded + expanded, self._stored, MAX_STREAMED_RATIO)

    def keep(self, table: pa.Table) -> Kept:
        self.expect(size := table.get_total_buffer_size())
        self._expanded += size
        if self._held + size <= _HELD_BYTES:
            self._held += size
            return lambda: table
        file = self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        packed = pa.BufferOutputStream()
        with pa.ipc.new_stream(packed, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
            writer.write_table(table)
        start, length = file.seek(0, 2), file.write(packed.getvalue())

        def read() -> pa.Table:
            file.seek(start)
            return pa.ipc.open_stream(file.read(length)).read_all()

        return read

    def close(self) -> None:
        if self._file:
            self._file.close()
