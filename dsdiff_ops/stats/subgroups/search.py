"""Find the rules with the most gain: every pair of coarse conditions, a beam of triples, then fine adjustment."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial, reduce
from operator import and_

import numpy as np
from scipy import sparse

from dsdiff_ops.stats.deduplicate import distinct
from dsdiff_ops.stats.subgroups.bins import SAME_ROWS, Rule, Term, jaccard, matching, term_of
from dsdiff_ops.stats.subgroups.objectives import Objective, ShareChange, of_any_size
from dsdiff_ops.stats.subgroups.sample import Limits, Sample
from dsdiff_ops.stats.subgroups.screening import relation_gains

_BEAM = 300
_PER_COLUMN_SET = 4  # without a cap, the beam fills with variants of one rule
_MOST_COARSE_BINS, _SCREENED_BINS = 1_000, 600
_MOST_POLISHED = 5
_HALF_OF_ENOUGH = 1, 5, 9, 13  # nats, by conditions, at the default alpha on a few columns
_CHUNK_ROWS = 2_000  # few enough for the one-hot table to stay in the cache
_LEVEL_COST = 1.5  # the gain that a further category must bring; set by hand; see benchmarks.segments


class Search:
    """A search over some rows. `penalty` is the gain that each further condition must bring."""

    def __init__(self, sample: Sample, rows: np.ndarray, objective: Objective, most_terms: int, penalty: float) -> None:
        rows = np.flatnonzero(rows & (sample.weights > 0))
        self._axes, self._objective, self._most_terms, self._penalty = sample.axes, objective, most_terms, penalty
        self._codes = sample.codes.T.take(rows, axis=1).T  # a column at a time
        self._stats = objective.stats[rows]
        self._totals = self._stats.sum(axis=0)
        self._columns = self._screen(sample.columns)
        self.gain, self._extend = cache(self._gain), cache(self._best_extension)
        # Not cached_property, whose lock in Python 3.11 would make all searches wait for one another.
        self._fine, self._coarse_rules = cache(self._fine_tables), cache(self._best_coarse_rules)

    def best_rules(self) -> list[Rule]:
        """Rules that differ from one another, best first."""
        if not self._columns or not len(self._codes):
            return []
        starts = self._distinct([self._extend(()), *self._coarse_rules()], _MOST_POLISHED)
        return self._distinct([self.polish(rule) for rule in starts], 2 * _MOST_POLISHED)

    def is_hopeless(self) -> bool:
        """No rule to start from has half of the gain that one of its length needs. Polishing rarely doubles it."""
        starts = [self._extend(()), *self._coarse_rules()] if self._columns and len(self._codes) else []
        return all(abs(self.gain(rule)) < _HALF_OF_ENOUGH[len(rule)] for rule in starts)

    def candidates(self) -> list[Rule]:
        """Best first. A long rule faces a stricter test, so the best short ones are among them too."""
        best = self.best_rules()
        pairs = [rule for rule in self._coarse_rules() if len(rule) == 2] if best else []
        short = [self.polish(rule, 2) for rule in self._distinct(pairs, 3)] + [self._extend(()) for _ in best[:1]]
        return sorted(filter(self.gain, dict.fromkeys(best + short)), key=self.score, reverse=True)

    def score(self, rule: Rule) -> float:
        gain = abs(self.gain(rule))
        extra_levels = sum(self._extra_levels(term) for term in rule)
        # In a strong finding, a condition must also bring a noticeable part of the whole.
        return (
            gain * (1 - 0.03 * len(rule) - 0.004 * extra_levels)
            - self._penalty * len(rule)
            - _LEVEL_COST * extra_levels
        )

    def polish(self, rule: Rule, most_terms: int = 3) -> Rule:
        """Drop, replace or add one condition at a time while that helps."""
        while True:
            shorter = [rule[:place] + rule[place + 1 :] for place in range(len(rule))]
            parents = shorter + [rule] * (len(rule) < min(most_terms, self._most_terms))
            best = max([rule, *shorter, *map(self._extend, parents)], key=self.score)
            if best == rule:
                return rule
            rule = best

    def _gain(self, rule: Rule) -> float:
        return float(self._objective.gain(matching(self._codes, rule) @ self._stats, self._totals))

    def _extra_levels(self, term: Term) -> int:
        axis = self._axes[term.column]
        return 0 if axis.ordered else max(0, min(len(term.bins), axis.missing - len(term.bins)) - 1)

    def _distinct(self, rules: Sequence[Rule], most: int) -> list[Rule]:
        ranked = sorted(filter(self.gain, dict.fromkeys(rules)), key=self.score, reverse=True)
        rows = cache(partial(matching, self._codes))
        return distinct(ranked, lambda rule, better: jaccard(rows(rule), rows(better)) >= SAME_ROWS, most)

    def _screen(self, columns: Sequence[int]) -> list[int]:
        """On a very wide table, keep the columns that differ most, by themselves or in how they go with another."""
        widths = np.array([self._axes[column].coarse[-1] + 1 for column in columns])
        if widths.sum() <= _MOST_COARSE_BINS:
            return list(columns)
        gains = []
        for column in columns:
            axis = self._axes[column]
            sums = np.array([np.bincount(self._codes[:, column], stat, axis.size) for stat in self._stats.T])
            gains.append(np.abs(self._objective.gain(sums @ axis.terms.T, self._totals)).max())
        best = np.array(gains)
        if isinstance(self._objective, ShareChange):
            axes = [self._axes[column] for column in columns]
            best = np.maximum(best, relation_gains(self._codes[:, columns], axes, self._stats))
        order = np.argsort(-best, kind="stable")
        return sorted(columns[place] for place in order[np.cumsum(widths[order]) <= _SCREENED_BINS])

    def _fine_tables(self) -> tuple[sparse.csr_array, sparse.csr_array, np.ndarray, np.ndarray]:
        """The rows as one-hot codes; all simple terms over those codes; and where each column starts in both."""
        axes = [self._axes[column] for column in self._columns]
        bin_starts = np.cumsum([0, *(axis.size for axis in axes)])
        places = (self._codes[:, self._columns] + bin_starts[:-1]).astype(np.int32, order="C")
        ones = np.ones(places.size), places.ravel(), np.arange(len(places) + 1) * len(axes)
        terms = sparse.csr_array(sparse.block_diag([axis.terms for axis in axes], dtype=float))
        term_starts = np.cumsum([0, *(len(axis.terms) for axis in axes)])
        return sparse.csr_array(ones, shape=(len(places), bin_starts[-1])), terms, bin_starts, term_starts

    def _best_extension(self, parent: Rule) -> Rule:
        one_hot, terms, bin_starts, term_starts = self._fine()
        rows = np.flatnonzero(matching(self._codes, parent))
        per_bin = (one_hot[rows] if parent else one_hot).T @ self._stats[rows]
        gains = np.abs(self._objective.gain((terms @ per_bin).T, self._totals))
        best_per_column = np.maximum.reduceat(gains, term_starts[:-1])
        options: list[Term] = []
        for rank, place in enumerate(np.argsort(-best_per_column, kind="stable")[:8]):
            column, axis = self._columns[place], self._axes[self._columns[place]]
            if not axis.ordered and any(term.column == column for term in parent):
                continue
            if not options or rank < 2:
                options.append(term_of(column, axis.terms[gains[term_starts[place] : term_starts[place + 1]].argmax()]))
            if not axis.ordered and axis.missing > 3:
                options.append(self._best_levels(column, per_bin[bin_starts[place] : bin_starts[place + 1] - 1]))
        return max((tuple(sorted({*parent, term})) for term in options), key=self.score, default=parent)

    def _best_levels(self, column: int, per_level: np.ndarray) -> Term:
        """The best set of categories is a run of them, in the order of how much each moved for its size."""
        gains = self._objective.gain(per_level.T + 1e-9, self._totals)
        order = np.argsort(gains / (per_level[:, :2].sum(axis=1) + 2), kind="stable")
        runs = np.tri(len(order), dtype=bool)[:-1, np.argsort(order)]
        runs = np.vstack([runs, ~runs])
        sizes = runs.sum(axis=1)
        costs = _LEVEL_COST * np.minimum(sizes, len(order) - sizes)
        return term_of(
            column, runs[(np.abs(self._objective.gain((runs @ per_level).T, self._totals)) - costs).argmax()]
        )

    def _best_coarse_rules(self) -> list[Rule]:
        if self._most_terms < 2:
            return []
        axes = [self._axes[column] for column in self._columns]
        flags = sparse.csr_array(sparse.block_diag([axis.coarse_terms for axis in axes], dtype=np.float32))
        starts = np.cumsum([0, *(axis.coarse[-1] + 1 for axis in axes)])
        placed = zip(self._columns, axes, starts, strict=False)
        places = np.array(
            [(axis.coarse + start).astype(np.int16).take(self._codes[:, c]) for c, axis, start in placed]
        ).T
        # Bins and terms that hold for no row, such as "missing" in a full column, or for all, would only cost time.
        per_bin = np.bincount(places.ravel(order="K"), minlength=starts[-1])
        sizes, filled = flags @ per_bin, np.flatnonzero(per_bin)
        useful = np.flatnonzero((sizes > 0) & (sizes < len(places)))
        origins = [(place, row) for place, axis in enumerate(axes) for row in axis.coarse_terms]
        terms = [
            term_of(self._columns[place], row[axes[place].coarse]) for place, row in map(origins.__getitem__, useful)
        ]
        if not terms:
            return []
        flags, places = flags[useful][:, filled], (np.cumsum(per_bin > 0) - 1).astype(np.int16).take(places)

        per_bins = self._sums(places, len(filled))
        sums = np.array([flags @ (flags @ table).T for table in per_bins])
        upper, gains = np.triu_indices(len(terms), 1), np.zeros((2, len(terms), len(terms)), np.float32)
        sums = sums[:, *upper]
        for own, objective in zip(gains, (self._objective, of_any_size(self._objective)), strict=True):
            own[upper] = np.abs(objective.gain(sums, self._totals))
        pairs, faint = (_best(own, [(term,) for term in terms], terms, _BEAM // 2) for own in gains)
        # A pair that holds a small segment has changed too little to count by itself.
        if self._most_terms < 3 or not (beam := list(dict.fromkeys(pairs + faint))):
            return pairs[:20]
        rows_of = cache(lambda term: matching(self._codes, (term,)))
        per_bins = self._sums(places, len(filled), np.array([reduce(and_, map(rows_of, pair)) for pair in beam]))
        gains = np.abs(self._objective.gain(np.array([(flags @ table.T).T for table in per_bins]), self._totals))
        return pairs[:20] + _best(gains, beam, terms, 30)

    def _sums(self, places: np.ndarray, bins: int, parents: np.ndarray | None = None) -> np.ndarray:
        """Per statistic, its sum in each parent (by default each bin) and bin, as one matrix product."""
        sums = np.zeros((self._stats.shape[1], bins if parents is None else len(parents), bins), np.float32)
        stats = self._stats.astype(np.float32)
        # Rows whose statistics have the same signs and zeros share their one-hot tables.
        kinds = (np.sign(stats).astype(int) % 3) @ 3 ** np.arange(stats.shape[1])
        for kind in np.flatnonzero(np.bincount(kinds)[1:]) + 1:
            counted = np.flatnonzero(kinds == kind)
            for rows in np.array_split(counted, len(counted) // _CHUNK_ROWS + 1):
                one_hot = np.zeros((len(rows), bins), np.float32)
                one_hot.ravel()[places[rows] + bins * np.arange(len(rows))[:, None]] = 1
                inside = None if parents is None else parents.take(rows, axis=1).astype(np.float32)
                for total, stat in zip(sums, stats[rows].T, strict=True):
                    if stat[0]:
                        total += _weighted_product(inside, one_hot, stat)
        return sums


def _weighted_product(inside: np.ndarray | None, one_hot: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Without `inside`, of the table with itself. The weights have one sign, so BLAS sees a symmetry and does half."""
    is_plain = (weights == 1).all()
    if inside is not None:
        return inside @ (one_hot if is_plain else one_hot * weights[:, None])
    root = one_hot if is_plain else one_hot * np.sqrt(np.abs(weights))[:, None]
    return (root.T @ root) * np.sign(weights[0])


