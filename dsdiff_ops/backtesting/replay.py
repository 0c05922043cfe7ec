"""Run the windows in order through the same engines, history and alerting rules as a monitor with a `source`."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property

import numpy as np

from dsdiff_ops.backtesting.outcome import Backtest, Planted, Replayed
from dsdiff_ops.backtesting.planting import Incident, Planter
from dsdiff_ops.backtesting.table import DatedTable, Slice
from dsdiff_ops.data.window import Window
from dsdiff_ops.engines.base import Engine
from dsdiff_ops.engines.registry import weighed_by
from dsdiff_ops.errors import InputError, NotApplicableError
from dsdiff_ops.model import Channel, Entry, Interval, Report, Series, Side, StepStatus, Trigger
from dsdiff_ops.model.series import FEWEST_WINDOWS, MOST_WINDOWS, EarlierData
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.monitor.news import Delivery, News, news_for
from dsdiff_ops.monitor.references import OWN_PAST, choose
from dsdiff_ops.monitor.scores import model_metrics, scored_by_run, to_look_up
from dsdiff_ops.monitor.series import period_of_run, with_past
from dsdiff_ops.policy import Outcome, Policy
from dsdiff_ops.products.base import Context
from dsdiff_ops.report.redaction import Mask
from dsdiff_ops.runner.concluding import Conclusion
from dsdiff_ops.runner.one_table import is_usually_empty
from dsdiff_ops.runner.order import StepGraph
from dsdiff_ops.runner.preparing import with_reference
from dsdiff_ops.runner.run import Reference
from dsdiff_ops.runner.stepping import execute, knowing
from dsdiff_ops.store.folder import digest_of

log = logging.getLogger(__name__)
_CHANNEL = Channel(env="backtest")
_AT_HAND = 28
_PROGRESS_SECONDS = 5


@dataclass
class Replay:
    table: DatedTable
    windows: list[Slice]
    entries: list[Entry] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)
    _places: dict[str, np.ndarray] = field(default_factory=dict)  # by digest
    _start: str = ""

    def run(self, since: float | None, plant: int) -> Backtest:
        first = self._first(since)
        past = [one.places for one in self.windows[:first]][-MOST_WINDOWS:]
        self._start = self._named(np.concatenate(past), "start")
        found = [_unjudged(one, "It is part of the past that the monitor learns from.") for one in self.windows[:first]]
        # Once a run has measured the past, only its last windows are compared row by row.
        at_hand = np.concatenate(past[-_AT_HAND:])
        found, said = found * (since is None), time.monotonic()
        log.info("Replaying %d %ss", len(self.windows) - first, self.windows[0].period.noun)
        for done, window in enumerate(self.windows[first:], 1):
            found.append(self._replayed(window))
            if self.entries and self.entries[-1].digest:
                self._places[self._start] = at_hand
            if time.monotonic() - said > _PROGRESS_SECONDS:
                said, alerts = time.monotonic(), sum(one.alerts for one in found)
                log.info("%d of %d, at %s; alerts so far: %d", done, len(self.windows) - first, found[-1].at, alerts)
        assert self.table.plan.columns.time is not None
        return Backtest(
            time=self.table.plan.columns.time,
            by=self._by,
            window=self.windows[0].period.noun,
            windows=self._with_metrics(found),
            planted=[self._tried(*one) for one in self.incidents(plant)],
            notes=[
                self.table.plan.redact.message(one, self.table.plan.columns.columns) for one in self.table.plan.notes
            ],
        )

    def _with_metrics(self, found: list[Replayed]) -> list[Replayed]:
        scored = scored_by_run(self.entries)
        by_label = {window.at: scored.get(_run(window)) for window in self.windows}
        return [one.but(metrics=model_metrics(own)) if (own := by_label[one.at]) else one for one in found]

    def _first(self, since: float | None) -> int:
        filled = [place for place, one in enumerate(self.windows) if len(one.places) and one.is_whole]
        if since is None:
            return filled[min(FEWEST_WINDOWS, (len(filled) + 1) // 2) - 1] + 1
        first = next((place for place, one in enumerate(self.windows) if one.interval.end > since), None)
        if first is None:
            raise InputError("`since` is after the table's last row. Give an earlier date.")
        return max(first, filled[0] + 1)

    def _named(self, places: np.ndarray, name: object) -> str:
        self._places[digest := digest_of(name)] = places
        return digest

    def _replayed(self, window: Slice) -> Replayed:
        period = window.period
        if not window.is_whole:
            return _unjudged(window, "The table ends within it.")
        if not len(window.places):
            return self._without_rows(window)
        current = self.table.rows.part(window.places, "current", self._named(window.places, period.start))
        report, entry = self._judged(window, current, self.entries, is_kept=True)
        news = self._recorded(entry)
        return Replayed(
            at=window.at,
            rows=len(window.places),
            verdict=report.verdict,
            alerts=int(bool(news)),
            events={item.incident.id: item.event for item in news.items},
            findings=report.findings,
            resolved=report.resolved,
            summary=report.summary,
            model=report.model,
        )

    def _without_rows(self, window: Slice) -> Replayed:
        if is_usually_empty(window.period, self.table.clock.known):
            return _unjudged(window, "It has no rows, and none were due.").but(verdict="no_drift", is_judged=True)
        late = Entry(
            monitor=self.table.plan.monitor,
            run=_run(window),
            at=_moment(self.entries),
            interval=window.interval,
            verdict="inconclusive",
            trouble="late",
        )
        alerts = int(bool(self._recorded(late)))
        return _unjudged(window, "It has no rows, which is late data.").but(alerts=alerts, is_judged=True)

    def _recorded(self, entry: Entry) -> News:
        self.entries.append(entry)
        news = news_for(
            _CHANNEL, Journal.holding(self.table.context.home, self.entries), entry, self.deliveries, True, entry.at
        )
        if news:
            self.deliveries.append(news.delivered(entry.at))
        return news

    def _judged(self, window: Slice, current: Window, earlier: list[Entry], is_kept: bool) -> tuple[Report, Entry]:
        plan, period, home = self.table.plan, window.period, self.table.context.home
        journal, interval = Journal.holding(home, earlier), window.interval
        reference = Reference(own="", past=OWN_PAST, is_start=True)
        if chosen := choose(journal, interval, OWN_PAST, "", self._places.__contains__):
            reference = reference.but(runs=chosen.digests, is_start=False)
        parts = reference.runs[::-1] or [self._start]
        places = np.concatenate([self._places[digest] for digest in parts])
        tables: dict[Side, Window] = {
            "reference": self.table.rows.part(places, "reference", digest_of(parts)),
            "current": current,
        }
        series = with_past(Series(period=period, time=plan.columns.time), journal, interval).but(is_kept=is_kept)
        series = with_reference(series, reference, tables["reference"].digest, earlier)
        datasets = {side: table.dataset for side, table in tables.items()}
        plan = plan.but(series=series, reference=reference, datasets=datasets, occasion=Trigger(interval=interval))
        context = replace(self.table.context, tables=tables, series=series)
        if plan.watch.model.waits_for_labels:
            context = self._with_labels_due(context, earlier, interval)
        mask = Mask(plan.redact, context)
        outcomes = {name: mask.outcome(one) for name, one in _outcomes(context, plan.policy).items()}
        report, entry = Conclusion(plan, context, journal, outcomes, True).reached(_run(window), None, mask)
        return report, entry.but(at=_moment(earlier), began=_moment(earlier))

    def _with_labels_due(self, context: Context, earlier: list[Entry], interval: Interval) -> Context:
        """Labels are hidden until their `delay` has passed since the end of their window."""
        series, delay = context.series, context.watch.model.delay or 0
        assert series is not None
        runs, are_enough = to_look_up(earlier, interval, delay or None)

        def due(digest: str, side: Side) -> Window:
            places = self._places[digest]
            is_due = self._ends[places] + delay <= interval.end
            table = self.table.rows.part(
                places[is_due] if is_due.any() else places, side, digest_of(digest, int(is_due.sum()))
            )
            table.dataset = table.dataset.but(labels=table.digest)
            return table if is_due.any() else table.without_labels()

        start, tables = due(self._start, "reference"), dict(context.tables)
        past = [] if series.start or are_enough else [(EarlierData(dataset=start.dataset), start)]
        tables["reference"] = start if series.start else tables["reference"]
        for one in (one for one in runs if one.digest and one.interval.end + delay <= interval.end):
            table, period = due(str(one.digest), "current"), period_of_run(one, series)
            past.append(
                (EarlierData(dataset=table.dataset, run=one.run, period=period, label=one.interval.label), table)
            )
        if delay:
            tables["current"] = tables["current"].without_labels()
            context = replace(context, schema=context.schema.but(labelled=False, fully_labelled=False))
        return replace(context, earlier=past, tables=tables)

    @cached_property
    def _ends(self) -> np.ndarray:
        """Per row, that of its window."""
        ends = np.full(self.table.rows.rows, np.inf)
        for window in self.windows:
            ends[window.places] = window.period.end
        return ends

    def incidents(self, count: int) -> Iterator[tuple[Slice, list[Entry], Incident]]:
        """In windows that had nothing open, spread over the later half of them. Each has the runs before it."""
        quiet = [place for place, one in enumerate(self.entries) if one.verdict == "no_drift"]
        quiet = quiet[len(quiet) // 2 :] if len(quiet) >= 2 * count else quiet
        starts, random = {one.period.start: one for one in self.windows}, np.random.default_rng(self.table.plan.seed)
        chosen = sorted({round(one) for one in np.linspace(0, len(quiet) - 1, count + 1)[1:] if quiet})
        for done, place in enumerate((quiet[one] for one in chosen), 1):
            window, earlier = starts[self.entries[place].interval.start], self.entries[:place]
            log.info("Planting incidents in %s (%d of %d)", window.at, done, len(chosen))
            before = next((self._places[one.digest] for one in reversed(earlier) if one.digest), None)
            planter = Planter(self.table.rows, self.table.plan.columns, window, before, self._by, random)
            yield from ((window, earlier, one) for one in planter.incidents())

    @property
    def _by(self) -> list[str]:
        return next((entry.memory.by for entry in reversed(self.entries) if entry.memory), [])

    def _tried(self, window: Slice, earlier: list[Entry], incident: Incident) -> Planted:
        current = self.table.rows.holding(incident.frame, "current", digest_of(len(earlier), incident.kind))
        report = self._judged(window, current, earlier, is_kept=False)[0]
        return incident.outcome(window.at, report, self.table.plan.redact)


def _run(window: Slice) -> str:
    return f"backtest/{window.period.start}"


def _moment(earlier: list[Entry]) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(days=len(earlier))


def _unjudged(window: Slice, why: str) -> Replayed:
    return Replayed(at=window.at, rows=len(window.places), verdict="inconclusive", summary=why, is_judged=False)


def _outcomes(context: Context, policy: Policy) -> dict[str, Outcome]:
    outcomes: dict[str, Outcome] = {}
    for name in StepGraph(context.steps, policy).in_turn:
        step = context.steps[name]
        try:
            if reason := step.reason_to_skip(context):
                raise NotApplicableError(reason)
            weighed = [outcomes[other].result for other in weighed_by(step, context.steps)]
            outcome = Outcome(StepStatus(status="ok"), execute(knowing(context, [], weighed), step))
        except NotApplicableError as error:
            outcome = Outcome(StepStatus(status="skipped", reason=str(error)))
        if isinstance(step, Engine):
            outcomes[name] = replace(outcome, role=step.role, question=step.question, marks_values=step.marks_values)
    return {name: outcomes[name] for name in context.steps if name in outcomes}
