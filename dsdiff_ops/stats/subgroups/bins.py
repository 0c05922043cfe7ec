"""Columns as small integer codes, and rules as sets of codes."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dsdiff_ops.stats.thresholds import roundest

SAME_ROWS = 0.6  # two groups that overlap this much are one to a reader
_FINE_BINS = 64
_MOST_COARSE_LEVELS = 45
_STUCK_SHARE = 0.05  # three times a fine bin
# Finer than the bins, so that a change of `min_change` at either end has a cut.
_TAILS = np.array([0.0025, 0.005, 0.01])
_COARSE_QUANTILES = np.array([0.04, 0.15, 0.28, 0.42, 0.58, 0.72, 0.85, 0.96])  # near sevenths, with narrow tails


class Term(NamedTuple):
    """One condition: the column's code is among these."""

    column: int
    bins: tuple[int, ...]


Rule = tuple[Term, ...]


@dataclass(frozen=True, eq=False)
class Axis:
    """How one column is coded. The last code stands for a missing value."""

    size: int
    cuts: np.ndarray | None  # for numbers: code i holds cuts[i - 1] < x <= cuts[i]
    coarse: np.ndarray  # per code, its place in a handful of wider bins
    levels: int = 0  # for categories: how many there are, with the rare ones that share a code

    @property
    def missing(self) -> int:
        return self.size - 1

    @property
    def ordered(self) -> bool:
        return self.cuts is not None

    def code(self, values: np.ndarray) -> np.ndarray:
        assert self.cuts is not None
        return np.where(np.isnan(values), self.missing, np.searchsorted(self.cuts, values))

    @cached_property
    def terms(self) -> np.ndarray:
        """Every simple condition, as a row of flags over the codes."""
        return _simple_terms(self.size, self.ordered)

    @cached_property
    def coarse_terms(self) -> np.ndarray:
        return _simple_terms(self.coarse.max() + 1, self.ordered)


def _simple_terms(size: int, ordered: bool) -> np.ndarray:
    present = np.arange(size) < size - 1
    one_way = np.tri(size, dtype=bool)[: size - 2] if ordered else np.eye(size, dtype=bool)[: size - 1]
    other_way = present & ~one_way if ordered or size > 3 else one_way[:0]
    return np.vstack([~present, present, one_way, other_way])


def number_axis(values: np.ndarray, current: np.ndarray) -> Axis:
    """Round cuts at the pooled quantiles, and where either side's range ends."""
    is_finite = np.isfinite(values)
    before, after = (np.sort(values[is_finite & own]) for own in (~current, current))
    finite = np.sort(np.concatenate([before, after]))
    distinct = finite[_firsts(finite)]
    if len(distinct) <= _FINE_BINS:
        cuts = [roundest(low, high) for low, high in pairwise(distinct)]
    else:
        middles = np.concatenate([_TAILS, np.arange(1, _FINE_BINS) / _FINE_BINS, 1 - _TAILS])
        slack = np.minimum(np.minimum(middles, 1 - middles) / 4, 0.45 / _FINE_BINS)
        lows, highs = (finite[((len(finite) - 1) * q).astype(int)] for q in (middles - slack, middles + slack))
        cuts = [roundest(low, high) for low, high in zip(lows, highs, strict=True) if low < high]
        for tied in np.unique(lows[lows == highs]):  # a value that many rows share gets a bin of its own
            cuts += _cuts_around(distinct, tied, tied)
        for side in filter(len, (before, after)):
            cuts += _cuts_around(distinct, side[0], side[-1])
            counts = np.diff(firsts := _firsts(side), append=len(side))
            if counts.max() >= max(_STUCK_SHARE * len(side), 20):
                cuts += _cuts_around(distinct, commonest := side[firsts[counts.argmax()]], commonest)
        if len(before):
            cuts += _cuts_around(distinct, *far_limits(before))
    low, high = (distinct[0], distinct[-1]) if len(distinct) else (0.0, 0.0)
    margin = max(high - low, abs(high), abs(low), 1.0)
    cuts += [roundest(high, high + margin)] if np.isposinf(values).any() else []
    cuts += [roundest(low - margin, low)] if np.isneginf(values).any() else []
    edges = np.unique(np.array(cuts, dtype=float))
    below = np.searchsorted(finite, edges, "right") / max(len(finite), 1)
    wide = np.unique(np.abs(below - _COARSE_QUANTILES[:, None]).argmin(axis=1)) if len(edges) else np.array([], int)
    wide = np.arange(len(edges)) if len(edges) <= len(_COARSE_QUANTILES) else wide
    return Axis(len(edges) + 2, edges, np.append(np.searchsorted(wide, np.arange(len(edges) + 1)), len(wide) + 1))


def _firsts(ordered: np.ndarray) -> np.ndarray:
    """Where each run of equal values starts."""
    return np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)])


def far_limits(values: np.ndarray) -> tuple[float, float]:
    """One whole range beyond either end."""
    return values.min() - np.ptp(values), values.max() + np.ptp(values)


def _cuts_around(distinct: np.ndarray, low: float, high: float) -> list[float]:
    first, after = np.searchsorted(distinct, low), np.searchsorted(distinct, high, "right")
    return [roundest(distinct[at - 1], distinct[at]) for at in (first, after) if 0 < at < len(distinct)]


def category_axis(levels: int, with_rare: int = 0) -> Axis:
    """The levels come commonest first."""
    coarse = np.arange(levels).clip(max=_MOST_COARSE_LEVELS)
    return Axis(levels + 1, None, np.append(coarse, coarse[-1] + 1), with_rare)


def matching(codes: np.ndarray, rule: Rule) -> np.ndarray:
    rows = np.ones(len(codes), dtype=bool)
    for column, bins in rule:
        flags = np.zeros(max(bins, default=0) + 2, dtype=bool)
        flags[list(bins)] = True
        rows &= flags.take(codes[:, column], mode="clip")
    return rows


def term_of(column: int, flags: np.ndarray) -> Term:
    return Term(int(column), tuple(np.flatnonzero(flags).tolist()))


def columns_of(rule: Rule) -> list[int]:
    return list(dict.fromkeys(term.column for term in rule))


def jaccard(a: np.ndarray, b: np.ndarray) -> float:
    return float((a & b).sum() / max((a | b).sum(), 1))
