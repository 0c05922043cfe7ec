"""Exact matches: of whole rows, of texts, of identifiers, or of one column's values.

If the release is as fresh as a holdout, any two people are as likely to share a value as any other two. So the values
that two real people share, or two synthetic ones, tell how many a member and the release share by chance.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dsdiff_ops.synthetic.privacy.risk import CONTROL, MEMBER, RELEASE, STRATA, People, Trial, at_least, score_trials


@dataclass(frozen=True)
class Holdings:
    """Who holds which value, and in which row. A row can hold several, or none."""

    row: np.ndarray
    person: np.ndarray
    side: np.ndarray
    value: np.ndarray  # numbered from 0

    @cached_property
    def _once(self) -> np.ndarray:
        """One holding for each person and value."""
        return (
            ~pd.Series(self.value.astype(np.int64) * (self.person.max(initial=0) + 1) + self.person).duplicated().values
        )

    @cached_property
    def holders(self) -> np.ndarray:
        """Per side and value, how many people hold it."""
        size = self.value.max(initial=0) + 1
        return np.bincount((self.side * size + self.value)[self._once], minlength=3 * size).reshape(3, size)

    @cached_property
    def is_released(self) -> np.ndarray:
        """Per holding, whether someone else in the release has the value."""
        return self.holders[RELEASE][self.value] > (self.side == RELEASE)

    @cached_property
    def is_own(self) -> np.ndarray:
        """Per holding, whether no other member has the value."""
        return self.holders[MEMBER][self.value] == (self.side == MEMBER)

    @cached_property
    def is_rare(self) -> np.ndarray:
        """Per holding, whether at most one other member has the value, as of a record that was entered twice."""
        return self.holders[MEMBER][self.value] <= 2

    def share_of(self, people: People, flagged: np.ndarray, among: np.ndarray | bool = True) -> np.ndarray:
        """Per real person, the share of such holdings. NaN for one who has none."""
        among = among & self._once & (self.side != RELEASE)
        hits, held = (np.bincount(self.person, one, len(people.side)) for one in (flagged & among, among))
        return np.divide(hits, held, out=np.full(len(held), np.nan), where=held > 0)

    def trials(self, people: People) -> list[Trial]:
        """For the values that one member alone holds."""
        members, held, released = self.holders
        picked = self.share_of(people, self.is_released & self.is_own & (held[self.value] <= self.side)) > 0
        n, h, m = self.holders.sum(axis=1).tolist()
        n, m = max(n, 1), max(m, 1)
        trials = []
        for stratum in STRATA:
            inside = np.bincount(self.value, (people.unusual <= stratum)[self.person], len(members)) > 0
            among = people.of(MEMBER, stratum)
            part = among.sum() / max(((people.side == MEMBER) & (people.unusual <= stratum)).sum(), 1)
            real = np.sum(inside & (members + held == 2))
            controls = np.sum(inside & (members == 0) & (held == 1) & (released > 0))
            synthetic = np.sum(inside & (members + held == 0) & (released > 1))
            # Each kind of pair, as a multiple of the pairs of a member and a synthetic person.
            real_pairs, control_pairs, synthetic_pairs = (n + h) ** 2 / (2 * n * m), h / n, m / (2 * n)
            # Good and Turing's estimate. The members alone give it too, as the holdout may differ from them.
            alone = max(np.sum(inside & (members == 1) & (held == 0)), 1)
            expected = max(-alone * np.expm1(-real / real_pairs / alone), (real + controls) / (real_pairs + h / n))
            among_members = -alone * np.expm1(-at_least(np.sum(inside & (members == 2))) * 2 * m / n / alone)
            expected = max(expected, among_members, at_least(controls) * n / max(h, 1))
            size = max(int(among.sum()), 1)
            chance = min(float(min(expected, alone) * part / size), 1.0)
            for picks, pairs in ((0, 0), (synthetic, synthetic_pairs)):
                picks, pairs = picks + real + controls, pairs + real_pairs + control_pairs
                trials.append(Trial(picked, among, min(picks * part, pairs * size), pairs * size, chance, stratum))
        return trials

    def holdout_trials(self, people: People, with_shared: bool = True) -> list[Trial]:
        """By the share of a person's values that the release has, which needs a holdout to compare with."""
        has_several = np.bincount(self.person[self._once]).max(initial=0) > 1
        shares = [self.share_of(people, self.is_released & self.is_own, self.is_own | (not has_several))]
        shares += [self.share_of(people, self.is_released)] * with_shared
        return [
            trial
            for share in shares
            for trial in self.against_the_holdout(people, share, None if has_several else [0.0])
        ]

    def against_the_holdout(self, people: People, share: np.ndarray, cuts: list[float] | None) -> list[Trial]:
        """None where the holdout has no such values at all."""
        score = np.where(people.side == RELEASE, np.nan, np.nan_to_num(share))
        return score_trials(people, score, cuts) if (self.side == CONTROL).any() else []

    def pairs(self, exposed: np.ndarray, among: np.ndarray | bool) -> tuple[np.ndarray, np.ndarray]:
        """Every synthetic row that has one of these holdings of these people, and a real row with it."""
        real = (self.side == MEMBER) & exposed[self.person] & among
        source = np.full(self.holders.shape[1], -1)
        source[self.value[real][::-1]] = self.row[real][::-1]
        found = (self.side == RELEASE) & (source[self.value] >= 0)
        return source[self.value[found]], self.row[found]
