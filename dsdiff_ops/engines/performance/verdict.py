"""All that is concluded of one window: what fell, where, why, and what to do."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dsdiff_ops.engines.performance import advice
from dsdiff_ops.engines.performance.assessment import Assessment, interval
from dsdiff_ops.engines.performance.baseline import Baseline, gaps_between, output_statistics
from dsdiff_ops.engines.performance.causes import split
from dsdiff_ops.engines.performance.costs import Costing
from dsdiff_ops.engines.performance.falls import Fall, Judge
from dsdiff_ops.engines.performance.outputs import Detached, Moved, find_detached, find_moved, stand_ins
from dsdiff_ops.engines.performance.segments import WorseSegment, worse_segments
from dsdiff_ops.engines.performance.yardstick import Metric
from dsdiff_ops.model import Advice, Finding, Impact, ScoredWindow
from dsdiff_ops.model.performance import Cause
from dsdiff_ops.model.wording import names

_UNLIKE = 0.15  # of the rows: with that many unfamiliar, an estimate is a guess
_OF_THE_FALL = 0.35  # that faults must cost, to be its cause


@dataclass
class WindowVerdict:
    baseline: Baseline
    window: Assessment
    findings: list[Finding]  # about its data, where it is the current one
    known: ScoredWindow | None  # what earlier runs recorded of it

    def __post_init__(self) -> None:
        self.study, self.pair = self.window.study, self.window.pair
        self.judge, self.costing, self.is_current = (
            Judge(self.baseline, self.window),
            Costing(self.window),
            self.pair.batch.run == "",
        )
        if self.is_current:
            self.window.stand_ins = self._stand_ins()

    def _stand_ins(self) -> tuple[np.ndarray, np.ndarray] | None:
        """A prediction that is wrong, or rests on a broken input, does not tell its label. The other inputs do."""
        rows, imitated = self.detached.rows[self.pair.current], self.detached.imitated
        if not rows.any() and self._used_faults and self.study.surrogate.trees:
            rows = np.any([self.costing.rows_of(one) for one in self._used_faults], axis=0)
            imitated = self.costing.imitated_without(self._used_faults)
        truth = stand_ins(self.pair, imitated) if rows.any() else None
        return None if truth is None else (rows, truth)

    @cached_property
    def _impacts(self) -> dict[str, Impact | None]:
        return self.costing.impacts(self.findings)

    @property
    def impacts(self) -> dict[str, Impact | None]:
        """What another engine says of the predictions gives way to a better account of them."""
        return self._impacts | {
            one.key: None for one in self._of_predictions if self.detached.hotspots or self.broken[0]
        }

    @cached_property
    def _faults(self) -> list[Finding]:
        faults = (one for one in self.findings if self.costing.nature(one) == "fault")
        return [one for one in faults if not self.costing.is_of_predictions(one)]

    @cached_property
    def _used_faults(self) -> list[Finding]:
        return [*filter(self.costing.is_used, self._faults)]

    @cached_property
    def broken(self) -> tuple[list[str], float | None]:
        """The faulty inputs that touch the model, and what they cost in its first metric."""
        if not self.is_current:
            return (self.known.broken, self.known.broken_cost) if self.known else ([], None)
        hurting = [(one, impact) for one in self._faults if (impact := self._impacts[one.key]) and impact.touches]
        costs = [
            impact.cost or 0 for _, impact in hurting if impact.metric and impact.metric == self.study.primary.name
        ]
        return list(dict.fromkeys(name for one, _ in hurting for name in one.columns[:3])), sum(
            costs
        ) if costs else None

    @cached_property
    def detached(self) -> Detached:
        excused = [self.costing.rows_of(one) for one in self._used_faults]
        if self.broken_before:
            return find_detached(self.study, self.pair, np.ones(len(self.pair.drawn), dtype=bool))
        return find_detached(self.study, self.pair, np.any(excused, axis=0) if excused else None)

    @property
    def broken_before(self) -> bool:
        return not self.is_current and bool(self.known and self.known.broken)

    @property
    def _of_predictions(self) -> list[Finding]:
        return [one for one in self.findings if self.costing.is_of_predictions(one) and not one.payload.about_cells]

    @property
    def is_said(self) -> bool:
        """Whether another engine has reported the predictions' values."""
        return bool(self._of_predictions)

    @cached_property
    def has_broken_predictions(self) -> bool:
        is_stuck = not self.broken[0] and any(self.costing.nature(one) == "fault" for one in self._of_predictions)
        return bool(self.detached.hotspots) or is_stuck

    @property
    def lacks_predictions(self) -> bool:
        return any(self.costing.is_of_predictions(one) and one.payload.about_cells for one in self.findings)

    @cached_property
    def outputs(self) -> dict[str, float]:
        return output_statistics(self.window.rows[0].scores)

    @cached_property
    def moved(self) -> Moved | None:
        return find_moved(self.baseline, self.pair, self.outputs)

    @cached_property
    def distrust(self) -> str | None:
        """Why the estimate cannot be trusted."""
        if self.has_broken_predictions:
            return "the predictions no longer follow from the inputs"
        if columns := self.broken[0] or [name for one in self._used_faults for name in one.columns[:3]]:
            return f"{names(columns, most=3)} {'is' if len(columns) == 1 else 'are'} broken"
        if self.baseline.flattered:
            return "the model was trained on the reference"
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
        if not self.window.is_judged or self.baseline.flattered or self.broken_before:
            return []
        found, current = worse_segments(self.window, self.detached.hotspots), self.pair.current
        faulty = [self.costing.rows_of(one) for one in self._used_faults]
        return [one for one in found if not any(rows[one.hotspot.inside[current]].mean() > 0.5 for rows in faulty)]

    @property
    def fell(self) -> bool:
        return bool(self.falls or self.segments)

    @property
    def fallen(self) -> list[Metric]:
        return list(dict.fromkeys([*(one.metric for one in self.falls), *(one.metric for one in self.segments)]))

    @cached_property
    def split(self) -> dict[Cause, float]:
        return split(self.window, self.fallen[0]) if self.fell and not self.baseline.flattered else {}

    @property
    def _other_costs(self) -> float:
        """What can be put down to something other than a fault."""
        others = (self.impacts[one.key] for one in self.findings if self.costing.nature(one) != "fault")
        costs = [one.cost or 0 for one in others if one and one.touches] + [one.cost for one in self.segments]
        return sum(costs) if self.is_current else np.inf

    @cached_property
    def cause(self) -> Cause | None:
        if not self.fell:
            return None
        if self.has_broken_predictions:
            return "predictions"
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
        return largest if largest and self.split[largest] >= first.metric.least(first.usual) / 2 else None

    @cached_property
    def advice(self) -> Advice | None:
        if self.cause == "predictions" or (self.is_current and not self.fell and self.has_broken_predictions):
            return advice.for_broken_predictions()
        if self.cause == "inputs" or (not self.fell and self.broken[0]):
            return advice.for_broken_inputs(*self.broken, self.study.primary if self.study.metrics else None)
        if not self.fell:
            return advice.for_missing_predictions() if self.lacks_predictions else None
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
            (first if self.is_current or self.known is None else dict(self.known))
            | {"labelled": window.coverage, "labels": batch.table.dataset.labels, "measured": window.measured}
            | {"gaps": gaps_between(self.study.metrics, window.measured, window.by_inputs)}
            | {"positive": task.classes[1] if task.is_binary and self.study.has_labels else None}
            | {"is_judged": window.is_judged, "fell": window.is_judged and self.fell}
        )
