"""Rules as SQL, built by sqlglot, so that nothing of the user's becomes syntax."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from dsdiff_ops.model import Condition, Predicate
from dsdiff_ops.sources.backends.base import SPACES


@dataclass(frozen=True)
class Cells:
    """An expression, with the methods that `Condition.holds` calls."""

    sql: Any

    @classmethod
    def of(cls, column: str) -> "Cells":
        return cls(exp.column(column, quoted=True))

    def field(self, path: Sequence[str | int], is_json: bool) -> "Cells":
        if is_json:
            steps = (
                exp.JSONPathKey(this=key) if isinstance(key, str) else exp.JSONPathSubscript(this=key) for key in path
            )
            return Cells(
                exp.JSONExtractScalar(this=self.sql, expression=exp.JSONPath(expressions=[exp.JSONPathRoot(), *steps]))
            )
        sql = self.sql
        for key in path:
            if isinstance(key, str):
                sql = exp.Dot(this=sql, expression=exp.to_identifier(key, quoted=True))
            else:
                sql = exp.Bracket(this=sql, expressions=[exp.convert(key)])
        return Cells(sql)

    def text(self, spaces: str | None = SPACES) -> "Cells":
        trimmed = exp.Trim(this=exp.cast(self.sql, "text"), expression=spaces and exp.convert(spaces))
        return Cells(exp.Nullif(this=trimmed, expression=exp.convert("")))

    def fractions(self) -> "Cells":
        """Databases rank NaN above every number."""
        return Cells(exp.Nullif(this=exp.cast(self.sql, "double"), expression=exp.convert("NaN")))

    def parsed(self, kind: str) -> "Cells":
        return Cells(exp.TryCast(this=self.sql, to=exp.DataType.build(kind)))

    def respelled(self, words: dict[str, str | None]) -> "Cells":
        cases = [exp.If(this=exp.convert(word), true=exp.convert(meaning)) for word, meaning in words.items()]
        return Cells(exp.Case(this=self.sql, ifs=cases, default=self.sql.copy())) if cases else self

    def __le__(self, value: Any) -> Any:
        return self.sql <= _literal(value)

    def __gt__(self, value: Any) -> Any:
        return self.sql > _literal(value)

    def isin(self, values: list[Any]) -> Any:
        return self.sql.isin(*map(_literal, values))

    def isnull(self) -> Any:
        return self.sql.is_(None)

    def notnull(self) -> Any:
        return ~self.isnull()


def _literal(value: Any) -> Any:
    if isinstance(value, float) and len(text := repr(value)) > 15 and "e" not in text:
        return exp.Literal.number(f"{text}e0")  # as a decimal, it could become the float beside it
    return exp.convert(value)


def sql_of(where: Predicate, cells: Callable[[Condition], Cells], dialect: str) -> str:
    return str(exp.and_(*(test.holds(cells(test)) for test in where)).sql(dialect))
