"""The members, the holdout and the release as one table, whose cells are numbered so that equal ones are equal."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp

from dsdiff_ops.data.window import Window
from dsdiff_ops.model import Side
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.features import FeatureSpace
from dsdiff_ops.synthetic.people import people_of, spelled
from dsdiff_ops.synthetic.privacy.risk import CONTROL, MEMBER, RELEASE, People
from dsdiff_ops.synthetic.privacy.twins import Holdings

_BIN_WIDTH = 0.5  # in standard deviations
_CHUNK_ROWS = 20_000
_APART = 0.15  # Kolmogorov's distance


def sides_of(context: Context) -> dict[int, tuple[Context, Side]]:
    held: dict[int, tuple[Context, Side]] = {CONTROL: (context.holdout, "current")} if context.holdout else {}
    return {MEMBER: (context, "reference"), **held, RELEASE: (context, "current")}


def numbered(*parts: np.ndarray | pd.Series) -> np.ndarray:
    return pd.factorize(np.concatenate(parts), use_na_sentinel=False)[0].astype(np.int32)


def combined(codes: np.ndarray) -> np.ndarray:
    """One number for each distinct row."""
    return numbered(pd.util.hash_pandas_object(pd.DataFrame(codes), index=False))


def rarity_of(codes: np.ndarray) -> np.ndarray:
    """Per cell, minus the log of its value's share."""
    return np.column_stack([np.log(len(codes) / np.bincount(own).clip(1)).astype(np.float32)[own] for own in codes.T])


