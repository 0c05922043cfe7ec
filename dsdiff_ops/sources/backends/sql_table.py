"""A table in a database or in Spark: surveyed in one pass, sampled and profiled in a second, counted in a third."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.model import Predicate
from dsdiff_ops.model.source import Stretch
from dsdiff_ops.sources.backends.base import SPACES, Backend, RowsChangedError, Wanted
from dsdiff_ops.sources.backends.column_types import ARROW_TYPES, Typed, as_numbers, respelled
from dsdiff_ops.sources.backends.dialects import HASHES, Dialect
from dsdiff_ops.sources.backends.failures import Failures
from dsdiff_ops.sources.backends.sessions.base import Opened
from dsdiff_ops.sources.backends.statements import SAMPLE, Statement, Statements
from dsdiff_ops.sources.limits import check_size
from dsdiff_ops.sources.loaded import Loaded
from dsdiff_ops.sources.types import NESTED, check_names, clean_name, from_arrow, ignored_among, match_names
from dsdiff_ops.store.folder import digest_of

_SHOWN_TYPES = ARROW_TYPES | {"decimal": pa.float64(), "nested": pa.list_(pa.string())}
_JOINT_VALUES, _COLUMNS_IN_A_GROUP = 20_000, 8
_MOST_COUNTED_ROWS = 2_000_000
_MOST_CELLS_PER_ROW = 5_000  # each group repeats a row at its full width


@dataclass(frozen=True)
class _Survey:
    rows: int
    distinct: int
    most_copies: int
    digest: str
    missing: dict[str, int]
    variety: dict[str, float]


class SqlTable(Backend):
    def __init__(
        self, table: Opened, failures: Failures, ignore: Collection[str] = (), stretch: Stretch | None = None
    ) -> None:
        check_size(failures.label, 0, len(table.names))
        check_names(failures.label, [*map(clean_name, table.names)])
        self.opened, self._failures, self._session = ExitStack(), failures, table.session
        self.ignored = ignored_among(table.names, ignore, failures.label)
        columns = dict(zip(table.names, table.columns, strict=True))
        origin = f"({table.select}) AS source{_within(columns, stretch, table.session.dialect) if stretch else ''}"
        own = {name: column for name, column in columns.items() if name not in self.ignored}
        self._untyped = table.untyped
        self._statements = Statements(table.session.dialect, origin, own, table.untyped.values if table.untyped else {})
        self._types = {name: column.type for name, column in own.items()}
        self.schema = pa.schema([(name, _SHOWN_TYPES[one.type]) for name, one in self._statements.counted.items()])
        self._expected: str | None = None
        self._values: dict[str, Counter[Any]] = {}
        self._distinct: dict[frozenset[str], int] = {}

    def _fetch(self, statement: Statement) -> pa.Table:
        with self._failures.worded():
            return self._session.fetch(statement)

    def _totals(self, fetched: pa.Table) -> dict[str, int]:
        return {name: pc.sum(fetched[name]).as_py() or 0 for name in fetched.column_names if "pilot" not in name}

    def _digest_of(self, totals: Mapping[str, int]) -> str:
        return digest_of(sorted(self._types.items()), totals["n"], totals["sum0"], totals["sum1"])

    @cached_property
    def _survey(self) -> _Survey:
        buckets = self._fetch(self._statements.survey())
        totals, pilot = self._totals(buckets), buckets.filter(pc.equal(buckets["different"], 1))
        variety = {
            name: min(totals["different"], _variety(pilot[f"pilot{place}"]))
            for place, name in enumerate(self._types)
            if f"pilot{place}" in pilot.column_names
        }
        return _Survey(
            rows=totals["n"],
            distinct=totals["different"],
            most_copies=pc.max(buckets["most"]).as_py() or 1,
            digest=self._digest_of(totals),
            missing={name: totals[f"missing{place}"] for place, name in enumerate(self._types)},
            variety=variety | {name: 2 for name, kind in self._types.items() if kind == "boolean"},
        )

    @property
    def rows(self) -> int:  # type: ignore[override]
        return self._survey.rows

    def digest(self) -> str:
        return self._survey.digest

    def variety(self) -> dict[str, float]:
        return self._survey.variety

    def holds_whole_numbers(self, column: str) -> bool:
        return self._types[column] in ("integer", "decimal")

    def expect(self, digest: str) -> None:
        self._expected = digest

    def _checked(self, statement: Statement) -> dict[str, int]:
        totals = self._totals(self._fetch(statement))
        if self._expected not in (None, self._digest_of(totals)):
            raise RowsChangedError(f"{self._failures.label} has changed since it was sampled.")
        return totals

    def _check_rows(self, rows: int) -> None:
        if rows != self.rows:
            raise DsdiffError(
                f"{self._failures.label} changed while it was being read. Try again when its load has finished."
            )

    def sample(self, size: int) -> Loaded:
        return self.sample_with(size, Wanted())

    def sample_with(self, size: int, wanted: Wanted) -> Loaded:
        """A row's lot comes from its values, so that neither the order of rows nor the query plan matters."""
        if size >= self.rows:
            rows = self._fetch(self._statements.everything())
            self._check_rows(len(rows))
            return self._loaded(rows.sort_by("lot"))
        groups = self._in_groups(wanted.values)
        if len(groups) * len(self._types) > _MOST_CELLS_PER_ROW and not self._session.dialect.has_cheap_arrays:
            self._draw(0, groups, [])
            groups = []
        if (drawn := self._draw(size, groups, wanted.keys)) is None:  # a column had far more values than it seemed to
            drawn = self._draw(size, [], wanted.keys)
        assert drawn is not None
        return self._loaded(_with_copies(drawn.sort_by("lot"), size / self.rows))

    def _in_groups(self, names: Sequence[str]) -> list[list[str]]:
        """Columns are counted together while their joint values are few, which saves the database most of the work."""
        survey, groups, joint = self._survey, list[list[str]](), math.inf
        for name in sorted(names, key=lambda name: survey.variety.get(name, math.inf)):
            values = survey.variety.get(name, math.inf) + bool(survey.missing[name])
            fits = min(joint * values, survey.distinct) <= min(_JOINT_VALUES, self.rows / 20)
            if not groups or not fits or len(groups[-1]) == _COLUMNS_IN_A_GROUP:
                groups.append([])
                joint = 1
            groups[-1].append(name)
            joint *= max(values, 1)
        return groups

    def _draw(self, size: int, groups: Sequence[Sequence[str]], keys: Sequence[Sequence[str]]) -> pa.Table | None:
        """The drawn rows; the counts are kept. None if there were too many of those to fetch."""
        groups, limit = groups or [[]], 2 * size + _MOST_COUNTED_ROWS  # any group shows whether rows came or went
        fetched = self._fetch(self._statements.draw(size / self.rows, self._survey.most_copies, groups, keys, limit))
        if len(fetched) == limit:
            return None
        slots = self._statements.slots(groups)
        for part, group in enumerate(groups, 1):
            own = fetched.select(["part", "n", *(slots[name] for name in group)]).filter(pc.field("part") == part)
            self._check_rows(pc.sum(own["n"]).as_py() or 0)
            for name in group:
                self._values[name] = self._tallied(name, own.group_by(slots[name]).aggregate([("n", "sum")]))
        for part, key in enumerate(keys, 1):
            self._distinct[frozenset(key)] = fetched.filter(pc.field("part") == -part)["n"][0].as_py()
        return fetched.filter(pc.field("part") == SAMPLE)

    def _tallied(self, name: str, counted: pa.Table) -> Counter[Any]:
        cells, tally = counted.drop_columns("n_sum").column(0), Counter[Any]()
        cells = as_numbers(cells) if self._types[name] == "decimal" else cells
        for cell, count in zip(cells.to_pylist(), counted["n_sum"].to_pylist(), strict=True):
            value = cell.strip(SPACES) if isinstance(cell, str) else cell
            if value not in (None, "") and value == value:  # NaN is missing too
                tally[value] += count
        return tally

    def _loaded(self, rows: pa.Table) -> Loaded:
        cells = {name: rows[f"cell{place}"] for place, name in enumerate(self._types)}
        if self._untyped:
            return self._untyped.parse(pa.table(cells))
        cells |= {name: as_numbers(cells[name]) for name, kind in self._types.items() if kind == "decimal"}
        loaded = from_arrow(pa.table(cells), self._failures.label)
        for name in (clean_name(name) for name, kind in self._types.items() if kind == "nested"):
            loaded.frame[name] = loaded.frame[name].astype(object).map(respelled, na_action="ignore").astype(NESTED)
        return loaded

    def counts(self, rules: Sequence[Predicate]) -> list[int]:
        gaps = [rule[0].column for rule in rules if len(rule) == 1 and rule[0].op == "missing"]
        if len(gaps) == len(rules) and "_survey" in vars(self):
            return [self._survey.missing[name] for name in gaps]
        totals = self._checked(self._statements.counts(rules))
        return [totals[f"rule{place}"] for place in range(len(rules))]

    def has_values_at_hand(self, column: str) -> bool:
        return column in self._values

    def value_counts(self, column: str, most: int) -> list[tuple[Any, int]]:
        if column not in self._values and self._draw(0, [[column]], []) is None:
            raise DsdiffError(f"{self._failures.label} has too many values in {column!r} to count them.")
        return sorted(self._values[column].items(), key=lambda pair: (-pair[1], pair[0]))[:most]

    def distinct_at_hand(self) -> dict[frozenset[str], int]:
        return {frozenset(self._types): self._survey.distinct} | self._distinct

    def distinct_rows(self, columns: Sequence[str]) -> int:
        return self._checked(self._statements.distinct(columns))["different"]

    def close(self) -> None:
        with suppress(Exception):  # a connection that broke has been reported already
            self.opened.close()


