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

    @property
    def fails(self) -> bool:
        return bool(self.value > self.limit)

    @property
    def severity(self) -> float:
        return self.value / max(self.limit, 1e-9)

    def finding(self, kind: type[OverLimit], own: dict[str, Any] | None = None, **fields: Any) -> Finding:
        """`own` are the further fields of its payload."""
        payload = kind(value=self.value, limit=self.limit, yardstick=self.yardstick, **own or {})
        return Finding(payload=payload, p_value=self.p_value, **fields)


def excess_share(synthetic: np.ndarray, real: np.ndarray, tolerance: float, level: float, tests: int = 1) -> Measured:
    """The share of flagged synthetic rows. Its limit is the most that Fisher's test and the tolerance both allow."""
    rows, real_rows, real_count = max(len(synthetic), 1), max(len(real), 1), int(real.sum())
    low, high = 0, rows + 1  # the largest count that the test accepts lies in [low, high)
    while high - low > 1:
        count = (low + high) // 2
        accepted = hypergeom.sf(count - 1, rows + real_rows, count + real_count, rows) * tests > level
        low, high = (count, high) if accepted else (low, count)
    yardstick, count = real_count / real_rows, int(synthetic.sum())
    p_value = min(1.0, tests * share_rose_p_value(real_count, real_rows, count, rows))
    return Measured(count / rows, min(1.0, max(yardstick + tolerance, low / rows)), yardstick, p_value)
