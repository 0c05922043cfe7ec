"""Groups of examples that no rule on columns defines, such as clusters: what they tell, and which to say."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import xlogy

from dsdiff_ops.model import Payload
from dsdiff_ops.stats.subgroups.bins import SAME_ROWS

_CLEAR = 9.0  # a squared z
_LEFT_OVER = 0.3  # set by hand; see benchmarks.text and benchmarks.media


@dataclass(frozen=True)
class Group:
    """Its arrays have one entry per row of the confirmer."""

    kind: str
    inside: np.ndarray
    known: np.ndarray  # the rows that were looked at
    p_value: float
    score: np.ndarray | None = None  # higher for a better example
    payload: Payload = field(default_factory=Payload)
    weight: float = 1.0  # how well it reads: among accounts of one cause, the most weight times information is said
    literal: bool = False  # a fact of its own, such as a quoted sentence, even where a broad change goes with it

    def counts(self, current: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.bincount(current, self.inside & self.known, 2), np.bincount(current, self.known, 2)

    def shares(self, current: np.ndarray) -> np.ndarray:
        inside, known = self.counts(current)
        return inside / np.maximum(known, 1)

    def rose(self, current: np.ndarray) -> bool:
        before, after = self.shares(current)
        return bool(after > before)


def information(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The Jensen-Shannon divergence between two shares: what membership tells of the side, in nats per row."""

    def entropy(share: np.ndarray) -> np.ndarray:
        return -xlogy(share, share) - xlogy(1 - share, 1 - share)

    return entropy((before + after) / 2) - (entropy(before) + entropy(after)) / 2


def gain(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Half the G statistic of each group, positive where it rose. `counts` has a row per side."""

    def fit(count: np.ndarray, total: float) -> np.ndarray:
        share = np.clip(count / max(total, 1e-9), 0, 1)
        return xlogy(count, share) + xlogy(np.maximum(total - count, 0), np.maximum(1 - share, 1e-300))

    size = fit(counts[0], totals[0]) + fit(counts[1], totals[1]) - fit(counts[0] + counts[1], totals.sum())
    return np.maximum(size, 0) * np.sign(counts[1] * totals[0] - counts[0] * totals[1])


def stratified_z(event: np.ndarray, current: np.ndarray, strata: np.ndarray) -> float:
    """Cochran, Mantel and Haenszel's z for an event being commoner on the current side, within the strata."""
    from statsmodels.stats.contingency_tables import StratifiedTable

    counts = np.bincount(4 * strata + 2 * current + event, minlength=4 * strata.max() + 4).reshape(-1, 2, 2)
    if not len(counts := counts[counts.sum(axis=1).all(axis=1) & counts.sum(axis=2).all(axis=1)]):
        return 0.0
    with np.errstate(divide="ignore"):
        table = StratifiedTable(counts.T.astype(float))
        return float(np.sign(table.oddsratio_pooled - 1) * np.sqrt(table.test_null_odds().statistic))


def overlap(a: Group, b: Group) -> tuple[float, float]:
    """The rows that both hold, as a part of each."""
    known = a.known & b.known
    both = np.sum(a.inside & b.inside & known)
    return both / max(np.sum(a.inside & known), 1), both / max(np.sum(b.inside & known), 1)


def said_once(groups: list[Group], current: np.ndarray, settled: int = 0) -> dict[int, list[int]]:
    """The places of the groups to say, best first, each with those of the groups that it accounts for.

    The first `settled` groups are known to be different causes from one another.
    """

    def merit(group: Group) -> float:
        return float(information(*group.shares(current))) * group.weight * (1 if group.rose(current) else 0.8)

    said: dict[int, list[int]] = {}
    for place in sorted(range(len(groups)), key=lambda place: -merit(groups[place])):
        group = groups[place]
        rivals = [other for other in said if place >= settled or other >= settled]
        alike = [other for other in rivals if groups[other].rose(current) == group.rose(current)]
        owner = next((other for other in alike if _same_rows(group, groups[other])), None)
        if owner is None and not group.literal and _accounted_for(group, [groups[at] for at in rivals], current):
            owner = min(rivals, key=lambda other: _left_over(group, [groups[other]], current))
        if owner is None:
            said[place] = []
        else:
            said[owner].append(place)
    return said


def _same_rows(group: Group, other: Group) -> bool:
    parts = overlap(group, other)
    if group.literal:
        return other.literal and other.kind == group.kind and min(parts) > SAME_ROWS
    return (max if group.score is not None and other.score is not None else min)(parts) > SAME_ROWS


def _accounted_for(group: Group, others: list[Group], current: np.ndarray) -> bool:
    """A group that was seen on few rows cannot speak for one that is too rare to show there."""
    covering = [other for other in others if other.known[group.known].mean() > 0.9]
    return any(some and _left_over(group, some, current) < _LEFT_OVER for some in (covering, others))


def _left_over(group: Group, others: list[Group], current: np.ndarray) -> float:
    """The part of a group's evidence that remains among rows which are alike in the other groups."""
    rows = np.logical_and.reduce([one.known for one in (group, *others)])
    if not rows.any():
        return 1.0
    strata = np.unique(np.column_stack([other.inside[rows] for other in others]), axis=0, return_inverse=True)[
        1
    ].ravel()
    before, after = (stratified_z(group.inside[rows], current[rows], cells) for cells in (0 * strata, strata))
    if before**2 < _CLEAR:
        return 1.0
    return 0.0 if after * before <= 0 or after**2 < _CLEAR else after**2 / before**2
