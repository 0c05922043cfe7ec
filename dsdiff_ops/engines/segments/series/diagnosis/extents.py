"""Where a signal is: in all rows, or in some sources of one column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dsdiff_ops.engines.segments.series.cells import ALL
from dsdiff_ops.engines.segments.series.signal import Signal
from dsdiff_ops.model import Scope

_ALIKE = 3.0  # the score at which a source joins others that broke in the same way


@dataclass(frozen=True)
class Extent:
    signals: list[Signal]  # the leading one first
    along: Sequence[Signal] = ()  # that of all rows, where these sources account for it

    @property
    def lead(self) -> Signal:
        return self.signals[0]

    @property
    def scopes(self) -> list[Scope]:
        return [] if self.lead.scope == ALL else list(dict.fromkeys(one.scope for one in self.signals))

    def mean(self, figure: Callable[[Signal], float]) -> float:
        own = [one for one in self.signals if one.key == self.lead.key and one.measure == self.lead.measure]
        own = [one for one in own if (one.scope == ALL) == (self.lead.scope == ALL) and np.isfinite(figure(one))]
        return float(np.average([*map(figure, own)], weights=[one.size for one in own])) if own else 0.0


@dataclass
class Spread:
    """How far one statistic moved the same way in each scope."""

    signal: Signal
    left: list[Signal]  # those that no finding has taken

    def extent(self) -> Extent:
        """The sources that broke alike, if the others did not; and else all rows."""
        scopes, column = self.signal.judgement.track.scopes, self.signal.column
        columns = dict.fromkeys(scope.by for scope in scopes[1:] if scope.by != column or not scope.by)
        if ranked := [one for by in columns if (one := self._among(by))]:
            return max(ranked, key=lambda pair: pair[0])[1]
        return Extent([self._whole or self.signal])

    @cached_property
    def _same(self) -> list[Signal]:
        signal = self.signal
        own = (one for one in self.left if one.judgement is signal.judgement and one.key == signal.key)
        return [one for one in own if one.change * signal.change > 0]

    @cached_property
    def _whole(self) -> Signal | None:
        return next((one for one in self._same if one.scope == ALL), None)

    @cached_property
    def _moves(self) -> np.ndarray:
        """Per scope, and negative for the other way."""
        judgement, key = self.signal.judgement, self.signal.key
        own = judgement.own_change[:, key] * np.sign(self.signal.change)
        is_share = judgement.measure.scale == "share"
        return np.sign(own) * np.abs(judgement.now[:, key] - judgement.expected[:, key]) if is_share else own

    def _among(self, by: str) -> tuple[tuple[float, float], Extent] | None:
        """With a rank, as the sources of several columns may hold the same rows."""
        judgement, key, moves = self.signal.judgement, self.signal.key, self._moves
        sizes, is_share = judgement.track.figures[1, -1, :, key], judgement.measure.scale == "share"
        rows = [
            row for row, one in enumerate(judgement.track.scopes) if row and one.by == by and np.isfinite(moves[row])
        ]
        if not (found := [one for one in self._same if one.row in rows]):
            return None
        if is_share:  # one that is empty did not break as those with a few gaps
            found.sort(key=lambda one: -moves[one.row])
        lead = self.signal if self.signal in found and self.signal.is_open else found[0]
        own = [one for one in found if one.incident == lead.incident]
        own = [one for one in own if not is_share or moves[one.row] >= moves[own[0].row] / 3]
        least, sign = max(abs(one.change) for one in own) / 2, np.sign(self.signal.change)
        others = (Signal(judgement, row, key) for row in rows if by and not judgement.flagged[row, key])
        own += [one for one in others if one.strength >= _ALIKE and one.change * sign >= least]
        inside = [*{one.row for one in (*own, *(one for one in found if one.incident != lead.incident))}]
        rest, depth = [row for row in rows if row not in inside], np.average(moves[inside], weights=sizes[inside])
        if by and is_share and sizes[inside].sum() > 0.9 * sizes[0] and depth * sizes[rest].sum() < 5:
            # The others are too few to show that they were spared.
            return (0.0, 0.0), Extent([self._whole or Signal(judgement, 0, key)])
        is_spared = not by or (bool(rest) and np.average(moves[rest], weights=sizes[rest]) <= depth / 3)
        if self._whole and not (is_spared and depth * sizes[inside].sum() / sizes[0] >= 0.6 * moves[0]):
            return None
        rank = sum(one.strength**2 for one in own) / np.sqrt(len(own)), float(depth)
        return rank, Extent(own, [*filter(None, [self._whole])])
