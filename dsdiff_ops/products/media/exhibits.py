"""An example as a thumbnail, a playable clip or a curve, in data: URIs of bounded size."""

from __future__ import annotations

import base64
import io
from typing import TYPE_CHECKING

import numpy as np

from dsdiff_ops.model import Exhibit, Finding, Value

if TYPE_CHECKING:
    from dsdiff_ops.data.window import Window

_SHOWN = {"image": 7, "audio": 4, "signal": 4}  # a line of each
_THUMBNAIL, _GLIMPSE = 96, 56
_WIDTH, _HEIGHT = 184, 64
_PLAYED_SECONDS = 6

Part = tuple[float, float]  # a stretch of a clip or a signal: in seconds, or in points


def media_exhibits(finding: Finding, table: Window, column: str) -> list[Exhibit]:
    rows = [row for row in finding.rows[table.side] if table.media.readable[row]][: _SHOWN[table.media.modality]]
    parts = dict(
        zip(
            finding.rows[table.side],
            (one for one in finding.payload.highlights() if isinstance(one, tuple)),
            strict=False,
        )
    )
    return [exhibit(table, row, label, parts.get(row)) for row, label in zip(rows, table.ids(rows), strict=True)]


def exhibit(table: Window, row: int, label: str | Value, marked: Part | None = None) -> Exhibit:
    example, modality = table.media.decoded(row), table.media.modality
    if modality == "image":
        return Exhibit(side=table.side, row=row, label=label, image=_thumbnail(example, _THUMBNAIL, 80))
    if modality == "signal":
        return Exhibit(side=table.side, row=row, label=label, image=_curve(example, marked, 1))
    from dsdiff_ops.sources.media.audio import RATE

    # A long clip is played from its marked part.
    start = int(marked[0] * RATE) if marked and marked[1] > _PLAYED_SECONDS else 0
    played = _clip(example[start : start + _PLAYED_SECONDS * RATE], RATE)
    return Exhibit(side=table.side, row=row, label=label, image=_curve(example, marked, RATE), audio=played)


def glimpse(table: Window, row: int, label: str | Value) -> Exhibit:
    """Small and silent, as a map holds hundreds."""
    example = table.media.decoded(row)
    image = _thumbnail(example, _GLIMPSE, 60) if table.media.modality == "image" else _curve(example, None, 1)
    return Exhibit(side=table.side, row=row, label=label, image=image)


def _uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _thumbnail(pixels: np.ndarray, side: int, quality: int) -> str:
    from PIL import Image, ImageOps

    square = ImageOps.pad(Image.fromarray(pixels), (side, side), color="white")
    square.save(file := io.BytesIO(), "JPEG", quality=quality, optimize=True)
    return _uri("image/jpeg", file.getvalue())


def _clip(wave: np.ndarray, rate: int) -> str:
    import soundfile

    kind, mime = ("MP3", "audio/mpeg") if "MP3" in soundfile.available_formats() else ("FLAC", "audio/flac")
    soundfile.write(file := io.BytesIO(), wave.clip(-1, 1), rate, format=kind)
    return _uri(mime, file.getvalue())


def _curve(points: np.ndarray, marked: Part | None, rate: int) -> str:
    # The lowest and the highest point under each pixel, so that no spike is lost.
    starts = np.unique(np.linspace(0, len(points), _WIDTH, endpoint=False).astype(int))
    ends = np.column_stack([np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)]).ravel()
    xs = np.repeat(starts, 2) * _WIDTH / max(len(points) - 1, 1)
    ys = 2 + (_HEIGHT - 4) * ((ends.max() - ends) / np.ptp(ends) if np.ptp(ends) else np.full(len(ends), 0.5))
    line = " ".join(dict.fromkeys(f"{x:.0f},{y:.0f}" for x, y in zip(xs, ys, strict=True)))
    left, right = (edge * rate * _WIDTH / len(points) for edge in marked or (0, 0))
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}">'
        f'<rect x="{left:.0f}" width="{right - left:.0f}" height="{_HEIGHT}" fill="#f0e442" opacity=".5"/>'
        f'<polyline points="{line}" fill="none" stroke="#22262b" stroke-linejoin="round"/></svg>'
    )
    return _uri("image/svg+xml", svg.encode())