def _variety(pilot: pa.ChunkedArray) -> float:
    """How many values a column has, from those that the pilot holds once and twice (Chao's lower bound).

    Infinite where nothing repeats, as in an id.
    """
    counts = np.unique(pilot.drop_null().to_numpy(), return_counts=True)[1]
    once, twice = int(np.sum(counts == 1)), int(np.sum(counts == 2))
    return math.inf if once == len(pilot) else len(counts) + once * (once - 1) / (2 * (twice + 1))


def _with_copies(drawn: pa.Table, share: float) -> pa.Table:
    """Each of a row's n copies is drawn with the chance `share`: its lot is a quantile of that binomial count."""
    copies, lots = drawn["n"].to_numpy(), (drawn["lot"].to_numpy() + 0.5) / HASHES
    taken, is_repeated = (lots < share).astype(int), copies > 1
    if is_repeated.any():
        from scipy.stats import binom

        taken[is_repeated] = binom.isf(lots[is_repeated], copies[is_repeated], share)
    places = np.repeat(np.arange(len(drawn)), taken)
    # Copies are spread over the sample, as they would be if each had a lot of its own.
    return drawn.take(np.random.default_rng(0).permutation(places) if is_repeated.any() else places)


def _within(columns: dict[str, Typed], stretch: Stretch, dialect: Dialect) -> str:
    """No filter, where the database does not know the column to hold dates."""
    cleaned = {clean_name(name): column for name, column in columns.items()}
    for name in match_names([clean_name(stretch.column)], cleaned).values():
        if (column := cleaned[name]).type in ("date", "timestamp", "instant"):
            start, end = (datetime.fromtimestamp(one, UTC) for one in (stretch.start, stretch.end))
            cells, kind = dialect.ordered(column), column.type
            return f" WHERE {cells} >= {dialect.moment(start, kind)} AND {cells} < {dialect.moment(end, kind)}"
    return ""
