"""What the checks of a gate have in common."""

from abc import abstractmethod
from typing import Any, ClassVar

from dsdiff_ops.engines.base import Engine
from dsdiff_ops.errors import NotApplicableError
from dsdiff_ops.model import SIDES, Result
from dsdiff_ops.model.wording import name
from dsdiff_ops.products.base import Context

_FEWEST_CHECKED = 20  # rows, or people


class GateCheck(Engine):
    role = "guards"
    policy = "gate"
    marks_values = True
    always_applies: ClassVar[bool] = True  # no gate passes without it

    @abstractmethod
    def check(self, context: Context) -> Result:
        """Of one table."""

    def applies_to(self, table: Context) -> bool:
        return table.has_values and _rows(table) >= _FEWEST_CHECKED

    def lacks(self, table: Context) -> str | None:
        """Why the table gives it nothing to check."""
        return None

    def reason_to_skip(self, context: Context) -> str | None:
        return self.lacks(context) if all(map(self.lacks, context.family)) else None

    def explain(self, context: Context) -> Result:
        results, reasons = [], []
        for table in context.family:
            try:
                if lacking := self.lacks(table):
                    raise NotApplicableError(lacking)
                results += [_of_table(self.check(table), table, table is context)] if self.applies_to(table) else []
            except NotApplicableError as reason:
                if self.always_applies:
                    raise
                reasons.append(reason)
        if reasons and not results:
            raise reasons[0]
        return _joined(results).but(**_shortfall(context))


def _rows(context: Context) -> int:
    return min(table.rows for table in context.tables.values())


def _shortfall(context: Context) -> dict[str, int]:
    from dsdiff_ops.synthetic.people import people_of

    tables = [one for one in context.family if not (one.keys and one.keys.public)]
    if max(map(_rows, tables)) < context.rules.min_rows:
        return {"rows_needed": context.rules.min_rows}
    people = [own.max() + 1 for one in tables for side in SIDES if (own := people_of(one, side)) is not None]
    return {"groups_needed": _FEWEST_CHECKED} if min([*people, *map(_rows, tables)]) < _FEWEST_CHECKED else {}


def _of_table(result: Result, context: Context, is_first: bool) -> Result:
    warned, table = context.rules.warn, context.keys and context.keys.name
    findings = [one.but(decides=False).saying(warning=True) if one.kind in warned else one for one in result.findings]
    if not table:
        return result.but(findings=findings)
    return result.but(
        findings=[one.but(table=table) for one in findings],
        checks=[one.but(table=table) for one in result.checks],
        metrics={key if is_first else f"{table}/{key}": figure for key, figure in result.metrics.items()},
        evidence=[one.but(title=f"{one.title}, in {name(table)}") for one in result.evidence],
        **{key: [f"In {name(table)}: {text}" for text in getattr(result, key)] for key in ("notes", "not_checked")},
    )


def _joined(results: list[Result]) -> Result:
    lists = ("findings", "evidence", "notes", "checks", "not_checked")
    parts: dict[str, Any] = {key: [one for result in results for one in getattr(result, key)] for key in lists}
    for key in ("metrics", "private_rows"):
        parts[key] = {name: value for result in results for name, value in getattr(result, key).items()}
    return Result().but(caveat=" ".join(dict.fromkeys(filter(None, (one.caveat for one in results)))) or None, **parts)
