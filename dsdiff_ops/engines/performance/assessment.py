"""One window's figures: measured on the labels that it has, and estimated without any."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dsdiff_ops.engines.performance.arrival import Arrival, arrival_of
from dsdiff_ops.engines.performance.batches import COMPLETE
from dsdiff_ops.engines.performance.metrics import LOSSES, Figures, Predicted, has_label, mixed
from dsdiff_ops.engines.performance.study import Pair, Study
from dsdiff_ops.engines.performance.uncertainty import Z90, blocks_of, luck_of_labels, standard_errors
from dsdiff_ops.engines.performance.yardstick import Metric
from dsdiff_ops.model.performance import METRICS

_MISFIT = 0.3
_COVERED = 0.5  # with more unfamiliar rows, the weights fall on a few reference rows that are not like them either


def bounded(name: str, value: float) -> float:
    return value if name not in METRICS else max(value, 0.0) if name in LOSSES else float(np.clip(value, 0, 1))


def interval(name: str, value: float, error: float) -> tuple[float, float]:
    """At 90%."""
    return bounded(name, value - Z90 * error), bounded(name, value + Z90 * error)


def for_all_rows(
    study: Study, predicted: Predicted, truth: np.ndarray, expected: np.ndarray | None, names: list[str]
) -> tuple[Figures, Arrival]:
    """What to add to the figures of the labelled rows, so that they stand for all."""
    labelled = has_label(truth, study.task)
    if expected is None or labelled.mean() >= COMPLETE:
        return dict.fromkeys(names, 0.0), Arrival("random", labelled * 1.0)
    arrival = arrival_of(predicted, truth, expected, (study.past_predicted.scores, study.past_truth))
    if arrival.order in ("random", "one_sided"):
        return dict.fromkeys(names, 0.0), arrival
    basis, weights = (truth, arrival.weights) if arrival.order == "by_label" else (expected, None)
    whole, part = predicted.measure(names, basis, weights), predicted.measure(names, basis, labelled)
    return {name: np.nan_to_num(whole[name] - part[name]) for name in names}, arrival


@dataclass
class ReferenceFigures:
    study: Study

    @cached_property
    def measured(self) -> Figures:
        study = self.study
        if not study.labelled.any():
            return {}
        added = for_all_rows(study, study.past_predicted, study.past_truth, study.past_expected, study.names)[0]
        return {
            name: bounded(name, one + added[name])
            for name, one in study.reference.measure(study.names, study.truth).items()
        }

    @cached_property
    def _estimated(self) -> Figures:
        assert self.study.past_expected is not None
        return self.study.expected_figures(self.study.reference, self.study.past_predicted, self.study.past_expected)

    def anchored(self, figures: Figures) -> Figures:
        """Less the error that the same estimate makes on the reference."""

        def corrected(name: str, figure: float) -> float:
            real, estimate = self.measured[name], self._estimated[name]
            is_ratio = name in LOSSES and name != "calibration_error" and estimate > 0
            return bounded(name, figure * real / estimate if is_ratio else figure + real - estimate)

        return {name: corrected(name, figure) for name, figure in figures.items()}


@dataclass
class Assessment:
    study: Study
    reference: ReferenceFigures
    pair: Pair
    stand_ins: tuple[np.ndarray, np.ndarray] | None = None  # rows whose predictions say nothing, and a truth for them

    @cached_property
    def rows(self) -> tuple[Predicted, np.ndarray]:
        batch = self.pair.batch
        if len(batch) == len(self.pair.drawn) and not batch.table.is_sampled:
            return self.pair.after, batch.truth
        predicted, truth = self.study.gathered.every_row(batch) or (batch.predicted, batch.truth)
        return self.study.ready(predicted), truth

    @cached_property
    def labels(self) -> int:
        return int(has_label(self.rows[1], self.study.task).sum())

    @property
    def coverage(self) -> float:
        return self.labels / len(self.rows[0])

    @property
    def truth(self) -> np.ndarray:
        return self.pair.drawn.truth

    @cached_property
    def expected(self) -> np.ndarray | None:
        return None if self.pair.expected is None else self.pair.expected[self.pair.current]

    @cached_property
    def _allowance(self) -> tuple[Figures, Arrival]:
        return for_all_rows(self.study, self.pair.after, self.truth, self.expected, self.study.names)

    @property
    def arrival(self) -> Arrival:
        return self._allowance[1]

    @cached_property
    def measured(self) -> Figures:
        if not self.labels or self.arrival.order == "one_sided":
            return {}
        figures = self.rows[0].measure(self.study.names, self.rows[1])
        return {
            name: bounded(name, one + self._allowance[0][name]) for name, one in figures.items() if np.isfinite(one)
        }

    @property
    def is_judged(self) -> bool:
        return bool(self.measured) and self.labels >= self.study.options.min_labels

    @cached_property
    def errors(self) -> Figures:
        """What stands in for the labels that are still to come has an error too."""
        if self.arrival.order != "by_input":
            return self._errors_of_labelled
        unknown = np.sqrt((1 - self.coverage) / len(self.rows[0]))
        return {
            name: float(np.hypot(one, self._luck[name] * unknown)) for name, one in self._errors_of_labelled.items()
        }

    @cached_property
    def _errors_of_labelled(self) -> Figures:
        (predicted, truth), batch, names = self.rows, self.pair.batch, [*self.measured]
        is_apart = len(predicted) != len(batch)  # its groups and times are known only of a sample
        if self.arrival.order == "by_label" or (is_apart and (self.study.group or batch.times is not None)):
            return standard_errors(self.pair.after, names, self.truth, self.pair.blocks, self.arrival.weights)
        return standard_errors(
            predicted, names, truth, blocks_of(len(truth)) if is_apart else batch.blocks(self.study.group)
        )

    @cached_property
    def by_inputs(self) -> Figures:
        """What the inputs and predictions give reason to expect, if labels follow from them as they did."""
        if self.expected is None:
            return {}
        figures = self.reference.anchored(self.study.expected_figures(self.rows[0], self.pair.after, self.expected))
        return {name: self._corrected(name, one) for name, one in figures.items() if np.isfinite(one)}

    def _corrected(self, name: str, estimate: float) -> float:
        """An estimate can be off by a part of the change that it predicts. Enough like rows show by how much."""
        prior = (_MISFIT * (estimate - self.reference.measured[name])) ** 2
        noise = self._luck[name] ** 2 / (self.pair.ratio.effective_share * self.pair.labelled[~self.pair.current].sum())
        return bounded(
            name, estimate - np.nan_to_num(prior / (prior + noise + 1e-300)) * self._error_on_like_rows[name]
        )

    @cached_property
    def _error_on_like_rows(self) -> Figures:
        """The estimate's error on the reference once that is weighted to resemble the window, beyond that on all."""
        pair, study = self.pair, self.study
        assert study.past_expected is not None
        labelled = pair.labelled[~pair.current]
        like, plain = (
            [pair.before.measure(study.names, truth, weights) for truth in (study.past_expected, study.past_truth)]
            for weights in (pair.ratio.weights * labelled, labelled)
        )
        errors = {name: like[0][name] - like[1][name] - plain[0][name] + plain[1][name] for name in study.names}
        is_covered = self.unfamiliar.mean() < _COVERED
        return {name: float(np.nan_to_num(one)) * is_covered for name, one in errors.items()}

    @cached_property
    def estimated(self) -> Figures:
        if self.stand_ins is None or self.expected is None:
            return self.by_inputs
        truths = mixed(self.stand_ins[0], self.stand_ins[1], self.expected), self.expected
        told, plain = (self.pair.after.measure(self.by_inputs, one) for one in truths)
        return {
            name: bounded(name, one + np.nan_to_num(told[name] - plain[name])) for name, one in self.by_inputs.items()
        }

    @cached_property
    def _luck(self) -> Figures:
        assert self.expected is not None
        return luck_of_labels(self.pair.after, self.study.names, self.expected)

    def luck(self, name: str, rows: int) -> float:
        """How far the figure of that many labels strays from the estimate: by their luck, and by the reference's."""
        study, alike = self.study, self.pair.ratio.effective_share
        # The anchor takes out the error that all rows share, so the fit's own counts only as far as the rows differ.
        of_reference = 1 / study.labelled.sum() + (1 / alike - 1) / has_label(study.past_truth, study.task).sum()
        return float(self._luck[name] * np.sqrt(1 / max(rows, 1) + of_reference))

    def cost_of_rows(self, rows: np.ndarray, metric: Metric) -> float:
        """How much better the window would do with reference rows in their place."""
        pair, own = self.pair, self.arrival.weights
        old = pair.labelled[~pair.current]
        replaced, as_it_is = np.append(old * (own @ rows) / old.sum(), own * ~rows), np.append(0 * old, own)
        without, with_them = (pair.predicted.measure([metric.name], pair.truth, one) for one in (replaced, as_it_is))
        return metric.worsening(without[metric.name], with_them[metric.name])

    @property
    def unfamiliar(self) -> np.ndarray:
        return self.pair.ratio.unfamiliar
