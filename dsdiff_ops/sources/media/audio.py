"""Decode a clip of any rate and channels to mono at one rate, and measure it."""

import io

import numpy as np
import soundfile
from scipy.signal import resample_poly

from dsdiff_ops.sources.media.items import SILENT_DB, UnreadableError
from dsdiff_ops.stats.waveforms import frames, pitches

RATE = 16_000
KEPT_SECONDS = 30
_MOST_SAMPLES = 100_000_000  # in the kept part; a header may claim any rate and number of channels
_BELOW_PEAK_DB = 30  # a frame this much quieter than the loudest is silence
_WINDOW, _HOP = 640, 160


def admit(content: bytes) -> tuple[bytes, dict[str, float]]:
    """What the store keeps, and the facts of the original."""
    try:
        with soundfile.SoundFile(io.BytesIO(content)) as file:
            rate, length = file.samplerate, file.frames
            if not 100 <= rate <= 768_000 or min(length, KEPT_SECONDS * rate) * file.channels > _MOST_SAMPLES:
                raise UnreadableError("an absurd sample rate or number of channels")
            samples = file.read(KEPT_SECONDS * rate, dtype="float32", always_2d=True)
    except (soundfile.SoundFileError, ValueError):
        raise UnreadableError("damaged, or not audio") from None
    if not len(samples) or not np.isfinite(samples).all():
        raise UnreadableError("damaged, or without a sample")
    if length > KEPT_SECONDS * rate:
        soundfile.write(copy := io.BytesIO(), samples, rate, format="WAV", subtype="FLOAT")
        content = copy.getvalue()
    # Before mixing and resampling, which round off the flat tops. Clipping can happen below full scale.
    size = np.abs(samples)
    at_peak = (size >= (1 - 5e-5) * size.max()) & (size > 0)  # in 16 bits the two rails differ by a step
    clipped = (at_peak[2:] & at_peak[1:-1] & at_peak[:-2]).sum() / size.size
    facts = {"duration (s)": length / rate, "sample rate": rate, "channels": samples.shape[1]}
    return content, {name: float(value) for name, value in (facts | {"clipping (%)": 100 * clipped}).items()}


def decode(content: bytes) -> np.ndarray:
    samples, rate = soundfile.read(io.BytesIO(content), dtype="float32", always_2d=True)
    return resample_poly(samples.mean(axis=1), RATE, rate).astype(np.float32)


def measure(wave: np.ndarray) -> dict[str, float]:
    """Loudness is in decibels below full scale, and the variation of pitch in semitones."""
    windows = frames(wave - wave.mean(), _WINDOW, _HOP)
    power = np.maximum((windows**2).mean(axis=1, dtype=float), 10 ** (SILENT_DB / 10))
    levels = 10 * np.log10(power)
    sounding = np.flatnonzero(levels > max(levels.max() - _BELOW_PEAK_DB, SILENT_DB + 1))
    pitch = pitches(windows[sounding], RATE)
    voiced = len(pitch) >= 5
    low, middle, high = np.percentile(pitch, [25, 50, 75]) if voiced else (np.nan,) * 3
    return {
        "loudness (dB)": 10 * np.log10(power[sounding].mean()) if len(sounding) else SILENT_DB,
        "leading silence (s)": sounding[0] * _HOP / RATE if len(sounding) else len(wave) / RATE,
        "background noise (dB)": np.percentile(levels, 5),
        "pitch (Hz)": middle,
        "pitch variation": 12 * np.log2(high / low),
    }
