"""Small measures of one-dimensional arrays."""

import numpy as np

_LOWEST_HZ, _HIGHEST_HZ = 60, 800
_APERIODIC = 0.2  # YIN's threshold, at the lax end of its usual range


def frames(wave: np.ndarray, window: int, hop: int) -> np.ndarray:
    padded = np.pad(wave, (0, max(0, window - len(wave))))
    return np.lib.stride_tricks.sliding_window_view(padded, window)[::hop]


def longest_run(flags: np.ndarray) -> int:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return int((edges[1::2] - edges[::2]).max(initial=0))


def pitches(windows: np.ndarray, rate: int) -> np.ndarray:
    """The fundamental frequency of each window that has one, by YIN's normalised difference function."""
    from scipy import fft

    lags = rate // _LOWEST_HZ
    size, span = windows.shape[1], windows.shape[1] - lags
    products = fft.irfft(fft.rfft(windows) * fft.rfft(windows[:, :span], size).conj(), size)[:, 1 : lags + 1]
    energy = np.pad(np.cumsum(windows**2, axis=1, dtype=float), ((0, 0), (1, 0)))
    difference = energy[:, [span]] + energy[:, span + 1 :] - energy[:, 1 : lags + 1] - 2 * products
    relative = difference * np.arange(1, lags + 1) / np.maximum(difference.cumsum(axis=1), 1e-20)
    # The first dip, not the deepest: every multiple of the period dips too.
    dips = (relative[:, :-1] < _APERIODIC) & (relative[:, :-1] <= relative[:, 1:])
    dips[:, : rate // _HIGHEST_HZ - 1] = False
    return rate / (dips.argmax(axis=1)[dips.any(axis=1)] + 1)


def standardised(points: np.ndarray, length: int) -> np.ndarray:
    """The shape alone: resampled to `length`, with a mean of zero and a deviation of one."""
    from scipy.ndimage import uniform_filter1d

    smooth = uniform_filter1d(points, max(1, round(len(points) / length)), mode="nearest")  # against aliasing
    shape = np.interp(np.linspace(0, len(points) - 1, length), np.arange(len(points)), smooth)
    centred = shape - shape.mean()
    return (centred / max(centred.std(), 1e-12 * np.abs(shape).max(), 1e-300)).astype(np.float32)
