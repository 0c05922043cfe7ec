"""The statistics that are judged, and how far each must move to count.

`least` is the smallest change that is worth a page: Cohen's "small" effect for shares and means, and about twice that
where only a large change points to a fault. `gross` is a change that no table has on an ordinary day, and so decides
even with one window to go by. Both were set on online_retail, groceries and beijing_air; see benchmarks.streams.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Scale = Literal["share", "log", "correlation", "deviations", "plain"]


@dataclass(frozen=True)
class Measure:
    name: str
    title: str
    scale: Scale
    least: float
    gross: float = np.inf
    noise: float = 1.0  # the deviation of one independent row, on its scale
    ratio: float = 4.0  # a share that moves by this factor, and by `min_change`, counts below `least` too
    sign: int = 0  # the only direction that is news
    is_fault: bool = True  # else the world moves it too
    is_relative: bool = False  # a source is judged by how it differs from the others
    in_pieces: bool = False  # it means the same in a shorter window
    by_size: bool = False  # it means the same only in a window of the same length, and sampled alike
    creeps: bool = False
    in_a_source: float = 1.0  # times `least`

    @property
    def unheard_of(self) -> float:
        """How far a source must lie beyond all that any source ever had, to need no test: 0% to 23%, or sevenfold."""
        return 1.0 if self.scale == "share" and self.is_fault else 0.85 if self.name == "magnitude" else np.inf

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """On the arcsine and Fisher scales, the sampling error does not depend on the value."""
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.scale == "share":
                return 2 * np.arcsin(np.sqrt(values.clip(0, 1)))
            if self.scale == "correlation":
                return np.arctanh(0.95 * values.clip(-1, 1))
            return np.log(values) if self.scale == "log" else values

    def unscaled(self, values: np.ndarray) -> np.ndarray:
        if self.scale == "share":
            return np.sin(np.clip(values, 0, np.pi) / 2) ** 2
        if self.scale == "correlation":
            return (np.tanh(values) / 0.95).clip(-1, 1)
        return np.exp(values) if self.scale == "log" else values


_ALL = [
    Measure("rows", "rows", "log", np.log(1.25), is_fault=False, by_size=True),
    Measure("silence", "part of the window without rows", "plain", 0.15, sign=1, by_size=True),
    Measure("seen", "share of rows delivered before", "share", 0.3, 2.0, sign=1, by_size=True),
    Measure("astray", "share of rows dated far outside the window", "share", 0.2, 0.45, sign=1),
    Measure("repeats", "share of rows that repeat another", "share", 0.2, 0.6, sign=1, by_size=True),
    Measure("share", "share of rows", "share", 0.2, 1.5, ratio=1.4, is_fault=False, in_pieces=True, creeps=True),
    Measure("segment", "share of rows", "share", 0.2, ratio=1.3, is_fault=False, in_pieces=True, creeps=True),
    Measure("novel", "share of values never seen before", "share", 0.2, 1.5, sign=1),
    Measure("gaps", "share of gaps", "share", 0.2, 0.45, creeps=True),
    Measure("zeros", "share of zeros", "share", 0.2, 1.5, sign=1, is_relative=True),
    Measure("top", "share of the commonest value", "share", 0.3, 1.5, sign=1, is_relative=True),
    Measure("negatives", "share of negative values", "share", 0.2, 2.0, is_relative=True),
    Measure("whole", "share of whole numbers", "share", 0.8, 2.0, ratio=np.inf, sign=1, is_relative=True),
    Measure("far", "share of far-out values", "share", 0.2, 0.45, sign=1, is_relative=True),
    Measure("order", "share of rows out of order", "share", 0.45, 1.5, ratio=np.inf, sign=1, is_relative=True),
    Measure("relation", "strength of the relation", "correlation", 0.35, is_relative=True),
    Measure(
        "magnitude",
        "geometric mean",
        "plain",
        0.1,
        1.5,
        0.4,
        is_fault=False,
        is_relative=True,
        in_pieces=True,
        creeps=True,
    ),
    Measure("level", "mean", "deviations", 0.25, 10.0, is_fault=False, in_pieces=True, creeps=True),
    Measure("rank", "standing among the sources", "plain", 0.4, 2.0, is_fault=False, is_relative=True, creeps=True),
    Measure(
        "spread",
        "log deviation",
        "plain",
        0.2,
        noise=0.5,
        is_fault=False,
        is_relative=True,
        in_a_source=2,
    ),
]
MEASURES = {measure.name: measure for measure in _ALL}
