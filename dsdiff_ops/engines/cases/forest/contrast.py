"""Cases for a forest that tells two sides apart: the typical rows of what one side has and the other lacks.

All rows are named by their positions in the casebook, and all votes are out of bag.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy import stats

from dsdiff_ops.engines.cases.forest.casebook import Casebook
from dsdiff_ops.engines.cases.forest.encoding import NumberColumn, differing
from dsdiff_ops.engines.cases.forest.excess import Bar, excess
from dsdiff_ops.engines.cases.forest.factuals import farthest
from dsdiff_ops.engines.cases.forest.outline import Outline
from dsdiff_ops.engines.cases.forest.prototypes import choose_critics, nearest_prototype, nearness
from dsdiff_ops.engines.cases.forest.rows import Rows, at_most
from dsdiff_ops.engines.cases.forest.selection import k_medoids

_STEPS = 2
_MEMBERS, _CANDIDATES_PER_MEDOID = 1_500, 40
_PROBES = 100  # edited rows per question put to the forest
_PROBED_COLUMNS, _MOST_COLUMNS = 20, 4
_COLUMN_ALPHA = 0.001  # strict, as each column is tried
_FEWEST_NEAR = 30
_LEAST_WEIGHT = 0.2  # of the heaviest column's


@dataclass(frozen=True)
class Kind:
    """A kind of row that is commoner on one side."""

    prototype: int
    group: np.ndarray  # a mask of its rows on both sides
    columns: list[int]  # those that set it apart, the weightiest first
    # Per column, the way in which it stands out: for the columns that move the forest's votes, and for those above.
    traits: tuple[frozenset[tuple[int, str]], ...]

    def is_like(self, other: "Kind") -> bool:
        return any(ours <= theirs or theirs <= ours for ours, theirs in zip(self.traits, other.traits, strict=True))


@dataclass(frozen=True)
class Case:
    kind: Kind
    members: np.ndarray  # its own side's rows: the prototype, then the nearest first
    counterfactuals: np.ndarray  # the counter-factual, then the other side's ordinary rows, nearest first
    semifactual: int
    changes: list[int]  # the columns in which the counter-factual's cells make the prototype look ordinary, if any do


class Contrast:
    """One side against the other."""

    def __init__(self, book: Casebook, label: int, bar: Bar, random: np.random.Generator) -> None:
        self._book, self._space, self._label, self._bar, self._random = book, book.space("gap"), label, bar, random
        self.own, self.votes = book.labels == label, book.votes(book.train)[:, label]
        self.excess = excess(self.votes, self.own, bar)
        # Where a group only grew, the other side has such rows too, and the nearest of them would explain nothing.
        outside = ~self.own & ~self.excess
        usual = max(self.own.mean(), np.quantile(self.votes[outside], 0.75)) if outside.any() else 0.0
        self._ordinary_vote = min(usual, self.votes[self.excess].min(initial=1.0) - 1e-9)
        ordinary = outside & (self.votes <= self._ordinary_vote)
        self._ordinary = np.flatnonzero(ordinary if ordinary.any() else outside)
        self._probed = np.argsort(-book.importances, kind="stable")[:_PROBED_COLUMNS]

    def cases(self, most: int, related_rows: bool) -> list[Case]:
        """At most `most`, the clearest first. `related_rows` says that a side holds copies or near-copies."""
        if not self.excess.any():
            return []
        kinds: list[Kind] = []
        found = [kind for group in self._groups(most) if (kind := self._kind(group))]
        for kind in sorted(found, key=lambda kind: -self._lead(kind.group)):
            # k-medoids cuts even one kind of row into as many parts as it is asked for.
            twin = next((at for at, k in enumerate(kinds) if k.is_like(kind)), None)
            if twin is None:
                kinds.append(kind)
            else:
                merged = kinds[twin].group | kind.group
                kinds[twin] = self._kind(merged) or replace(kinds[twin], group=merged)
        kinds = [kind for kind in kinds if self._holds_in_its_columns(kind, related_rows)]
        scores = [self._bar.score(kind.group, self.own) for kind in kinds]
        return [self._case(kinds[at]) for at in np.argsort(np.negative(scores), kind="stable") if scores[at]]

    def critics(self, cases: list[Case], count: int) -> np.ndarray:
        prototypes = np.array([case.kind.prototype for case in cases])
        return choose_critics(self._book, self._space, prototypes, np.flatnonzero(self.excess & self.own), count)

    def _lead(self, group: np.ndarray) -> float:
        return float(group[self.own].mean() - group[~self.own].mean())

    def _medoids(self, members: np.ndarray, candidates: np.ndarray, count: int) -> np.ndarray:
        candidates = at_most(_CANDIDATES_PER_MEDOID * count, candidates, self._random)
        rows = np.concatenate([candidates, at_most(_MEMBERS, np.setdiff1d(members, candidates), self._random)])
        return candidates[k_medoids(nearness(self._space.affinity(self._book.train[rows], candidates, _STEPS)), count)]

    def _groups(self, count: int) -> list[np.ndarray]:
        rows, members = np.flatnonzero(self.excess), np.flatnonzero(self.excess & self.own)
        medoids = self._medoids(members, members, count)
        nearest = np.full(len(self.own), -1)
        nearest[rows] = nearest_prototype(self._book, self._space, self._book.train[rows], medoids, _STEPS)
        return [nearest == place for place in range(len(medoids))]

    def _kind(self, group: np.ndarray) -> Kind | None:
        if self._lead(group) <= 0:
            return None
        members, sure = np.flatnonzero(group & self.own), np.flatnonzero(self._surer_half(group))
        if not (columns := self._telling_columns(sure)):
            return None
        columns[1:] = [column for column in columns[1:] if self._stands_out(members, column)]
        prototype = int(self._medoids(members, sure, 1)[0])
        outline = Outline(self._book, self.own, self._surer_half(group), prototype)
        named = outline.settled(columns, self._probed.tolist(), _MOST_COLUMNS)
        traits = (frozenset((column, self._trait(prototype, column)) for column in some) for some in (columns, named))
        return Kind(prototype, group, named, tuple(traits))

    def _telling_columns(self, members: np.ndarray) -> list[int]:
        """Give the members ordinary values, one column at a time, and see which costs them the most votes."""
        probes, donors = self._random.choice(members, _PROBES), self._random.choice(self._ordinary, _PROBES)
        columns = self._probed
        cells = np.tile(self._book.train.cells[probes], (len(columns), 1, 1))
        for place, column in enumerate(columns):
            cells[place, :, column] = self._book.train.cells[donors, column]
        after = self._votes_with(np.tile(probes, len(columns)), np.vstack(list(cells))).reshape(len(columns), -1)
        losses = self.votes[probes].mean() - after.mean(axis=1)
        ranked = np.argsort(-losses, kind="stable")[:_MOST_COLUMNS]
        return [int(columns[at]) for at in ranked if losses[at] > max(_LEAST_WEIGHT * losses.max(), 1e-9)]

    def _stands_out(self, members: np.ndarray, column: int) -> bool:
        """Rows that were picked for their high votes lose some to any edit, so the values must be unusual as well."""
        cells = np.nan_to_num(self._book.train.cells[:, column], nan=-np.inf)
        return bool(stats.ks_2samp(cells[members], cells[~self.own], method="asymp").pvalue < _COLUMN_ALPHA)

    def _holds_in_its_columns(self, kind: Kind, related_rows: bool) -> bool:
        """Whether all rows with such values in the kind's columns are commoner on this side, whatever the forest says.

        A row that was loaded twice votes for its own copy, so even out of bag the forest can see kinds that are none.
        With such rows, the plain shares must pass the test against chance too.
        """
        sure = self._surer_half(kind.group)
        outline = Outline(self._book, self.own, sure, kind.prototype)
        if related_rows:
            return self._bar.score(outline.rows(kind.columns), self.own) > 0
        # With more changes than prototypes a group holds several, and its columns speak only for the prototype's.
        order = self._nearest_first(self._book.train[np.array([kind.prototype])])
        near = np.isin(np.arange(len(sure)), order[sure[order]][: max(sure.sum() // 4, _FEWEST_NEAR)])
        outlines = outline, Outline(self._book, self.own, near, kind.prototype)
        return any(one.ratio_reaches(kind.columns, self._bar.min_ratio) for one in outlines)

    def _votes_with(self, positions: np.ndarray, cells: np.ndarray) -> np.ndarray:
        return self._book.votes(self._book.edited(positions, cells))[:, self._label]

    def _trait(self, prototype: int, column: int) -> str:
        cell, usual = self._book.train.cells[prototype, column], self._book.train.cells[self._ordinary, column]
        if np.isnan(cell) or not isinstance(self._book.encoder.columns[column], NumberColumn):
            return str(cell)
        return "high" if (usual < cell).sum() >= (usual > cell).sum() else "low"

    def factuals(self, kind: Kind, query: Rows) -> tuple[np.ndarray, int]:
        """For one row: `Case.counterfactuals` and `Case.semifactual`."""
        book, order = self._book, self._nearest_first(query)
        ordinary = order[np.isin(order, self._ordinary)]
        # "It would look ordinary if..." is a claim, so put it to the forest: take the nearest row that bears it out.
        places = np.union1d(np.arange(len(ordinary))[:_PROBES], np.linspace(0, len(ordinary) - 1, _PROBES, dtype=int))
        offered = book.train.cells[ordinary[places]]
        cells = np.repeat(query.cells, len(offered), axis=0)
        cells[:, kind.columns] = offered[:, kind.columns]
        differs = differing(cells, query.cells).any(axis=1)
        turns = differs & (self._votes_with(np.full(len(cells), kind.prototype), cells) <= self._ordinary_vote)
        best = places[(turns if turns.any() else differs).argmax()]
        semifactual = farthest(book, self._space, query, self._surer_half(kind.group))[0]
        return np.concatenate([ordinary[[best]], np.delete(ordinary, best)]), int(semifactual)

    def _surer_half(self, group: np.ndarray) -> np.ndarray:
        """A group's edge holds rows that got in by noise, and they must not be shown as its examples."""
        return group & self.own & (self.votes >= np.median(self.votes[group & self.own]))

    def _nearest_first(self, query: Rows) -> np.ndarray:
        return np.lexsort((self._book.l2.distance(query)[0], self._space.distance(query)[0]))

    def _case(self, kind: Kind) -> Case:
        prototype = self._book.train[np.array([kind.prototype])]
        order = self._nearest_first(prototype)
        members = order[(kind.group & self.own)[order] & (order != kind.prototype)]
        opposites, semifactual = self.factuals(kind, prototype)
        changes = self._fewest_changes(kind, opposites[0])
        return Case(kind, np.concatenate([[kind.prototype], members]), opposites, semifactual, changes)

    def _fewest_changes(self, kind: Kind, counterfactual: int) -> list[int]:
        own, other = self._book.train.cells[[kind.prototype, counterfactual]]
        columns = [column for column in kind.columns if differing(own, other)[column]]
        choices = [list(some) for size in range(1, len(columns) + 1) for some in combinations(columns, size)]
        if not choices:
            return []
        cells = np.array([np.where(np.isin(np.arange(len(own)), choice), other, own) for choice in choices])
        turns = self._votes_with(np.full(len(cells), kind.prototype), cells) <= self._ordinary_vote
        return choices[turns.argmax()] if turns.any() else []