def locate(sample: Sample, among: np.ndarray, marked: np.ndarray, limits: Limits) -> Rule | None:
    """A short rule for at most half of some rows that holds nearly all of the marked ones."""
    if not 15 <= (marked & among).sum() <= among.sum() / 2:
        return None
    as_sides = replace(sample, current=marked)
    search = Search(as_sides, among, ShareChange.of(as_sides, limits, rises_only=True), limits.conditions, 12.0)
    for rule in search.best_rules()[:1]:
        inside = matching(sample.codes, rule)
        if search.gain(rule) > 25 and inside[marked & among].mean() >= 0.85 and inside[among].mean() <= 0.5:
            return rule
    return None


def _best(gains: np.ndarray, parents: Sequence[Rule], terms: Sequence[Term], most: int) -> list[Rule]:
    flat = gains.ravel()
    top = np.argpartition(-flat, min(40 * most, len(flat) - 1))[: 40 * most]
    by_columns: dict[tuple[int, ...], list[Rule]] = {}
    rules: list[Rule] = []
    for place in top[np.lexsort([top, -flat[top]])]:
        if len(rules) == most or not flat[place]:
            break
        rule = tuple(sorted({*parents[place // len(terms)], terms[place % len(terms)]}))
        alike = by_columns.setdefault(tuple(term.column for term in rule), [])
        if len(alike) < _PER_COLUMN_SET and rule not in alike:
            alike.append(rule)
            rules.append(rule)
    return rules
