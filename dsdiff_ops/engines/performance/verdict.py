"""All that is concluded of one window: what fell, where, why, and what to do."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dsdiff_ops.engines.performance import advice
from dsdiff_ops.engines.performance.assessment import Assessment, interval
from dsdiff_ops.engines.performance.baseline import Baseline, gaps_between, output_statistics
from dsdiff_ops.engines.performance.causes import split
from dsdiff_ops.engines.performance.data_findings import DataFindings
from dsdiff_ops.engines.performance.falls import Fall, Judge
from dsdiff_ops.engines.performance.outputs import Detached, Moved, find_detached, find_moved, stand_ins
from dsdiff_ops.engines.performance.segments import WorseSegment, worse_segments
from dsdiff_ops.engines.performance.yardstick import Metric
from dsdiff_ops.model import Advice, Impact, ScoredWindow
from dsdiff_ops.model.performance import Cause
from dsdiff_ops.model.wording import names

_UNLIKE = 0.15  # of the rows: with that many unfamiliar, an estimate is a guess
_ALIKE = 0.9  # of the reference, that its rows are worth once weighted to resemble the window
_OF_THE_FALL = 0.35  # that faults must cost, to be its cause


@dataclass
class WindowVerdict:
    baseline: Baseline
    window: Assessment
    data: DataFindings  # empty for an earlier window
    known: ScoredWindow | None  # what earlier runs recorded of it

    def __post_init__(self) -> None:
        self.study, self.pair, self.judge = self.window.study, self.window.pair, Judge(self.baseline, self.window)
        self.is_current = self.pair.batch.run == ""
        if self.is_current:
            self.window.stand_ins = self._stand_ins()

    def _stand_ins(self) -> tuple[np.ndarray, np.ndarray] | None:
        """A prediction that is wrong, or rests on a broken input, does not tell its label. The other inputs do."""
        rows, imitated, data = self.detached.rows[self.pair.current], self.detached.imitated, self.data
        if not rows.any() and data.used_faults and self.study.surrogate.trees:
            rows, imitated = np.any(data.faulty_rows, axis=0), data.costing.what_if.imitated_without(data.used_faults)
        truth = stand_ins(self.pair, imitated) if rows.any() else None
        return None if truth is None else (rows, truth)

    @property
    def impacts(self) -> dict[str, Impact | None]:
        """What another engine says of the predictions gives way to a better account of them.

        A monitor also has one incident for changed labels that hurt, however their rule varies from day to day.
        """
        impacts, series = dict(self.data.impacts), self.study.context.series
        if self.detached.hotspots or self.broken[0]:
            impacts |= dict.fromkeys(one.key for one in self.data.on_predictions)
        for finding in self.data.of_nature("labels") if series and series.is_kept and self.fell else ():
            impacts[finding.key] = (impact := impacts[finding.key]) and impact.but(is_restated=True)
        return impacts

    @property
    def broken(self) -> tuple[list[str], float | None]:
        return self.data.broken if self.is_current or not self.known else (self.known.broken, self.known.broken_cost)

    @property
    def _was_broken(self) -> bool:
        return not self.is_current and bool(self.broken[0])

    @cached_property
    def detached(self) -> Detached:
        excused = np.any([np.full(len(self.pair.drawn), self._was_broken), *self.data.faulty_rows], axis=0)
        return find_detached(self.study, self.pair, excused)

    @cached_property
    def has_broken_predictions(self) -> bool:
        return bool(self.detached.hotspots) or self.data.has_stuck_predictions

    @cached_property
    def outputs(self) -> dict[str, float]:
        return output_statistics(self.window.rows[0].scores)

    @cached_property
    def moved(self) -> Moved | None:
        """A model is surer of its training rows than of any others."""
        return None if self.baseline.flattered else find_moved(self.baseline, self.pair, self.outputs)

    @cached_property
    def distrust(self) -> str | None:
        """Why the estimate cannot be trusted."""
        if self.has_broken_predictions:
            return "the predictions no longer follow from the inputs"
        if columns := self.data.faulty_columns:
            return f"{names(columns, most=3)} {'is' if len(columns) == 1 else 'are'} broken"
        if self.baseline.flattered:
            return "the model was trained on the reference"
        if self.study.metrics and self.baseline.is_stale(self.study.primary, self.pair.batch.start):
            return "this version does not do as it did on the reference"
        if (share := self.window.unfamiliar.mean()) >= _UNLIKE:
            return f"{share:.0%} of the rows are unlike any in the reference"
        return None

    @cached_property
    def falls(self) -> list[Fall]:
        """Estimated ones only until labels tell, and only from an estimate that can be trusted."""
        if self.window.is_judged:
            is_everywhere = self.is_current and any(not one.rule for one in self.detached.hotspots)
            return self.judge.measured_falls(has_a_cause=is_everywhere)
        is_estimated = self.is_current and self.window.estimated and not self.distrust
        return self.judge.estimated_falls() if is_estimated else []

    @cached_property
    def segments(self) -> list[WorseSegment]:
        """Rows of a broken input are not named a second time."""
        if not self.window.is_judged or self.baseline.flattered or self._was_broken:
            return []
        found, current = worse_segments(self.window, self.detached.hotspots), self.pair.current
        faulty = self.data.faulty_rows
        return [one for one in found if not any(rows[one.hotspot.inside[current]].mean() > 0.5 for rows in faulty)]

    @property
    def fell(self) -> bool:
        return bool(self.falls or self.segments)

    @property
    def fallen(self) -> list[Metric]:
        return list(dict.fromkeys([*(one.metric for one in self.falls), *(one.metric for one in self.segments)]))

    @cached_property
    def split(self) -> dict[Cause, float]:
        if not self.fell or self.baseline.flattered or self.baseline.is_stale(self.fallen[0], self.pair.batch.start):
            return {}
        return split(self.window, self.fallen[0])

    @property
    def _other_costs(self) -> float:
        """What can be put down to something other than a fault."""
        return self.data.other_costs + sum(one.cost for one in self.segments) if self.is_current else np.inf

    @property
    def _moved_by_itself(self) -> bool:
        """The predictions changed and no input that was compared did, though those should be all that there are."""
        schema, is_calm = self.study.context.schema, not self.data.of_nature("mix")
        return bool(
            self.is_current
            and (schema.contents or schema.model)
            and is_calm
            and self.pair.ratio.effective_share > _ALIKE
        )

    @cached_property
    def cause(self) -> Cause | None:
        if self.has_broken_predictions and (self.fell or self.is_current):
            return "predictions"
        if not self.fell:
            return "inputs" if self.broken[0] else None
        (columns, cost), first = self.broken, self.falls[0] if self.falls else None
        is_minor = cost is not None and (
            first is None or (first.metric == self.study.primary and cost < _OF_THE_FALL * first.size)
        )
        if columns and not (is_minor and self._other_costs > (cost or 0)):
            return "inputs"
        if first is None:
            inside = np.any([one.hotspot.inside[self.pair.current] for one in self.segments], axis=0)
            return "unfamiliar" if self.window.unfamiliar[inside].mean() > 0.5 else "labels"
        largest = max(self.split, key=self.split.__getitem__, default=None)
        if columns and largest == "unfamiliar" and not self.is_current:  # a broken input makes rows so
            return "inputs"
        noise = 2 * np.nan_to_num(self.window.errors.get(first.metric.name, 0)) * (first.bound != "ordinary")
        if not largest or not self.split[largest] >= max(first.metric.least(first.usual) / 2, noise):
            return None
        return "predictions" if largest == "mix" and self._moved_by_itself and self.moved else largest

    @cached_property
    def advice(self) -> Advice | None:
        if self.cause == "predictions":
            return advice.for_broken_predictions()
        if self.cause == "inputs":
            return advice.for_broken_inputs(*self.broken, self.study.primary if self.study.metrics else None)
        if not self.fell:
            return advice.for_missing_predictions() if self.data.lacks_predictions else None
        return (
            advice.after_trying(self.window, self.fallen, self.cause, bool(self.segments))
            if self.window.is_judged
            else advice.without_labels(self.cause)
        )

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """Of the estimates."""
        errors = {name: self.judge.estimate_error(name) for name in self.window.estimated}
        return {
            name: interval(name, self.window.estimated[name], error)
            for name, error in errors.items()
            if np.isfinite(error)
        }

    @cached_property
    def record(self) -> ScoredWindow:
        window, batch, task = self.window, self.pair.batch, self.study.task
        first = {"start": batch.start, "label": batch.label, "run": batch.run, "rows": len(window.rows[0])}
        first |= {"model": self.study.gathered.model, "outputs": self.outputs, "digest": batch.table.digest}
        if self.is_current:
            first |= {
                "estimated": window.estimated,
                "intervals": {name: self.intervals[name] for name in self.study.watched if name in self.intervals},
            }
            first |= {"is_odd": self.has_broken_predictions or bool(self.moved or self.broken[0])}
            first |= {"broken": self.broken[0], "broken_cost": self.broken[1]}
        return ScoredWindow.model_validate(
            (dict(self.known) if not self.is_current and self.known and self.known.run else first)
            | {"labelled": window.coverage, "labels": batch.table.dataset.labels, "measured": window.measured}
            | {"gaps": gaps_between(self.study.metrics, window.measured, window.by_inputs)}
            | {"positive": task.classes[1] if task.is_binary and self.study.has_labels else None}
            | {"is_judged": window.is_judged, "fell": window.is_judged and self.fell}
            | {"is_doubtful": window.is_judged and self.judge.is_doubtful}
        )
