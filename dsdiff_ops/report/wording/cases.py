"""A typical row of what is new or gone, and what would make it look ordinary."""

from typing import Any

from dsdiff_ops.model import Finding, Side
from dsdiff_ops.report.wording.phrases import joined, name, number, percent, value


def _cells(cells: dict[str, Any], verb: str) -> str:
    return joined([f"{name(column)} {verb} {_cell(cell)}" for column, cell in cells.items()])


def _cell(cell: Any) -> str:
    return "missing" if cell is None else number(cell, 6) if isinstance(cell, float) else value(cell)


def _case(finding: Finding) -> str:
    detail = finding.detail
    side = detail["side"]
    other: Side = "reference" if side == "current" else "current"
    change = "commoner" if side == "current" else "rarer"
    kind = f"rows that became {change} (from about {percent(finding.reference)} to {percent(finding.current)})"
    kind = f"finding {rank}" if (rank := detail.get("illustrates")) else kind
    row = f"{side.capitalize()} row {finding.rows[side][0]}"
    opening = f"{row}, where {_cells(detail['prototype'], 'is')}, is typical of {kind}."
    opposite, cells = f"{other} row {finding.rows[other][0]}", detail["counterfactual"]
    if changes := {column: cells[column] for column in detail["ordinary_if"]}:
        return f"{opening} It would look ordinary if {_cells(changes, 'were')}, as in {opposite}."
    return f"{opening} Its nearest ordinary match is {opposite}, where {_cells(cells, 'is')}."


SENTENCES = {"case": _case}
