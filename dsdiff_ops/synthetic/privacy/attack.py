"""An attack: the ways in which it picks people, and the synthetic rows that give them away."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from dsdiff_ops.synthetic.privacy.payloads import Exposure
from dsdiff_ops.synthetic.privacy.population import Population
from dsdiff_ops.synthetic.privacy.risk import People, Trial
from dsdiff_ops.synthetic.privacy.twins import Holdings

Pairs = tuple[np.ndarray, np.ndarray]  # input positions of real rows, and of the synthetic rows that match them
_HARDLY_BY_CHANCE, _LARGELY = 0.25, 0.3


@dataclass(frozen=True)
class Route:
    trials: Callable[[People], list[Trial]]
    pairs: Callable[[Trial], Pairs]


@dataclass(frozen=True)
class Attack:
    kind: type[Exposure]
    routes: Sequence[Route]
    columns: list[str] = field(default_factory=list)
    peers: float = 1  # attacks that share its part of alpha, one for each column
    searched: int | None = None  # the synthetic rows that it looked at, where that is not all
    matched: np.ndarray | bool = False  # the people whom a waiver of it covers, besides those that it picks


def matching_pairs(population: Population, holdings: Holdings) -> Callable[[Trial], Pairs]:
    def pairs(trial: Trial) -> Pairs:
        """A value that many share tells of nobody, unless the holdout shows that even those were copied."""
        exposed, among = trial.members & trial.picked, holdings.is_own | (not population.is_grouped)
        if not population.is_grouped and trial.stratum == 1 and trial.chance < _HARDLY_BY_CHANCE * trial.excess:
            exposed, among = trial.members, holdings.is_rare | trial.picked[holdings.person]
        real, synthetic = holdings.pairs(exposed, among)
        if population.is_grouped:  # of a history that is largely copied, the common rows were copied too
            copied = np.bincount(population.person[synthetic], minlength=len(exposed))
            is_copy = copied > _LARGELY * np.bincount(population.person, minlength=len(exposed))
            more = np.array(holdings.pairs(exposed, True))
            real, synthetic = np.hstack([[real, synthetic], more[:, is_copy[population.person[more[1]]]]])
        return population.position[real], population.position[synthetic]

    return pairs


def matching(population: Population, holdings: Holdings, with_shared: bool = True) -> Route:
    def trials(people: People) -> list[Trial]:
        """A generator that knows only the real values matches a holdout less than fresh rows would."""
        own, held = holdings.trials(people), holdings.holdout_trials(people, with_shared)
        usual = {one.stratum: 0.0 if population.is_grouped or with_shared else one.chance for one in own}
        return own + [one.with_chance(usual[one.stratum]) for one in held]

    return Route(trials, matching_pairs(population, holdings))
