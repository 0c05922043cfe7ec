"""What is measured in each window of a table: which rows belong together, its sources, and its related columns."""

from itertools import product

import numpy as np
import pandas as pd
from scipy import sparse

from dsdiff_ops.data.kinds import SOURCE_NAME
from dsdiff_ops.engines.segments.series.associations import agreement, intraclass, normal_scores
from dsdiff_ops.engines.segments.series.cells import Cells
from dsdiff_ops.model import Data, Schema
from dsdiff_ops.model.series import FEWEST_WINDOWS
from dsdiff_ops.stats.draws import drawn

BY_TIME = " time"  # as the unit: rows of one instant. No column has this name, as names are trimmed
_FLAGS = {"true", "false", "yes", "no", "y", "n", "0", "1", "0.0", "1.0"}
_MOST_SOURCE_COLUMNS = 4
_PARTNERS = 2  # per column
_MOST_PAIRS = 200
_MOST_KEYS = 12
_MOST_CODES = 60
_RELATED = 0.3  # Cohen's "medium" correlation
_ALIKE = 0.7  # as a part and its whole are, or a start and an end
_SERIAL = 0.15  # the correlation of neighbouring rows
_PROBED_ROWS = 5_000


class Layout(Data):
    """A monitor keeps it from run to run, so that its windows stay comparable."""

    columns: list[str]
    windows: int  # that it was chosen on
    unit: str | None = None  # the column whose values are baskets, invoices or visits
    by: list[str] = []
    row_ids: list[str] = []
    serial: list[str] = []  # columns in which a row is like the one before it, as readings are
    transient: list[str] = []  # categories that always get new values, such as product names
    codes: list[str] = []  # numbers with a closed set of values, in which a new one is news
    pairs: list[tuple[str, str]] = []  # the first of a pair with a category is the key
    orders: list[tuple[str, str]] = []  # the first is rarely above the second

    def fits(self, cells: Cells, windows: int, by: list[str] | None, group: str | None) -> bool:
        is_settled = self.windows >= min(windows, FEWEST_WINDOWS)
        return is_settled and self.columns == cells.names and by in (None, self.by) and group in (None, self.unit)


def choose_layout(cells: Cells, windows: list[np.ndarray], count: int, schema: Schema, by: list[str] | None) -> Layout:
    """`windows` are places of rows: of `count` whole windows, or of shorter ones. Without any, quarters stand in."""
    windows = windows if len(windows) > 2 else np.array_split(np.arange(len(cells)), 4)
    windows = [places for places in windows[-28:] if len(places)]
    cells, window = cells.take(np.concatenate(windows)), np.repeat(np.arange(len(windows)), [*map(len, windows)])
    keys = [name for name in cells.codes if schema.columns[name].kind in ("id", "category")]
    row_ids = [name for name in keys if schema.columns[name].kind == "id" and _is_distinct(cells.codes[name])]
    keys = [name for name in keys if name not in row_ids]
    unit = schema.group or _unit(
        cells, keys, schema, len(windows) if cells.times is None else min(max(count, 1), len(windows))
    )
    is_given = by is not None
    if by is None:
        by = _sources(cells, window, [name for name in keys if name != unit], unit, schema)
    probe = cells.take(drawn(np.arange(len(cells)), _PROBED_ROWS, 0))
    pairs, orders = _numeric_pairs(probe)
    pairs += _keyed_pairs(probe, [name for name in keys if name != unit])
    layout = Layout(columns=cells.names, windows=count, unit=unit, by=by, row_ids=row_ids, pairs=pairs, orders=orders)
    transient = [name for name in keys if _is_transient(cells.codes[name])]
    serial = _serial(cells, layout, [*cells.numbers, *keys])
    steady = [name for name in by if is_given or name not in serial or SOURCE_NAME.search(name)]
    own = {name: values for name, values in cells.numbers.items() if name not in schema.derived}
    codes = [name for name, values in own.items() if _is_closed(values[np.isfinite(values)])]
    return layout.but(by=steady, serial=serial, transient=transient, codes=codes)


