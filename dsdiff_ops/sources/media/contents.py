"""The content behind a snapshot's digests, in parts that are stored once and read an item at a time.

Steps read from here and never from the source, so they need no credentials for it and see no later change.
"""

import hashlib
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from dsdiff_ops.errors import DsdiffError, InputError, missing_extra
from dsdiff_ops.model import Modality
from dsdiff_ops.sources.media.items import Item, UnreadableError
from dsdiff_ops.stats.threads import ahead, usable_cores
from dsdiff_ops.store.folder import Folder, digest_of

Given = TypeVar("Given")
Value = TypeVar("Value")
_VERSION = 1  # raise it when a codec's `admit` changes
_PART_BYTES, _PART_ITEMS = 32 * 2**20, 2_000


def codec(modality: Modality) -> ModuleType:
    """The module with this kind's `admit`, `decode` and `measure`."""
    module = {"image": "images", "audio": "audio", "signal": "signals"}[modality]
    try:
        return import_module(f"{__package__}.{module}")
    except ModuleNotFoundError:
        raise InputError(missing_extra(f"Reading {modality} data", "media")) from None


@dataclass(frozen=True)
class Stored:
    digests: list[str | None]  # per item; None where it is unreadable
    problems: list[tuple[str, str]]  # an unreadable item's name, and the cause
    parts: list[str]


def store(home: Folder, modality: Modality, items: list[Item]) -> Stored:
    digests: list[str | None] = []
    causes: dict[int, str] = {}
    refused: dict[str, str] = {}
    parts: list[str] = []

    def read(item: Item) -> tuple[str, bytes]:
        return hashlib.sha256(content := item.read()).hexdigest()[:32], content

    def contents() -> Iterator[tuple[str, bytes]]:
        for position, outcome in enumerate(
            ahead(partial(_or_cause, read), items, usable_cores())
        ):  # a file can be large
            if isinstance(outcome, UnreadableError):
                digests.append(None)
                causes[position] = str(outcome)
            else:
                digests.append(outcome[0])
                yield outcome

    for batch in _batches(contents()):
        parts.append(digest_of(_VERSION, modality, list(batch)))
        refused |= _store_part(home / "media" / parts[-1], modality, batch)
    causes |= {position: refused[digest] for position, digest in enumerate(digests) if digest in refused}
    digests = [None if digest in refused else digest for digest in digests]
    return Stored(digests, [(items[position].name, causes[position]) for position in sorted(causes)], parts)


def _or_cause(work: Callable[[Given], Value], given: Given) -> Value | UnreadableError:
    """Raised in a thread, it would end the work on all other items."""
    try:
        return work(given)
    except UnreadableError as cause:
        return cause


def _batches(contents: Iterable[tuple[str, bytes]]) -> Iterator[dict[str, bytes]]:
    batch: dict[str, bytes] = {}
    size = 0
    for digest, content in contents:
        batch[digest], size = content, size + len(content)
        if size >= _PART_BYTES or len(batch) >= _PART_ITEMS:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch


def _store_part(folder: Folder, modality: Modality, batch: dict[str, bytes]) -> dict[str, str]:
    """Return why items were refused. A part that is there already is not decoded again."""
    if manifest := folder.read_record("manifest.json"):
        folder.write("used", b"")  # its date tells `prune`
        return manifest["refused"]
    admit, entries, refused, end = codec(modality).admit, {}, {}, 0

    # Pillow warns at its own, lower limit on pixels.
    with folder.writing("contents.bin") as file, warnings.catch_warnings(action="ignore"):
        for digest, outcome in zip(batch, ahead(partial(_or_cause, admit), batch.values()), strict=True):
            if isinstance(outcome, UnreadableError):
                refused[digest] = str(outcome)
                continue
            kept, facts = outcome
            file.write(kept)
            entries[digest], end = [end, end + len(kept), facts], end + len(kept)
    folder.write_record("manifest.json", {"entries": entries, "refused": refused})
    return refused


class Contents:
    """One side's items by input position."""

    def __init__(self, home: Folder, modality: Modality, digests: Sequence[str], parts: Iterable[str]) -> None:
        """An unreadable row has an empty digest."""
        self.modality, self.digests = modality, digests
        self.readable = np.array([bool(digest) for digest in digests])
        self._folder, self._codec = home / "media", codec(modality)
        self._entries: dict[str, tuple[str, int, int, dict[str, float]]] = {}
        for part in parts:
            entries = self._record(self._folder / part, "manifest.json")["entries"]
            self._entries |= {digest: (part, *entry) for digest, entry in entries.items()}

    @staticmethod
    def _record(folder: Folder, name: str) -> dict[str, Any]:
        if (record := folder.read_record(name)) is None:
            raise DsdiffError("The snapshot's media are no longer in the store. Run the audit again from `prepare`.")
        return record

    def decoded(self, row: int) -> np.ndarray:
        part, start, end, _ = self._entries[self.digests[row]]
        path = f"{self._folder.path}/{part}/contents.bin"
        return self._codec.decode(self._folder.fs.cat_file(path, start=start, end=end))

    def facts(self, row: int) -> dict[str, float]:
        """Those of the original, which may be larger than what the store keeps."""
        return self._entries[self.digests[row]][3]

    def properties(self, row: int) -> dict[str, float]:
        return self.facts(row) | self._codec.measure(self.decoded(row))
