"""Make an assembled Report fit to be read: look up its rows, withhold what is secret, and word the rest."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from dsdiff_ops.model import SIDES, Bars, Finding, Grid, Report, Schema, Side
from dsdiff_ops.report.exhibits import columns_of, gallery_of
from dsdiff_ops.report.gate_terms import in_gate_terms
from dsdiff_ops.report.redaction import Mask
from dsdiff_ops.report.verdict import TITLES
from dsdiff_ops.report.wording import sentence
from dsdiff_ops.report.wording.phrases import joined, name

if TYPE_CHECKING:
    from dsdiff_ops.data.window import Window

_IN_SUMMARY = 3
_SHOWN_ROWS = 5
_SHOWN_COLUMNS = 8


def present(report: Report, schema: Schema, tables: Mapping[Side, Window], mask: Mask | None) -> Report:
    def illustrated(finding: Finding) -> Finding:
        update = {
            "picture": finding.picture or (_two_shares(finding) if finding.decides else None),
            "examples": finding.examples or gallery_of(finding, schema, tables) or _examples(finding, schema, tables),
        }
        return finding.model_copy(update=update)

    def worded(finding: Finding) -> Finding | None:
        named = finding.model_copy(update={"columns": columns_of(finding, schema)})
        if (shown := mask.finding(named) if mask else named) is None:
            return None
        return shown.model_copy(update={"text": sentence(shown.model_copy(update={"columns": finding.columns}))})

    lists = {
        "findings": map(illustrated, report.findings),
        "resolved": report.resolved,
        "still_open": report.still_open,
    }
    report = report.model_copy(update={key: [*filter(None, map(worded, found))] for key, found in lists.items()})
    report = mask.rest_of(report) if mask else report
    report = in_gate_terms(report) if report.is_gate else report
    return report.model_copy(update={"summary": _summary(report, schema)})


def _summary(report: Report, schema: Schema) -> str:
    said = report.deciding[:_IN_SUMMARY] + report.aside
    sentences = [f"{TITLES[report.verdict]}.", report.lead, *(finding.text for finding in said)]
    sentences += [f"Warning: {finding.text}" for finding in report.warnings[: _IN_SUMMARY - len(said)]]
    if count := len(report.resolved):
        sentences.append(f"{count} earlier finding{' is' if count == 1 else 's are'} resolved.")
    sentences.append(report.caveat)
    chosen = (schema.time, schema.group, schema.prediction, *schema.contents)
    unasked = [
        f"{name(column.name)} ({column.left_out})"
        for column in schema.columns.values()
        if column.left_out and column.left_out != "ignored" and column.name not in chosen and len(column.names) == 2
    ]
    if unasked:
        sentences.append(f"Left out: {joined(unasked)}.")
    failed = [engine for engine, state in report.engines.items() if state.status == "failed"]
    if failed and not report.error:
        sentences.append(f"Did not finish: {joined(failed)}.")
    return " ".join(filter(None, sentences))


def _two_shares(finding: Finding) -> Bars | None:
    if finding.reference is None or finding.current is None:
        return None
    series = {"reference": [finding.reference], "current": [finding.current]}
    return Bars(title="Share of such rows", labels=[""], series=series, axis="share of rows", percent=True)


def _examples(finding: Finding, schema: Schema, tables: Mapping[Side, Window]) -> Grid | None:
    own = [column for column in finding.columns if column in schema.columns]
    first = [column for column in (schema.id, *own, schema.target, schema.time) if column is not None]
    others = [column.name for column in schema.columns.values() if column.kind != "skip"]
    columns = list(dict.fromkeys(first + others))[: max(_SHOWN_COLUMNS, min(len(first), 12))]
    rows: list[list[Any]] = []
    for side in SIDES[::-1]:
        positions = finding.rows[side][:_SHOWN_ROWS]
        if positions:
            rows += [
                [side, at, *cells] for at, cells in zip(positions, tables[side].shown(columns, positions), strict=True)
            ]
    marked = [(row, 2 + place) for row in range(len(rows)) for place, column in enumerate(columns) if column in own]
    return Grid(title="Example rows", columns=["side", "row", *columns], rows=rows, marked=marked) if rows else None
