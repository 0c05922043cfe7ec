"""Real ids, e-mail addresses and numbers in the release: in their own column, in another, or inside a text."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from dsdiff_ops.data.personal import identifies
from dsdiff_ops.data.window import Window
from dsdiff_ops.model.wording import name as named
from dsdiff_ops.sources.types import as_text, stored_type
from dsdiff_ops.synthetic.people import counts_from_one
from dsdiff_ops.synthetic.privacy import spellings
from dsdiff_ops.synthetic.privacy.attack import Attack, Pairs, Route
from dsdiff_ops.synthetic.privacy.payloads import Identifiers
from dsdiff_ops.synthetic.privacy.population import Population, numbered
from dsdiff_ops.synthetic.privacy.risk import CONTROL, MEMBER, MOST_CONTROLS, People, Trial
from dsdiff_ops.synthetic.privacy.twins import Holdings

_SHORTEST_IN_TEXT, _SHORTEST_ELSEWHERE = 5, 7  # characters; shorter ones turn up as amounts
_MOSTLY_OWN = 0.8
_HARDLY_SHARED = 0.1
_FEWEST_VALUES = 50
_DECOYS = 5


def _are_long_numbers(cells: pd.Series) -> bool:
    """Whole, of one length and never repeated, as an account's or an insurance's are and no amount is."""
    if stored_type(cells) != "number" or (present := cells.dropna()).nunique() < 0.99 * len(present):
        return False
    lengths = as_text(present).str.len()
    return bool(lengths.median() >= 8 and (lengths == lengths.median()).mean() > 0.8 and not (present % 1).any())


def _stored(table: Window, name: str) -> pd.Series:
    return table.as_stored([name])[name]


def _joined(parts: list[pd.Series]) -> pd.Series:
    return pd.concat([part for part in parts if len(part)] or [pd.Series(dtype=object)])


@dataclass(frozen=True)
class Identifying:
    population: Population

    @cached_property
    def _tables(self) -> list[Window]:
        return [table for table, _ in self.population.windows()]

    def _is_of_these_people(self, name: str) -> bool:
        """Many words that the holdout's people have others of, as with a name on each of a person's rows."""
        real, held = (_stored(table, name).dropna() for table in self._tables[:2])
        is_worded = self.population.has_holdout and stored_type(real) == stored_type(held) == "text"
        return is_worded and real.nunique() >= _FEWEST_VALUES and held.isin(real).mean() < _HARDLY_SHARED

    @cached_property
    def columns(self) -> dict[str, bool]:
        """Those of the real table that identify, and whether each looks personal."""
        context, found = self.population.context, {}
        for name, column in context.schema.columns.items():
            is_own = not context.schema.fields(name) and not (context.keys and name in context.keys.references)
            if is_own and column.names and column.kind not in ("time", "vector", "text") and not column.is_temporal:
                personal = identifies(name, cells := _stored(self._tables[0], name))
                if personal or column.kind == "id" or _are_long_numbers(cells) or self._is_of_these_people(name):
                    found[name] = personal
        return found

    @cached_property
    def _texts(self) -> list[str]:
        schema = self.population.context.schema
        names = [name for name, column in schema.columns.items() if column.kind in ("text", "skip") and column.names]
        names = [name for name in names if name not in self.columns and schema.modality in ("table", "text")]
        return [name for name in names if stored_type(_stored(self._tables[0], name)) in ("text", "nested")]

    @cached_property
    def _elsewhere(self) -> dict[spellings.Form, pd.Series]:
        """All that could be an identifier, in any column of the release."""
        release, schema = self._tables[-1], self.population.context.schema
        labels = [_stored(release, name) for name in [*self.columns, *release.added_columns]]
        cells = _joined([spellings.cells_of(own) for own in labels if not counts_from_one(own)])
        worded = {*self._texts, *(name for name in schema.compared if not schema.is_number(name))}
        texts = [_stored(release, name) for name in sorted({*worded, *release.added_columns})]
        inside = _joined([spellings.tokens(own, codes=True) for own in texts if stored_type(own) in ("text", "nested")])
        places = ((cells, _SHORTEST_ELSEWHERE), (inside, _SHORTEST_IN_TEXT))
        return {
            form: _joined([spellings.in_form(own, form, least) for own, least in places]) for form in spellings.FORMS
        }

    def _searches(self, name: str) -> Iterator["_Search"]:
        """One for each form that tells more than those before it."""
        stored, is_column = [_stored(table, name) for table in self._tables], name in self.columns
        cells = [spellings.cells_of(own) if is_column else spellings.tokens(own, codes=False) for own in stored]
        cells[-1] = cells[-1][:0] if is_column and counts_from_one(stored[-1]) else cells[-1]
        starts, found_before = np.cumsum([0, *map(len, stored)]), -1
        for form in spellings.FORMS:
            values = [spellings.in_form(own, form, 1 if is_column else _SHORTEST_ELSEWHERE) for own in cells]
            real, elsewhere = _joined(values[:-1]), self._elsewhere[form]
            texts = [_stored(self._tables[-1], other) for other in self._texts if is_column and form is spellings.WHOLE]
            names = [spellings.phrases(own, {*real}) for own in texts]
            released = _joined([values[-1], elsewhere]).drop_duplicates()
            values[-1] = _joined([values[-1], elsewhere[elsewhere.isin(real)], *names])
            if len(values[0]) and (found := values[0].isin(values[-1]).sum()) > found_before:
                rows = np.concatenate([own.index.to_numpy(int) + at for own, at in zip(values, starts, strict=False)])
                holdings, found_before = self.population.holdings(numbered(*values), rows), found
                personal = self.columns.get(name, False) or bool(cells[0].str.contains("@").mean() > 0.5)
                is_whole = form is not spellings.MAILBOX
                yield _Search(self.population, holdings, values[0].drop_duplicates(), released, personal, is_whole)

    def attacks(self, not_checked: list[str]) -> Iterator[Attack]:
        names = [*self.columns, *self._texts]
        if not self.columns:
            not_checked.append("Ids: no column looks like one. Set the kind of any that is to `id`.")
        for name in names:
            if name in self.columns and counts_from_one(_stored(self._tables[0], name)):
                not_checked.append(f"Real values of {named(name)}, which only counts from 1.")
                continue
            searches = [*self._searches(name)]
            if searches and name in self.columns and not searches[0].tells_of_people:
                not_checked.append(
                    f"Real values of {named(name)}, which many rows share as they would a product's. If it names a "
                    "person, make it the `group`."
                )
            routes = [Route(one.trials, one.pairs) for one in searches if one.tells_of_people]
            yield Attack(Identifiers, routes, [name], len(names))


@dataclass(frozen=True)
class _Search:
    population: Population
    holdings: Holdings
    real: pd.Series  # distinct
    released: pd.Series
    is_personal: bool
    is_whole: bool  # an address's mailbox is not: strangers have it too

    @cached_property
    def _is_of_one_row(self) -> bool:
        return bool(self.holdings.is_own[self.holdings.side == MEMBER].mean() >= _MOSTLY_OWN)

    @cached_property
    def tells_of_people(self) -> bool:
        """A product's id, or a shop's, is in the holdout and in fresh rows too."""
        members, held, _ = self.holdings.holders
        is_apart = held.sum() and held @ (members > 0) < _HARDLY_SHARED * held.sum()
        return bool(self._is_of_one_row or (self.is_personal and self.is_whole) or is_apart)

    @cached_property
    def _decoys_found(self) -> float:
        """Keys are unique by design, so they show no chance collisions. Ids one character off the real ones do."""
        random = np.random.default_rng(self.population.context.seed)
        stems, ends = self.real.str[:-1].to_numpy(), self.real.str[-1].to_numpy()
        decoys = pd.Series(np.concatenate([stems + random.permutation(ends) for _ in range(_DECOYS)]))
        decoys = decoys[~decoys.isin(self.real)]
        return float(decoys.isin(self.released).mean()) if len(decoys) >= len(self.real) / _DECOYS else 0.0

    @cached_property
    def _calculated_chance(self) -> float:
        """That a value which is drawn like the real ones, character by character, is in the release."""
        letters = np.array(self.real.str[:-21:-1].tolist(), dtype="U20").view("U1").reshape(len(self.real), -1)
        shares = (np.unique(place, return_counts=True)[1] / len(place) for place in letters.T)
        return float(min(1.0, len(self.released) * np.prod([own @ own for own in shares])))

    @cached_property
    def _counted(self) -> Holdings:
        """Where a person's rows repeat their identifier, the first stands for the person."""
        holdings = self.holdings
        if self._is_of_one_row:
            return holdings
        is_known = (holdings.side == CONTROL) & (holdings.holders[MEMBER][holdings.value] > 0)
        first = ~pd.DataFrame({"side": holdings.side, "value": holdings.value}).duplicated().to_numpy() & ~is_known
        return Holdings(holdings.row[first], holdings.person[first], holdings.side[first], holdings.value[first])

    def trials(self, people: People) -> list[Trial]:
        holdings = self._counted
        matched = holdings.share_of(people, holdings.is_released)
        people = people if self._is_of_one_row else people.without(np.isnan(matched))
        trials = holdings.trials(people)
        is_telling = self.is_whole and self.real.str.contains(r"[\d@]").mean() > 0.9
        if is_telling and not any(one.control_picks for one in trials):  # nothing collides, so a single one tells
            trials.append(
                replace(trials[0], control_picks=0, controls=MOST_CONTROLS).with_chance(self._calculated_chance)
            )
        trials += holdings.against_the_holdout(people, matched, [0.0])
        return [one.with_chance(self._decoys_found) for one in trials]

    def pairs(self, trial: Trial) -> Pairs:
        real, synthetic = self.holdings.pairs(trial.members & trial.picked, True)
        return self.population.position[real], self.population.position[synthetic]
