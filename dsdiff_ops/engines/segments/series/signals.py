"""The statistics that stand out, less those that the calendar or the world explains."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from dsdiff_ops.engines.segments.series.baseline import Baseline
from dsdiff_ops.engines.segments.series.cells import label_of
from dsdiff_ops.engines.segments.series.creeps import creeps
from dsdiff_ops.engines.segments.series.history import History, Track
from dsdiff_ops.engines.segments.series.judging import Judgement
from dsdiff_ops.engines.segments.series.measures import MEASURES
from dsdiff_ops.engines.segments.series.onsets import with_onsets
from dsdiff_ops.engines.segments.series.residuals import TELLING
from dsdiff_ops.engines.segments.series.signal import Signal
from dsdiff_ops.engines.segments.series.turnover import turns_over
from dsdiff_ops.model import Scope, Statistic
from dsdiff_ops.model.series import DAY, FEWEST_WINDOWS
from dsdiff_ops.stats.confirmer import UNUSUAL
from dsdiff_ops.stats.forecasts import median, spread

_FEWEST_RUNS = 5  # of a monitor without dates, before its row count is judged
_BEYOND_THE_RUNS = np.log(1.5)  # a double load and a half load both lie beyond it
_OF_VALUES = ("level", "magnitude", "spread")
_OF_A_MIX = ("share", "novel", "top")
_FEWEST_ROWS = 12
_MOSTLY_ONE = {"spread": 0.3, "relation": 0.6}
_ALIVE = 5  # windows


def _while_alive(track: Track, top: Track) -> Track:
    """Windows in which a column was constant say nothing of how it varies, once it has varied for some time."""
    is_constant = top.figures[0][:, 0, [top.keys.index(key) for key in track.keys]] == 1
    is_dead = is_constant & (is_constant[:-1].mean(0) > 0.1) & ~is_constant[-_ALIVE:].any(0)
    return replace(track, figures=np.where(is_dead[None, :, None], np.nan, track.figures)) if is_dead.any() else track


@dataclass(frozen=True)
class Signals:
    baseline: Baseline
    min_change: float
    measures: tuple[str, ...] = tuple(MEASURES)

    @cached_property
    def history(self) -> History:
        series = self.baseline.series
        return History(self.baseline.past, self.baseline.current, series.episodes, series.time is not None)

    @cached_property
    def judgements(self) -> dict[str, Judgement]:
        found, history = dict[str, Judgement](), self.history
        pieces = History(self.baseline.pieces, self.baseline.current, [], True, True)
        for measure in map(MEASURES.__getitem__, self.measures if history.past else ()):
            if (track := history.track(measure.name, measure.by_size)) is None:
                continue
            if measure.name in _OF_VALUES and "top" in found:
                track = _while_alive(track, found["top"].track)
            track = with_onsets(measure, history, track)
            is_counted = measure.name == "rows" and not history.is_timed and len(history.past) >= _FEWEST_RUNS
            judgement = Judgement(
                measure,
                history,
                track,
                self._deviations if measure.scale == "deviations" else 1.0,
                min_change=self._least_changes(measure.name, track),
                gross=_BEYOND_THE_RUNS if is_counted else None,
                applies=self._applies(measure.name, track, found.get("top")),
            )
            if pieces.past and measure.in_pieces and (shorter := pieces.track(measure.name, keys=track.keys)):
                judgement = replace(judgement, shorter=replace(judgement, history=pieces, track=shorter))
            found[measure.name] = judgement
        return found

    def _least_changes(self, measure: str, track: Track) -> np.ndarray:
        """A class of the target is judged against its own share, however rare."""
        is_class = [measure == "share" and key[0] == self.baseline.context.schema.target for key in track.keys]
        return np.where(is_class, 0.0, self.min_change)

    @cached_property
    def _rows(self) -> dict[Scope, int]:
        now, scopes = self.baseline.now, self.baseline.current.scopes
        counts = {by: now.counts(by).rename(label_of) for by in self.baseline.layout.by}
        return {one: counts[one.by][one.value] if one.by else now.inside([one]).sum() for one in scopes[1:]}

    def _applies(self, measure: str, track: Track, top: Judgement | None) -> np.ndarray:
        """Not to a source of a few rows. Where one value holds most rows, a spread or a relation rests on a few too."""
        rows = np.array([self._rows.get(one, np.inf) for one in track.scopes])[:, None]
        applies = rows >= _FEWEST_ROWS
        if measure == "rank":  # against the few other rows, a source with most of them only shows how those moved
            applies &= rows <= 0.75 * len(self.baseline.now)
        if measure not in ("spread", "relation", "level", "rank") or top is None:
            return applies
        shares = dict(zip(top.track.keys, np.fmax(top.now, median(top.track.figures[0, :-1])).T, strict=True))
        if measure in ("level", "rank"):  # rain
            usual = dict(zip(top.track.keys, median(top.track.figures[0, :-1, 0]), strict=True))
            is_dry = [(shares[key][0] if measure == "level" else usual[key]) >= 0.8 for key in track.keys]
            return applies & ~(np.array(is_dry) & [key[0] in self.baseline.layout.serial for key in track.keys])
        none = np.zeros(len(track.scopes))
        most = np.column_stack([np.fmax(*(shares.get((name, None), none) for name in key)) for key in track.keys])
        is_varied = track.figures[1, -1] * (1 - most) >= TELLING * np.where(np.arange(len(none)) > 0, 1, 0.5)[:, None]
        is_varied[int(measure == "relation") :] &= (most < _MOSTLY_ONE[measure])[int(measure == "relation") :]
        return applies & is_varied

    @cached_property
    def _deviations(self) -> np.ndarray:
        """Each number's usual deviation within a window. A constant has its own size instead."""
        spreads, levels = (self.series_of(measure) for measure in ("spread", "level"))
        size = np.abs(median(levels[:-1]))
        usual = np.nan_to_num(10 ** np.fmax(median(spreads[:-1]), median(spreads[-FEWEST_WINDOWS - 1 : -1])))
        names = self._tracks["spread"][0]
        for episode in (one for one in self.history.episodes if one.accepted):  # the column may have a new unit
            since = spreads[:-1][self.history.starts >= episode.first - self.history.period.length / 2]
            is_moved = np.isin(names, [one.column for one in episode.statistics if one.measure == "level"])
            usual = np.fmax(usual, 10 ** median(since) * is_moved) if len(since) else usual
        if self.baseline.count < FEWEST_WINDOWS:  # one calm day is no measure of it
            usual = np.fmax(usual, 10 ** spreads[-1])
        return np.where(usual > 1e-6 * size, usual, np.fmax(size / 100, np.fmax(np.abs(levels[-1]) / 100, 1e-300)))

    def series_of(self, measure: str, column: str | None = None) -> np.ndarray:
        """Of all rows, in every window."""
        if measure not in self._tracks:
            track = self.history.track(measure)
            self._tracks[measure] = (
                ([key for key, _ in track.keys], track.figures[0, :, 0]) if track else ([], np.zeros((1, 0)))
            )
        names, values = self._tracks[measure]
        if column is None:
            return values
        return values[:, names.index(column)] if column in names else np.full(len(values), np.nan)

    @cached_property
    def _tracks(self) -> dict[str, tuple[list[str], np.ndarray]]:
        return {}

    def find(self, measure: str, scope: Scope, column: str = "", other: object = None) -> Signal | None:
        """Any statistic, whether or not it stands out."""
        judgement = self.judgements.get(measure)
        if judgement is None or scope not in judgement.track.scopes or (column, other) not in judgement.track.keys:
            return None
        signal = Signal(judgement, judgement.track.scopes.index(scope), judgement.track.keys.index((column, other)))
        return signal if np.isfinite(judgement.change[signal.place]) else None

    @cached_property
    def calendar(self) -> set[str]:
        """Columns that hold one value a day, such as the month or a holiday flag. They describe the day."""
        found, starts = set(), [one.period.start + DAY / 2 for one in self.history.summaries[-2:]]
        is_new_month = (
            self.history.period.is_dated
            and len({*pd.to_datetime([starts[0], self.history.period.end - 1], unit="s").month}) > 1
        )
        # A date's validity or a vector's length is the same all day because it is sound.
        constant = {name for name, one in self.baseline.context.schema.derived.items() if len(one.sources) == 1}
        for name in (name for name in self.baseline.now.names if name not in constant):
            daily, levels = self.series_of("daily", name), self.series_of("level", name)
            if daily[-1] != 1 or not np.isfinite(daily[:-1]).any() or np.nanmean(daily[:-1]) < 0.95:
                continue
            known = levels[:-1][np.isfinite(levels[:-1])]
            labels = {label for one in self.history.past for label in one.labels.get(name, ())}
            has_changed = (
                len(labels) > 1
                or (len(known) and np.ptp(known) > 0)
                or np.nanmin(self.series_of("top", name)[:-1], initial=1) < 1
            )
            if (
                has_changed
                or is_new_month
                or self.baseline.count < FEWEST_WINDOWS
                or (len(known) and 0 < levels[-1] - known[-1] <= 1)
            ):
                found.add(name)
        return found

    @cached_property
    def wandering(self) -> set[str]:
        """The columns whose windows differ by more than random samples do, in their values."""
        return self._columns_that(lambda one: one.wanders)

    @cached_property
    def seasonal(self) -> set[str]:
        """Those of them that follow the calendar and nothing else."""
        return self.wandering - self._columns_that(lambda one: one.wanders & ~one.is_seasonal)

    @property
    def _of_distributions(self) -> list[Judgement]:
        return [self.judgements[name] for name in ("level", "magnitude", "share") if name in self.judgements]

    def _columns_that(self, wander: Callable[[Judgement], np.ndarray]) -> set[str]:
        found = self.calendar | self.turning_over | {*self.baseline.layout.serial}
        for judgement in self._of_distributions:
            # Among many values, a few rare ones wander by chance.
            weights = np.nan_to_num(judgement.expected[0]) if judgement.measure.name == "share" else 1.0
            names, places = np.unique([column for column, _ in judgement.track.keys], return_inverse=True)
            found |= {*names[np.bincount(places, wander(judgement)[0] * weights) > 0.2].tolist()}
        return found

    @property
    def in_season(self) -> np.ndarray:
        """The starts of the past windows whose seasonal columns were as they are expected to be now."""
        is_like = np.ones(len(self.history.past), dtype=bool)
        for one in self._of_distributions:
            is_seasonal = one.is_seasonal[0] & [column in self.seasonal for column, _ in one.track.keys]
            is_like &= one.is_as_forecast[:, 0, is_seasonal].all(1)
        return self.history.starts[is_like]

    @property
    def gappy(self) -> set[str]:
        """The columns whose gaps come and go."""
        gaps = self.judgements.get("gaps")
        return {gaps.track.keys[key][0] for key in np.flatnonzero(gaps.wanders[0])} if gaps else set()

    @cached_property
    def flagged(self) -> list[Signal]:
        """The strongest first."""
        found = [Signal(one, *place) for one in self.judgements.values() for place in np.argwhere(one.flagged).tolist()]
        crept = {one.statistic: one for own in self.judgements.values() if own.measure.creeps for one in creeps(own)}
        found = [crept.pop(one.statistic, one) for one in found] + [*crept.values()]
        found = [one for one in found if not self._is_explained(one) and not self._is_turnover(one.statistic)]
        return sorted(found + self._vanished(), key=lambda one: -one.strength)

    @cached_property
    def turning_over(self) -> set[str]:
        shares = self.judgements.get("share")
        columns = {shares.track.keys[key][0] for key in np.flatnonzero(shares.wanders[0])} if shares else set()
        held = (one for episode in self.history.episodes for one in episode.statistics if one.measure in _OF_A_MIX)
        return {name for name in columns | {one.column for one in held} if turns_over(self.history, name)}

    def _is_turnover(self, statistic: Statistic) -> bool:
        return statistic.measure in _OF_A_MIX and statistic.column in self.turning_over

    def _vanished(self) -> list[Signal]:
        """Even where values come and go, a large one does not go from one window to the next."""
        if (shares := self.judgements.get("share")) is None:
            return []
        last, now = shares.track.figures[2, -2:, 0]
        gone = np.flatnonzero((now == 0) & ((last >= 0.1) | ((last == 0) & shares.track.is_open[0])))
        return [one for key in gone.tolist() if self._is_turnover((one := Signal(shares, 0, key)).statistic)]

    def _is_explained(self, signal: Signal) -> bool:
        if signal.measure == "gaps" or not signal.column:
            return False
        if {*signal.columns} & self.calendar:
            return not (signal.measure == "magnitude" and abs(signal.change) >= MEASURES["magnitude"].gross)
        if signal.scope.by == signal.column:
            return True
        if signal.is_open or signal.column not in self.wandering or signal.column not in self.baseline.now.numbers:
            return False
        if signal.measure in ("negatives", "magnitude") and self.crosses_zero(signal.column):
            is_scaled = (
                other := self.find("spread", signal.scope, signal.column)
            ) and other.change / signal.change > 0.6
            is_mirrored = abs(signal.now + signal.expected - 1) < 0.05 and abs(signal.now - signal.expected) > 0.8
            if signal.scope == Scope() and (level := self.find("level", Scope(), signal.column)):
                is_mirrored &= level.strength >= 1.5 * UNUSUAL  # else it is the first frost
            return not (is_scaled if signal.measure == "magnitude" else is_mirrored)
        return (
            signal.scope == Scope()
            and signal.measure in ("level", "magnitude", "spread")
            and self._moved_with_partner(signal)
        )

    def crosses_zero(self, column: str) -> bool:
        """A temperature's least value follows its mean, where an amount's stays near a floor."""
        if self.baseline.count < FEWEST_WINDOWS:
            lowest, highest = (median(self.series_of(name, column)[:-1]) for name in ("lowest", "highest"))
            return bool(lowest < 0 or highest < 40 * lowest)
        lowest, level = (self.series_of(name, column)[:-1] for name in ("lowest", "level"))
        of_lowest, of_level = (float(spread(one - median(one))) for one in (lowest, level))
        return of_level / 2 < of_lowest < 4 * of_level

    def _moved_with_partner(self, signal: Signal) -> bool:
        """Smog lifts every pollutant and summer every temperature. A fault moves one column."""
        if signal.measure == "magnitude" and abs(signal.change) >= MEASURES["magnitude"].gross:
            return False
        relations = self.judgements.get("relation")
        for place, pair in enumerate(relations.track.keys) if relations else ():
            assert relations is not None
            if signal.column in pair and (
                partner := self.find(signal.measure, Scope(), pair[pair[0] == signal.column])
            ):
                sign = 1 if signal.measure == "spread" else np.sign(relations.expected[0, place])
                if partner.change * signal.change * sign > 0 and partner.strength >= min(signal.strength / 4, UNUSUAL):
                    return True
        return False

    def sound(self) -> list[Statistic]:
        """Those of open incidents that were measured again, on enough rows to show the fault if it were there."""
        standing_out, found = {one.statistic for one in self.flagged}, []
        for judgement in (one for one in self.judgements.values() if one.track.is_open.any()):
            was = np.abs(judgement.was)
            is_gone = (
                np.isfinite(judgement.change)
                & ~(was < 2 * judgement.sampling)
                & ~(np.abs(judgement.change) > was / 2 + 2 * judgement.error)
            )
            found += [judgement.statistic(*place) for place in np.argwhere(judgement.track.is_open & is_gone).tolist()]
        found += filter(self._is_turnover, self.history.open_statistics)
        return [one for one in found if one not in standing_out]
