"""How the model usually does, and how much that varies from one window to the next."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dsdiff_ops.engines.performance.assessment import ReferenceFigures, for_all_rows
from dsdiff_ops.engines.performance.batches import Batch
from dsdiff_ops.engines.performance.metrics import Figures, has_label
from dsdiff_ops.engines.performance.simple_model import flattered_figures
from dsdiff_ops.engines.performance.study import Study
from dsdiff_ops.engines.performance.yardstick import Metric
from dsdiff_ops.model import ScoredWindow
from dsdiff_ops.stats.forecasts import spread

FEWEST_VARYING = 5  # windows that show a variation
_FEWEST_OWN = 3  # runs that replace a stand-in for a model's training data
_MEASURED_WINDOWS = 120
_LESS_SURE = 0.8  # of the spread of its chances on the reference
_SETTLED = 28  # windows


def output_statistics(scores: np.ndarray) -> Figures:
    columns = scores.T[int(scores.shape[1] == 2) :]
    means = {f"mean {place}": float(own.mean()) for place, own in enumerate(columns)}
    return means | {"spread": float(np.sqrt(columns.var(axis=1).sum()) * np.ptp(columns, axis=1).any())}


def excess_variation(values: list[float], errors: list[float]) -> float:
    """Between windows, as a deviation, beyond what their own sizes explain."""
    known = np.isfinite(values)
    if known.sum() < FEWEST_VARYING:
        return 0.0
    own = np.array(values)[known]
    sampling = np.nan_to_num(np.median(np.array(errors)[known]))
    return float(np.sqrt(max(float(spread(own - np.median(own))) ** 2 - sampling**2, 0)))


@dataclass
class Baseline:
    study: Study
    reference: ReferenceFigures
    _chosen: dict[float, tuple[list[ScoredWindow], list[ScoredWindow], bool]] = field(default_factory=dict)

    @cached_property
    def of_reference(self) -> list[ScoredWindow]:
        """Its windows, unless a run has measured them with this model."""
        study, gathered = self.study, self.study.gathered
        nearest = sorted(enumerate(study.stretches), key=lambda one: abs(one[1].start - gathered.current.start))
        known = {one.start for one in self._recorded if (one.is_judged or not study.has_labels) and self._follows}
        return [self._scored(*one) for one in nearest[:_MEASURED_WINDOWS] if one[1].start not in known]

    @property
    def _follows(self) -> bool:
        return bool(self.study.context.series and self.study.context.series.follows_history)

    def _scored(self, place: int, batch: Batch) -> ScoredWindow:
        study, names, figures = self.study, self.study.watched, dict[str, Figures]()
        if is_judged := bool(names and batch.labelled.sum() >= min(study.options.min_labels, 10)):
            predicted, rows = study.ready(batch.predicted), study.past_window == place
            expected = study.estimator.by_scores(predicted.scores) if study.estimator else None
            added = for_all_rows(study, predicted, batch.truth, expected, names)[0]
            figures["measured"] = {
                name: one + added[name] for name, one in predicted.measure(names, batch.truth).items()
            }
            if study.past_expected is not None:
                drawn, truth = study.past_predicted.take(rows), study.past_truth[rows]
                labelled = has_label(truth, study.task)
                due = self.reference.anchored(drawn.measure(names, study.past_expected[rows], labelled))
                figures["gaps"] = gaps_between(study.metrics, drawn.measure(names, truth), due)
        known = {"start": batch.start, "label": batch.label, "model": study.gathered.model, "rows": len(batch)}
        outputs = output_statistics(batch.predicted.scores)
        return ScoredWindow(labelled=batch.coverage, outputs=outputs, is_judged=is_judged, **known, **figures)

    @cached_property
    def _recorded(self) -> list[ScoredWindow]:
        gathered = self.study.gathered
        own = [one for one in gathered.records.values() if one.model == gathered.model]
        return [one for one in own if gathered.accepted is None or one.start >= gathered.accepted[0]]

    @property
    def to_keep(self) -> list[ScoredWindow]:
        """The past that a monitor started from is not at hand for long."""
        gathered = self.study.gathered
        is_kept = self._follows and not gathered.pieces and self.flattered is None
        new = (one for one in self.of_reference if is_kept)
        return [one for one in new if (old := gathered.records.get(one.start)) is None or old.run is None]

    @cached_property
    def flattered(self) -> Figures | None:
        """What a simple model achieves on rows that it has not seen, where this one was trained on the reference."""
        study, gathered = self.study, self.study.gathered
        is_new = self._follows and not all(map(gathered.is_of_this_model, gathered.windows))
        then, now = (
            output_statistics(one.scores)["spread"] for one in (study.past_predicted, gathered.current.predicted)
        )
        is_less_sure = study.context.schema.model and study.task.kind == "chances" and now < _LESS_SURE * then
        may_be = study.context.watch.model.is_trained_on_reference or is_new or is_less_sure
        return flattered_figures(study, self.reference.measured) if may_be and study.estimator else None

    def windows(
        self, is_sound: Callable[[ScoredWindow], bool], but: float
    ) -> tuple[list[ScoredWindow], list[ScoredWindow]]:
        """Those that show the variation, and those that show the usual level. A fixed reference alone sets that."""
        gathered = self.study.gathered
        accepted = gathered.accepted[0] if gathered.accepted and self._follows else -np.inf
        own = [one for one in self.of_reference if one.start >= accepted and is_sound(one)]
        runs = [one for one in self._recorded if one.start != but and (is_sound(one) or gathered.is_accepted(one))]
        starts = {window.start for window in own}
        runs = [one for one in runs if one.start not in starts]
        own, runs = own + [one for one in runs if not one.run], [one for one in runs if one.run]
        # Later runs add nothing, or a slow decay would become what is usual.
        runs = runs[: max(_SETTLED - len(own), 0) if self._follows and not self.flattered else _SETTLED]
        return own + runs, [] if gathered.pieces else own + runs * self._follows

    @cached_property
    def _is_a_later_version(self) -> bool:
        gathered = self.study.gathered
        return any(one.model != gathered.model for one in gathered.records.values())

    def _judged(self, but: float) -> tuple[list[ScoredWindow], list[ScoredWindow], bool]:
        """The same for the metrics, and whether they are the model's own first runs in place of the reference."""
        if but not in self._chosen:
            varying, level = self.windows(
                lambda one: one.is_judged and not (one.fell or one.is_odd or one.is_doubtful), but
            )
            runs = [one for one in varying if one.run]
            is_own = bool(self.flattered) or (
                self._is_a_later_version and len(runs) >= _FEWEST_OWN and not self._follows
            )
            self._chosen[but] = (runs, runs, True) if is_own else (varying, level, False)
        return self._chosen[but]

    def is_known(self, but: float) -> bool:
        """A simple model's figures only show what is grossly wrong: a sound model may well do worse than that."""
        return len(self._judged(but)[1]) >= _FEWEST_OWN if self.flattered else bool(self.study.has_labels)

    def usual(self, metric: Metric, but: float) -> float:
        _, level, is_own = self._judged(but)
        values = [value for one in level if (value := one.measured.get(metric.name)) is not None]
        if len(values) >= (_FEWEST_OWN if is_own else FEWEST_VARYING):
            return float(np.median(values))
        return (self.flattered or self.reference.measured).get(metric.name, np.nan)

    def is_stale(self, metric: Metric, but: float) -> bool:
        """Whether the reference is of labels that this version was not made for."""
        usual, before = self.usual(metric, but), self.reference.measured.get(metric.name, np.nan)
        return self._judged(but)[2] and abs(usual - before) > 2 * metric.least(usual)

    def has_fallen(self, start: float) -> bool:
        """In the last window with labels before this one."""
        earlier = [one for one in self._recorded if one.is_judged and one.start < start]
        return bool(earlier) and earlier[-1].fell and not self.study.gathered.is_accepted(earlier[-1])

    def sampling_error(self, metric: Metric, labels: float) -> float:
        """Of that many rows of the reference, on the scale of badness."""
        value, error = self.reference.measured[metric.name], self.study.errors[metric.name]
        return float(
            np.nan_to_num(metric.error_of_badness(value, error) * np.sqrt(self.study.labelled.sum() / max(labels, 1)))
        )

    def variation(self, metric: Metric, but: float, of_gaps: bool = False) -> tuple[float, float]:
        """The excess variation of a metric, or of its gap to the estimate; and the usual gap."""
        windows = self._judged(but)[0]
        raw = np.array([(one.gaps if of_gaps else one.measured).get(metric.name) for one in windows], dtype=float)
        values = raw if of_gaps else metric.badness(raw)
        errors = [self.sampling_error(metric, one.rows * one.labelled) for one in windows]
        is_known = of_gaps and np.isfinite(values).sum() >= FEWEST_VARYING
        return excess_variation(list(values), errors), float(np.nanmedian(values)) if is_known else 0.0

    def is_rare(self, metric: Metric, value: float, but: float) -> bool:
        """Whether at most one window in twenty was as bad."""
        values = (one.measured.get(metric.name) for one in self._judged(but)[0])
        as_bad = [metric.worsening(value, one) >= 0 for one in values if one is not None]
        return len(as_bad) >= FEWEST_VARYING and bool(np.mean(as_bad) <= 0.05)


def gaps_between(metrics: list[Metric], measured: Figures, expected: Figures) -> Figures:
    both = (one for one in metrics if one.name in measured and one.name in expected)
    return {one.name: float(one.badness(measured[one.name]) - one.badness(expected[one.name])) for one in both}
