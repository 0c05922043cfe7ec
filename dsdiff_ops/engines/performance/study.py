"""What is learned once on the reference, and the rows of each window set beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dsdiff_ops.engines.performance.batches import Batch, Gathering
from dsdiff_ops.engines.performance.estimator import Estimator
from dsdiff_ops.engines.performance.metrics import LOSSES, OF_KIND, Figures, Predicted, has_label
from dsdiff_ops.engines.performance.own_metrics import Imported
from dsdiff_ops.engines.performance.surrogate import Surrogate
from dsdiff_ops.engines.performance.uncertainty import blocks_of, standard_errors
from dsdiff_ops.engines.performance.yardstick import Metric, imported, watched_metrics
from dsdiff_ops.model.performance import MetricLimit
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.reweighting import DensityRatio, code_features
from dsdiff_ops.stats.draws import drawn
from dsdiff_ops.stats.subgroups.sample import Sample

_FEWEST_FOLDED_WINDOWS = 4
_REFERENCE_PER_CURRENT_ROW = 20  # more rows of the past add little, and a backtest fits on them in every window
_FEWEST_REFERENCE_ROWS = 12_000


@dataclass(frozen=True)
class Options:
    alpha: float
    threshold: float
    min_drop: float
    min_rise: float
    min_labels: int
    sample_rows: int


@dataclass(frozen=True)
class Pair:
    """A sample of the reference, and then one of a window."""

    batch: Batch
    drawn: Batch  # the window's part
    sample: Sample
    predicted: Predicted
    truth: np.ndarray
    expected: np.ndarray | None
    fold: np.ndarray
    window: np.ndarray | None  # per row, which window of the reference it is of; -1 for the window's own
    blocks: np.ndarray  # of the window's rows

    @property
    def current(self) -> np.ndarray:
        return self.sample.current

    @cached_property
    def labelled(self) -> np.ndarray:
        return has_label(self.truth, self.predicted.task)

    @cached_property
    def before(self) -> Predicted:
        return self.predicted.take(~self.current)

    @cached_property
    def after(self) -> Predicted:
        return self.predicted.take(self.current)

    @cached_property
    def ratio(self) -> DensityRatio:
        return DensityRatio.fit(self.sample, self.fold)


class Study:
    def __init__(self, context: Context, options: Options, gathered: Gathering, judged: Sequence[Batch]) -> None:
        self.context, self.options, self.gathered, self.task = context, options, gathered, gathered.task
        self.group, parts = context.schema.group, gathered.reference
        scores, truth = (
            np.concatenate(own) for own in zip(*((one.predicted.scores, one.truth) for one in parts), strict=True)
        )
        whole = (
            gathered.every_row(parts[0]) if len(parts) == 1 and parts[0].period is None and parts[0].coverage else None
        )
        self.reference, self.truth = whole or (Predicted(self.task, scores), truth)
        self._is_whole, self.labelled = whole is not None, has_label(self.truth, self.task)
        self.has_labels = self.labelled.sum() >= options.min_labels
        self.metrics, own = self._yardstick([one for one in judged if one.coverage])
        self.reference = replace(self.reference, own=own)
        self.names = [*OF_KIND[self.task.kind], *own]
        self._judged = judged
        self._draw(parts, judged)

    def _yardstick(self, labelled: list[Batch]) -> tuple[list[Metric], dict[str, Imported]]:
        rows = np.flatnonzero(self.labelled)[:: len(self.truth) // 200_000 + 1]
        predicted, truth = self.reference.take(rows), self.truth[rows]
        if not len(rows) and not labelled:
            return [], {}
        if not len(rows):
            predicted, truth = labelled[0].predicted.take(labelled[0].labelled), labelled[0].truth[labelled[0].labelled]
        wanted, options = self.context.watch.model.metrics, self.options
        own = imported(wanted, predicted, truth)
        return watched_metrics(wanted, replace(predicted, own=own), truth, options.min_drop, options.min_rise), own

    def _draw(self, parts: list[Batch], judged: Sequence[Batch]) -> None:
        """One coding for all, so that what is learned on the reference applies to every window."""
        limit, seed = self.options.sample_rows, self.context.seed
        wanted = (
            max(_REFERENCE_PER_CURRENT_ROW * len(judged[0]), _FEWEST_REFERENCE_ROWS) if self.context.series else limit
        )
        rate = min(1.0, min(limit, wanted) / sum(map(len, parts)))
        before = [one.take(drawn(np.arange(len(one)), round(rate * len(one)), seed)) for one in parts]
        self._after = [one.take(drawn(np.arange(len(one)), limit * 2 // 3, seed)) for one in judged]
        everything, schema = [*before, *self._after], self.context.schema
        units: list[Any] = [one.units(self.group) for one in everything]
        rows = sum(map(len, everything))
        unit = np.arange(rows) if self.group is None else np.unique(np.concatenate(units), return_inverse=True)[1]
        self.coding = code_features(
            (_frame(before, schema.features), _frame(self._after, schema.features)), schema, unit, seed
        )
        self._ends = np.cumsum([sum(map(len, before)), *map(len, self._after)])
        self.past = self.coding.sample.take(np.arange(self._ends[0]))
        self.past_predicted = replace(self.reference, scores=np.concatenate([one.predicted.scores for one in before]))
        self.past_truth = np.concatenate([one.truth for one in before])
        self.past_window = np.concatenate([self._windows_of(one) for one in before])
        is_folded = len(np.unique(self.past_window)) >= _FEWEST_FOLDED_WINDOWS
        # A model that has seen a window's other rows would find that window calmer than a new one.
        self.past_fold = np.unique(self.past_window, return_inverse=True)[1] % 2 == 1 if is_folded else self.past.half
        # What the estimator learns must also last, so it is tried on the other half of the reference's time.
        self._eras = self.past_window > np.median(self.past_window) if is_folded else self.past_fold

    def _windows_of(self, batch: Batch) -> np.ndarray:
        starts = np.sort([one.start for one in self.stretches])
        times = np.full(len(batch), batch.start) if batch.period or batch.times is None else batch.times
        return (np.searchsorted(starts, np.nan_to_num(times), "right") - 1).clip(0)

    @cached_property
    def stretches(self) -> list[Batch]:
        return sorted(self.gathered.pieces or self.gathered.windows, key=lambda one: one.start)

    @property
    def primary(self) -> Metric:
        return self.metrics[0]

    @property
    def watched(self) -> list[str]:
        return [one.name for one in self.metrics]

    def metric(self, name: str) -> Metric:
        """One of ours, watched or not."""
        own = next((one for one in self.metrics if one.name == name), None)
        return own or Metric(name, MetricLimit(), name in LOSSES, self.options.min_drop, self.options.min_rise)

    def ready(self, predicted: Predicted) -> Predicted:
        """With the user's own metrics."""
        return replace(predicted, own=self.reference.own)

    @cached_property
    def estimator(self) -> Estimator | None:
        if (rows := has_label(self.past_truth, self.task)).sum() < self.options.min_labels:
            return None
        scores, truth = self.past_predicted.scores[rows], self.past_truth[rows]
        return Estimator.fit(self.task, self.past.take(rows), scores, truth, self._eras[rows])

    @cached_property
    def past_expected(self) -> np.ndarray | None:
        if self.estimator is None:
            return None
        return self.estimator.expected(self.past_predicted.scores, self.past.codes, self._eras)

    @cached_property
    def surrogate(self) -> Surrogate:
        return Surrogate.fit(self.past, self.past_predicted.scores, self.past_fold)

    @cached_property
    def errors(self) -> Figures:
        """Of the reference's figures, as if time did not matter: the windows tell how much it does."""
        parts = self.gathered.reference
        units = np.concatenate([one.units(self.group) for one in parts]) if self.group and not self._is_whole else None
        if self.group and self._is_whole:
            return standard_errors(self.past_predicted, self.names, self.past_truth, blocks_of(0, self.past.unit))
        return standard_errors(self.reference, self.names, self.truth, blocks_of(len(self.truth), units))

    def expected_figures(self, whole: Predicted, part: Predicted, expected: np.ndarray) -> Figures:
        """The trees see only a sample, and so only say what they add to the predictions of all rows."""
        assert self.estimator is not None
        figures = part.measure(self.names, expected)
        if len(part) == len(whole):
            return figures
        plain, of_all = (one.measure(self.names, self.estimator.by_scores(one.scores)) for one in (part, whole))
        return {name: figure + of_all[name] - plain[name] for name, figure in figures.items()}

    def pair(self, batch: Batch) -> Pair:
        place = next(place for place, one in enumerate(self._judged) if one is batch)
        own, count = self._after[place], self._ends[0]
        sample = self.coding.sample.take(np.r_[:count, self._ends[place] : self._ends[place + 1]])
        expected, blocks = None, own.blocks(self.group)
        if self.estimator and self.past_expected is not None:
            expected = np.vstack(
                [self.past_expected, self.estimator.expected(own.predicted.scores, sample.codes[count:])]
            )
        is_in_order = own.times is not None and self.group is None
        fold = np.append(self.past_fold, blocks > np.median(blocks) if is_in_order else sample.half[count:])
        window = np.append(self.past_window, np.full(len(own), -1)) if len(np.unique(self.past_window)) > 2 else None
        predicted = replace(self.reference, scores=np.vstack([self.past_predicted.scores, own.predicted.scores]))
        return Pair(
            batch, own, sample, predicted, np.vstack([self.past_truth, own.truth]), expected, fold, window, blocks
        )


def _frame(batches: list[Batch], features: list[str]) -> pd.DataFrame:
    def column(name: str) -> np.ndarray | pd.Categorical:
        parts = [one.table.column(name).array.take(one.places) for one in batches]
        if not isinstance(parts[0], pd.Categorical):
            return np.concatenate(parts)
        return parts[0] if len(parts) == 1 else pd.api.types.union_categoricals(parts)

    return pd.DataFrame({name: column(name) for name in features}, pd.RangeIndex(sum(map(len, batches))))
