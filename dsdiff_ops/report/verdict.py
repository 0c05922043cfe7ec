"""Decide the verdict from what the engines returned."""

from collections.abc import Mapping
from dataclasses import dataclass

from dsdiff_ops.engines.registry import GATE_CHECKS
from dsdiff_ops.model import Dataset, Finding, Result, StepStatus, Verdict

# The first of these that was chosen sets the verdict, together with schema breaks and the user's own suite.
JUDGES = ("segments", "neighbourhoods")
TITLES = {"drift": "Drift", "no_drift": "No drift", "inconclusive": "Inconclusive", "pass": "Passed", "fail": "Failed"}


@dataclass(frozen=True)
class Outcome:
    """What one engine left behind."""

    status: StepStatus
    result: Result
    question: str = ""
    guards_verdict: bool = False


def is_gate(outcomes: Mapping[str, Outcome]) -> bool:
    return any(name in outcomes for name in GATE_CHECKS)


def judge_of(outcomes: Mapping[str, Outcome]) -> str | None:
    """In a gate they only describe."""
    return next((name for name in JUDGES if name in outcomes and not is_gate(outcomes)), None)


def is_conclusive(outcomes: Mapping[str, Outcome]) -> bool:
    """Whether the judge had enough to go on, so that what it did not find is not there."""
    judge = outcomes.get(judge_of(outcomes) or "")
    return (
        judge is not None
        and judge.status.status == "ok"
        and not (judge.result.rows_needed or judge.result.groups_needed)
    )


def unfinished(outcomes: Mapping[str, Outcome]) -> str | None:
    """Why the audit could not finish, if an engine on which the verdict rests has failed."""
    for name, outcome in outcomes.items():
        if outcome.status.status == "failed" and (outcome.guards_verdict or name == judge_of(outcomes)):
            return f"The {name} engine failed: {(outcome.status.reason or '').rstrip('.')}."
    return None


def decide(
    findings: list[Finding], outcomes: Mapping[str, Outcome], datasets: Mapping[str, Dataset]
) -> tuple[Verdict, str]:
    """The verdict, and the sentences that follow it."""
    reference, current = datasets["reference"].rows, datasets["current"].rows
    if is_gate(outcomes):
        return _decide_gate(findings, outcomes, f"the {current:,} synthetic rows against {reference:,} real ones")
    sizes = f"the {current:,} current row{'s' * (current != 1)} and the {reference:,} of the reference"
    failure, judge = unfinished(outcomes), judge_of(outcomes)
    if count := sum(finding.decides for finding in findings):
        lead = f"{count} confirmed difference{'s' * (count != 1)} between {sizes}."
        return "drift", f"{lead} There may be more. {failure}" if failure else lead
    if failure:
        return "inconclusive", failure
    if judge is None:
        return (
            "inconclusive",
            f"No engine that can confirm a change was run. Add {JUDGES[0]} to the engines.",
        )
    outcome = outcomes[judge]
    if outcome.status.status != "ok":
        return "inconclusive", f"The {judge} engine was skipped, as {outcome.status.reason}."
    if needed := outcome.result.rows_needed:
        return "inconclusive", f"There is too little to tell from {sizes}. Each side needs {needed:,} rows."
    if needed := outcome.result.groups_needed:
        return "inconclusive", f"There are too few groups of rows to tell. Each side needs {needed} groups."
    lead = f"No change was confirmed between {sizes}."
    if smallest := outcome.result.smallest_change:
        lead += f" The smallest change that it could have seen is a segment growing from 10% to {0.1 + smallest:.0%}."
    return "no_drift", lead


def _decide_gate(findings: list[Finding], outcomes: Mapping[str, Outcome], sizes: str) -> tuple[Verdict, str]:
    failure = unfinished(outcomes)
    if count := sum(finding.decides for finding in findings):
        lead = f"{count} check{'s' * (count != 1)} failed for {sizes}."
        return "fail", f"{lead} There may be more. {failure}" if failure else lead
    if failure:
        return "inconclusive", failure
    for name in GATE_CHECKS:
        if needed := outcomes[name].result.rows_needed:
            return "inconclusive", f"There is too little to tell from {sizes}. Each set needs {needed:,} rows."
        if outcomes[name].status.status != "ok" and name != "utility":  # which alone may have nothing to do
            return "inconclusive", f"The {name} check was skipped, as {outcomes[name].status.reason}."
    warnings = sum(bool(finding.detail.get("warning")) for finding in findings)
    return "pass", f"No check failed for {sizes}" + (f"; {warnings} only warned." if warnings else ".")
