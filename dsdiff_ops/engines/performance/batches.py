"""The windows that a run knows, each as predictions and labels: its own, the past, and those with new labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from dsdiff_ops.data.clock import Clock
from dsdiff_ops.data.kinds import target_kind
from dsdiff_ops.data.periods import pieces, whole_windows
from dsdiff_ops.data.window import Window
from dsdiff_ops.engines.performance.metrics import Predicted, has_label
from dsdiff_ops.engines.performance.uncertainty import blocks_of
from dsdiff_ops.errors import InputError, NotApplicableError
from dsdiff_ops.model import Period, ScoredWindow
from dsdiff_ops.model.series import FEWEST_WINDOWS, MOST_WINDOWS, EarlierData
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.predictions.scoring import Predictions, in_columns, outputs_by, outputs_of
from dsdiff_ops.products.predictions.task import Task, spelled, task_of
from dsdiff_ops.stats.draws import drawn

COMPLETE = 0.95  # of the rows: with that many labels, which came first hardly matters
_MOST_SCORES = 30_000_000  # rows times classes


@dataclass(frozen=True)
class Batch:
    table: Window
    places: np.ndarray  # among the table's held rows: those with a prediction
    predicted: Predicted
    truth: np.ndarray
    times: np.ndarray | None = None
    period: Period | None = None
    label: str = ""
    run: str | None = None  # empty for the current one

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def labelled(self) -> np.ndarray:
        return has_label(self.truth, self.predicted.task)

    @property
    def coverage(self) -> float:
        return float(self.labelled.mean()) if len(self) else 0.0

    @property
    def start(self) -> float:
        return self.period.start if self.period else 0.0

    def take(self, rows: np.ndarray) -> "Batch":
        times = None if self.times is None else self.times[rows]
        return replace(
            self, places=self.places[rows], predicted=self.predicted.take(rows), truth=self.truth[rows], times=times
        )

    def units(self, group: str | None) -> np.ndarray | None:
        """Per row, a number that its group has in every table. A row without a group stands alone."""
        if group is None:
            return None
        codes, values = self.table.coded(group)
        hashes = pd.util.hash_array(np.array([*map(spelled, values), ""], dtype=object))[codes[self.places]]
        return np.where(codes[self.places] < 0, self.places.astype(np.uint64), hashes)

    def blocks(self, group: str | None) -> np.ndarray:
        return blocks_of(len(self), self.units(group), self.times)


class Gathering:
    def __init__(self, context: Context, threshold: float) -> None:
        self.context, self.series, self.watched = context, context.series, context.watch.model
        self.scored = context.built(Predictions) if context.schema.model else None
        if context.schema.model and self.scored is None:
            raise NotApplicableError("the model made no predictions")
        if self.watched.problem:
            raise InputError(self.watched.problem)
        self.model = self.watched.version.id if self.watched.version else None
        self.records = {one.start: one for one in (self.series.scored if self.series else ())}
        # Runs that make up a rolling reference are taken one by one, as only some of them have their labels.
        is_of_runs = self.series and self.series.follows_history and not self.series.start
        reference = context.tables["reference"]
        self._past = [(EarlierData(dataset=reference.dataset), reference)] * (not (is_of_runs and context.earlier))
        self._past += context.earlier
        self.task = replace(self._task(), threshold=threshold)
        self.current = self._batch(context.tables["current"], "the current data")
        self.current = replace(self.current, run="", period=self.series.period if self.series else None)

    def _labels(self, table: Window) -> pd.Series:
        return table.as_stored([self.context.schema.target or ""]).iloc[:, 0]

    def _was_checked(self, data: EarlierData) -> bool:
        return data.period is None or data.period.start in self.records

    def _task(self) -> Task:
        """The past shows what the predictions mean. Once a monitor has settled which class is positive, it stays."""
        schema, current = self.context.schema, self.context.tables["current"]
        labels = {id(table): self._labels(table) for table in [*(table for _, table in self._past), current]}
        labelled = [(data, table) for data, table in self._past if labels[id(table)].notna().any()]
        checked = [table for data, table in labelled if self._was_checked(data)]
        tables = checked or [table for _, table in labelled] or [current]
        known = pd.concat([labels[id(table)] for table in tables], ignore_index=True)
        outputs = pd.concat([outputs_of(self.context, table, self.scored) for table in tables], ignore_index=True)
        is_settled = schema.target is not None and tables[0] is self.context.tables["reference"]
        is_amount = schema.is_number(str(schema.target)) if is_settled else target_kind(known) == "number"
        settled = (one.positive for one in reversed(self.records.values()) if one.model == self.model)
        positive = self.watched.positive or next(filter(None, settled), None)
        if positive != self.watched.positive and positive not in {*map(spelled, known.dropna().unique())}:
            positive = None
        return task_of(outputs, known, is_amount, positive, [labels[id(current)]])

    def _batch(self, table: Window, place: str, outputs: pd.DataFrame | None = None) -> Batch:
        outputs = outputs_of(self.context, table, self.scored) if outputs is None else outputs
        places = drawn(np.arange(len(outputs)), _MOST_SCORES // max(len(self.task.classes), 1), 0)
        cells = (one if len(places) == len(one) else one.iloc[places] for one in (outputs, self._labels(table)))
        scores, truth = self.task.scores(next(cells), place), self.task.truth(next(cells), place)
        time = self.series.time if self.series else None
        times = table.clock(time).times[places] if time and table.as_stored([time])[time].notna().any() else None
        batch = Batch(table, places, Predicted(self.task, scores), truth, times)
        return batch.take(np.flatnonzero(~np.isnan(scores[:, 0]))) if np.isnan(scores[:, 0]).any() else batch

    def every_row(self, batch: Batch) -> tuple[Predicted, np.ndarray] | None:
        """Of a large source, whose batch is a sample."""
        schema, place = self.context.schema, f"the {batch.table.side} data"
        fits = self.scored is None and batch.table.rows * len(self.task.classes) <= _MOST_SCORES
        if (
            not fits
            or (cells := batch.table.in_all_rows([*schema.predictions, *filter(None, [schema.target])])) is None
        ):
            return None
        scores = self.task.scores(in_columns(cells, schema), place)
        truth = self.task.truth(cells.reindex(columns=[schema.target]).iloc[:, 0], place)
        kept = ~np.isnan(scores[:, 0])
        return Predicted(self.task, scores[kept]), truth[kept]

    @cached_property
    def _earlier(self) -> list[Batch]:
        found = []
        for data, table in self._past:
            try:
                batch = self._batch(table, f"the data of {data.label}" if data.label else "the reference")
            except InputError:
                if self._was_checked(data):
                    raise
                continue  # its own run failed on that, and no one can correct a snapshot
            found.append(replace(batch, run=data.run, period=data.period, label=data.label))
        return [batch for batch in found if len(batch)]

    def record_of(self, batch: Batch) -> ScoredWindow | None:
        return self.records.get(batch.start) if batch.period else None

    @cached_property
    def renewed(self) -> list[Batch]:
        """Earlier runs whose labels have changed since they were last measured."""
        runs = ((one, self.record_of(one)) for one in self._earlier if one.run and one.coverage)
        return [one for one, record in runs if record is None or record.labels != one.table.dataset.labels]

    def by_its_own_model(self, batch: Batch) -> Batch | None:
        """A window of an earlier version."""
        record = self.record_of(batch)
        outputs = outputs_by(self.context, batch.table, record.model) if record and record.model else None
        try:
            return None if outputs is None else self._batch(batch.table, "an earlier window", outputs)
        except InputError:  # that version predicted something else
            return None

    def is_of_this_model(self, batch: Batch) -> bool:
        return (record := self.record_of(batch)) is None or record.model == self.model

    def _cut(self, batch: Batch, shorter: bool = False) -> Iterator[Batch]:
        if batch.times is None or self.series is None or not np.isfinite(batch.times).any():
            return
        clock, like = Clock(batch.times, self.series.period.is_dated), self.series.period
        for period, rows in pieces(clock, like) if shorter else whole_windows(clock, like, MOST_WINDOWS):
            yield replace(batch.take(rows), period=period, label=period.label(period.start))

    @cached_property
    def _baseline(self) -> tuple[list[Batch], list[Batch]]:
        """The rows that show how the model should do, and those of them that are whole windows."""
        tables = [(one, [*self._cut(one)]) for one in self._earlier if one.run is None]
        runs = [one for one in self._earlier if one.run and not self._is_in_doubt(one)]
        shares = [one.coverage for one in [*runs, *(own for _, windows in tables for own in windows)] if one.coverage]
        usual, delay = float(np.median(shares or [1])), self.watched.delay

        def is_settled(batch: Batch) -> bool:
            is_due = batch.period and self.current.start - batch.period.start >= (delay or 0)
            return batch.coverage >= COMPLETE or bool(
                batch.coverage and is_due and (delay or batch.coverage >= 0.9 * usual)
            )

        rows, windows = list[Batch](), list[Batch]()
        for table, own in tables:
            settled = [*filter(is_settled, own)]
            rows += settled if settled and len(settled) < len(own) else [table] * bool(table.coverage)
            windows += settled
        if not rows or (self.series and self.series.follows_history):
            rows, windows = ([*some, *filter(is_settled, runs)] for some in (rows, windows))
        if rows:
            return rows, windows
        unlabelled = [table for table, _ in tables] or runs or self._earlier
        without = [replace(one, truth=self.task.truth(pd.Series(np.nan, range(len(one))), "")) for one in unlabelled]
        return without, [window for one in without for window in ([one] if one.run else self._cut(one))]

    def _is_in_doubt(self, batch: Batch) -> bool:
        """Its model fell or misbehaved, or it is about to be judged."""
        record = self.record_of(batch)
        if record and record.model == self.model and (record.fell or record.is_odd):
            return not self.is_accepted(record)
        is_new = any(batch is one for one in self.renewed) and not (record and record.is_judged)
        return is_new and self.is_of_this_model(batch)

    @cached_property
    def accepted(self) -> tuple[float, float] | None:
        """The windows of the last incident of the model that a person made the new normal."""
        episodes = [one for one in (self.series.episodes if self.series else ()) if one.accepted]
        own = [one for one in episodes if any(statistic.measure == "model" for statistic in one.statistics)]
        if not own:
            return None
        fallen = [start for start, one in self.records.items() if one.fell and start <= own[-1].first]
        return min([own[-1].first, *fallen[-1:]]), own[-1].last

    def is_accepted(self, record: ScoredWindow) -> bool:
        return self.accepted is not None and self.accepted[0] <= record.start <= self.accepted[1]

    @cached_property
    def reference(self) -> list[Batch]:
        if not self._earlier:
            raise NotApplicableError("no row of the reference has a prediction")
        rows = self._baseline[0]
        since = self.accepted[0] if self.accepted and self.series and self.series.follows_history else None
        later = [one for one in rows if since is not None and one.run and one.start >= since]
        return later or rows

    @cached_property
    def windows(self) -> list[Batch]:
        return [one for one in self._baseline[1] if one.start != self.current.start]

    @cached_property
    def pieces(self) -> list[Batch]:
        """Shorter windows, which show how much the model varies while there are too few like this one."""
        if len(self.windows) + len(self.records) >= FEWEST_WINDOWS:
            return []
        return [piece for one in self.reference for piece in self._cut(one, shorter=True)]