def _is_closed(values: np.ndarray) -> bool:
    """Few whole numbers, with no thin tail that the next window could lengthen."""
    counts = np.unique(values, return_counts=True)[1]
    is_few = 1 < len(counts) <= min(_MOST_CODES, len(values) / 20) and not (values % 1).any()
    return bool(is_few and counts[[0, -1]].min() >= np.median(counts) / 4)


def _is_transient(codes: np.ndarray) -> bool:
    """Both of the last two quarters of the rows brought values that none before had."""
    quarters = np.array_split(codes, 4)
    return len(codes) >= 8 and all(
        np.mean(~np.isin(quarters[one], np.concatenate(quarters[:one]))) > 0.002 for one in (2, 3)
    )


def _serial(cells: Cells, layout: Layout, names: list[str]) -> list[str]:
    """By the first row of each unit, in the order of time within each source."""
    cells = cells.take(np.sort(np.unique(units_of(cells, layout.unit), return_index=True)[1])[-4 * _PROBED_ROWS :])
    if cells.times is None:
        return []
    cells = cells.take(cells.order_in_time(layout.by))
    assert cells.times is not None
    # Where many rows share an instant, they may be sorted by their sources.
    found, sources = [], layout.by[: 1 if np.mean(np.diff(cells.times, prepend=0) == 0) < 0.5 else None]
    for name in (name for name in names if name not in (*sources, layout.unit) and len(cells) > 8):
        if name in cells.numbers:
            scores = np.nan_to_num(normal_scores(cells.numbers[name][:, None])[:, 0])
            scores -= scores.mean()
            steps, chance = np.mean(np.diff(scores) ** 2) / 2, np.mean(scores**2)
        else:
            codes = cells.codes[name]
            steps, chance = np.mean(np.diff(codes) != 0), np.mean(codes != np.random.default_rng(0).permutation(codes))
        found += [name] * bool(steps < chance * (1 - max(_SERIAL, 3 / np.sqrt(len(cells)))))
    return found


def units_of(cells: Cells, unit: str | None) -> np.ndarray:
    """Per row, a number from 0 that the rows of one unit share. A row without one stands alone."""
    if unit is None or (unit == BY_TIME and cells.times is None) or (unit != BY_TIME and unit not in cells.names):
        return np.arange(len(cells))
    codes = pd.factorize(cells.times)[0] if unit == BY_TIME else cells.coded(unit)[0]
    return np.where(codes < 0, codes.max(initial=0) + np.cumsum(codes < 0), codes)


def _is_distinct(codes: np.ndarray) -> bool:
    return len(np.unique(codes)) >= 0.9 * len(codes)


def _constancy(units: np.ndarray, values: np.ndarray) -> float:
    """The share of units in which all rows have one value."""
    return float(pd.Series(values).groupby(units).nunique(dropna=False).le(1).mean())


def _unit(cells: Cells, keys: list[str], schema: Schema, windows: int) -> str | None:
    """An id whose rows come together and never again; or else instants that several rows share by no schedule."""
    found = []
    for name in keys:
        codes = cells.codes[name][cells.codes[name] >= 0]
        count = len(np.unique(codes))
        if (
            1.3 * count <= len(codes) >= 0.9 * len(cells)
            and count >= (3 if schema.columns[name].kind == "id" else 25) * windows
        ):
            if cells.times is None:
                is_unit = bool(np.count_nonzero(np.diff(codes)) < 1.1 * count)
            else:
                is_unit = _constancy(cells.codes[name], cells.times) >= 0.95
            found += [(count, name)] * is_unit
    if found or cells.times is None:
        return min(found)[1] if found else None
    instants = np.unique(cells.times[np.isfinite(cells.times)])
    if len(instants) < 10 * windows or 1.3 * len(instants) > len(cells):
        return None
    steps = np.diff(instants)
    return BY_TIME if np.mean(steps <= 1.01 * steps.min()) < 0.5 else None


