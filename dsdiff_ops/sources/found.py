"""A source's files, looked over and ready to be read."""

from dataclasses import dataclass, field
from typing import Any

from dsdiff_ops.sources.listing import File
from dsdiff_ops.sources.partitions import Partitions, Span
from dsdiff_ops.sources.pieces import Piece


@dataclass
class Found:
    pieces: list[Piece]
    stored: int  # bytes
    partitions: Partitions
    notes: list[str]
    covered: Span | None = None  # where only the partitions of a stretch were taken
    fs: Any = None
    # For each piece, if all are plain Parquet: its file, and the cells that its folders give.
    files: list[tuple[File, dict[str, Any]]] = field(default_factory=list)
