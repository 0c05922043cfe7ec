"""The order of the work: judge the current window and those whose labels have arrived, and say what follows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dsdiff_ops.engines.performance import findings, pictures, wording
from dsdiff_ops.engines.performance.advice import for_missing_predictions
from dsdiff_ops.engines.performance.assessment import Assessment, ReferenceFigures, interval
from dsdiff_ops.engines.performance.baseline import Baseline
from dsdiff_ops.engines.performance.batches import Batch, Gathering
from dsdiff_ops.engines.performance.costs import Costing
from dsdiff_ops.engines.performance.data_findings import DataFindings
from dsdiff_ops.engines.performance.hindsight import Hindsight
from dsdiff_ops.engines.performance.payloads import PerformanceFall, statistic
from dsdiff_ops.engines.performance.study import Options, Study
from dsdiff_ops.engines.performance.verdict import WindowVerdict
from dsdiff_ops.model import Advice, Finding, Health, Result, ScoredWindow, Statistic
from dsdiff_ops.products.base import Context

_NOTHING = Advice(action="nothing", text="")
_NOTHING_NOW = Advice(action="nothing", text="It needs nothing for now.")


def judge_model(context: Context, options: Options) -> Result:
    gathered = Gathering(context, options.threshold)
    if not len(gathered.current):
        health = Health(text="No current row has a prediction.", cause="predictions", advice=for_missing_predictions())
        return Result(health=health, rows_needed=options.min_labels)
    renewed = [one for one in gathered.renewed if gathered.is_of_this_model(one)]
    study = Study(context, options, gathered, [gathered.current, *renewed])
    baseline = Baseline(study, reference := ReferenceFigures(study))

    def verdict(batch: Batch, of_its_data: list[Finding]) -> WindowVerdict:
        window = Assessment(study, reference, study.pair(batch))
        return WindowVerdict(baseline, window, DataFindings(Costing(window), of_its_data), gathered.record_of(batch))

    return Conclusions(verdict(gathered.current, [*context.findings]), [verdict(one, []) for one in renewed]).result()


@dataclass
class Conclusions:
    now: WindowVerdict
    earlier: list[WindowVerdict]

    def __post_init__(self) -> None:
        self.study, self.gathered = self.now.study, self.now.study.gathered

    def result(self) -> Result:
        now, context = self.now, self.study.context
        hindsight = (
            Hindsight.of(self._windows, self.study.primary.name)
            if self.study.metrics and len(self._windows) > 1
            else None
        )
        shapes = (
            pictures.table_of_metrics(now),
            pictures.over_time(now, self._windows, str(hindsight or "")),
            pictures.calibration(now),
        )
        is_blind = len(now.pair.batch) < self.study.options.min_labels
        return Result(
            findings=self._findings,
            metrics=self._metrics() | (hindsight.metrics if hindsight else {}),
            evidence=[*filter(None, shapes)],
            notes=wording.notes(now),
            health=self._health(),
            scored=self._records if context.series and context.series.is_kept else [],
            impacts=now.impacts,
            sound=self._sound(),
            caveat=context.watch.model.remark,
            rows_needed=self.study.options.min_labels if is_blind and not context.series else None,
        )

    @cached_property
    def _records(self) -> list[ScoredWindow]:
        retired = (
            self._of_an_earlier_model(one) for one in self.gathered.renewed if not self.gathered.is_of_this_model(one)
        )
        return [*self.now.baseline.to_keep, *retired, *(one.record for one in [*self.earlier, self.now])]

    def _of_an_earlier_model(self, batch: Batch) -> ScoredWindow:
        """Its figures are brought up to date. That model is gone, so they raise nothing."""
        record, own = self.gathered.record_of(batch), self.gathered.by_its_own_model(batch)
        assert record is not None
        measured = self.study.ready(own.predicted).measure(self.study.names, own.truth) if own else {}
        is_judged = batch.labelled.sum() >= self.study.options.min_labels
        return record.but(
            labelled=batch.coverage, labels=batch.table.dataset.labels, measured=measured, is_judged=bool(is_judged)
        )

    @cached_property
    def _windows(self) -> list[ScoredWindow]:
        """Of this model, in order."""
        own = [
            *self.gathered.records.values(),
            *self.now.baseline.of_reference * (not self.gathered.pieces),
            *self._records,
        ]
        latest = {one.start: one for one in own if one.model == self.gathered.model}
        return [latest[start] for start in sorted(latest)]

    @cached_property
    def _last_judged(self) -> ScoredWindow | None:
        return next((one for one in reversed(self._windows) if one.is_judged and one.run is not None), None)

    @cached_property
    def _fallen(self) -> list[WindowVerdict]:
        """Earlier windows whose fall is news, or is the last thing known of the model."""
        last = self._last_judged
        fallen = [one for one in self.earlier if one.record.fell]
        return [
            one for one in fallen if not (one.known and one.known.fell) or (last and last.start == one.record.start)
        ]

    @cached_property
    def _findings(self) -> list[Finding]:
        own, others = findings.of_performance(self.now), [*self._fallen]
        if others and not (own and self.now.window.is_judged):
            own = findings.of_performance(others.pop()) + own
        if others:
            own[0] = own[0].saying(other_windows=[one.pair.batch.label for one in others])
        return [*map(self._over_time, own), *findings.of_predictions(self.now)]

    def _over_time(self, finding: Finding) -> Finding:
        series, payload = self.study.context.series, finding.payload
        if series is None or not isinstance(payload, PerformanceFall):
            return finding
        return finding.but(more_pictures=pictures.fall_over_time(series.period, self._windows, payload.metric))

    def _health(self) -> Health:
        now, judged = self.now, [one for one in self.earlier if one.window.is_judged]
        earlier = next(reversed(self._fallen or [one for one in judged if not one.fell]), None)
        leading = earlier if earlier and earlier.fell and not (now.window.is_judged and now.fell) else now
        metric, window = wording.spoken_of(leading), leading.window
        is_trusted = window.is_judged or not (window.estimated and leading.distrust)
        advice = leading.advice or now.advice
        if leading is not now and leading.advice:
            advice = leading.advice.but(text=f"For the rows of {leading.pair.batch.label}: {leading.advice.text}")
        text, last = wording.health(now, earlier), self._last_judged
        if last and last.fell and not window.is_judged:
            text = f"{text[:-1]}; the last labels, of {last.label}, showed it to be worse."
        elif advice is None and metric and is_trusted:
            advice = _NOTHING_NOW if any(now.impacts.values()) or self._findings else _NOTHING
        said = ((one, wording.spoken_of(one)) for one in judged)
        return Health(
            text=text,
            metric=metric and metric.name,
            basis=None if metric is None else "measured" if window.is_judged else "estimated",
            is_trusted=is_trusted,
            cause=leading.cause,
            advice=advice,
            model=self.study.context.watch.model.version,
            updated={
                str(one.pair.batch.run): f"Labels show that {wording.measured(one, own)}." for one, own in said if own
            },
        )

    def _sound(self) -> list[Statistic]:
        """Only labels can show that a measured fall is over, as an estimate would not have seen it."""
        now, last = self.now, self._last_judged
        is_new = any(one.fell and one.model != self.gathered.model for one in self.gathered.records.values())
        sound = {
            "measured": not self._fallen and (not last.fell if last else is_new),
            "estimated": now.window.is_judged or (bool(now.window.estimated) and not now.distrust and not now.falls),
            "predictions": not (now.detached.hotspots or now.moved),
        }
        return [statistic(what) for what, is_sound in sound.items() if is_sound]

    def _metrics(self) -> dict[str, float | None]:
        now, window, found = self.now, self.now.window, dict[str, float | None]()
        sides = {"reference": (window.reference.measured, self.study.errors if window.reference.measured else {})}
        sides["current"] = window.measured, window.errors if window.measured else {}
        for side, (figures, errors) in sides.items():
            for name, value in figures.items():
                low, high = interval(name, value, errors[name])
                found |= {f"{name}/{side}": value, f"{name}/{side}_low": low, f"{name}/{side}_high": high}
        for name, value in window.estimated.items():
            low, high = now.intervals.get(name, (np.nan, np.nan))
            found |= {f"{name}/estimated": value, f"{name}/estimated_low": low, f"{name}/estimated_high": high}
        if self.study.context.schema.target:
            found["labelled"] = window.coverage
        if window.estimated:
            found |= {"unfamiliar": float(window.unfamiliar.mean()), "estimate_trusted": float(not now.distrust)}
        return found | {f"{now.fallen[0].name}/from_{cause}": part for cause, part in now.split.items()}
