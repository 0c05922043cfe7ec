"""Segments in which something went wrong, from each row's evidence that it did."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from dsdiff_ops.engines.performance.study import Pair
from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.forecasts import high_quantile
from dsdiff_ops.stats.subgroups.bins import Rule, matching
from dsdiff_ops.stats.subgroups.discovery import PENALTY, confirm_score
from dsdiff_ops.stats.subgroups.objectives import Evidence
from dsdiff_ops.stats.subgroups.sample import Limits
from dsdiff_ops.stats.subgroups.search import Search

_MOST = 3
_STRONGEST = 4.0  # nats, so that no few rows make a segment
_LEVELS = (0.3, 0.5, 0.7, 0.85, 0.95, 0.99)
_FEWEST_ROWS = 10
_FEWEST_TO_COMPARE = 30  # reference rows in a segment; with fewer, all of the reference stands in
_TRIED = 4
_WIDEST = 0.6
_SEARCHED_WINDOWS = 20
_ABOVE_THE_WINDOWS = 2.5
_WEAKEST = 0.04  # nats per row of the window: about one row in a hundred that is plainly wrong


@dataclass(frozen=True)
class Hotspot:
    rule: Rule  # empty for all rows
    inside: np.ndarray  # of both sides
    p_value: float


def evidence_from(odds: np.ndarray) -> np.ndarray:
    """`odds` are of a row's being broken. Half of a segment's rows may be, so a sound one costs it little."""
    return np.log(0.5 + 0.5 * odds).clip(max=_STRONGEST)


def evidence_of_size(errors: np.ndarray, usual: np.ndarray | float, broken: np.ndarray | float) -> np.ndarray:
    """Under Laplace's law, with these mean sizes."""
    return evidence_from(usual / broken * np.exp(np.minimum(errors / usual - errors / broken, 50)))


def _rise(evidence: np.ndarray, current: np.ndarray, rows: np.ndarray, counted: np.ndarray) -> tuple[float, float]:
    """Of its mean in these rows, and the error of that."""
    after, before = evidence[rows & current], evidence[rows & ~current]
    before = before if len(before) >= _FEWEST_TO_COMPARE else evidence[counted & ~current]
    if len(after) < _FEWEST_ROWS or not len(before):
        return 0.0, np.inf
    return float(after.mean() - before.mean()), float(np.sqrt(after.var() / len(after) + before.var() / len(before)))


def hotspots(
    pair: Pair, evidence: np.ndarray, counted: np.ndarray, alpha: float, is_exact: bool = False
) -> Iterator[Hotspot]:
    """Each pays for the whole search, and in a series must stand out from the reference's windows too.

    Evidence that `is_exact` has no noise of labels in it, and need not also stand out from those windows' same rows.
    """
    current, ordinary = pair.current, cache(partial(_ordinary_strength, pair, evidence, counted))
    counted = counted.copy()

    def confirmed(rule: Rule) -> Hotspot | None:
        confirmer = Confirmer(
            replace(pair.sample, weights=counted * 1.0),
            Limits(alpha),
            window=None if rule and is_exact else pair.window,
        )
        inside = matching(pair.sample.codes, rule)
        among = inside if (inside & counted & ~current).sum() >= _FEWEST_TO_COMPARE else inside | ~current
        if _rise(evidence, current, inside & counted, counted)[0] <= 0:
            return None
        p_value = confirm_score(confirmer, evidence, rule, _LEVELS, among)
        strength = evidence[inside & current & counted].sum() / (current & counted).sum()
        return Hotspot(rule, inside, p_value) if p_value and (not rule or strength > ordinary()) else None

    for turn in range(_MOST):
        sample, best = replace(pair.sample, weights=counted * 1.0), None
        search = Search(sample, current, Evidence.of(sample, evidence), 3, PENALTY)
        if sample.columns and not search.is_hopeless():
            best = next(filter(None, map(confirmed, search.candidates()[:_TRIED])), None)
        if not turn and (best is None or _is_everywhere(best, evidence, current, counted)):
            yield from filter(None, [confirmed(()) or best])
            return
        if best is None or not best.rule:
            return
        yield best
        counted &= ~best.inside


def _ordinary_strength(pair: Pair, evidence: np.ndarray, counted: np.ndarray) -> float:
    """Where rows err together, as in a day of smog, every window has a worst segment. This is the bar that they set."""
    if pair.window is None:
        return -np.inf
    sample, strengths = replace(pair.sample, weights=counted * 1.0), []
    objective = Evidence.of(replace(sample, current=np.ones_like(counted)), evidence)
    for window in np.unique(pair.window[~pair.current])[-_SEARCHED_WINDOWS:]:
        search, rows = Search(sample, own := pair.window == window, objective, 3, PENALTY), (own & counted).sum()
        if rows >= _FEWEST_TO_COMPARE:
            rules = [] if search.is_hopeless() else search.best_rules()[:1]
            strengths.append(max([0, *map(search.score, rules)]) / rows)
    usual = float(high_quantile(np.array(strengths))) if len(strengths) > 2 else 0.0
    return max(_ABOVE_THE_WINDOWS * usual, _WEAKEST * any(strengths))


def _is_everywhere(best: Hotspot, evidence: np.ndarray, current: np.ndarray, counted: np.ndarray) -> bool:
    (within, _), (outside, error) = (
        _rise(evidence, current, rows & counted, counted) for rows in (best.inside, ~best.inside)
    )
    return bool(best.inside[current & counted].mean() > _WIDEST or (outside > 3 * error and outside > 0.15 * within))
