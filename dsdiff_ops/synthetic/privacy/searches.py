"""Attacks that search the release for each person: membership, singling out, linkage and inference."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import pandas as pd

from dsdiff_ops.synthetic.nearness import NEAR
from dsdiff_ops.synthetic.privacy.attack import Attack, Pairs, Route
from dsdiff_ops.synthetic.privacy.neighbours import Matches, best_agreeing, nearest
from dsdiff_ops.synthetic.privacy.payloads import (
    Exposure,
    Gaps,
    Inference,
    Linkage,
    NearCopies,
    Nearer,
    PartialCopies,
    SinglingOut,
)
from dsdiff_ops.synthetic.privacy.population import Population, combined, numbered, rarity_of
from dsdiff_ops.synthetic.privacy.risk import CONTROL, MEMBER, RELEASE, People, Trial, score_trials

_PAIRS, _GUESSING_PAIRS = 600_000_000, 100_000_000  # of rows, in one search
_MOST_GUESSED_ROWS = 10_000  # of the members, and of the holdout
_MOST_ROWS_OF_GROUPS, _FEWEST_ROWS_OF_ONE = 40_000, 10
_MOST_STAND_INS = 20_000
_SMALLER_GROUPS, _LARGEST_GROUP = 1.5, 0.5
_BATCHES = 5
_SHARING_ALPHA = 3  # so many of these attacks make up one family of tests
_PREDICATES = 30
_CLOSE_GUESS = 0.1  # in standard deviations

Finder = Callable[[np.ndarray, Sequence[np.ndarray]], list[Matches]]


@dataclass(frozen=True)
class Searches:
    population: Population
    searched: int | None

    @property
    def _seed(self) -> int:
        return self.population.context.seed

    def _rows_of(self, people: np.ndarray, most: int) -> np.ndarray:
        """Some of each person's rows, so that a few long histories do not take all the time."""
        person = self.population.person
        rows = np.random.default_rng(self._seed).permutation(np.flatnonzero(people[person]))
        each = max(most // max(people.sum(), 1), _FEWEST_ROWS_OF_ONE)
        return np.sort(rows[pd.Series(rows).groupby(person[rows]).cumcount() < each])

    def _some(self, side: int, count: int) -> np.ndarray:
        own = np.random.default_rng(self._seed).permutation(np.flatnonzero(self.population.people.of(side)))
        return np.bincount(own[: max(count, 0)], minlength=len(self.population.people.side)) > 0

    @cached_property
    def _queries(self) -> np.ndarray:
        """Every real person, and synthetic ones where the holdout is too small to be the only control."""
        members, controls = map(self.population.people.of, (MEMBER, CONTROL))
        sizes = np.bincount(self.population.person, minlength=len(members))
        real, made = (np.median(sizes[own & (sizes > 0)]) for own in (members, self.population.people.of(RELEASE)))
        # A stand-in with few rows has few chances to match, and one with most of them has few rows to match.
        is_alike = (
            made > real / _SMALLER_GROUPS
            and sizes[self.population.people.of(RELEASE)].max()
            < _LARGEST_GROUP * (self.population.side == RELEASE).sum()
        )
        stand_ins = self._some(RELEASE, (min(4 * members.sum(), _MOST_STAND_INS) - 2 * controls.sum()) * is_alike)
        return self._rows_of(members | controls | stand_ins, _MOST_ROWS_OF_GROUPS)

    @cached_property
    def _guessed(self) -> np.ndarray:
        people = self._some(MEMBER, _MOST_GUESSED_ROWS) | self._some(CONTROL, _MOST_GUESSED_ROWS)
        return self._rows_of(people, _MOST_GUESSED_ROWS)

    def _scored(self, rows: np.ndarray, score: np.ndarray) -> list[np.ndarray]:
        """Per person: the mean of their rows, which shows a copied history, and the highest, which shows one row."""
        grouped = pd.Series(score, dtype=float).groupby(self.population.person[rows])
        ways = ["mean", "max"] if self.population.is_grouped else ["max"]
        return [grouped.agg(way).reindex(range(len(self.population.people.side))).to_numpy() for way in ways]

    def _positions(self, real: np.ndarray, synthetic: np.ndarray) -> Pairs:
        return self.population.position[real], self.population.position[synthetic]

    def _against_real_rows(self, find: Finder) -> tuple[np.ndarray, Callable[[Trial], Pairs]]:
        """How much better a row's match in the release is than its match among the other members.

        That makes unusual people count most, as nobody else comes near them.
        """
        population, side, queries = self.population, self.population.side, self._queries
        released, real = find(queries, [side == RELEASE, side == MEMBER])
        gain = np.nan_to_num(released.strength - real.strength.clip(-1e9), neginf=-1e9)
        if not population.has_holdout:  # a release without repeats would be a poor control for exact matches
            gain[(population.codes[queries] == population.codes[released.row]).all(axis=1)] = np.nan
        usual = np.full(len(side), np.inf)
        usual[queries] = real.strength
        from_the_release = cache(lambda: find(np.flatnonzero(side == RELEASE), [side == MEMBER])[0])

        def pairs(trial: Trial) -> Pairs:
            exposed, back = (trial.picked & trial.members)[population.person], from_the_release()
            best, others = exposed[queries] & (gain > trial.cut), exposed[back.row] & (back.row >= 0)
            others &= back.strength - usual[back.row] > trial.cut
            real_rows, rows = (
                [queries[best], back.row[others]],
                [released.row[best], np.flatnonzero(side == RELEASE)[others]],
            )
            return self._positions(np.concatenate(real_rows), np.concatenate(rows))

        return gain, pairs

    def _attack(
        self,
        kind: type[Exposure],
        rows: np.ndarray,
        score: np.ndarray,
        pairs: Callable[[Trial], Pairs],
        cuts: Sequence[float] | None = None,
    ) -> Attack:
        scores = self._scored(rows, score)

        def trials(people: People) -> list[Trial]:
            return [trial for one in scores for trial in score_trials(people, one, cuts)]

        return Attack(kind, [Route(trials, pairs)], peers=_SHARING_ALPHA, searched=self.searched)

    def by_distance(self) -> tuple[Attack, Attack, Attack]:
        """Near copies; members who are merely nearer than others; and members who are avoided."""
        population, queries = self.population, self._queries
        points = population.points[0]
        gain, pairs = self._against_real_rows(
            lambda rows, targets: nearest(points, population.person, rows, targets, _PAIRS, self._seed)
        )
        near = self._attack(NearCopies, queries, gain, pairs, [-np.log(ratio) for ratio in NEAR])
        return near, self._attack(Nearer, queries, gain, pairs), self._gaps(self._scored(queries, gain)[0])

    def _gaps(self, score: np.ndarray) -> Attack:
        """Rejecting rows near the members leaves gaps, so whoever is matched was not among them."""

        def trials(people: People) -> list[Trial]:
            swapped = replace(people, side=np.array([CONTROL, MEMBER, RELEASE])[people.side])
            own = score_trials(swapped, np.where(people.side == RELEASE, np.nan, score))
            return [one for one in own if one.stratum == 1]

        nowhere = np.zeros(0, dtype=int)
        return Attack(Gaps, [Route(trials, lambda trial: (nowhere, nowhere))], peers=_SHARING_ALPHA)

    def by_rare_values(self) -> Attack:
        population, rarity = self.population, rarity_of(self.population.codes)
        gain, pairs = self._against_real_rows(
            lambda rows, targets: best_agreeing(population.codes, rarity, population.person, rows, targets, self._seed)
        )
        return self._attack(PartialCopies, self._queries, gain, pairs)

    def singling_out(self) -> Attack:
        """Conditions on a few columns, read off a synthetic row, that one real person alone meets."""
        population, random, rows = self.population, np.random.default_rng(self._seed), self._queries
        entropy, count = rarity_of(population.coarse).mean(axis=0), np.zeros(len(rows))
        partner = np.full(len(rows), -1)
        for _ in range(_PREDICATES):
            order = random.permutation(len(entropy))
            enough = np.searchsorted(np.cumsum(entropy[order]), np.log(len(population.person)) + 2) + 1
            holdings = population.holdings(combined(population.coarse[:, order[: max(enough, 2)]]))
            singled, source = (holdings.is_own & holdings.is_released)[rows], np.full(len(population.person), -1)
            source[holdings.value[population.side == RELEASE]] = np.flatnonzero(population.side == RELEASE)
            count, partner = count + singled, np.where(singled, source[holdings.value[rows]], partner)
        count[population.side[rows] == RELEASE] = np.nan
        return self._attack(SinglingOut, rows, count, self._pairs(rows, partner, count))

    def _pairs(self, rows: np.ndarray, partner: np.ndarray, score: np.ndarray) -> Callable[[Trial], Pairs]:
        def pairs(trial: Trial) -> Pairs:
            found = (trial.picked & trial.members)[self.population.person[rows]] & (score > trial.cut) & (partner >= 0)
            return self._positions(rows[found], partner[found])

        return pairs

    def _nearest_by(self, names: Sequence[str]) -> np.ndarray:
        (points, owners), population = self.population.points, self.population
        known, release = np.ascontiguousarray(points[:, np.isin(owners, names)]), [population.side == RELEASE]
        return nearest(known, population.person, self._guessed, release, _GUESSING_PAIRS, self._seed)[0].row

    def _succeeding(self, kind: type[Exposure], partner: np.ndarray, succeeds: np.ndarray) -> Attack:
        rows, cuts = self._guessed, None if self.population.is_grouped else [0.0]
        return self._attack(kind, rows, succeeds, self._pairs(rows, partner, succeeds), cuts)

    @cached_property
    def _shuffled_names(self) -> list[str]:
        return np.random.default_rng(self._seed).permutation(sorted({*self.population.points[1]})).tolist()

    def linkage(self) -> Attack:
        """Two outsiders know half of a person's columns each, and both find the same synthetic person."""
        first, second = (self._nearest_by(self._shuffled_names[half::2]) for half in (0, 1))
        person = self.population.person
        return self._succeeding(Linkage, first, (first >= 0) & (person[first] == person[second]))

    def inference(self, sensitive: list[str]) -> Iterator[Attack]:
        """Each is read off the synthetic row nearest in the others. To save time, most are hidden with a few more."""
        names = self._shuffled_names
        others = [name for name in names if name not in sensitive]
        batches = [[name] for name in sensitive] + [others[at::_BATCHES] for at in range(min(_BATCHES, len(others)))]
        for hidden in batches:
            partner = self._nearest_by([name for name in names if name not in hidden])
            for name in hidden:
                attack = self._succeeding(Inference, partner, self._is_right(name, partner))
                yield replace(attack, columns=[name], peers=_SHARING_ALPHA * len(names))

    def _is_right(self, name: str, partner: np.ndarray) -> np.ndarray:
        cells = [table.take([name], rows)[name] for table, rows in self.population.windows()]
        if not self.population.context.schema.is_number(name):
            return (codes := numbered(*cells))[self._guessed] == codes[partner]
        values, spread = np.concatenate(cells), cells[0][np.isfinite(cells[0])].std()
        return np.isclose(
            values[self._guessed], values[partner], 0, _CLOSE_GUESS * np.nan_to_num(spread), equal_nan=True
        )