@dataclass(frozen=True)
class Population:
    context: Context
    names: list[str]
    codes: np.ndarray  # rows by names
    coarse: np.ndarray  # the same, with numbers in bins
    origin: np.ndarray  # per row, the set that it was read from
    position: np.ndarray
    person: np.ndarray
    people: People
    dates: dict[str, bool]  # among the names; whether the holdout's are of another period

    @classmethod
    def of(cls, context: Context) -> Self:
        sides, schema = sides_of(context), context.schema
        tables = [own.tables[side] for own, side in sides.values()]
        cells = {name: [table.column(name) for table in tables] for name in schema.compared}
        dates, public = (
            _dates(context, tables),
            [name for name, one in context.parents.items() if one.keys and one.keys.public],
        )
        cells |= dates | {
            name: [spelled(own, side, name).astype(object) for own, side in sides.values()] for name in public
        }
        elsewhen = {name: bool(context.holdout) and _are_apart(*parts[:2]) for name, parts in dates.items()}
        rows = sum(table.rows for table in tables)
        codes, coarse = np.zeros((2, rows, len(cells)), dtype=np.int32)
        for at, parts in enumerate(cells.values()):
            codes[:, at] = numbered(*parts)
            coarse[:, at] = _binned(parts) if parts[0].dtype == float else codes[:, at]
        origin = np.repeat([*sides], [table.rows for table in tables])
        owners = [people_of(own, side) for own, side in sides.values()]
        numbers = [table.held if own is None else own for table, own in zip(tables, owners, strict=True)]
        person = numbered(np.concatenate(numbers) * 3 + origin)
        side = np.zeros(person.max() + 1, dtype=int)
        side[person] = origin
        surprise = sum(rarity_of(one).sum(axis=1) for one in (codes, coarse)) if cells else np.zeros(rows)
        surprise = np.bincount(person, surprise) / np.bincount(person)
        real = np.sort(surprise[side != RELEASE])
        people = People(side, 1 - np.searchsorted(real, surprise) / len(real), np.ones(len(side), dtype=bool))
        position = np.concatenate([table.held for table in tables])
        return cls(context, [*cells], codes, coarse, origin, position, person, people, elsewhen)

    @cached_property
    def side(self) -> np.ndarray:
        return self.people.side[self.person]

    @cached_property
    def _rows(self) -> np.ndarray:
        return np.arange(len(self.person))

    @property
    def is_grouped(self) -> bool:
        return self.context.schema.group is not None

    @property
    def has_holdout(self) -> bool:
        return self.context.holdout is not None

    def windows(self) -> list[tuple[Window, np.ndarray]]:
        """Each set's table, and the positions of its rows here."""
        sides = sides_of(self.context).items()
        return [(own.tables[side], self.position[self.origin == origin]) for origin, (own, side) in sides]

    def take(self, rows: np.ndarray) -> Self:
        own = {key: getattr(self, key)[rows] for key in ("codes", "coarse", "origin", "position", "person")}
        return replace(self, **own)

    def without(self, names: list[str]) -> Self:
        kept = [at for at, name in enumerate(self.names) if name not in names]
        own = {"names": [self.names[at] for at in kept], "codes": self.codes[:, kept], "coarse": self.coarse[:, kept]}
        return replace(self, **own) if len(kept) < len(self.names) else self  # type: ignore[arg-type]

    def as_if_fresh(self) -> Self:
        """Half of the members are the release. What an attack then finds is due to the holdout, and is no leak."""
        people = self.people
        moved = (people.side == MEMBER) & (np.random.default_rng(self.context.seed).random(len(people.side)) < 0.5)
        own = replace(people, side=np.where(moved, RELEASE, people.side), counted=people.side != RELEASE)
        return replace(self.take(np.flatnonzero(self.origin != RELEASE)), people=own)

    def holdings(self, values: np.ndarray, rows: np.ndarray | None = None) -> Holdings:
        if rows is None:  # one for each column, so they share their arrays
            return Holdings(self._rows, self.person, self.side, values)
        return Holdings(rows, self.person[rows], self.side[rows], values)

    def holdings_of(self, values: np.ndarray, names: list[str]) -> Holdings:
        """Of these columns. A holdout from another period is no control for its dates."""
        if not any(map(self.dates.get, names)):
            return self.holdings(values)
        rows = np.flatnonzero(self.origin != CONTROL)
        return self.holdings(values[rows], rows)

    @cached_property
    def points(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows in the standardised space, and the name of each dimension's column."""
        space = FeatureSpace.of(self.context)
        space = replace(space, columns={name: own for name, own in space.columns.items() if name in self.names})
        chunks = [
            space.encode(table.take(space.columns, rows[at : at + _CHUNK_ROWS])).astype(np.float32)
            for table, rows in self.windows()
            for at in range(0, len(rows), _CHUNK_ROWS)
        ]
        varied = np.any([(chunk != chunks[0][0]).any(axis=0) for chunk in chunks], axis=0)
        varied[0] = True
        names = np.array([*space.columns], dtype=object)[space.owners]
        chunks = [chunks.pop(0)[:, varied] for _ in range(len(chunks))]
        return np.vstack(chunks), names[varied]


def _binned(parts: list[pd.Series]) -> np.ndarray:
    real = parts[0][np.isfinite(parts[0])]
    return numbered(np.floor(np.concatenate(parts) / (_BIN_WIDTH * real.std() or 1.0)))


def _are_apart(real: pd.Series, held: pd.Series) -> bool:
    test = ks_2samp(real.dropna(), held.dropna(), method="asymp") if held.count() else None
    return test is None or bool(test.statistic > _APART and test.pvalue < 0.001)


def _dates(context: Context, tables: list[Window]) -> dict[str, list[pd.Series]]:
    """Not a calendar with one row for each step, as any generator for that period has the same."""
    found = {}
    for name, column in context.schema.columns.items():
        if column.kind == "time" and len(column.names) == 2:
            parts = [pd.Series(table.clock(name).real_times) for table in tables]
            steps = np.diff(np.unique(parts[0].dropna()))
            if len(steps) and not (len(steps) > 0.98 * parts[0].count() and steps.min() > 0.05 * steps.mean()):
                found[name] = parts
    return found
