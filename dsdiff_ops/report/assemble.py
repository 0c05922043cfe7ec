"""Build the Report from what the engines left: its verdict and its ranked findings, not yet worded or masked."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from dsdiff_ops.model import Dataset, Finding, Report, Schema, Side
from dsdiff_ops.monitor.meaning import severity
from dsdiff_ops.report.ranking import ranked, with_cases_placed
from dsdiff_ops.report.verdict import Outcome, decide, is_gate, judge_of, unfinished
from dsdiff_ops.report.wording.phrases import printable

if TYPE_CHECKING:
    from dsdiff_ops.data.window import Window


def assemble(
    *,
    monitor: str,
    run_uri: str,
    datasets: dict[str, Dataset],
    schema: Schema,
    breaks: list[Finding],
    notes: list[str],
    outcomes: Mapping[str, Outcome],
    tables: Mapping[Side, Window],
) -> Report:
    findings = [
        finding.model_copy(update={"severity": severity(finding)}) if finding.decides else finding
        for finding in with_cases_placed(ranked(breaks, outcomes), tables)
    ]
    verdict, lead = decide(findings, outcomes, datasets)
    deciders = [one for engine, one in outcomes.items() if one.guards_verdict or engine == judge_of(outcomes)]
    left_out = {column.name: column.left_out for column in schema.columns.values() if column.left_out}
    return Report(
        monitor=monitor,
        run_uri=run_uri,
        is_gate=is_gate(outcomes),
        verdict=verdict,
        lead=lead,
        caveat=printable(" ".join(one.result.caveat for one in deciders if one.result.caveat)),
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
        left_out={column: reason for column, reason in left_out.items() if column not in schema.contents},
        notes=notes + _notes_of(outcomes),
        questions={engine: outcome.question for engine, outcome in outcomes.items()},
        evidence={engine: outcome.result.evidence for engine, outcome in outcomes.items()},
    )


def _notes_of(outcomes: Mapping[str, Outcome]) -> list[str]:
    """A note that several engines make is given once."""
    makers: dict[str, list[str]] = {}
    for engine, outcome in outcomes.items():
        for note in dict.fromkeys(outcome.result.notes):
            makers.setdefault(note, []).append(engine)
    return [f"{', '.join(engines)}: {note}" for note, engines in makers.items()]


def failure_report(monitor: str, run_uri: str, reason: str, late: bool = False, is_gate: bool = False) -> Report:
    return Report(
        monitor=monitor,
        run_uri=run_uri,
        verdict="inconclusive",
        lead=reason,
        summary=f"The {'gate' if is_gate else 'audit'} could not finish. {reason}",
        error=reason,
        late=late,
        is_gate=is_gate,
    )
