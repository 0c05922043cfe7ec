"""A finding's rows as a table, with the cells at fault marked."""

from dsdiff_ops.model import SIDES, Finding, Grid, Schema, Side, Value
from dsdiff_ops.products.base import Context
from dsdiff_ops.report.members import is_usable

_SHOWN_ROWS, _CONTRASTED_ROWS = 8, 4
_SHOWN_COLUMNS, _MOST_COLUMNS = 8, 12


def example_rows(finding: Finding, context: Context) -> Grid | None:
    schema, (shown, caption) = context.schema, _chosen(finding, context)
    at_fault = _columns_at_fault(finding, schema)
    ruled = [test.column for test in (*finding.where, *finding.payload.source())]
    wanted = (schema.id, *at_fault, *finding.columns, *ruled, schema.target, schema.time)
    first = [*dict.fromkeys(one for one in wanted if one is not None and one in schema.columns)]
    others = [one.name for one in schema.columns.values() if one.kind != "skip" and not schema.fields(one.name)]
    columns = [*dict.fromkeys(first + others)][: max(_SHOWN_COLUMNS, min(len(first), _MOST_COLUMNS))]
    sources = [(side, at) for side, positions in shown.items() for at in positions]
    cells = [row for side, positions in shown.items() for row in context.tables[side].shown(columns, positions)]
    is_of_gaps = any(test.op == "missing" for test in finding.where) and not finding.payload.averaged(finding)

    def is_faulty(cell: Value) -> bool:
        """An outage need not empty all of its columns in every row, and a gap breaks no relation."""
        if cell.raw is None:
            return cell.column in at_fault and not finding.payload.is_relation
        return cell.column in at_fault and not (is_of_gaps and cell.column in {*finding.columns} - {*ruled})

    leading = enumerate(cells[: len(next(iter(shown.values())))])
    marked = [(line, 2 + place) for line, row in leading for place, cell in enumerate(row) if is_faulty(cell)]
    rows = [[context.terms.of(side), at, *row] for (side, at), row in zip(sources, cells, strict=True)]
    drawn = {"columns": ["side", "row", *columns], "rows": rows, "marked": marked, "sources": sources}
    return Grid(title="Example rows", caption=caption, **drawn) if rows else None


def _chosen(finding: Finding, context: Context) -> tuple[dict[Side, list[int]], str]:
    """Those to mark come first: of the side that has the fault, or else of the one that shows what is lacking."""
    rows, (lead, other), caption = finding.rows, SIDES[::-1], ""
    if finding.payload.nature(finding) == "model":
        caption = "Those that the model got most wrong." * (not rows["reference"])
    elif finding.change < 0 and rows["reference"] and not finding.payload.averaged(finding):
        if beyond := _beyond_the_threshold(finding, context):
            rows, caption = rows | {lead: beyond}, "The marked values lie beyond the rule's threshold."
        else:
            lead, other, caption = other, lead, "The marked rows are sound, and of the kind that became rarer."
    return {lead: rows[lead][:_SHOWN_ROWS], other: rows[other][:_CONTRASTED_ROWS]}, caption


def _beyond_the_threshold(finding: Finding, context: Context) -> list[int]:
    """Where a fault took rows out of a range, the faulty ones are those that no longer meet the rule."""
    own = [test for test in finding.where if test.column in finding.columns[:1]]
    is_one_threshold = len(own) == 1 and own[0].op in ("<=", ">") and is_usable(finding.where, context)
    if not is_one_threshold or finding.payload.nature(finding) != "fault" or len(finding.columns) > 1:
        return []
    opposite = own[0].but(op=">" if own[0].op == "<=" else "<=")
    return context.tables["current"].examples([opposite if test is own[0] else test for test in finding.where])


def _columns_at_fault(finding: Finding, schema: Schema) -> list[str]:
    if averaged := finding.payload.averaged(finding):
        return [averaged.column]
    if finding.payload.nature(finding) == "model":
        return [*schema.predictions, *filter(None, [schema.target])]
    named = finding.columns[:2] if finding.payload.is_relation else finding.columns
    return [source for one in named for source in (schema.derived[one].sources if one in schema.derived else [one])]
