"""The table of a backtest: read once, and cut into windows in memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dsdiff_ops.config import Monitor
from dsdiff_ops.data.clock import Clock
from dsdiff_ops.data.periods import cut, first_period, shifted, steps_to, whole_windows, window_holding
from dsdiff_ops.data.window import Window
from dsdiff_ops.engines.registry import engine_classes
from dsdiff_ops.errors import InputError
from dsdiff_ops.model import UNNAMED, Interval, Period, Source, Trigger
from dsdiff_ops.model.interval import from_wall_clock, local, to_wall_clock
from dsdiff_ops.model.series import HOUR
from dsdiff_ops.monitor.series import as_period
from dsdiff_ops.products.base import Context
from dsdiff_ops.runner import Run
from dsdiff_ops.runner.dating import Dating
from dsdiff_ops.runner.given import GivenSources
from dsdiff_ops.runner.labelling import Labelling
from dsdiff_ops.runner.one_table import OneTable
from dsdiff_ops.runner.preparing import plan_of, with_remark
from dsdiff_ops.runner.reading import Reading
from dsdiff_ops.runner.run import Plan, Reference
from dsdiff_ops.sources.dates import from_seconds
from dsdiff_ops.sources.types import match_names, stored_type
from dsdiff_ops.store.folder import Folder

MOST_REPLAYED = 10_000  # over a year of hours


class Slice(NamedTuple):
    period: Period
    interval: Interval
    at: str  # its start, as the result gives it
    places: np.ndarray
    is_whole: bool  # false where the table begins or ends within it


@dataclass(frozen=True)
class DatedTable:
    plan: Plan
    context: Context
    clock: Clock
    zone: str

    @classmethod
    def read(cls, monitor: Monitor, source: Any, read: Mapping[str, Any], home: Folder) -> "DatedTable":
        deciders = [name for name, engine in engine_classes().items() if engine.role == "decides"]
        engines = monitor.engines or [
            name for name in monitor.steps() if name in (*deciders, *monitor.settings) and name in engine_classes()
        ]
        own: dict[str, Any] = {"reference": None, "current": monitor.source or monitor.current, "source": None}
        own["engines"] = engines
        own["name"] = "backtest" if monitor.name == UNNAMED else monitor.name
        given = GivenSources(monitor.model_copy(update=own), {"current": source}, read, None)
        monitor, run = given.monitor, Run.within(home, "backtest/table")
        reading = Reading(run, monitor, given.locate, read.get("date_format"))
        dating = Dating(monitor, run.journal(UNNAMED), Trigger())
        loaded = reading.load("current", monitor.current, samples=False)
        table = OneTable(reading, dating, Source(uri="table"), loaded)
        clock = table.clock(loaded)
        for time in match_names([table.time], loaded.frame.columns).values():
            if clock.is_dated and stored_type(loaded.frame[time]) == "text":  # or each window would parse them again
                loaded.frame[time] = from_seconds(clock.times)
        reading.loaded["current"] = loaded
        reading.stand_in_for_reference()
        labelling = Labelling.of(reading)
        plan = with_remark(plan_of(reading, dating, Reference(own=""), labelling), labelling)
        if problem := plan.watch.model.problem:
            raise InputError(problem)
        return cls(plan, run.context(plan), clock, monitor.timezone)

    @cached_property
    def rows(self) -> Window:
        """Taken once into one chunk, as Arrow would join a column's chunks anew for each window."""
        stored = self.context.tables["current"]
        return stored.holding(stored.stored_rows(stored.held), "current", stored.digest)

    def windows(self, length: float, until: float | None) -> list[Slice]:
        """Those without rows too. Stray dates far from the others start no windows."""
        follows_the_clocks = self.clock.is_dated and length > HOUR
        own = self.clock.on_wall_clock(self.zone) if follows_the_clocks else self.clock
        low, high = own.span
        first = first_period(low, length, own.is_dated)
        if follows_the_clocks:
            until = until and to_wall_clock(until, self.zone)
        elif own.is_dated:
            first = first.but(start=window_holding(low, length, self.zone).start)
        count = steps_to(first, min(high, np.inf if until is None else until)) + 1
        if not 3 <= count <= MOST_REPLAYED:
            raise InputError(
                f"The table's dates make {max(count, 0):,} windows, and a backtest takes 3 to {MOST_REPLAYED:,}. "
                "Change `every` or `until`."
            )
        clock = Clock(np.where((own.times >= low) & (own.times <= high), own.times, np.nan), first.is_dated)
        filled = {steps_to(first, one.start + one.length / 2): places for one, places in cut(clock.times, first, count)}
        whole = {
            steps_to(first, one.start + one.length / 2) for one, _ in whole_windows(clock, first, 2 * MOST_REPLAYED)
        }
        return [
            Slice(
                *self._placed(shifted(first, step), follows_the_clocks, own is self.clock),
                filled.get(step, np.zeros(0, int)),
                step in whole or step not in filled,
            )
            for step in range(count)
        ]

    def _placed(self, period: Period, is_on_wall_clock: bool, holds_the_rows: bool) -> tuple[Period, Interval, str]:
        """The period by the rows' own times, and the interval that a run of it would have."""
        if not period.is_dated:
            label = period.label(period.start)
            return period, Interval(start=period.start, end=period.end, label=label), label
        start, end = (
            from_wall_clock(one, self.zone) if is_on_wall_clock else one for one in (period.start, period.end)
        )
        interval = Interval.of(start, end, self.zone)
        return (
            period if holds_the_rows else as_period(interval, self.zone),
            interval,
            local(start, self.zone).isoformat(),
        )
