"""Both sides in one coded table. Repairs return a changed copy, in which a cause no longer shows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import xlogy

from dsdiff_ops.stats.subgroups.bins import Axis, Rule, matching


@dataclass(frozen=True)
class Limits:
    """What a change must reach to count."""

    alpha: float
    min_change: float = 0.0  # in share of all rows
    min_ratio: float = 1.0  # between the odds on the two sides
    min_outcome_change: float = 0.0  # in standard deviations of the outcome's unexplained part
    min_auc: float = 0.5
    conditions: int = 3
    max_findings: int = 10

    def sizeable(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        low, high = np.minimum(before, after), np.maximum(before, after)
        return (high - low >= self.min_change) & (high * (1 - low) >= self.min_ratio * low * (1 - high))


@dataclass(frozen=True)
class Sample:
    codes: np.ndarray  # rows by columns
    axes: list[Axis]
    values: dict[int, np.ndarray]  # the numeric columns before coding
    current: np.ndarray  # per row, whether it is of the current side
    half: np.ndarray  # per row, which half it falls in
    unit: np.ndarray  # per row, its group; rows of a group are not independent
    weights: np.ndarray  # at most 1
    columns: tuple[int, ...]  # those that rules may use
    target: int | None = None  # its column, where both sides are labelled in full; no rule uses it
    design_effect: float = 1.0  # how many rows are worth one independent row

    @property
    def compared(self) -> list[int]:
        return [*self.columns, *([] if self.target is None else [self.target])]

    def counts(self, cells: np.ndarray, size: int = 0) -> np.ndarray:
        """Weighted rows per cell: the reference's, then the current side's."""
        size = max(size, int(cells.max()) + 1)
        return np.bincount(cells + size * self.current, self.weights, 2 * size).reshape(2, size)

    def column_counts(self, column: int, *, coarse: bool = False) -> np.ndarray:
        axis, codes = self.axes[column], self.codes[:, column]
        return self.counts(axis.coarse[codes], axis.coarse[-1] + 1) if coarse else self.counts(codes, axis.size)

    def shares(self, rule: Rule) -> np.ndarray:
        counts = self.counts(matching(self.codes, rule).astype(int), 2)
        return counts[:, 1] / np.maximum(counts.sum(axis=1), 1e-9)

    def excess(self, counts: np.ndarray) -> float:
        """The gain of telling the sides apart by these cells, beyond what chance gives."""
        return max(0.0, table_gain(counts) / self.design_effect - (np.count_nonzero(counts.sum(axis=0)) - 1) / 2)

    def rule_gain(self, rule: Rule) -> float:
        return self.excess(self.counts(matching(self.codes, rule).astype(int), 2))

    def column_gain(self, column: int) -> float:
        return self.excess(self.column_counts(column, coarse=True))

    def with_column(self, column: int, codes: np.ndarray) -> Self:
        changed = self.codes.copy(order="F")
        changed[:, column] = codes
        return replace(self, codes=changed)

    def take(self, rows: np.ndarray) -> Self:
        own = {name: getattr(self, name)[rows] for name in ("current", "half", "unit", "weights")}
        values = {column: cells[rows] for column, cells in self.values.items()}
        return replace(self, codes=np.asfortranarray(self.codes[rows]), values=values, **own)

    def without(self, column: int) -> Self:
        return replace(self, columns=tuple(other for other in self.columns if other != column))


def with_design_effect(sample: Sample) -> Sample:
    """Measure how alike the rows of a group are, in the columns where they are most so."""
    if len(np.unique(sample.unit)) == len(sample.unit):
        return sample
    effects = [1.0]
    for column in sample.columns:
        codes = sample.codes[:, column]
        centred = codes - (np.bincount(sample.current, codes) / np.bincount(sample.current))[sample.current.astype(int)]
        if centred.any():
            effects.append(np.sum(np.bincount(2 * sample.unit + sample.current, centred) ** 2) / np.sum(centred**2))
    return replace(sample, design_effect=max(1.0, float(np.quantile(effects, 0.75))))


def table_gain(counts: np.ndarray) -> float:
    """Half the G statistic of a two-way table."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(counts.sum(), 1e-9)
    return float(xlogy(counts, counts / np.maximum(expected, 1e-300)).sum())


def split_in_halves(unit: np.ndarray, current: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Whole groups go to one half, and each side is split as evenly as that allows."""
    is_current = np.bincount(unit, current) > 0
    order = np.lexsort([random.random(len(is_current)), is_current])
    return (np.argsort(order) % 2 == 1)[unit]
