"""Judge every attack for the record, and say each leak once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from dsdiff_ops.model import EXAMPLE_ROWS, Finding
from dsdiff_ops.synthetic.ledger import Ledger
from dsdiff_ops.synthetic.privacy.attack import Attack, Pairs, Route
from dsdiff_ops.synthetic.privacy.payloads import (
    CopiedTexts,
    Copies,
    Gaps,
    Identifiers,
    NearCopies,
    PartialCopies,
    ReusedValues,
)
from dsdiff_ops.synthetic.privacy.population import Population
from dsdiff_ops.synthetic.privacy.risk import MEMBER, RELEASE, STRATA, Allowance, People, Risk, judge, unfairness
from dsdiff_ops.synthetic.rules import GateRules, Tolerances

# These have causes of their own. The other attacks all see the same thing: rows that lean on one real person.
_OF_A_COLUMN = (CopiedTexts, Identifiers, ReusedValues)
# A leak is said by its first attack, unless the next exposes so many times more people.
_GIVES_WAY = {Copies: (NearCopies, 1.2), NearCopies: (PartialCopies, 2.0)}
_UNLIKE = (
    "Leaks no larger than the holdout's own difference from the real rows, which the attacks had to allow for. A "
    "random split of the people is the better control."
)


@dataclass(frozen=True)
class Leak:
    attack: Attack
    route: Route
    risk: Risk

    @property
    def exposed(self) -> float:
        """How many people, less those of chance."""
        return self.risk.trial.picks - self.risk.trial.chance * self.risk.trial.among

    @cached_property
    def pairs(self) -> Pairs:
        return self.route.pairs(self.risk.trial)


@dataclass
class Assessment:
    population: Population
    replayed: Callable[[], tuple[Sequence[Attack], People]]  # the same attacks, on a release of fresh real rows
    ledger: Ledger
    private_rows: set[int] = field(default_factory=set)

    @property
    def _rules(self) -> GateRules:
        return self.population.context.rules

    def _judged(self, attack: Attack, people: People) -> Leak | None:
        rules, trials = self._rules, [route.trials(people) for route in attack.routes]
        routes = [route for route, own in zip(attack.routes, trials, strict=True) for _ in own]
        tolerance = max(getattr(rules.tolerances, key) for key in (attack.kind.kind, attack.kind.limit_name) if key)
        allowed = Allowance(tolerance, attack.kind.ratio, rules.tolerances.advantage, rules.level / attack.peers)
        risk = judge(flat := [trial for own in trials for trial in own], allowed)
        if risk and risk.measured.fails and self.population.has_holdout and any(unfair := self._unfair(attack, trials)):
            risk = judge(flat, allowed, unfair)
            self.ledger.not_checked += [_UNLIKE] * (_UNLIKE not in self.ledger.not_checked)
        return Leak(attack, routes[risk.place], risk) if risk else None

    def _unfair(self, attack: Attack, trials: Sequence[Sequence[object]]) -> list[float]:
        found = [[0.0] * len(own) for own in trials]
        attacks, people = self.replayed()
        times = self.population.people.of(RELEASE).sum() / max(people.of(RELEASE).sum(), 1)
        for again in attacks:
            if (again.kind, again.columns) == (attack.kind, attack.columns):
                for at, route in enumerate(again.routes):
                    own = unfairness(route.trials(people), times)
                    found[at] = own if len(own) == len(found[at]) else found[at]
        return [excess for own in found for excess in own]

    def findings(self, attacks: Sequence[Attack]) -> list[Finding]:
        """People whose exposure the user has waived are not counted against the release a second time."""
        everyone, warned = self.population.people, self._rules.warn
        excused, failing, warnings = np.zeros(len(everyone.side), dtype=bool), list[Leak](), list[Leak]()
        for attack in attacks:
            if (leak := self._judged(attack, everyone)) is None:
                continue
            rest = (
                self._judged(attack, everyone.without(excused)) if excused.any() and leak.risk.is_significant else leak
            )
            fails = bool(rest and rest.risk.measured.fails)
            is_warned = fails and attack.kind.kind in warned
            waived = leak.risk.measured.fails and (is_warned or not fails)
            self.ledger.enter(attack.kind, leak.risk.measured, *attack.columns, waived=waived)
            if rest is None or not rest.risk.is_significant:
                continue
            self._hide(rest)
            (warnings if is_warned else failing).extend([rest] * fails)
            is_raised = self._rules.tolerances.memorised > Tolerances().memorised
            if attack.kind in (Copies, NearCopies) and (is_warned or (is_raised and not fails)):
                excused |= self._people_in(rest) | attack.matched
        return [finding for leaks in (failing, warnings) for finding in self._said_once(leaks)]

    def _hide(self, leak: Leak) -> None:
        if leak.attack.kind is not Gaps and (leak.risk.measured.fails or leak.attack.kind.kind != "inference"):
            self.private_rows.update(leak.pairs[1].tolist())

    def _people_in(self, leak: Leak) -> np.ndarray:
        """With the controls whom the same rule picks, so that the rest stay comparable."""
        population, picked = self.population, leak.risk.trial.picked.copy()
        picked[population.person[population.origin == MEMBER][leak.pairs[0]]] = True
        return picked

    def _said_once(self, leaks: list[Leak]) -> list[Finding]:
        of_rows = [one for one in leaks if one.attack.kind not in _OF_A_COLUMN]
        lead, people, said = next(iter(of_rows), None), self.population.people, list[Finding]()
        if lead and lead.attack.kind in _GIVES_WAY:
            (rival, times), others_left = _GIVES_WAY[lead.attack.kind], people.without(self._people_in(lead))
            rivals = (one for one in of_rows if one.attack.kind is rival and one.exposed > times * lead.exposed)
            lead = next((one for one in rivals if _stands(self._judged(one.attack, others_left), 0)), lead)
        elif lead and lead.attack.kind is not PartialCopies and any(one.attack.kind is ReusedValues for one in leaks):
            lead = None  # a value of one's own also brings a row nearer
        if lead:
            others = (one.attack.kind.succeeds for one in of_rows if one.exposed > 1.2 * lead.exposed)
            also = [one for one in dict.fromkeys(others) if one and one != lead.attack.kind.succeeds]
            said.append(self._finding([one for one in of_rows if one.attack.kind is lead.attack.kind], also))
            people = people.without(self._people_in(lead))
        for kind in _OF_A_COLUMN:
            own = [one for one in leaks if one.attack.kind is kind]
            rest = [self._judged(one.attack, people) for one in own] if said else own
            least = lead.exposed if lead and kind is ReusedValues else 0
            if own := [one for one, left in zip(own, rest, strict=True) if _stands(left, least)]:
                said.append(self._finding(own, []))
                people = people.without(np.any([self._people_in(one) for one in own], axis=0))
        return said

    def _finding(self, leaks: list[Leak], also: list[str]) -> Finding:
        """Of one kind of attack, on one column or several. The figures are those of the worst."""
        leaks = sorted(leaks, key=lambda one: -one.exposed)
        worst, population = leaks[0], self.population
        trial = worst.risk.trial
        real, synthetic = np.hstack([one.pairs for one in leaks])
        synthetic, first = np.unique(synthetic, return_index=True)
        exposed = (
            self._people_in(worst) & trial.members if worst.attack.kind is Copies else trial.picked & trial.members
        )
        unusual = trial.members & (population.people.unusual <= STRATA[-1])
        own: dict[str, Any] = {"people": exposed.sum(), "among": trial.among, "of_the_unusual": trial.stratum < 1}
        own |= {"also": also, "unusual_share": exposed[unusual].mean() if unusual.any() else None}
        columns = [name for one in leaks for name in one.attack.columns]
        return worst.risk.measured.finding(
            worst.attack.kind,
            own | {"searched": worst.attack.searched},
            columns=self._repeated(worst) if worst.attack.kind is PartialCopies else columns,
            reference=trial.chance,
            current=len(synthetic) / population.context.tables["current"].rows,
            rows={"reference": real[first][:EXAMPLE_ROWS], "current": synthetic[:EXAMPLE_ROWS]},
            members={"reference": np.unique(real), "current": synthetic},
        )

    def _repeated(self, leak: Leak) -> list[str]:
        """The columns in which the pairs agree far more often than others do."""
        population = self.population
        real, synthetic = (
            population.codes[population.origin == side][rows]
            for side, rows in zip((MEMBER, RELEASE), leak.pairs, strict=True)
        )
        unpaired = (real == np.random.default_rng(0).permutation(synthetic)).mean(axis=0)
        beyond = (real == synthetic).mean(axis=0) - unpaired
        return [population.names[at] for at in np.argsort(-beyond, kind="stable") if beyond[at] >= beyond.max() / 2]


def _stands(leak: Leak | None, least: float) -> bool:
    return bool(leak and leak.risk.measured.fails and leak.exposed > least)
