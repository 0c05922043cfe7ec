"""Attacks by exact matches, which look at every row: whole rows, free texts, and the values of one column."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dsdiff_ops.synthetic.closeness import Closeness, Distances
from dsdiff_ops.synthetic.nearness import NEAR, Nearness
from dsdiff_ops.synthetic.privacy.attack import Attack, Pairs, Route, matching
from dsdiff_ops.synthetic.privacy.payloads import Copies, ReusedValues
from dsdiff_ops.synthetic.privacy.population import Population, combined, numbered
from dsdiff_ops.synthetic.privacy.risk import MEMBER, People, Trial

_MORE_ALPHA = 6  # few tables have chance copies at all, and a few real ones matter
_FEWEST_VALUES = 30  # fewer single nobody out


def _keys_of(population: Population, names: list[str]) -> np.ndarray:
    return numbered(*(table.row_keys(names)[rows] for table, rows in population.windows()))


def copies(population: Population) -> Attack:
    """Rows that are equal in the compared columns; in all of them; and people who are equal in all their rows."""
    schema, holdings = population.context.schema, []
    compared = [at for at, name in enumerate(population.names) if name not in population.dates]
    if compared and schema.modality == "table":
        holdings.append(population.holdings(combined(population.codes[:, compared])))
    contents = schema.contents + schema.vectors
    whole = [
        *([_keys_of(population, contents)] if contents else []),
        *population.codes.T[: None if schema.modality == "table" else 0],
    ]
    if len(whole) > len(compared) * len(holdings):
        holdings.append(population.holdings_of(combined(np.column_stack(whole)), population.names))
    if population.is_grouped and holdings:
        sums = pd.Series(pd.util.hash_array(holdings[0].value)).groupby(holdings[0].person).transform("sum")
        holdings.append(population.holdings(numbered(sums), holdings[0].row))
    matched = bool(holdings) and holdings[0].share_of(population.people, holdings[0].is_released) == 1
    return Attack(Copies, [matching(population, own) for own in holdings], peers=1 / _MORE_ALPHA, matched=matched)


def reused_values(population: Population) -> Iterator[Attack]:
    """A generator that draws from the real values releases the rare ones."""
    real = population.origin == MEMBER
    columns = zip(population.names, population.codes.T, strict=True)
    varied = {name: codes for name, codes in columns if np.count_nonzero(np.bincount(codes[real])) >= _FEWEST_VALUES}
    for name, codes in varied.items():
        route = matching(population, population.holdings_of(codes, [name]), with_shared=False)
        yield Attack(ReusedValues, [route], [name], len(varied))


def nearer_than_real_rows(population: Population) -> Route:
    """Synthetic rows that are far nearer to one real row than to the next, against real rows that are.

    It needs no holdout, and serves texts and media too.
    """
    context, owner = population.context, population.person[population.origin == MEMBER]
    distances = Distances.read(context.product(Closeness))
    synthetic, real = distances.current, distances.yardstick(context)
    lonely = float(np.median(real.second))

    def flags(rows: Nearness, ratio: float) -> list[np.ndarray]:
        """Where rows repeat by nature, a copy shows only if its original is rare."""
        return [rows.copies(ratio) & (rows.repeats == 1) & kept for kept in (True, rows.second > lonely)]

    def trials(people: People) -> list[Trial]:
        members, found = people.of(MEMBER), []
        controls = members.sum() * len(real.first) / len(synthetic.first)
        for ratio in NEAR:
            for theirs, ours in zip(flags(synthetic, ratio), flags(real, ratio), strict=True):
                picked = np.bincount(owner[synthetic.nearest[theirs]], minlength=len(members)) > 0
                picks = min(ours.sum() * members.sum() / (people.side == MEMBER).sum(), controls)
                found.append(Trial(picked, members, picks, controls, picks / max(controls, 1e-9), cut=ratio))
        return found

    def pairs(trial: Trial) -> Pairs:
        near = synthetic.copies(trial.cut) & (trial.picked & trial.members)[owner[synthetic.nearest]]
        return synthetic.nearest[near], distances.rows[near]

    return Route(trials, pairs)
