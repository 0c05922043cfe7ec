"""Decide the verdict from what the engines returned."""

from collections.abc import Mapping
from dataclasses import dataclass

from dsdiff_ops.model import Dataset, Finding, Result, Side, StepStatus, Verdict
from dsdiff_ops.report.wording.phrases import percent

# The first of these that was chosen sets the verdict, together with schema breaks and the user's own suite.
JUDGES = ("neighbourhoods",)


@dataclass(frozen=True)
class Outcome:
    """What one engine left behind."""

    status: StepStatus
    result: Result
    question: str = ""
    guards_verdict: bool = False


def judge_of(outcomes: Mapping[str, Outcome]) -> str | None:
    return next((name for name in JUDGES if name in outcomes), None)


def unfinished(outcomes: Mapping[str, Outcome]) -> str | None:
    """Why the audit could not finish, if an engine on which the verdict rests has failed."""
    for name, outcome in outcomes.items():
        if outcome.status.status == "failed" and (outcome.guards_verdict or name == judge_of(outcomes)):
            return f"The {name} engine failed: {(outcome.status.reason or '').rstrip('.')}."
    return None


def decide(
    findings: list[Finding], outcomes: Mapping[str, Outcome], datasets: Mapping[Side, Dataset]
) -> tuple[Verdict, str]:
    """The verdict, and the sentences that open the summary."""
    reference, current = datasets["reference"].rows, datasets["current"].rows
    sizes = f"the {current:,} current row{'s' * (current != 1)} and the {reference:,} of the reference"
    failure, judge = unfinished(outcomes), judge_of(outcomes)
    if count := sum(finding.decides for finding in findings):
        lead = f"Drift: {count} confirmed difference{'s' * (count != 1)} between {sizes}."
        return "drift", f"{lead} There may be more. {failure}" if failure else lead
    if failure:
        return "inconclusive", f"Inconclusive. {failure}"
    if judge is None:
        return (
            "inconclusive",
            f"Inconclusive: no engine that can confirm a change was run. Add {JUDGES[0]} to the engines.",
        )
    outcome = outcomes[judge]
    if outcome.status.status != "ok":
        return "inconclusive", f"Inconclusive: the {judge} engine was skipped, as {outcome.status.reason}."
    if needed := outcome.result.rows_needed:
        return "inconclusive", f"Inconclusive: {sizes} are too few to tell. Each side needs {needed:,} rows."
    lead = f"No drift: no change was confirmed between {sizes}."
    if smallest := outcome.result.smallest_change:
        lead += f" The smallest change that this many rows could show is one in about {percent(smallest)} of them."
    return "no_drift", lead
