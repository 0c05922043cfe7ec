"""Take a window's statistics. None depends on a reference, so each window is measured once, for good."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from zlib import crc32

import numpy as np
from scipy import sparse

from dsdiff_ops.engines.segments.series import associations
from dsdiff_ops.engines.segments.series.associations import means, normal_scores, ratio, totals
from dsdiff_ops.engines.segments.series.cells import ALL, Cells, label_of
from dsdiff_ops.engines.segments.series.layout import Layout, units_of
from dsdiff_ops.engines.segments.series.summary import Block, Key, Summary
from dsdiff_ops.model import Period, Schema, Scope
from dsdiff_ops.model.schema import UNCOUNTED
from dsdiff_ops.model.series import DAY
from dsdiff_ops.stats.draws import drawn, rows_within

LISTED_VALUES = 100
_MOST_SOURCES, _FEWEST_SOURCES = 60, 8  # per column
_MOST_SOURCE_CELLS = 3_000  # sources times columns
_FEWEST_ROWS = 4
_SPIKE = 4
_LATEST = 35 * DAY
_SKETCH = 1_024
_FENCE = 10  # quartile ranges; Tukey's "far out" is 3, which skewed amounts pass all the time


def far_out(values: np.ndarray) -> np.ndarray:
    """Which values lie far from the window's others: by difference, or by a factor of 30. Zeros are apart."""
    body = values[np.isfinite(values) & (values != 0)]
    if len(body) < 8:
        return np.isinf(values)
    low, high = np.quantile(body, [0.25, 0.75])
    reach = _FENCE * (high - low) or np.inf
    far = (values < low - reach) | (values > high + reach)
    if low > 0 or high < 0:
        small, large = sorted(np.log10(np.abs([low, high])))
        far |= np.abs(values) < 10 ** (small - max(1.5, 3 * (large - small)))
    return (far & (values != 0)) | np.isinf(values)


def is_spike(values: np.ndarray, value: float) -> bool:
    """Whether a value is far commoner than those around it. One at either end has none to be held against."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    place = int(np.searchsorted(distinct, value))
    below, above = counts[max(place - 3, 0) : place], counts[place + 1 : place + 4]
    return not (len(below) and len(above)) or bool(counts[place] > _SPIKE * np.median([*below, *above]))


def _has_odd_zeros(values: np.ndarray) -> bool:
    """Those of a temperature in winter are values like any other. Negative codes, far off, are no such neighbours."""
    below, above = -values[values < 0], values[values > 0]
    crosses = (values == 0).any() and len(below) and below.min() <= _SPIKE * above.min(initial=np.inf)
    return not crosses or is_spike(values, 0)


def astray(cells: Cells, period: Period) -> np.ndarray:
    """Which rows are dated further from their window than rows that are merely late."""
    assert cells.times is not None
    reach = max(_LATEST * period.is_dated, 2 * period.length)
    return (cells.times < period.start - reach) | (cells.times > period.end + reach)


def repeats_earlier(hashes: np.ndarray) -> np.ndarray:
    repeats = np.ones(len(hashes), dtype=bool)
    repeats[np.unique(hashes, return_index=True)[1]] = False
    return repeats


def identities(cells: Cells, layout: Layout, schema: Schema) -> dict[str, list[str]]:
    """What can make two rows one: every cell; all but a row's id; that id; or all but what a join may have added."""
    others = [name for name in cells.names if name not in layout.row_ids]
    facts = [name for name in others if schema.columns[name].kind != "category" or name in layout.by[:1]]
    found = {"cells": cells.names, "id": layout.row_ids[:1], "rest": others * bool(layout.row_ids)}
    found["facts"] = facts * (facts != others and not layout.row_ids)
    return {name: columns for name, columns in found.items() if columns}


def content_hashes(cells: Cells, layout: Layout, schema: Schema) -> np.ndarray:
    """Without what a second delivery may have stamped anew: dates, row ids, and what a whole day shares."""
    names = [name for name in cells.names if name not in (*layout.row_ids, layout.unit, *schema.derived)]
    return (cells.hashes([name for name in names if schema.columns[name].kind != "time"]) >> np.uint64(32)).astype(
        np.uint32
    )


