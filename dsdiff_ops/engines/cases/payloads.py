"""A typical row of what is new or gone, and what would make it look ordinary."""

from collections.abc import Mapping
from typing import Any

from dsdiff_ops.model import SIDES, Finding, Payload, Side, Terms, Value
from dsdiff_ops.model.wording import joined, name, percent, value


class Case(Payload, kind="case"):
    side: Side
    label: str
    prototype: dict[str, Value]
    counterfactual: dict[str, Value]
    ordinary_if: list[str]
    semifactual_row: int
    counterfactual_differs_in: list[str]
    semifactual_differs_in: list[str]

    def sentence(self, finding: Finding, terms: Terms) -> str:
        other, change = (SIDES[0], "commoner") if self.side == "current" else (SIDES[1], "rarer")
        kind = (
            f"a group of similar rows that became {change} (from about {percent(finding.reference)} to "
            f"{percent(finding.current)})"
        )
        row, opposite = (f"{terms.of(side)} row {finding.rows[side][0]}" for side in (self.side, other))
        kind = f"finding {self.illustrates}" if self.illustrates else kind
        opening = f"{row.capitalize()}, where {_cells(self.prototype, 'is')}, is typical of {kind}."
        if changes := {column: self.counterfactual[column] for column in self.ordinary_if}:
            return f"{opening} It would look ordinary if {_cells(changes, 'were')}, as in {opposite}."
        return f"{opening} Its nearest ordinary match is {opposite}, where {_cells(self.counterfactual, 'is')}."

    def placed(self, finding: Finding, ranked: list[Finding], tables: Mapping[Side, Any]) -> Finding:
        """It illustrates the first confirmed rule that its typical row matches."""
        table, row = tables[self.side], finding.rows[self.side][0]

        def is_shown(other: Finding) -> bool:
            if not (other.decides and other.where and {*finding.columns} & {*other.columns}):
                return False
            same_way = other.payload.retested_by != "share" or (other.change > 0) == (self.side == "current")
            return (
                same_way and all(table.has(test.column) for test in other.where) and row in table.positions(other.where)
            )

        return finding.saying(illustrates=next((rank for rank, one in enumerate(ranked, 1) if is_shown(one)), None))


def _cells(cells: dict[str, Value], verb: str) -> str:
    return joined(
        [f"{name(column)} {verb} {'missing' if cell.raw is None else value(cell)}" for column, cell in cells.items()]
    )
