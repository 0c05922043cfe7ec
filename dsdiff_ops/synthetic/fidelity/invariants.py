"""Rules that every real row keeps: an order, a sum, one category fixed by another, or one flag set among several."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import Literal

import numpy as np
import pandas as pd

_SCREENED_ROWS = 200
_MOST_SUMMED_COLUMNS = 30
_MOST_PAIRED_COLUMNS = 150
_PEOPLE_PER_LEVEL = 10


@dataclass(frozen=True)
class Invariant:
    form: Literal["order", "sum", "lookup", "one", "at most one"]
    columns: tuple[str, ...]  # a <= b; a = b + c; a fixes b; or the flags
    lookup: pd.Series | None = None

    def broken(self, frame: pd.DataFrame) -> np.ndarray:
        """A row with a missing value breaks nothing."""
        if self.lookup is not None:
            key, found = (frame[name].astype(object) for name in self.columns)
            expected = key.map(self.lookup.to_dict())
            return (expected.notna() & found.notna() & (expected != found)).to_numpy()
        if self.form in ("one", "at most one"):
            count = sum(_as_flag(frame[name]) for name in self.columns)
            return np.asarray((count > 1) | ((count < 1) & (self.form == "one")))
        values = [frame[name].to_numpy() for name in self.columns]
        return _above(*values) if self.form == "order" else _off_sum(*values)


def _as_flag(cells: pd.Series) -> np.ndarray:
    """NaN for a gap, and for a cell that is neither 0 nor 1."""
    values = pd.to_numeric(cells.astype(object), errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    return np.where(np.isin(values, (0, 1)), values, np.nan)


def _above(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return low > high + 1e-5 * np.abs(high)


def _off_sum(total: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.abs(total - a - b) > 1e-4 * (np.abs(a) + np.abs(b))


def find_invariants(real: pd.DataFrame, people: int) -> list[Invariant]:
    numbers = [name for name in real if real[name].dtype == float and real[name].nunique() > 2]
    categories = [name for name in real if 1 < real[name].nunique() <= people / _PEOPLE_PER_LEVEL]
    with np.errstate(invalid="ignore"):
        candidates = [*_arithmetic(real, numbers[:_MOST_PAIRED_COLUMNS])]
        candidates += _lookups(real, [name for name in categories if name not in numbers][:_MOST_PAIRED_COLUMNS])
        candidates += _choices(real)
        return [rule for rule in candidates if not rule.broken(real).any()]


def _arithmetic(real: pd.DataFrame, names: list[str]) -> Iterator[Invariant]:
    """Screened on a few rows. A rule must be one that the same columns would break if they were shuffled."""
    few = {name: real[name].to_numpy()[:: len(real) // _SCREENED_ROWS + 1] for name in names}
    apart = {name: np.roll(values, len(values) // 3) for name, values in few.items()}
    for total in names[:_MOST_SUMMED_COLUMNS]:
        for a, b in combinations([name for name in names[:_MOST_SUMMED_COLUMNS] if name != total], 2):
            if not _off_sum(few[total], few[a], few[b]).any() and _off_sum(few[total], few[a], apart[b]).mean() > 0.2:
                yield Invariant("sum", (total, a, b))
    for low, high in permutations(names, 2):
        if not _above(few[low], few[high]).any() and _above(few[low], apart[high]).mean() > 0.02:
            yield Invariant("order", (low, high))


def _choices(real: pd.DataFrame) -> Iterator[Invariant]:
    """One-hot columns share a prefix, so each run of names that are never set together is one encoded category."""
    flags = {name: _as_flag(real[name]) for name in sorted(real) if real[name].nunique() == 2}
    left = {name: values for name, values in flags.items() if np.nansum(values)}
    while left:
        chosen, taken = list[str](), np.zeros(len(real))
        for name, values in left.items():
            if np.nanmin(taken) < 1 and not (taken + values > 1).any():
                chosen, taken = [*chosen, name], taken + values
        shares = np.array([np.nanmean(left.pop(name)) for name in chosen])
        # Rare flags are never set together by chance alone.
        if len(chosen) > 1 and (shares.sum() ** 2 - shares @ shares) / 2 > 0.02:
            yield Invariant("at most one" if (taken == 0).any() else "one", tuple(chosen))


def _lookups(real: pd.DataFrame, names: list[str]) -> Iterator[Invariant]:
    codes = {name: pd.factorize(real[name])[0] for name in names}
    for key, fixed in permutations(names, 2):
        both = (codes[key] >= 0) & (codes[fixed] >= 0)
        last = np.zeros(codes[key].max() + 1, dtype=int)
        last[codes[key][both]] = codes[fixed][both]
        if both.any() and (last[codes[key][both]] == codes[fixed][both]).all():
            pairs = real.loc[both, [key, fixed]].astype(object).drop_duplicates()
            yield Invariant("lookup", (key, fixed), pairs.set_index(key)[fixed])
