"""The SELECTs of an audit. Each reads the table once. None sorts, or has a window or a DISTINCT."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from dsdiff_ops.model import Condition, Predicate
from dsdiff_ops.sources.backends.column_types import SqlType, Typed
from dsdiff_ops.sources.backends.dialects import HASHES, Dialect

SAMPLE = 0  # the `part` that holds drawn rows; those above it hold counts of values, and those below it of keys
_PRIMES = (134_217_689, 134_217_649)  # sums of remainders fit a BIGINT, which sums of hashes would not
_PILOT_SHARE, _PILOT_ROWS = 16, 1_000
_MOST_OUTPUTS = 1_600  # Postgres's limit
_BITS = 30
_POWERS = [2**bit for bit in range(_BITS)]


class Statement(NamedTuple):
    sql: str
    types: dict[str, SqlType]  # of what it returns, in order


@dataclass(frozen=True)
class _Test:
    """A value or a test in SQL, with the methods that `Condition.holds` calls."""

    sql: str
    dialect: Dialect

    def _then(self, rest: str) -> "_Test":
        return _Test(f"({self.sql} {rest})", self.dialect)

    def __le__(self, value: Any) -> "_Test":
        return self._then(f"<= {self.dialect.literal(value)}")

    def __gt__(self, value: Any) -> "_Test":
        return self._then(f"> {self.dialect.literal(value)}")

    def __and__(self, other: "_Test") -> "_Test":
        return self._then(f"AND {other.sql}")

    def __invert__(self) -> "_Test":
        return _Test(f"(NOT {self.sql})", self.dialect)

    def isin(self, values: list[Any]) -> "_Test":
        return self._then(f"IN ({', '.join(map(self.dialect.literal, values or [None]))})")

    def isnull(self) -> "_Test":
        return self._then("IS NULL")

    def notnull(self) -> "_Test":
        return self._then("IS NOT NULL")


class Statements:
    """Columns go by their place, so that no name of the user's can meet one of ours."""

    def __init__(self, dialect: Dialect, origin: str, columns: dict[str, Typed], values: Mapping[str, Typed]) -> None:
        """`origin` is what follows FROM, and `columns` are expressions in it. `values` are those of `Untyped`."""
        self._dialect = dialect
        self.columns = {name: Typed(f"dsdiff_{place}", one.type) for place, (name, one) in enumerate(columns.items())}
        self._parsed = {
            name: Typed(value.sql.replace("{}", self.columns[name].sql), value.type)
            for name, value in values.items()
            if name in columns
        }
        self.counted = self.columns | self._parsed
        plain = (f"{dialect.plain(one)} AS {self.columns[name].sql}" for name, one in columns.items())
        self._plain = f"(SELECT {', '.join(plain)} FROM {origin}) AS plain"
        # The hash comes last: Spark's planner doubles what it knows of it for each column that is renamed after it.
        self._hashed = f"SELECT plain.*, {self._hash(columns)} AS row_hash FROM {self._plain}"

    def _hash(self, names: Iterable[str]) -> str:
        return self._dialect.hash([self.columns[name] for name in sorted(names)])

    def _value(self, name: str) -> str:
        """NULL where it is missing."""
        sql, kind = self.counted[name]
        if kind == "text":
            return f"NULLIF({self._dialect.trimmed(sql)}, '')"
        return self._dialect.without_nan(sql) if kind == "float" and name not in self._parsed else sql

    def _fetched(self, column: Typed) -> str:
        return self._dialect.text(column.sql) if column.type == "decimal" else column.sql

    def _grouped(self, rows: str, keys: Iterable[str], totals: str) -> str:
        listed = ", ".join(keys)
        return f"SELECT {listed}, {totals} FROM ({rows}) AS keyed GROUP BY {listed}{self._dialect.unordered}"

    def _sums(self, copies: str = "1") -> dict[str, str]:
        """What the digest is made from."""
        remainders = (self._dialect.remainder("row_hash", prime) for prime in _PRIMES)
        return {f"sum{place}": f"SUM({copies} * {one})" for place, one in enumerate(remainders)}

    def survey(self) -> Statement:
        """The rows, the distinct ones, the digest, the missing cells, and the hashed cells of some random rows.

        The share of rows that would make such a pilot is not known yet. So rows are put in buckets by the logarithm of
        their hash: whatever the table's size, about `_PILOT_ROWS` buckets then hold a single row.
        """
        dialect, bound, names = self._dialect, HASHES // _PILOT_SHARE, list(self.columns)
        countable = [name for name in names if self.columns[name].type in ("text", "integer", "decimal", "float")]
        countable.sort(key=lambda name: self.columns[name].type != "text")
        room = max(0, _MOST_OUTPUTS - len(names))
        pilot = {f"pilot{names.index(name)}": self._hash([name]) for name in countable[:room]}
        bundles, elements = self._bundled({name: Typed(sql, "integer") for name, sql in pilot.items()}, "hashes")
        marks = {
            name: sql if dialect.fence is None else f"CASE WHEN row_hash < {bound} THEN {sql} END"
            for name, sql in bundles.items()
        }
        # A row's gaps are the bits of a few numbers, and most rows have the same ones.
        gaps = {
            f"gaps{start // _BITS}": " + ".join(map(self._if_missing, names[start : start + _BITS], _POWERS))
            for start in range(0, len(names), _BITS)
        }
        marked = f"SELECT row_hash, {_selected(gaps | marks)} FROM ({self._hashed}{dialect.fence or ''}) AS hashed"
        distinct = self._grouped(marked, ["row_hash", *gaps, *marks], "COUNT(*) AS copies")
        bucket = f"CASE WHEN row_hash < {bound} THEN {dialect.bucket('row_hash', _PILOT_ROWS)} END"
        sums = {"n": "SUM(copies)", "different": "COUNT(*)"} | self._sums("copies")
        largest = {"most": "MAX(copies)"} | {name: f"MAX({name})" for name in marks}
        alike = self._grouped(
            f"SELECT {bucket} AS bucket, one.* FROM ({distinct}) AS one",
            ["bucket", *gaps],
            _selected({f"own_{name}": sql for name, sql in (sums | largest).items()}),
        )
        totals = {name: f"SUM(own_{name})" for name in sums} | {"most": "MAX(own_most)"}
        totals |= {name: f"MAX(own_{element})" for name, element in elements.items()}
        for place in range(len(names)):
            bit = _POWERS[place % _BITS]
            is_missing = f"{dialect.remainder(f'gaps{place // _BITS}', 2 * bit)} >= {bit}"
            totals[f"missing{place}"] = f"SUM(CASE WHEN {is_missing} THEN own_n ELSE 0 END)"
        sql = f"SELECT {_selected(totals)} FROM ({alike}) AS alike GROUP BY bucket{dialect.unordered}"
        return Statement(sql, dict.fromkeys(totals, "integer"))

    def _if_missing(self, name: str, number: int) -> str:
        sql, kind = self.counted[name]
        spared_trimming = f"WHEN {sql} BETWEEN '!' AND '~' THEN 0 " * (kind == "text")
        return f"CASE {spared_trimming}WHEN {self._value(name)} IS NULL THEN {number} ELSE 0 END"

    def _bundled(self, cells: Mapping[str, Typed], prefix: str) -> tuple[dict[str, str], dict[str, str]]:
        """The columns that carry these cells through a GROUP BY, and where each cell is in those."""
        if not self._dialect.has_cheap_arrays:
            return {name: cell.sql for name, cell in cells.items()}, {name: name for name in cells}
        arrays, elements = defaultdict[str, list[str]](list), {}
        for name, (sql, kind) in cells.items():
            arrays[prefix + kind].append(sql)
            elements[name] = f"{prefix}{kind}[{len(arrays[prefix + kind])}]"
        return {name: f"ARRAY[{', '.join(array)}]" for name, array in arrays.items()}, elements

    def _cells(self) -> dict[str, Typed]:
        return {f"cell{place}": Typed(self._fetched(one), one.type) for place, one in enumerate(self.columns.values())}

    def everything(self) -> Statement:
        cells = {"lot": Typed("row_hash", "integer")} | self._cells()
        sql = f"SELECT {_selected({name: cell.sql for name, cell in cells.items()})} FROM ({self._hashed}) AS hashed"
        return Statement(sql, {name: cell.type for name, cell in cells.items()})

    def slots(self, groups: Sequence[Sequence[str]]) -> dict[str, str]:
        """Where each column's values come back. Groups share the slots of a type, which keeps the rows narrow."""
        slots = {}
        for group in groups:
            taken = Counter[str]()
            for name in group:
                taken[kind := self.counted[name].type] += 1
                slots[name] = f"{kind}{taken[kind]}"
        return slots

    def draw(
        self, share: float, most_copies: int, groups: Sequence[Sequence[str]], keys: Sequence[Sequence[str]], limit: int
    ) -> Statement:
        """A sample, the joint counts of each group's values, and the number of distinct rows for each key.

        A row with n copies comes back once, with n, if its hash is among the lowest n times `share` of all hashes.
        """
        bound = math.ceil(HASHES * share * (1 + 1e-9))
        parts = [SAMPLE] * bool(share) + [*range(1, len(groups) + 1), *range(-len(keys), 0)]
        hashes = {SAMPLE: "row_hash"} | {-place: self._hash(key) for place, key in enumerate(keys, 1)}
        sampled = self._cells() if share else {}
        bundles, elements = self._bundled(sampled, "cells")
        cells = {name: {SAMPLE: sql} for name, sql in bundles.items()}
        types: dict[str, SqlType] = {"part": "integer", "lot": "integer"}
        types |= {name: cell.type for name, cell in sampled.items()}
        slots = self.slots(groups)
        for part, group in enumerate(groups, 1):
            for name in group:
                cells.setdefault(slot := slots[name], {})[part] = self._fetched(self.counted[name])
                types[slot], elements[slot] = self.counted[name].type, slot
        chosen = {name: _by_part(ways) for name, ways in ({"hashed_key": hashes} | cells).items()}
        fanned = self._dialect.repeated(self._hashed, parts)
        if share and bound * most_copies < HASHES:  # the others cannot be drawn, and need not be grouped
            fanned = self._dialect.repeated_if(self._hashed, parts, f"row_hash < {bound * most_copies}")
        keyed = f"SELECT part, {_selected(chosen)} FROM ({fanned}) AS fanned"
        counted = self._grouped(keyed, ["part", *chosen], "COUNT(*) AS copies")
        lot = f"CASE WHEN part = {SAMPLE} THEN hashed_key END AS lot"
        drawn = f"SELECT {', '.join(['part', lot, *cells])}, copies FROM ({counted}) AS counted"
        drawn += f" WHERE part <> {SAMPLE} OR hashed_key / copies < {bound}"
        if keys:
            drawn = self._grouped(drawn, ["part", "lot", *cells], "SUM(CASE WHEN part < 0 THEN 1 ELSE copies END) AS n")
        shown = [sql if sql == name else f"{sql} AS {name}" for name, sql in elements.items()]
        sql = f"SELECT {', '.join(['part', 'lot', *shown, 'n' if keys else 'copies'])} FROM ({drawn}) AS drawn"
        return Statement(f"{sql} LIMIT {limit}", types | {"n": "integer"})

    def counts(self, rules: Sequence[Predicate]) -> Statement:
        """With the digest, which shows whether these are still the rows that were sampled."""
        totals = {"n": "COUNT(*)"} | self._sums()
        for place, rule in enumerate(rules):
            tests = " AND ".join(map(self._test, rule)) or "TRUE"
            totals[f"rule{place}"] = f"SUM(CASE WHEN {tests} THEN 1 ELSE 0 END)"
        sql = f"SELECT {_selected(totals)} FROM ({self._hashed}{self._dialect.fence or ''}) AS hashed"
        return Statement(sql, dict.fromkeys(totals, "integer"))

    def _test(self, test: Condition) -> str:
        value = self._value(test.column)
        values = test.value if isinstance(test.value, list) else [test.value]
        if self.columns[test.column].type == "decimal" and any(isinstance(one, float) for one in values):
            value = self._dialect.double(value)
        elif test.column in self._parsed and any(isinstance(one, str) for one in values):  # codes, after all
            value = self._dialect.trimmed(self.columns[test.column].sql)
        return str(test.holds(_Test(value, self._dialect)).sql)

    def distinct(self, names: Sequence[str]) -> Statement:
        """With the digest too."""
        rows = f"SELECT {self._hash(names)} AS hashed_key, row_hash FROM ({self._hashed}) AS hashed"
        sums = {f"own_{name}": sql for name, sql in self._sums().items()}
        counted = self._grouped(rows, ["hashed_key"], f"COUNT(*) AS copies, {_selected(sums)}")
        totals = {"n": "SUM(copies)", "different": "COUNT(*)"} | {name: f"SUM(own_{name})" for name in self._sums()}
        return Statement(f"SELECT {_selected(totals)} FROM ({counted}) AS counted", dict.fromkeys(totals, "integer"))


def _selected(expressions: dict[str, str]) -> str:
    return ", ".join(f"{sql} AS {name}" for name, sql in expressions.items())


def _by_part(ways: dict[int, str]) -> str:
    return f"CASE {' '.join(f'WHEN part = {part} THEN {sql}' for part, sql in ways.items())} END"
