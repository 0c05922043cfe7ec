"""A measure and its limit: what the holdout shows, plus the tolerance or the reach of chance, whichever is more."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import hypergeom

from dsdiff_ops.model import Finding
from dsdiff_ops.stats.two_sample import share_rose_p_value
from dsdiff_ops.synthetic.failure import OverLimit


@dataclass(frozen=True)
class Measured:
    value: float
    limit: float
    yardstick: float  # the same measure for real rows
    p_value: float | None = None  # adjusted
    interval: tuple[float, float] | None = None
    widened: float = 0.0  # the part of the limit that is owed to a holdout unlike the real rows

    @property
    def fails(self) -> bool:
        return bool(self.value > self.limit)

    @property
    def severity(self) -> float:
        return self.value / max(self.limit, 1e-9)

    def finding(self, kind: type[OverLimit], own: dict[str, Any] | None = None, **fields: Any) -> Finding:
        """`own` are the further fields of its payload."""
        own = (own or {}) | ({"interval": self.interval} if self.interval else {})
        payload = kind(value=self.value, limit=self.limit, yardstick=self.yardstick, **own)
        return Finding(payload=payload, p_value=self.p_value, **fields)


def most_by_chance(rows: int, real_count: int, real_rows: int, level: float) -> int:
    """The largest count among `rows` that Fisher's one-sided test accepts."""
    low, high = 0, int(rows) + 1  # it lies in [low, high)
    while high - low > 1:
        counts = np.unique(np.linspace(low + 1, high - 1, 32).astype(int))  # one call costs more than 32 counts do
        accepted = hypergeom.sf(counts - 1, rows + real_rows, counts + real_count, rows) > level
        low, high = counts[accepted].max(initial=low), counts[~accepted].min(initial=high)
    return int(low)


def excess_share(
    synthetic: np.ndarray, real: np.ndarray, tolerance: float, level: float, tests: int = 1, effect: float = 1.0
) -> Measured:
    """The share of flagged synthetic rows. Its limit is the most that Fisher's test and the tolerance both allow.

    `effect` rows count as one.
    """
    share, yardstick = (float(side.mean()) if len(side) else 0.0 for side in (synthetic, real))
    rows, real_rows = (max(round(len(side) / effect), 1) for side in (synthetic, real))
    count, real_count = round(share * rows), round(yardstick * real_rows)
    reach = (most_by_chance(rows, real_count, real_rows, level / tests) + 0.5 * (effect > 1)) / rows
    p_value = min(1.0, tests * share_rose_p_value(real_count, real_rows, count, rows))
    return Measured(share, min(1.0, max(yardstick + tolerance, reach)), yardstick, p_value)
