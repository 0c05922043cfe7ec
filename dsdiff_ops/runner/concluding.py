"""From what the engines found to a report and an entry of the history. A backtest ends each window this way too."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from dsdiff_ops.model import UNNAMED, Entry, Interval, Memory, Observation, Report, ScoredWindow
from dsdiff_ops.monitor.incidents import Incident, replay, with_ids
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.monitor.recall import with_history
from dsdiff_ops.monitor.retesting import Comparison
from dsdiff_ops.policy import Outcomes
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.content.views import as_described, with_derived
from dsdiff_ops.report.assemble import assemble
from dsdiff_ops.report.presenting import present, republished
from dsdiff_ops.report.redaction import Mask
from dsdiff_ops.runner.run import Plan, RunStart

_NO_REFERENCE = (
    "The monitor has no reference yet. This data was recorded, so that later runs can be compared with it. "
    "`fail_on_drift` lets it pass."
)


def entry_of(run: str, beginning: RunStart, report: Report, **fields: Any) -> Entry:
    trouble = ("late" if report.late else "failed") if report.error and not report.deciding else None
    return beginning.entry(run, verdict=report.verdict, trouble=trouble, **fields)


@dataclass
class Conclusion:
    plan: Plan
    context: Context
    journal: Journal
    outcomes: Outcomes
    is_whole: bool  # every product was there

    def reached(self, run: str, began: datetime | None, mask: Mask) -> tuple[Report, Entry]:
        plan, policy, data = self.plan, self.plan.policy, self.plan.datasets["current"]
        report = assemble(self.context, policy, plan.all_datasets, plan.breaks, self.outcomes)
        report = report.but(is_gate=plan.gate is not None, reference=plan.reference.words * (plan.keys is None))
        report = policy.recorded(report, plan.gate, self.context, self.outcomes)
        if plan.reference.absent and not report.deciding:
            report = report.but(lead=_NO_REFERENCE, datasets={"current": data}, gathering=True)
        entry = entry_of(run, RunStart(monitor=plan.monitor, at=began, occasion=plan.occasion), report, **self._kept())
        entry = entry.but(health=report.model, scored=self._scored(entry))
        if policy.remembers:
            entry = self._among_the_others(entry, report)
        else:
            entry = entry.but(interval=self.journal.placed(entry))
        if plan.monitor != UNNAMED and policy.remembers:
            is_short = report.gathering or any(one.result.windows_needed for one in self.outcomes.values())
            entry = entry.but(learning=report.verdict == "inconclusive" and is_short and not report.error)
            shown = partial(republished, now=plan.redact)
            report = with_history(report, [*self.journal.before(entry.interval), entry], self.journal.standing, shown)
        report = present(report, self.context, mask, policy)
        said = zip(entry.sightings, report.deciding, strict=False)
        published = [_as_published(seen, finding.text, mask) for seen, finding in said]
        return report, entry.but(sightings=published, lead=report.lead, redact=plan.redact)

    def _kept(self) -> dict[str, Any]:
        """What later runs ask of this one."""
        plan, data = self.plan, self.plan.datasets["current"]
        own = {"rows": data.rows, "digest": data.digest, "reference": plan.reference.own, "past": plan.reference.past}
        if plan.watch.model.waits_for_labels:
            is_own = not (plan.reference.runs or plan.reference.absent)
            own["anchor"] = plan.datasets["reference"].digest if is_own else None
            own["awaited"] = [one.dataset.digest for one in plan.earlier]
        return own | {"memory": self._memory()}

    def _among_the_others(self, entry: Entry, report: Report) -> Entry:
        """With its place in the history, its findings under their ids, and its tests of those that were open."""
        journal, found = self.journal, report.deciding
        entry = entry.but(interval=journal.placed(entry.but(sightings=[Observation(finding=one) for one in found])))
        earlier = replay(journal.before(entry.interval), journal.standing)
        comparison = self.comparison(report, [one for one in earlier if one.resolved is None], entry.interval)
        seen = [comparison.observation(finding) for finding in found]
        after = next((one.interval.order for one in journal.entries if one.interval.order > entry.interval.order), None)
        if seen and after and (later := [one for one in journal.incidents if one.first.interval.order == after]):
            onwards = self.comparison(report, later, entry.interval)
            seen = [one.but(leads_to=onwards.other_form(finding)) for one, finding in zip(seen, found, strict=True)]
        return with_ids(entry.but(sightings=seen, retests=comparison.retests(seen)), journal.entries, journal.standing)

    def comparison(self, report: Report, incidents: list[Incident], interval: Interval) -> Comparison:
        policy, past = self.plan.policy, self.plan.reference.past
        return Comparison(
            context=(as_described if incidents else with_derived)(self.context),
            report=report,
            open=incidents,
            conclusive=not policy.doubt(self.outcomes),
            deciders=policy.deciders(self.outcomes),
            whole=self.is_whole,
            sound={statistic for one in self.outcomes.values() for statistic in one.result.sound},
            accepted=[one for one in incidents if one.accepted_by(self.journal.standing, interval)],
            rolls=bool(past and past.rolling),
            reference_runs={*self.plan.reference.runs},
        )

    def _memory(self) -> Memory | None:
        """Where no engine measured the window, later runs still need its period."""
        series, left = self.plan.series, (one.result.memory for one in self.outcomes.values())
        return next(filter(None, left), series.memory) if series else None

    def _scored(self, entry: Entry) -> list[ScoredWindow]:
        """An engine does not know its run, and leaves the run of its own window empty."""
        own = {"run": entry.run, "label": entry.interval.label}
        windows = (window for one in self.outcomes.values() for window in one.result.scored)
        return [window.but(**own) if window.run == "" else window for window in windows]


def _as_published(seen: Observation, text: str, mask: Mask) -> Observation:
    masked = mask.finding(seen.finding)
    return seen.but(text=text, masked=None if masked is seen.finding else masked)
