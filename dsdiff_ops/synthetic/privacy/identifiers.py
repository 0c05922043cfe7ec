"""Real ids, e-mail addresses and numbers in the release: in their own column, in another, or inside a text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from dsdiff_ops.data.personal import is_personal
from dsdiff_ops.data.window import Window
from dsdiff_ops.model.redact import EMAIL
from dsdiff_ops.model.wording import name as named
from dsdiff_ops.sources.types import as_text, hashable, stored_type
from dsdiff_ops.synthetic.people import counts_from_one
from dsdiff_ops.synthetic.privacy.attack import Attack, Route, matching_pairs
from dsdiff_ops.synthetic.privacy.payloads import Identifiers
from dsdiff_ops.synthetic.privacy.population import Population, numbered
from dsdiff_ops.synthetic.privacy.risk import MEMBER, MOST_CONTROLS, People, Trial
from dsdiff_ops.synthetic.privacy.twins import Holdings

_WRITTEN_NUMBER = r"\+?\(?\d(?:[ ()./-]{0,2}\d){4,}"
_CODE = r"[^\W_]+(?:[-_/][^\W_]+)*"
_DATE_OR_AMOUNT = r"\d{4}-\d\d-\d\d.*|\d\d?[./-]\d\d?[./-]\d{4}.*|\d+\.\d+"
_SHORTEST_IN_TEXT, _SHORTEST_ELSEWHERE = 5, 7  # characters; shorter ones turn up as amounts
_NATIONAL_DIGITS = 10
_MOSTLY_OWN = 0.8
_DECOYS = 5
_MOST_BY_CHANCE = 0.05  # of real addresses or numbers; made-up ones never collide more often
_MOST_OF_SHARED = 0.5
_FEWEST_VALUES = 20


def normalised(cells: pd.Series) -> pd.Series:
    """The same for +1 (555) 010-4477 and 5550104477, and for any letter case. Gaps are dropped."""
    codes, distinct = pd.factorize(hashable(cells))
    text = as_text(pd.Series(distinct)).str.strip().str.lower().astype(object)
    bare = text.str.replace(r" ?(x|ext\.?) ?\d{1,5}$", "", regex=True)
    is_number = bare.str.fullmatch(rf"{_WRITTEN_NUMBER}").astype(bool) | text.str.isdecimal().astype(bool)
    digits = bare[is_number].str.replace(r"\D", "", regex=True).str.replace(r"^0+(?=\d)", "", regex=True)
    digits = digits.mask(digits.str.len().between(_NATIONAL_DIGITS + 1, _NATIONAL_DIGITS + 3), digits.str[-10:])
    text[is_number.to_numpy()] = digits.to_numpy()
    text = pd.Series(text.to_numpy()[codes[codes >= 0]], cells.index[codes >= 0], object)
    return text[text != ""]


def tokens(texts: pd.Series, codes: bool) -> pd.Series:
    """The addresses and long numbers in each text, by its position; and perhaps its codes, such as AB-1234."""
    texts = as_text(texts.dropna())
    with_at, with_digits = (texts[texts.str.contains(sign)].astype(object) for sign in ("@", r"\d"))
    found = [with_at.str.findall(EMAIL), with_digits.str.findall(rf"(?<![\w.]){_WRITTEN_NUMBER}(?!\w)")]
    found += [with_digits.str.findall(_CODE)] * codes
    parts = pd.concat(found).explode().dropna().astype(object)
    parts = parts[[bool(re.search(r"[\d@]", one)) and not re.fullmatch(_DATE_OR_AMOUNT, one) for one in parts]]
    parts = normalised(parts)
    return parts[parts.str.len() >= (_SHORTEST_IN_TEXT if codes else _SHORTEST_ELSEWHERE)]


def _are_long_numbers(cells: pd.Series) -> bool:
    """Whole, of one length and never repeated, as an account's or an insurance's are and no amount is."""
    if stored_type(cells) != "number" or (present := cells.dropna()).nunique() < 0.99 * len(present):
        return False
    lengths = as_text(present).str.len()
    return bool(lengths.median() >= 8 and (lengths == lengths.median()).mean() > 0.8 and not (present % 1).any())


def _stored(table: Window, name: str) -> pd.Series:
    return table.as_stored([name])[name]


@dataclass(frozen=True)
class Identifying:
    population: Population

    @cached_property
    def _tables(self) -> list[Window]:
        return [table for table, _ in self.population.windows()]

    @cached_property
    def columns(self) -> dict[str, bool]:
        """Those of the real table that identify, and whether each looks personal."""
        context, found = self.population.context, {}
        for name, column in context.schema.columns.items():
            if "reference" in column.names and column.kind not in ("time", "vector", "text") and not column.is_temporal:
                cells = _stored(self._tables[0], name)
                is_own = not context.schema.fields(name) and not (context.keys and name in context.keys.references)
                personal = is_own and is_personal(name, cells)
                if is_own and (personal or column.kind == "id" or _are_long_numbers(cells)):
                    found[name] = personal
        return found

    @cached_property
    def _texts(self) -> list[str]:
        columns = self.population.context.schema.columns
        is_media = self.population.context.schema.modality not in ("table", "text")
        names = [name for name, column in columns.items() if column.kind in ("text", "skip") and column.names]
        return [] if is_media else [name for name in names if name not in self.columns]

    @cached_property
    def _elsewhere(self) -> pd.Series:
        """All that could be an identifier, in any column of the release."""
        release, schema = self._tables[-1], self.population.context.schema
        found = [normalised(_stored(release, name)) for name in [*self.columns, *release.added_columns]]
        found = [own[own.str.len() >= _SHORTEST_ELSEWHERE] for own in found]
        worded = [name for name in schema.compared if not schema.is_number(name)]
        for name in {*self._texts, *worded, *release.added_columns}:
            if stored_type(cells := _stored(release, name)) in ("text", "nested"):
                distinct = cells.dropna().drop_duplicates()
                own = tokens(distinct, codes=True).rename("token").to_frame().join(distinct.rename("cell"))
                found.append(cells.rename("cell").reset_index().merge(own).set_index("index")["token"])
        return pd.concat([pd.Series(dtype=object), *found])

    def _phrases(self, real: pd.Series) -> pd.Series:
        """Names of two or three words, where a text of the release has one."""
        lengths = {length for length in (2, 3) if (real.str.count(" ") == length - 1).mean() > 0.2}
        texts = [_stored(self._tables[-1], name) for name in self._texts if lengths]
        known, found = {*real}, []
        for position, text in (item for cells in texts for item in as_text(cells.dropna()).str.lower().items()):
            words = re.findall(r"[\w'’-]+", text)
            phrases = (" ".join(words[at : at + length]) for length in lengths for at in range(len(words)))
            found += [(position, phrase) for phrase in phrases if phrase in known]
        return pd.Series([phrase for _, phrase in found], [position for position, _ in found], dtype=object)

    def attacks(self, not_checked: list[str]) -> Iterator[Attack]:
        names = [*self.columns, *self._texts]
        if not self.columns:
            not_checked.append("Ids: no column looks like one. Set the kind of any that is to `id`.")
        for name in names:
            cells = [_stored(table, name) for table in self._tables]
            is_counter = name in self.columns and counts_from_one(cells[0])
            not_checked += [f"Real values of {named(name)}, which only counts from 1."] * is_counter
            if is_counter or (name in self._texts and stored_type(cells[0]) not in ("text", "nested")):
                continue
            values = [normalised(own) if name in self.columns else tokens(own, codes=False) for own in cells]
            if name in self.columns and counts_from_one(cells[-1]):
                values[-1] = values[-1][:0]
            if values[0].empty:
                continue
            known = self._elsewhere[self._elsewhere.isin(pd.concat(values[:-1]))]
            released = pd.concat([values[-1], self._elsewhere])
            values[-1] = pd.concat(
                [one for one in (values[-1], known, self._phrases(values[0])) if len(one)] or [known]
            )
            starts = np.cumsum([0, *map(len, cells)])
            rows = np.concatenate([own.index.to_numpy(int) + at for own, at in zip(values, starts, strict=False)])
            holdings = self.population.holdings(numbered(*values), rows)
            personal = self.columns.get(name, False) or bool(values[0].str.contains("@").mean() > 0.5)
            search = _Search(holdings, values[0].drop_duplicates(), released, personal, self.population.context.seed)
            if not search.is_of_one_person and not personal and name in self.columns:
                not_checked.append(
                    f"Real values of {named(name)}, which many share, count only if most of them are released and "
                    "those of a holdout are not. If it names a person, make it the `group`."
                )
            route = Route(search.trials, matching_pairs(self.population, holdings))
            yield Attack(Identifiers, [route], [name], len(names))


@dataclass(frozen=True)
class _Search:
    holdings: Holdings
    real: pd.Series  # distinct
    released: pd.Series
    is_personal: bool
    seed: int

    @cached_property
    def is_of_one_person(self) -> bool:
        """A product's id, or a shop's, is in fresh rows too."""
        return bool(self.holdings.is_own[self.holdings.side == MEMBER].mean() >= _MOSTLY_OWN)

    @cached_property
    def _decoys_found(self) -> float:
        """Keys are unique by design, so they show no chance collisions. Ids one character off the real ones do."""
        random = np.random.default_rng(self.seed)
        stems, ends = self.real.str[:-1].to_numpy(), self.real.str[-1].to_numpy()
        decoys = pd.Series(np.concatenate([stems + random.permutation(ends) for _ in range(_DECOYS)]))
        decoys = decoys[~decoys.isin(self.real)]
        return float(decoys.isin(self.released).mean()) if len(decoys) >= len(self.real) / _DECOYS else 0.0

    @cached_property
    def _calculated_chance(self) -> float:
        """That a value which is drawn like the real ones, character by character, is in the release."""
        letters = np.array(self.real.str[:-21:-1].tolist(), dtype="U20").view("U1").reshape(len(self.real), -1)
        shares = (np.unique(place, return_counts=True)[1] / len(place) for place in letters.T)
        return float(min(1.0, self.released.nunique() * np.prod([own @ own for own in shares])))

    def trials(self, people: People) -> list[Trial]:
        holdings, members = self.holdings, people.of(MEMBER)
        matched = holdings.share_of(people, holdings.is_released) > 0
        trials = holdings.holdout_trials(people)
        if not self.is_of_one_person:
            trials = [replace(one, chance=max(one.chance, _MOST_OF_SHARED)) for one in trials if one.stratum == 1]
        if self.is_of_one_person or self.is_personal:
            trials += (own := holdings.trials(people))
            is_distinctive = self.real.str.contains(r"[\d@]").mean() > 0.9
            if is_distinctive and not any(one.control_picks for one in own):  # so a single one tells
                trials.append(Trial(own[0].picked, members, 0, MOST_CONTROLS, self._calculated_chance))
        trials = [one.with_chance(self._decoys_found) for one in trials]
        if self.is_personal and len(self.real) >= _FEWEST_VALUES and self._decoys_found < _MOST_BY_CHANCE:
            real, _, released = holdings.holders
            if np.mean(released[real > 0] > 0) > 2 * _MOST_BY_CHANCE:
                trials.append(Trial(matched, members, _MOST_BY_CHANCE * MOST_CONTROLS, MOST_CONTROLS, _MOST_BY_CHANCE))
        return trials
