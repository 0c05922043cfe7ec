"""One measure in every window, as one array, and where those windows lie in the calendar."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dsdiff_ops.engines.segments.series.baseline import YEAR
from dsdiff_ops.engines.segments.series.summary import Key, Summary
from dsdiff_ops.model import Episode, Period, Scope, Statistic
from dsdiff_ops.model.series import DAY, WEEK
from dsdiff_ops.stats.forecasts import Forecaster


@dataclass(frozen=True)
class Track:
    scopes: list[Scope]
    keys: list[Key]
    figures: np.ndarray  # 3 by windows by scopes by keys, as in a `Block`; the current window is last
    unsound: np.ndarray  # past windows by scopes by keys
    incident: np.ndarray  # scopes by keys: the open one, counted from 1
    lasted: np.ndarray | None = None  # scopes by keys: the past windows of a fault that no run has reported

    @cached_property
    def is_open(self) -> np.ndarray:
        return self.incident > 0


@dataclass(frozen=True)
class History:
    past: list[Summary]
    current: Summary
    episodes: list[Episode]
    is_timed: bool  # else the windows are runs, which may come at any time
    is_shorter: bool = False  # the past windows are pieces

    @property
    def period(self) -> Period:
        return self.current.period

    @cached_property
    def open_statistics(self) -> list[Statistic]:
        return [one for episode in self.episodes if episode.is_open for one in episode.statistics]

    @cached_property
    def starts(self) -> np.ndarray:
        return np.array([one.period.start for one in self.past])

    @cached_property
    def step(self) -> float:
        """From one window to the next. Zero where they keep no rhythm."""
        if self.is_timed and not self.is_shorter and self.period.is_month:
            return YEAR / 12
        steps = np.diff(np.sort(np.append(self.starts, [] if self.is_shorter else self.period.start)))
        usual = float(np.median(steps)) if len(steps) else self.period.length
        if self.is_timed:
            return self.past[0].period.length if self.is_shorter else min(usual, self.period.length)
        is_regular = usual >= 600 and bool(np.mean(np.abs(steps / usual - 1) < 0.2) >= 0.6)
        return next((one for one in (3600, DAY, WEEK) if abs(usual / one - 1) < 0.1), usual) * is_regular

    @cached_property
    def slots(self) -> np.ndarray:
        if not self.step:
            return np.arange(-len(self.past), 0)
        return np.round((self.starts - self.period.start) / self.step).astype(int)

    @cached_property
    def cycles(self) -> list[int]:
        """The hours of a day and the days of a week. Windows without a calendar may still be days."""
        if self.is_shorter:
            return []
        if not self.step or not self.period.is_dated:
            return [7]
        if self.step >= DAY:
            return [7] * bool(self.step % WEEK and self.step < 4 * WEEK)
        return [round(whole / self.step) for whole in (DAY, WEEK) if whole % self.step == 0]

    @cached_property
    def forecaster(self) -> Forecaster:
        return Forecaster(self.slots, self.cycles)

    def analogues(self) -> Iterator[tuple[np.ndarray, bool]]:
        """Past windows with the same place in the week, month or year; and whether one of them alone is a precedent."""
        for cycle in self.cycles:
            yield np.flatnonzero(self.slots % cycle == 0)[-4:], True
        if self.is_shorter or not self.step or not self.period.is_dated:
            return
        if self.step <= WEEK:
            starts = np.append(self.starts, self.period.start) + (DAY / 2 if self.step >= DAY else 0)
            days, length = pd.to_datetime(starts, unit="s"), max(1, round(self.step / DAY))
            day, left = days.day.to_numpy(), (days.days_in_month - days.day).to_numpy()
            alike = self.slots % self.cycles[0] == 0 if self.step < DAY and self.cycles else np.True_
            for edge in (left // length, (day + length - 2) % np.where(length > 1, days.days_in_month, 99) // length):
                yield np.flatnonzero((edge[:-1] == edge[-1]) & alike), bool(edge[-1] <= (length == 1))
        for place in np.flatnonzero(np.abs(self.starts - self.period.start + YEAR) <= max(1.3 * self.step, 1.5 * DAY)):
            yield np.array([place]), True

    @cached_property
    def _scope_places(self) -> list[tuple[list[int], list[int]]]:
        own = {scope: place for place, scope in enumerate(self.current.scopes)}
        shared = ([(own[s], place) for place, s in enumerate(one.scopes) if s in own] for one in self.summaries)
        return [([a for a, _ in pairs], [b for _, b in pairs]) for pairs in shared]

    @cached_property
    def summaries(self) -> list[Summary]:
        return [*self.past, self.current]

    def track(self, measure: str, by_size: bool = False, keys: list[Key] | None = None) -> Track | None:
        if (own := self.current.blocks.get(measure)) is None:
            return None
        keys = keys or (self._values(measure) if measure == "share" else own.keys)
        scopes, places = self.current.scopes[: own.figures.shape[1]], {key: place for place, key in enumerate(keys)}
        figures = np.full((3, len(self.summaries), len(scopes), len(keys)), np.nan)
        for window, (summary, (rows, theirs)) in enumerate(zip(self.summaries, self._scope_places, strict=True)):
            is_like = summary.period.length and (measure == "rows" or 0.5 < summary.rate / self.current.rate < 2)
            if (block := summary.blocks.get(measure)) is None or (by_size and not is_like):
                continue
            if block.keys == keys and block.figures.shape[1] == len(scopes) and summary.scopes == self.current.scopes:
                figures[:, window] = block.figures
                continue
            count = sum(place < block.figures.shape[1] for place in theirs) if len(scopes) > 1 else 1
            rows, part = rows[:count], block.figures[:, theirs[:count]]
            if block.keys == keys:
                figures[:, window, rows] = part
                continue
            found = [(places[key], place) for place, key in enumerate(block.keys) if key in places]
            if measure == "share":  # a value that is not listed has next to no rows
                sizes = {key[0]: size for key, size in zip(block.keys, part[1, 0].tolist(), strict=True)}
                figures[1, window, 0] = [sizes.get(column, np.nan) for column, _ in keys]
                figures[::2, window] = 0 * figures[1, window]
            if found:
                ours, columns = np.array(found).T
                figures[:, window, np.array(rows)[:, None], ours] = part[:, :, columns]
        figures[~np.isfinite(figures)] = np.nan
        if measure == "rows" and self.is_timed:  # months differ in length
            figures[0] *= (
                self.period.length / np.array([one.period.length or 1 for one in self.summaries])[:, None, None]
            )
        return Track(scopes, keys, figures, *self._unsound(measure, scopes, places))

    def _values(self, measure: str) -> list[Key]:
        """Today's, those of the last windows, which may have vanished, and those of open incidents."""
        near = [self.past[place] for place in np.argsort(np.abs(self.slots))[:6]]
        keys = [key for one in (self.current, *near) if measure in one.blocks for key in one.blocks[measure].keys]
        held = [(one.column, one.other) for one in self.open_statistics if one.measure == measure]
        return list(dict.fromkeys(keys + held))

    def _unsound(self, measure: str, scopes: list[Scope], keys: dict[Key, int]) -> tuple[np.ndarray, np.ndarray]:
        unsound = np.zeros((len(self.past), len(scopes), len(keys)), dtype=bool)
        incident, rows = np.zeros(unsound.shape[1:], dtype=int), {scope: place for place, scope in enumerate(scopes)}
        slack = self.period.length / 2 if self.is_timed else 1e-3
        for number, episode in enumerate(self.episodes, 1):
            for one in episode.statistics:
                if one.measure == measure and one.scope in rows and (one.column, one.other) in keys:
                    place = rows[one.scope], keys[one.column, one.other]
                    is_before = self.starts < episode.first - slack
                    is_inside = ~is_before & (
                        self.starts <= (self.period.start if episode.is_open else episode.last) + slack
                    )
                    if episode.accepted and one.scope == Scope():  # the new normal of all rows is each source's too
                        unsound[:, :, place[1]] |= is_before[:, None]
                    unsound[:, place[0], place[1]] |= is_before if episode.accepted else is_inside
                    incident[place] = incident[place] or number * episode.is_open
        return unsound, incident
