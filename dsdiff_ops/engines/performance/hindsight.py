"""How good the estimates proved, once the labels were there."""

from dataclasses import dataclass

import numpy as np

from dsdiff_ops.engines.performance.batches import COMPLETE
from dsdiff_ops.model import ScoredWindow
from dsdiff_ops.model.performance import figure, title


@dataclass(frozen=True)
class Hindsight:
    metric: str
    windows: int
    error: float
    covered: float

    @classmethod
    def of(cls, windows: list[ScoredWindow], metric: str) -> "Hindsight | None":
        fullest = max((one.labelled for one in windows), default=0)
        known = [
            one for one in windows if one.is_judged and one.labelled >= COMPLETE * fullest and metric in one.intervals
        ]
        table = np.array(
            [[one.measured.get(metric), one.estimated[metric], *one.intervals[metric]] for one in known], float
        )
        table = table.reshape(-1, 4)
        measured, estimated, low, high = table[np.isfinite(table).all(axis=1)].T
        if not len(measured):
            return None
        covered = np.mean((low <= measured) & (measured <= high))
        return cls(metric, len(measured), float(np.abs(measured - estimated).mean()), float(covered))

    @property
    def metrics(self) -> dict[str, float]:
        figures = {"estimate_error": self.error, "estimate_coverage": self.covered, "estimates_checked": self.windows}
        return {f"{self.metric}/{key}": one for key, one in figures.items()}

    def __str__(self) -> str:
        return (
            f"In {self.windows} window{'s' * (self.windows > 1)} with labels, the estimate of {title(self.metric)} "
            f"was off by {figure(self.error)} on average, and its 90% interval held in {self.covered:.0%}."
        )
