"""Signals: rows of numbers of any length, kept as float64 bytes."""

import io
import json
from typing import Any

import numpy as np

from dsdiff_ops.sources.media.items import UnreadableError
from dsdiff_ops.stats.waveforms import longest_run

_FEWEST_POINTS = 4
_LARGEST = 1e100  # beyond it a value is a fill value and counts as a gap; its square would overflow
_MAD_TO_DEVIATION = 1.4826


def encode(values: Any) -> bytes:
    """From an array, a list, or a list as JSON text. Missing values at the end are padding."""
    try:
        points = np.asarray(json.loads(values) if isinstance(values, str) else values, dtype="<f8").squeeze()
    except (TypeError, ValueError):
        raise UnreadableError("not a list of numbers") from None
    if points.ndim > 1:
        raise UnreadableError("more than one channel; audit each channel by itself")
    present = np.flatnonzero(~np.isnan(points))
    return points.ravel()[: present[-1] + 1 if len(present) else 0].tobytes()


def load_array(content: bytes) -> np.ndarray:
    try:
        return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except (ValueError, EOFError, MemoryError, SyntaxError):
        raise UnreadableError("damaged, or not an array of numbers") from None


def admit(content: bytes) -> tuple[bytes, dict[str, float]]:
    """What the store keeps, and the facts of the original."""
    finite = np.abs(np.frombuffer(content, "<f8")) < _LARGEST
    if finite.sum() < _FEWEST_POINTS:
        raise UnreadableError(f"fewer than {_FEWEST_POINTS} numbers")
    return content, {"length": float(len(finite)), "gaps (%)": float(100 * (~finite).mean())}


def decode(content: bytes) -> np.ndarray:
    """Gaps are bridged by straight lines."""
    points = np.frombuffer(content, "<f8")
    known = np.flatnonzero(np.abs(points) < _LARGEST)
    return np.interp(np.arange(len(points)), known, points[known])


def measure(points: np.ndarray) -> dict[str, float]:
    """Level and amplitude are in the signal's units, the frequency in cycles per signal, the rest relative."""
    amplitude, steps = points.std(), np.abs(np.diff(points))
    scale = amplitude or 1.0
    spectrum = np.abs(np.fft.rfft(points - points.mean()))
    return {
        "level": points.mean(),
        "amplitude": amplitude,
        # The second difference of white noise has six times its variance, and that of a smooth curve next to none.
        "noise": _MAD_TO_DEVIATION * np.median(np.abs(np.diff(points, 2))) / np.sqrt(6) / scale,
        "longest flat stretch": longest_run(steps <= 1e-6 * scale) + 1,
        "largest jump": steps.max() / scale,
        "dominant frequency": spectrum.argmax(),
    }
