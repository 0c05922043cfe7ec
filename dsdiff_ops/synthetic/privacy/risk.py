"""From the people whom an attack picks, to a risk: the excess over those picked among people who were never seen.

The excess is (members - controls) / (1 - controls), as in Giomi et al. (2023), "A Unified Framework for Quantifying
Privacy Risk in Synthetic Data".
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.stats import hypergeom, norm

from dsdiff_ops.synthetic.limits import Measured, most_by_chance

MEMBER, CONTROL, RELEASE = range(3)
STRATA = (1.0, 0.1)  # everyone, and the most unusual tenth
_FALSE_PICKS = (0.0, 0.002, 0.01, 0.05, 0.2, 0.5)
_SURE = 0.01  # only so far into the tail do synthetic people stand in for a holdout
_COST_OF_A_FALSE_PICK = 3
MOST_CONTROLS = 10**7  # with so many, their share has no error that matters
_CLEAR, _MARGIN, _MOST_TIMES = 0.002, 1.5, 4


@dataclass(frozen=True)
class People:
    side: np.ndarray
    unusual: np.ndarray  # the share of real people who are more unusual
    counted: np.ndarray

    def without(self, excused: np.ndarray) -> Self:
        return replace(self, counted=self.counted & ~excused)

    def of(self, side: int, stratum: float = 1.0) -> np.ndarray:
        return self.counted & (self.side == side) & (self.unusual <= stratum)


@dataclass(frozen=True)
class Trial:
    """One way to pick people. Those of any side are marked, and the members are counted."""

    picked: np.ndarray
    members: np.ndarray
    control_picks: float
    controls: float
    chance: float  # the share that would be picked if the generator had never seen them
    stratum: float = 1.0
    cut: float = 0.0  # of the score

    def with_chance(self, least: float) -> Self:
        """Where other evidence shows that chance gives more than its controls did."""
        picks = max(self.control_picks, round(least * self.controls))
        return replace(self, chance=least, control_picks=picks) if least > self.chance else self

    @property
    def picks(self) -> int:
        return int((self.picked & self.members).sum())

    @property
    def among(self) -> int:
        return max(int(self.members.sum()), 1)

    @property
    def excess(self) -> float:
        return (self.picks / self.among - self.chance) / max(1 - self.chance, 1e-9) * (self.chance < 1)


@dataclass(frozen=True)
class Allowance:
    tolerance: float
    ratio: float  # members may be picked so many times as often as controls
    advantage: float  # but by no more than this
    level: float


@dataclass(frozen=True)
class Risk:
    trial: Trial
    measured: Measured
    is_significant: bool
    place: int  # among the trials


def at_least(count: float) -> float:
    """What a count surely stands for. One pick in a small holdout would else excuse a large leak."""
    return float(count - np.sqrt(count))


def score_trials(people: People, score: np.ndarray, cuts: Sequence[float] | None = None) -> list[Trial]:
    """Those who score above a cut are picked. By default the cuts are where some share of the controls would be.

    People without a score are left out. Where synthetic people have one, against the rest of the release, they top
    up the holdout. They resemble one another in pairs, and so count half.
    """
    trials = []
    for stratum in STRATA:
        members, held, stand_ins = (people.of(side, stratum) & ~np.isnan(score) for side in range(3))
        for controls, weight in ((held, 1.0), (held | stand_ins, 0.5)):
            ranked = np.sort(np.append(score[controls], -np.inf))[::-1]
            shares = [share for share in _FALSE_PICKS if weight == 1 or share <= _SURE]
            for cut in cuts or [ranked[int(share * controls.sum())] for share in shares]:
                picked, weights = score > cut, held + weight * (controls & ~held)
                picks, size = float(weights @ picked), float(weights.sum())
                chance = max(picks / size, at_least(picked[held].sum()) / max(held.sum(), 1)) if size else 1.0
                is_new = weight == 1 or stand_ins.any()
                trials.append(Trial(picked, members, picks, size * is_new, chance, stratum, cut))
    return trials


def judge(trials: Sequence[Trial], allowed: Allowance, unfair: Sequence[float] = ()) -> Risk | None:
    """The trial that exposes most people, or else the one nearest to its limit. None if none had a control.

    `unfair` is each trial's excess for a release of fresh real rows.
    """
    usable = [at for at, one in enumerate(trials) if one.controls >= 1 and one.members.any()]
    if not usable:
        return None
    extra, trials = np.array([unfair[at] if unfair else 0.0 for at in usable]), [trials[at] for at in usable]
    picks, among, chance = (np.array([getattr(one, key) for one in trials]) for key in ("picks", "among", "chance"))
    controls = np.array([min(round(one.controls), MOST_CONTROLS) for one in trials])
    control_picks = np.ceil(controls * [one.control_picks / one.controls for one in trials] - 1e-6).astype(int)
    control_picks = control_picks.clip(max=controls)
    tests = len({*zip(picks, among, control_picks, controls, strict=True)})
    p_values = (tests * hypergeom.sf(picks - 1, among + controls, picks + control_picks, among)).clip(0, 1)
    tolerance = (allowed.tolerance + extra).clip(0, 1)
    # A few people make up a stratum's tolerated share by the luck of the draw.
    tolerance = tolerance + 2 * np.sqrt(tolerance * (1 - tolerance) / among) * [one.stratum < 1 for one in trials]
    tolerance = tolerance + np.minimum((allowed.ratio - 1) * chance / (1 - chance).clip(1e-9), allowed.advantage)
    values = np.array([one.excess for one in trials])
    significant = (p_values <= allowed.level) & (values > extra)
    clear = picks - _COST_OF_A_FALSE_PICK * chance * among
    # Where nothing is found, the figures of all people say more than those of a few.
    nearness = np.where([one.stratum == 1 for one in trials], -p_values - 1e-3 * chance - 1e-3 / controls, -np.inf)
    fails = significant & (values > tolerance)
    at = int(np.lexsort([-chance, np.where(significant, clear, nearness), significant, fails])[-1])
    reach = most_by_chance(among[at], control_picks[at], controls[at], allowed.level / tests) + 0.5
    limit = min(max((reach / among[at] - chance[at]) / max(1 - chance[at], 1e-9), tolerance[at]), 1)
    interval = _interval(trials[at], norm.isf(0.025 / tests))
    measured = Measured(
        max(float(values[at]), 0.0), float(limit), abs(float(chance[at])), float(p_values[at]), interval
    )
    return Risk(trials[at], measured, bool(significant[at]), usable[at])


def unfairness(trials: Sequence[Trial], times: float) -> list[float]:
    """What to allow each trial, from its excess where no leak can be. The true release is `times` as large."""

    def is_clear(one: Trial) -> bool:
        controls, picks = round(one.controls), round(one.control_picks)
        is_testable = 0 < controls <= MOST_CONTROLS and one.excess > 0
        return is_testable and hypergeom.sf(one.picks - 1, one.among + controls, one.picks + picks, one.among) < _CLEAR

    if not any(map(is_clear, trials)):
        return [0.0] * len(trials)
    return [_MARGIN * np.clip(times, 1, _MOST_TIMES) * _interval(one, 1)[1] if one.controls else 0.0 for one in trials]


def _interval(trial: Trial, z: float) -> tuple[float, float]:
    """Newcombe's for the difference of the two shares, scaled as the excess is."""

    def margins(share: float, size: float) -> tuple[float, float]:
        centre, spread = share + z**2 / (2 * size), z * np.sqrt(share * (1 - share) / size + (z / size / 2) ** 2)
        return share - (centre - spread) / (1 + z**2 / size), (centre + spread) / (1 + z**2 / size) - share

    (below, above), (less, more) = (
        margins(trial.picks / trial.among, trial.among),
        margins(trial.chance, trial.controls),
    )
    ends = trial.excess + np.array([-np.hypot(below, more), np.hypot(above, less)]) / max(1 - trial.chance, 1e-9)
    return float(ends[0].clip(0, 1)), float(ends[1].clip(0, 1))