def _sources(cells: Cells, window: np.ndarray, keys: list[str], unit: str | None, schema: Schema) -> list[str]:
    """Columns whose values arrive steadily. The direction of the wind does not, and a customer does not."""
    coded = [
        name
        for name, values in cells.numbers.items()
        if SOURCE_NAME.search(name) and not np.nanmax(values % 1, initial=0)
    ]
    units, ranked = units_of(cells, unit), []
    for name in (name for name in [*keys, *coded] if name != schema.target and not schema.columns[name].property_of):
        codes, values = cells.coded(name)
        if len(values) < 2 or len(values) > len(cells) / 5 or (name in coded and len(values) > 100):
            continue
        if {str(value).lower() for value in values} <= _FLAGS:
            continue
        seen = pd.DataFrame({"window": window, "code": codes, "unit": units}).drop_duplicates().query("code >= 0")
        counts = np.zeros((window.max() + 1, len(values)))
        np.add.at(counts, (seen["window"], seen["code"]), 1)
        shares = counts / counts.sum(1, keepdims=True).clip(1)
        usual, is_named = shares.mean(0), bool(SOURCE_NAME.search(name))
        steady = (counts > 0).mean(0) >= 0.75
        if not is_named and (steady.sum() < 2 or usual[steady].sum() < 0.5 or usual.max() < 0.015):
            continue
        excess = np.median((shares - usual) ** 2, 0) / 0.455 / usual**2 - 1 / counts.mean(0).clip(1e-9)
        is_of_units = unit is not None and _constancy(units, codes) >= 0.95
        if is_named or (np.average(excess.clip(0), weights=usual) < 0.3**2 and (is_of_units or len(values) <= 60)):
            ranked += [(not is_named, not is_of_units, -min(len(values), 30), name)] * bool(steady.any())
    return [name for *_, name in sorted(ranked)[:_MOST_SOURCE_COLUMNS]]


def _numeric_pairs(cells: Cells) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    names = list(cells.numbers)
    if len(names) < 2:
        return [], []
    values = np.column_stack([cells.numbers[name] for name in names])
    scores = np.nan_to_num(normal_scores(values))
    scores = (scores - scores.mean(0)) / scores.std(0).clip(1e-9)
    strength = np.abs(scores.T @ scores / len(scores)) * (1 - np.eye(len(names)))
    best = {tuple(sorted((a, b))) for a in range(len(names)) for b in np.argsort(-strength[a])[:_PARTNERS]}
    pairs = sorted((one for one in best if strength[one] >= _RELATED), key=lambda one: -strength[one])[:_MOST_PAIRS]
    alike = [(a, b) for a, b in pairs if scores[:, a] @ scores[:, b] >= _ALIKE * len(scores)]
    orders = [(a, b) for pair in alike for a, b in (pair, pair[::-1]) if _is_ordered(values[:, a], values[:, b])]
    return [(names[a], names[b]) for a, b in pairs], [(names[a], names[b]) for a, b in orders]


def _is_ordered(a: np.ndarray, b: np.ndarray) -> bool:
    """Row by row, and not merely because their ranges lie apart."""
    known = np.isfinite(a) & np.isfinite(b)
    a, b = a[known], b[known]
    return bool(known.any() and np.mean(a > b) <= min(0.15, np.mean(a > b[::-1]) / 2) and np.mean(a > b[::-1]) > 0.02)


def _keyed_pairs(cells: Cells, keys: list[str]) -> list[tuple[str, str]]:
    """For each column, the category that tells the most about it."""
    keys, member = keys[:_MOST_KEYS], sparse.csr_array(np.ones((1, len(cells))))
    codes = {name: cells.coded(name)[0] for name in keys}
    scores = {name: normal_scores(cells.numbers[name][:, None])[:, 0] for name in list(cells.numbers)[: 2 * _MOST_KEYS]}
    best: dict[str, tuple[float, str]] = {}
    for key, other in product(keys, [*keys, *scores]):
        if key == other or (other in codes and codes[other].max() > codes[key].max()):
            continue
        if other in codes:
            strength, rows = agreement(member, codes[key], codes[other])
        else:
            strength, rows = intraclass(member, codes[key], scores[other])
        if strength[0] >= _RELATED and rows[0] >= len(cells) / 5:
            best[other] = max(best.get(other, (0.0, "")), (round(float(strength[0]), 1) * rows[0], key))
    return [(key, other) for other, (_, key) in best.items()]