def delivered_before(hashes: np.ndarray, earlier: Summary) -> tuple[np.ndarray, np.ndarray]:
    """Which rows a sketch can speak of, and which of those it holds."""
    known = hashes <= (earlier.sketch[-1] if len(earlier.sketch) == _SKETCH else np.iinfo(np.uint32).max)
    held, own = np.zeros(len(hashes), dtype=bool), hashes[known]
    held[known] = earlier.sketch[np.searchsorted(earlier.sketch[:-1], own)] == own
    return known, held


def listed_label(value: object, is_shown: bool) -> str:
    """The history outlives the snapshots, so it keeps no id and no rare value as it is."""
    return label_of(value) if is_shown else f"#{crc32(label_of(value).encode(errors='replace')):08x}"


@dataclass(frozen=True)
class Measuring:
    whole: Cells
    period: Period
    layout: Layout
    schema: Schema

    def summary(self, earlier: Sequence[Summary] = (), known: Mapping[str, set[str]] | None = None) -> Summary:
        """`earlier` may have delivered the same rows, and `known` has the values that were seen before."""
        shares, labels, novel = self._categories(known or {})
        hashes = content_hashes(self.whole, self.layout, self.schema)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            blocks = self._of_any_column() | self._of_numbers() | self._of_pairs() | self._of_delivery(hashes, earlier)
        daily = dict(zip(blocks["daily"].keys, blocks["daily"].figures[0, 0], strict=True))
        # A month that begins is no new code.
        novel.figures[::2, :, [key[0] in self.layout.codes and daily.get(key) == 1 for key in novel.keys]] = 0
        blocks = {name: block for name, block in (blocks | {"share": shares, "novel": novel}).items() if block.keys}
        sketch = np.unique(hashes)[:_SKETCH]
        return Summary(self.period, self.whole.rate, self._scopes[0], blocks, labels, sketch, self.layout)

    @cached_property
    def _places(self) -> np.ndarray:
        return drawn(np.arange(len(self.whole)), rows_within(3_000_000, len(self.whole.names), 5_000, 200_000), 0)

    @cached_property
    def cells(self) -> Cells:
        return self.whole if len(self._places) == len(self.whole) else self.whole.take(self._places)

    @cached_property
    def _scopes(self) -> tuple[list[Scope], sparse.csr_array]:
        cells, scopes, rows = self.cells, [ALL], [np.arange(len(self.cells))]
        most = int(
            np.clip(_MOST_SOURCE_CELLS / len(cells.names) / max(len(self.layout.by), 1), _FEWEST_SOURCES, _MOST_SOURCES)
        )
        for by in self.layout.by:
            codes, values = cells.coded(by)
            counts = np.bincount(codes + 1)[1:]
            largest = np.argsort(-counts, kind="stable")[: min(most, np.sum(counts >= _FEWEST_ROWS))]
            for label, code in sorted(zip(map(label_of, values[largest].tolist()), largest, strict=True)):
                scopes.append(Scope(by, label))
                rows.append(np.flatnonzero(codes == code))
        for name, inside in cells.segments.items():
            scopes.append(Scope("", name))
            rows.append(np.flatnonzero(inside))
        starts, places = np.cumsum([0, *map(len, rows)]), np.concatenate(rows)
        return scopes, sparse.csr_array((np.ones(len(places)), places, starts), (len(scopes), len(cells)))

    @cached_property
    def _units(self) -> np.ndarray:
        return units_of(self.cells, self.layout.unit)

    @cached_property
    def _weights(self) -> np.ndarray:
        """An invoice of 400 lines is worth more than one line, and far less than 400."""
        return 1 / np.sqrt(np.bincount(self._units)[self._units])

    @cached_property
    def _member(self) -> sparse.csr_array:
        plain = self._scopes[1]
        return sparse.csr_array((self._weights[plain.indices], plain.indices, plain.indptr), plain.shape)

    @cached_property
    def _worth(self) -> np.ndarray:
        """Per scope, Kish's effective number of units for each unit of weight."""
        per_unit = totals(self._member, self._units)
        return ratio(np.asarray(per_unit.sum(1)), np.asarray((per_unit * per_unit).sum(1)))[:, None]

    def _means(self, keys: list[Key], values: np.ndarray, scopes: int | None = None) -> Block:
        mean, weight = means(self._member, values)
        plain = mean if self.layout.unit is None else means(self._scopes[1], values)[0]
        return Block(keys, np.stack([mean, weight * self._worth, plain])[:, :scopes])

    def _matrix(self, columns: list[np.ndarray]) -> np.ndarray:
        return np.column_stack(columns).astype(float) if columns else np.zeros((len(self.cells), 0))

    def _of_any_column(self) -> dict[str, Block]:
        cells, names = self.cells, self.cells.names
        own = [name for name in names if name not in self.schema.derived]
        gaps = self._means([(name, None) for name in own], self._matrix([*map(cells.gaps, own)]))
        names = [name for name in names if self.schema.columns[name].kind not in UNCOUNTED and name != self.layout.unit]
        top, daily = np.zeros((3, len(self._scopes[0]), len(names))), np.zeros((3, 1, len(names)))
        days = (
            np.zeros(len(cells))
            if cells.times is None or not self.period.is_dated
            else (cells.times - self.period.start) // DAY
        )
        for place, name in enumerate(names):
            codes = cells.coded(name)[0]
            weighed = totals(self._member, codes)
            plain = weighed if self.layout.unit is None else totals(self._scopes[1], codes)
            shares = [ratio(one.max(1).toarray().ravel(), np.asarray(one.sum(1))) for one in (weighed, plain)]
            top[:, :, place] = shares[0], weighed.sum(1) * self._worth[:, 0], shares[1]
            changes = np.count_nonzero(np.diff(codes[np.argsort(days, kind="stable")])) if codes.max() < 62 else np.inf
            daily[:, 0, place] = changes < len(np.unique(days)) <= len(cells) / _FEWEST_ROWS
        keys: list[Key] = [(name, None) for name in names]
        return {"gaps": gaps, "top": Block(keys, top), "daily": Block(keys, daily)}

    @cached_property
    def _numbers(self) -> np.ndarray:
        return self._matrix([*self.cells.numbers.values()])

    @cached_property
    def _scores(self) -> np.ndarray:
        return normal_scores(self._numbers)

    def _of_numbers(self) -> dict[str, Block]:
        keys: list[Key] = [(name, None) for name in self.cells.numbers]
        values = self._numbers
        gaps, finite = np.where(np.isnan(values), np.nan, 0), np.where(np.isfinite(values), values, np.nan)
        ordered, last = np.sort(finite, 0), (np.isfinite(finite).sum(0) - 1).clip(0)
        ends = np.take_along_axis(ordered, np.stack([0 * last, -(-last // 100), last * 99 // 100, last]), 0)
        clipped = finite.clip(ends[1], ends[2])  # one absurd value must neither make a shift nor hide one
        centred = clipped - (centre := means(self._member[:1], clipped)[0])
        level, square = self._means(keys, centred), self._means(keys, centred**2)
        deviation = np.log10((square.figures[0] - level.figures[0] ** 2).clip(1e-6 * square.figures[0, :1])) / 2
        level.figures[[0, 2]] += centre
        return {
            "zeros": self._means(keys, gaps + (values == 0) * [*map(_has_odd_zeros, values.T)]),
            "negatives": self._means(keys, gaps + (values < 0)),
            "whole": self._means(keys, np.where(values == 0, np.nan, gaps + (values % 1 == 0))),
            "far": self._means(keys, gaps + self._matrix([*map(far_out, values.T)])),
            "magnitude": self._means(keys, np.log10(np.abs(finite))),
            "rank": self._means(keys, self._scores),
            "level": Block(keys, level.figures[:, :1]),
            "spread": Block(keys, np.stack([deviation, level.figures[1], deviation])),
            "lowest": Block(keys, np.tile(ends[0], (3, 1, 1))),
            "highest": Block(keys, np.tile(ends[3], (3, 1, 1))),
        }

    def _of_pairs(self) -> dict[str, Block]:
        cells, place = self.cells, {name: place for place, name in enumerate(self.cells.numbers)}
        numeric = [(a, b) for a, b in self.layout.pairs if a in place and b in place]
        first, second = (self._scores[:, [place[pair[side]] for pair in numeric]] for side in (0, 1))
        strength, weight = associations.correlations(self._member, first, second)
        strengths, sizes, keys = [*strength.T], [*(weight * self._worth).T], list[Key](numeric)
        plain, units = self._scopes[1], (self._member.sum(1) * self._worth[:, 0])
        for key, other in (pair for pair in self.layout.pairs if pair[0] in cells.codes and pair[1] in cells.names):
            if other in place:
                strength, rows = associations.intraclass(plain, cells.coded(key)[0], self._scores[:, place[other]])
            else:
                strength, rows = associations.agreement(plain, cells.coded(key)[0], cells.coded(other)[0])
            strengths.append(strength)
            sizes.append(np.minimum(rows, units))
            keys.append((key, other))
        orders = [(a, b) for a, b in self.layout.orders if a in place and b in place]
        excess = self._matrix([cells.numbers[a] - cells.numbers[b] for a, b in orders])
        figures = np.array([strengths, sizes, strengths]).reshape(3, len(keys), len(units)).transpose(0, 2, 1)
        return {"relation": Block(keys, figures), "order": self._means(list(orders), 0 * excess + (excess > 0))}

    def _of_delivery(self, hashes: np.ndarray, earlier: Sequence[Summary]) -> dict[str, Block]:
        whole, units = self.whole, float(self._member[:1].sum() * self._worth[0, 0])
        kinds = identities(whole, self.layout, self.schema)
        copies = [repeats_earlier(whole.hashes(names, kind != "id"))[self._places] for kind, names in kinds.items()]
        rows, inside = len(whole) / whole.rate, self._matrix([*self.cells.segments.values()])
        blocks = {
            "repeats": self._means([("", kind) for kind in kinds], self._matrix(copies)),
            "rows": _lone([("", None)], [rows], units),
            "segment": self._means([("", name) for name in whole.segments], inside, 1),
        }
        if overlaps := [delivered_before(hashes, one) for one in earlier]:
            known, held = max(overlaps, key=lambda pair: pair[1].sum() / (pair[0].sum() + 10))
            blocks["seen"] = _lone([("", None)], [ratio(held.sum(), known.sum())], min(units, known.sum()))
        if whole.times is not None:
            inner = np.sort(whole.times[(whole.times >= self.period.start) & (whole.times < self.period.end)])
            pauses = np.diff([self.period.start, *inner, self.period.end]) / self.period.length
            blocks["astray"] = self._means([("", None)], self._matrix([astray(self.cells, self.period)]))
            blocks["silence"] = _lone([("", "longest"), ("", "last")], [pauses.max(), pauses[-1]], units**2 / 25)
        return blocks

    def _categories(self, known: Mapping[str, set[str]]) -> tuple[Block, dict[str, list[str]], Block]:
        """The shares of the commonest values; those values; and the share of theirs that were never seen before."""
        cells, weights, worth = self.cells, self._weights, float(self._worth[0, 0])
        keys, figures, labels, novel = list[Key](), [np.zeros((3, 0))], {}, {}
        for name in dict.fromkeys([*cells.codes, *self.layout.by, *self.layout.codes]):
            kind = self.schema.columns[name].kind
            codes, values = cells.coded(name)
            if kind in (*UNCOUNTED, "text") or name in (*self.layout.row_ids, self.layout.unit) or not len(values):
                continue
            weighed, plain = (np.bincount(codes + 1, one)[1:] for one in (weights, None))
            top, is_shown = np.argsort(-weighed, kind="stable")[:LISTED_VALUES], name in self.layout.by
            labels[name] = [listed_label(value, False) for value in values[top].tolist()]
            if name in known:
                is_new = [label not in known[name] for label in labels[name]]
                novel[name] = np.average(is_new, weights=weighed[top]), weighed[top].sum() * worth
            if is_shown or (kind == "category" and weighed[top].sum() > 0.7 * weighed.sum()):
                top = top[(plain[top] > 1) | is_shown]
                keys += [(name, label_of(value)) for value in values[top].tolist()]
                size = np.full(len(top), weighed.sum() * worth)
                figures.append(np.stack([weighed[top] / weighed.sum(), size, plain[top] / len(cells)]))
        shares, sizes = np.array([*novel.values()]).reshape(-1, 2).T
        unseen = Block([(name, None) for name in novel], np.stack([shares, sizes, shares])[:, None])
        return Block(keys, np.hstack(figures)[:, None]), labels, unseen


def _lone(keys: list[Key], values: Sequence[float | np.ndarray], size: float) -> Block:
    return Block(keys, np.array([values, [size] * len(keys), values], dtype=float)[:, None])
