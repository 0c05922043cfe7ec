"""Build the Report: rank the findings, say each thing once, word them and look up their rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from dsdiff_ops.model import SIDES, Bars, Dataset, Finding, Grid, Report, Schema, Side
from dsdiff_ops.report.exhibits import columns_of, gallery_of
from dsdiff_ops.report.ranking import ranked, with_cases_placed
from dsdiff_ops.report.verdict import TITLES, Outcome, decide, judge_of, unfinished
from dsdiff_ops.report.wording import sentence
from dsdiff_ops.report.wording.phrases import joined, name, printable

if TYPE_CHECKING:
    from dsdiff_ops.data.table import Table

_IN_SUMMARY = 3
_SHOWN_ROWS = 5
_SHOWN_COLUMNS = 8


def assemble(
    *,
    monitor: str,
    run_uri: str,
    datasets: dict[Side, Dataset],
    schema: Schema,
    breaks: list[Finding],
    notes: list[str],
    outcomes: Mapping[str, Outcome],
    tables: Mapping[Side, Table],
) -> Report:
    findings = [
        finding.model_copy(
            update={
                "text": sentence(finding),
                "picture": finding.picture or (_two_shares(finding) if finding.decides else None),
                "examples": finding.examples
                or gallery_of(finding, schema, tables)
                or _examples(finding, schema, tables),
                "columns": columns_of(finding, schema),
            }
        )
        for finding in with_cases_placed(ranked(breaks, outcomes), tables)
    ]
    verdict, lead = decide(findings, outcomes, datasets)
    caveat = printable(outcomes[judge].result.caveat or "") if (judge := judge_of(outcomes)) else ""
    left_out = {column.name: column.left_out for column in schema.columns.values() if column.left_out}
    left_out = {column: reason for column, reason in left_out.items() if column not in schema.contents}
    report = Report(
        monitor=monitor,
        run_uri=run_uri,
        verdict=verdict,
        lead=lead,
        caveat=caveat,
        summary="",
        error=unfinished(outcomes),
        datasets=datasets,
        findings=findings,
        metrics={
            f"{engine}/{key}": figure
            for engine, outcome in outcomes.items()
            for key, figure in outcome.result.metrics.items()
            if figure is not None
        },
        engines={engine: outcome.status for engine, outcome in outcomes.items()},
        compared={column.name: column.kind for column in schema.columns.values() if not column.left_out},
        left_out=left_out,
        notes=notes + [f"{engine}: {note}" for engine, outcome in outcomes.items() for note in outcome.result.notes],
        questions={engine: outcome.question for engine, outcome in outcomes.items()},
        evidence={engine: outcome.result.evidence for engine, outcome in outcomes.items()},
    )
    return report.model_copy(update={"summary": _summary(report, schema)})


def failure_report(monitor: str, run_uri: str, reason: str) -> Report:
    summary = f"The audit could not finish. {reason}"
    return Report(monitor=monitor, run_uri=run_uri, verdict="inconclusive", lead=reason, summary=summary, error=reason)


def _summary(report: Report, schema: Schema) -> str:
    said = report.deciding[:_IN_SUMMARY] + report.aside
    sentences = [f"{TITLES[report.verdict]}.", report.lead, *(finding.text for finding in said), report.caveat]
    chosen = (schema.time, schema.group, schema.prediction, *schema.contents)
    unasked = [
        f"{name(column.name)} ({column.left_out})"
        for column in schema.columns.values()
        if column.left_out and column.left_out != "ignored" and column.name not in chosen and len(column.names) == 2
    ]
    if unasked:
        sentences.append(f"Left out: {joined(unasked)}.")
    if not report.error and (
        failed := [engine for engine, state in report.engines.items() if state.status == "failed"]
    ):
        sentences.append(f"Did not finish: {joined(failed)}.")
    return " ".join(filter(None, sentences))


def _two_shares(finding: Finding) -> Bars | None:
    if finding.reference is None or finding.current is None:
        return None
    series = {"reference": [finding.reference], "current": [finding.current]}
    return Bars(title="Share of such rows", labels=[""], series=series, axis="share of rows", percent=True)


def _examples(finding: Finding, schema: Schema, tables: Mapping[Side, Table]) -> Grid | None:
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
