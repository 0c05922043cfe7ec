"""One side may hold the same numbers less finely: as float32 or float16, or as rounded text."""

import numpy as np
import pandas as pd

_TYPES = ("float16", "float32")
_USUAL = (*_TYPES, ".6g", ".7g")  # these leave a large number no fraction, and nobody chose that
_LARGEST_ERROR = 0.02  # of the column's spread; coarser rounding changes what the numbers say
_MOST_DECIMALS, _DIGITS = 6, range(3, 8)
_FORMATTED = 2_000  # distinct values, up to which each is rounded exactly as a writer of text would


def rounded(numbers: pd.Series, rounding: str | None) -> pd.Series:
    if rounding is None:
        return numbers
    return pd.Series(_rounded(numbers.to_numpy(dtype=float), rounding), numbers.index)


def _rounded(values: np.ndarray, rounding: str) -> np.ndarray:
    with np.errstate(all="ignore"):
        if rounding in _TYPES:
            coarse = values.astype(rounding).astype(float)
        elif len(distinct := np.unique(values)) <= _FORMATTED:
            coarse = np.array([float(format(one, rounding)) for one in distinct])[np.searchsorted(distinct, values)]
        else:
            decimals = int(rounding[1:-1]) - (np.floor(np.log10(np.abs(values))) + 1 if rounding[-1] == "g" else 0)
            coarse = np.round(values * 10.0**decimals) / 10.0**decimals
    return np.where(np.isfinite(coarse), coarse, values)


def _loses_digits(values: np.ndarray, rounding: str) -> bool:
    if rounding in _TYPES:
        return bool((_rounded(values, rounding) != values).any())
    return any(float(format(one, rounding)) != one for one in values.tolist())


def shared_rounding(pair: list[pd.Series], as_text_too: bool) -> str | None:
    """The coarsest precision that holds every value of one side, and not those of the other.

    Whole numbers on one side and fractions on the other are a change, as when cents are cut off.
    """
    sides = [np.unique(side[np.isfinite(side)]) for side in map(np.asarray, pair)]
    if not all(map(len, sides)) or all(np.all(side == np.rint(side)) and np.abs(side).max() <= 2048 for side in sides):
        return None
    sides = [side[:: len(side) // 300 + 1] for side in sides]
    few = [side[:: len(side) // 20 + 1] for side in sides]
    formats = [f".{decimals}f" for decimals in range(1, _MOST_DECIMALS + 1)] + [f".{digits}g" for digits in _DIGITS]
    found = {}
    for rounding in [*_TYPES, *formats * as_text_too]:
        if sum(_loses_digits(side, rounding) for side in few) != 1:  # this spares a wide table the rest
            continue
        errors = [np.abs(_rounded(side, rounding) - side) for side in sides]
        if sum(error.any() for error in errors) != 1:
            continue
        coarse, fine = (0, 1) if errors[1].any() else (1, 0)
        is_whole = np.all(sides[coarse] % 1 == 0) and not (rounding in _USUAL and np.abs(sides[coarse]).min() > 1024)
        spread = np.ptp(np.quantile(sides[fine], [0.25, 0.75])) or np.abs(sides[fine]).max()
        is_slight = np.mean(errors[fine] > 0) > 0.2 and np.median(errors[fine]) <= _LARGEST_ERROR * spread
        # A side that is stuck on one short value, or has another unit, is not the other one rounded.
        is_alike = abs(np.median(sides[0]) - np.median(sides[1])) < 10 * spread and len(sides[coarse]) >= min(
            len(sides[fine]), 2
        )
        if is_slight and is_alike and not is_whole:
            found[rounding] = float(np.mean(errors[fine]))
    return max(found, key=found.__getitem__, default=None)
