"""One image, clip or signal on its way into the store, and how its kind is recognised."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath

from dsdiff_ops.model import Modality

MAX_ITEM_BYTES = 512 * 2**20
SILENT_DB = -90.0  # the loudness of a clip without a sound

SUFFIXES: dict[Modality, tuple[str, ...]] = {
    "image": (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif", ".pgm", ".ppm"),
    "audio": (".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff"),
    "signal": (".npy",),
}
_IMAGE_MARKS = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"II*\0", b"MM\0*")
_AUDIO_MARKS = (b"fLaC", b"OggS", b"ID3", b"\xff\xfb", b"\xff\xf3")
_CONTAINERS: dict[bytes, Modality] = {b"WEBP": "image", b"avif": "image", b"WAVE": "audio", b"AIFF": "audio"}


class UnreadableError(Exception):
    """One item cannot be used. It is counted and named, and the audit goes on."""


@dataclass(frozen=True)
class Item:
    name: str  # how a note refers to it
    read: Callable[[], bytes]


def kind_by_name(path: str) -> Modality | None:
    suffix = PurePosixPath(path.lower()).suffix
    return next((kind for kind, suffixes in SUFFIXES.items() if suffix in suffixes), None)


def kind_by_content(content: bytes) -> Modality | None:
    if content.startswith(_IMAGE_MARKS) or (content.startswith(b"BM") and content[6:10] == bytes(4)):
        return "image"
    return "audio" if content.startswith(_AUDIO_MARKS) else _CONTAINERS.get(content[8:12])


def check_item_size(size: int) -> None:
    if size > MAX_ITEM_BYTES:
        raise UnreadableError(f"larger than the limit of {MAX_ITEM_BYTES // 2**20} MB")
