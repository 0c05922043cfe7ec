"""From what the engines found to a report and an entry of the history. A backtest ends each window this way too."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any

from dsdiff_ops.model import UNNAMED, Entry, Interval, Memory, Observation, Report, ScoredWindow, Trigger
from dsdiff_ops.monitor.incidents import replay
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.monitor.recall import with_history
from dsdiff_ops.monitor.retesting import SETTLING, Comparison
from dsdiff_ops.policy import Outcomes
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.content.registry import PROPERTIES
from dsdiff_ops.products.content.views import described, properties_of, with_derived
from dsdiff_ops.report.assemble import assemble
from dsdiff_ops.report.presenting import present, republished
from dsdiff_ops.report.redaction import Mask
from dsdiff_ops.runner.run import Plan

_NO_REFERENCE = (
    "The monitor has no reference yet. This data was recorded, so that later runs can be compared with it. "
    "`fail_on_drift` lets it pass."
)


def entry_of(run: str, report: Report, occasion: Trigger, interval: Interval, **fields: Any) -> Entry:
    trouble = ("late" if report.late else "failed") if report.error and not report.deciding else None
    known: dict[str, Any] = {"monitor": report.monitor, "run": run, "verdict": report.verdict, "trouble": trouble}
    known |= {"backfill": occasion.backfill, "dag_id": occasion.dag_id}
    return Entry(at=datetime.now(UTC), interval=interval, **known, **fields)


@dataclass
class Conclusion:
    run: str
    plan: Plan
    context: Context
    journal: Journal
    outcomes: Outcomes
    mask: Mask
    is_whole: bool  # every product was there

    def reached(self) -> tuple[Report, Entry]:
        plan, policy, data = self.plan, self.plan.policy, self.plan.datasets["current"]
        report = assemble(self.context, policy, plan.datasets, plan.breaks, self.outcomes)
        report = report.but(is_gate=plan.gate is not None, reference=plan.reference.words)
        if plan.reference.absent and not report.deciding:
            report = report.but(lead=_NO_REFERENCE, datasets={"current": data}, gathering=True)
        comparison = self._comparison(report)
        seen = [comparison.observation(finding) for finding in report.deciding] if policy.remembers else []
        own = {"rows": data.rows, "digest": data.digest, "reference": plan.reference.own, "past": plan.reference.past}
        own |= {"sightings": seen, "retests": comparison.retests(seen), "memory": self._memory()}
        own |= {"health": report.model, "scored": self._scored()}
        if plan.watch.model.waits_for_labels:
            is_own = not (plan.reference.runs or plan.reference.absent)
            own["anchor"] = plan.datasets["reference"].digest if is_own else None
            own["awaited"] = [one.dataset.digest for one in plan.earlier]
        entry = entry_of(self.run, report, plan.occasion, self._interval, **own)
        if plan.monitor != UNNAMED and policy.remembers:
            is_short = report.gathering or any(one.result.windows_needed for one in self.outcomes.values())
            entry = entry.but(learning=report.verdict == "inconclusive" and is_short and not report.error)
            shown = partial(republished, now=plan.redact)
            report = with_history(report, [*self._earlier, entry], self.journal.standing, shown)
        report = present(report, self.context, self.mask, policy)
        published = [self._as_published(one, said.text) for one, said in zip(seen, report.deciding, strict=False)]
        return report, entry.but(sightings=published, lead=report.lead, redact=plan.redact)

    @cached_property
    def _interval(self) -> Interval:
        assert self.plan.occasion.interval is not None
        return self.journal.placed(self.plan.occasion.interval, self.plan.datasets["current"].digest)

    @cached_property
    def _earlier(self) -> list[Entry]:
        return self.journal.before(self._interval)

    def _comparison(self, report: Report) -> Comparison:
        policy, incidents, past = self.plan.policy, replay(self._earlier), self.plan.reference.past
        still_open = [one for one in incidents if one.resolved is None]
        accepted = [one for one in incidents if one.is_accepted(self.journal.standing, self._interval)]
        recent = [id(entry) for entry in self._earlier[-SETTLING:]]
        return Comparison(
            context=(described if still_open and self._has_properties() else with_derived)(self.context),
            report=report,
            open=still_open,
            conclusive=not policy.doubt(self.outcomes),
            deciders=policy.deciders(self.outcomes),
            whole=self.is_whole,
            sound={statistic for one in self.outcomes.values() for statistic in one.result.sound},
            just_resolved=[one for one in incidents if id(one.resolved) in recent and one not in accepted],
            accepted=accepted,
            rolls=bool(past and past.rolling),
        )

    def _has_properties(self) -> bool:
        was_planned = any(kind.name in self.plan.settings for kind in PROPERTIES)
        product = properties_of(self.context) if was_planned else None
        return product is not None and bool(self.context.built(type(product)))

    def _memory(self) -> Memory | None:
        """Where no engine measured the window, later runs still need its period."""
        series, left = self.plan.series, (one.result.memory for one in self.outcomes.values())
        return next(filter(None, left), series.memory) if series else None

    def _scored(self) -> list[ScoredWindow]:
        """An engine does not know its run, and leaves the run of its own window empty."""
        own = {"run": self.run, "label": self._interval.label}
        windows = (window for one in self.outcomes.values() for window in one.result.scored)
        return [window.but(**own) if window.run == "" else window for window in windows]

    def _as_published(self, seen: Observation, text: str) -> Observation:
        masked = self.mask.finding(seen.finding)
        return seen.but(text=text, masked=None if masked is seen.finding else masked)
