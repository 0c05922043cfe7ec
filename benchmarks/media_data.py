"""The real media sets as frames, the changes that are planted in them, and synthetic speech and pulses."""

import io
import shutil
import subprocess
import zipfile
from collections.abc import Callable
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import soundfile
from PIL import Image, ImageFilter, ImageOps
from scipy.signal import resample_poly

from benchmarks.common import data_file, data_table

_SENTENCES = ("Kids are talking by the door.", "Dogs are sitting by the door.")
_VOICES = [f"{accent}+{who}" for accent, who in product(("en-us", "en-gb"), ("m1", "m3", "m7", "f1", "f2", "f4"))]


@cache
def pictures(name: str) -> pd.DataFrame:
    return pd.read_parquet(data_file(f"{name}/{name}.parquet"))


@cache
def clips(name: str) -> pd.DataFrame:
    with zipfile.ZipFile(data_file(f"{name}/{name}.zip")) as archive:
        names = sorted(archive.namelist())
        return pd.DataFrame({"name": names, "audio": [archive.read(name) for name in names]})


def as_signals(rows: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"signal": list(rows)})


@cache
def signal_sets() -> dict[str, np.ndarray]:
    """A day of bike rentals has 24 points, a day of electricity demand 48, and a pulse window 1,250."""
    hours = data_table("bike_sharing/hour.csv").pivot(index="dteday", columns="hr", values="cnt").dropna()
    demand = data_table("elec2/electricity.csv.gz")["nswdemand"].to_numpy()
    return {
        "bike days": hours.to_numpy(dtype=float),
        "electricity days": demand[: len(demand) // 48 * 48].reshape(-1, 48),
        "ppg": pd.read_parquet(data_file("ppg/ppg.parquet")).filter(regex=r"^t\d+$").to_numpy(dtype=float),
    }


def _restyled(change: Callable[[Image.Image], Image.Image]) -> Callable[[bytes], bytes]:
    def restyle(content: bytes) -> bytes:
        image = Image.open(io.BytesIO(content))
        change(image).convert(image.mode).save(file := io.BytesIO(), image.format, quality=90)
        return file.getvalue()

    return restyle


STYLES = {
    "blurred": _restyled(lambda image: image.filter(ImageFilter.GaussianBlur(image.width / 50))),
    "sketched": _restyled(lambda image: image.filter(ImageFilter.CONTOUR)),
    "inverted": _restyled(ImageOps.invert),
}


def _stuck(signal: np.ndarray, start: int, length: int) -> None:
    signal[start : start + length] = signal[start]


def _spiked(signal: np.ndarray, start: int, length: int) -> None:
    signal[start] += 6 * signal.std()


def _shifted(signal: np.ndarray, start: int, length: int) -> None:
    signal[:] = np.roll(signal, length)


FAULTS = {"a stuck stretch": _stuck, "a spike": _spiked, "a shift in time": _shifted}


def synthetic_speech(count: int, seed: int = 0) -> pd.DataFrame:
    """RAVDESS's two sentences from the program eSpeak NG, at RAVDESS's sample rate."""
    if not shutil.which("espeak-ng"):
        print("Skipped: espeak-ng is not on PATH.")
        raise SystemExit(0)
    random, spoken = np.random.default_rng(seed), []
    for number in range(count):
        manner = ["-v", random.choice(_VOICES), "-s", random.integers(130, 190), "-p", random.integers(30, 70)]
        command = ["espeak-ng", "--stdout", *map(str, manner), _SENTENCES[number % 2]]
        wave, rate = soundfile.read(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout))
        soundfile.write(file := io.BytesIO(), resample_poly(wave, 16_000, rate).clip(-1, 1), 16_000, format="WAV")
        spoken.append(file.getvalue())
    return pd.DataFrame({"audio": spoken})


def unit_range(rows: np.ndarray) -> np.ndarray:
    return (rows - rows.min(axis=1, keepdims=True)) / np.ptp(rows, axis=1, keepdims=True)


def simulated_pulses(count: int, seed: int = 0) -> np.ndarray:
    """Appendix A's settings: the first 10 s of 30 at 80 Hz, resampled to the real windows' 1,250 points.

    The paper's 5 to 21 for the two modulations are read as percent, as neurokit2 takes fractions.
    """
    import neurokit2

    random, pulses = np.random.default_rng(seed), []
    for _ in range(count):
        pulse = neurokit2.ppg_simulate(
            duration=30,
            sampling_rate=80,
            heart_rate=random.integers(81, 101),
            frequency_modulation=random.uniform(0.05, 0.21),
            ibi_randomness=random.uniform(0.05, 0.21),
            drift=random.random(),
            powerline_amplitude=random.random(),
            burst_amplitude=random.random(),
            burst_number=random.integers(10),
            random_state=random,
        )
        pulse = neurokit2.signal_distort(
            pulse,
            sampling_rate=80,
            noise_shape="laplace",
            artifacts_amplitude=1,
            artifacts_frequency=random.integers(5, 10),
            artifacts_number=random.integers(15, 32),
            linear_drift=bool(random.integers(2)),
            random_state=random,
            silent=True,
        )
        pulses.append(resample_poly(pulse, 125, 80)[:1250])
    return np.array(pulses)
