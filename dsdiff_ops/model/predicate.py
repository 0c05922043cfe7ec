"""A rule is a list of conditions. This is the one place that evaluates it, for frames, databases and exported SQL."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from dsdiff_ops.model.base import Data
from dsdiff_ops.model.wording import name, number, values


class Condition(Data):
    """One test on a column, in the user's names and units. A missing value matches only `missing`."""

    column: str
    op: Literal["<=", ">", "in", "not in", "missing", "present"]
    value: Any = None

    def holds(self, cells: Any) -> Any:
        """`cells` is a column of pandas, or a value in SQL."""
        match self.op:
            case "<=":
                return cells <= self.value
            case ">":
                return cells > self.value
            case "in":
                return cells.isin(self.value)
            case "not in":
                return cells.notnull() & ~cells.isin(self.value) if self.value else cells.notnull()
            case "missing":
                return cells.isnull()
            case "present":
                return cells.notnull()

    @property
    def claim(self) -> str:
        """What it says of its column."""
        if self.op in ("<=", ">"):
            return f"{self.op} {number(self.value, 15)}"
        if self.value is None:
            return f"is {self.op}"
        return f"is {'not ' * (self.op != 'in')}{values(self.value)}"

    def __str__(self) -> str:
        return f"{name(self.column)} {self.claim}"


Predicate = Sequence[Condition]


def matches(frame: Any, where: Iterable[Condition]) -> np.ndarray:
    mask = np.ones(len(frame), dtype=bool)
    for test in where:
        mask &= test.holds(frame[test.column]).to_numpy(dtype=bool, na_value=False)
    return mask


def rule(where: Predicate) -> str:
    """The conditions as a clause; two bounds on one column become a range."""
    upper = {test.column: test for test in where if test.op == "<="}
    ranged = {test.column for test in where if test.op == ">" and test.column in upper}
    return " and ".join(
        f"{number(test.value, 15)} < {upper[test.column]}" if test.column in ranged and test.op == ">" else str(test)
        for test in where
        if not (test.column in ranged and test.op == "<=")
    )


def alike(a: Predicate, b: Predicate) -> bool:
    """The same columns, give or take one among several, with conditions that point the same way and can both hold."""
    first, second = ({test.column for test in where} for where in (a, b))
    if first != second and (len(first & second) < 2 or len(first ^ second) > 1):
        return False
    opposed = any(
        sorted(one.op for one in [*a, *b] if one.column == shared) == ["<=", ">"] for shared in first & second
    )
    return not opposed and all(_can_both_hold(one, other) for one in a for other in b if one.column == other.column)


def _can_both_hold(a: Condition, b: Condition) -> bool:
    a, b = sorted((a, b), key=lambda test: test.op)  # <=, >, in, missing, not in, present
    match a.op, b.op:
        case ("missing", _) | (_, "missing"):
            return a.op == b.op
        case "<=", ">":
            return _comparable(a.value, b.value) and a.value > b.value
        case "<=" | ">", "in":
            return any(_comparable(one, a.value) and (one > a.value) == (a.op == ">") for one in b.value)
        case "in", "in":  # the same stuck value can arrive with other last digits
            near = (
                math.isclose(x, y, rel_tol=1e-5)
                for x in a.value[:1]
                for y in b.value[:1]
                if float in map(type, (x, y)) and _comparable(x, y)
            )
            return bool({*a.value} & {*b.value}) or any(near)
        case "in", "not in":
            return bool({*a.value} - {*b.value})
        case _:
            return True


def _comparable(a: Any, b: Any) -> bool:
    return isinstance(a, str) == isinstance(b, str)
