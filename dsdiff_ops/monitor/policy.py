"""The policy of an audit: is there drift?"""

from collections.abc import Mapping
from typing import Any

from dsdiff_ops.engines.registry import engine_classes
from dsdiff_ops.model import Dataset, Finding, Report, Verdict
from dsdiff_ops.policy import Outcomes, Policy


class DriftPolicy(Policy):
    name = "audit"
    heading = "What changed"
    remembers = samples = True

    def engines(self, chosen: list[str] | None, settings: Mapping[str, Any]) -> list[str]:
        return chosen or [name for name, engine in engine_classes().items() if engine.policy in (None, self.name)]

    def judges(self, outcomes: Outcomes) -> list[str]:
        own, stand_ins = (
            [name for name, one in outcomes.items() if one.role == role] for role in ("decides", "stands_in")
        )
        return own or stand_ins

    def decide(
        self, findings: list[Finding], outcomes: Outcomes, datasets: Mapping[str, Dataset]
    ) -> tuple[Verdict, str]:
        reference, current = datasets["reference"].rows, datasets["current"].rows
        sizes = f"the {current:,} current row{'s' * (current != 1)} and the {reference:,} of the reference"
        results = [outcomes[name].result for name in self.judges(outcomes)]
        basis = next((one.basis for one in results if one.basis), None)
        where = (
            f"in the {current:,} current row{'s' * (current != 1)}, against {basis}" if basis else f"between {sizes}"
        )
        if count := sum(finding.decides for finding in findings):
            lead, failure = f"{count} confirmed difference{'s' * (count != 1)} {where}.", self.failure(outcomes)
            return "drift", f"{lead} There may be more. {failure}" if failure else lead
        if doubt := self.doubt(outcomes, sizes):
            return "inconclusive", doubt + f" It was judged against {basis}." * bool(basis)
        seen = [one.sensitivity for one in results if one.sensitivity]
        if smallest := min(filter(None, (one.smallest_change for one in results)), default=0):
            seen.append(
                f"The smallest change that it could have seen is a segment growing from 10% to {0.1 + smallest:.0%}."
            )
        return "no_drift", " ".join([f"No change was confirmed {where}.", *seen])

    def stops(self, report: Report, fail_on_drift: bool) -> bool:
        return fail_on_drift and report.verdict != "no_drift" and not report.gathering

    def metrics(self, report: Report) -> dict[str, float]:
        known = {"audit/drift": float(report.verdict == "drift"), "audit/findings": len(report.deciding)}
        return {} if report.verdict == "inconclusive" else known
