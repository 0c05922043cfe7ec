"""One statistic of one window, as it was judged."""

from dataclasses import dataclass
from functools import cached_property

from dsdiff_ops.engines.segments.series.judging import Judgement
from dsdiff_ops.model import Scope, Statistic


@dataclass(frozen=True, eq=False)
class Signal:
    judgement: Judgement
    row: int
    key: int
    since: int | None = None  # the past window in which a creep began
    crept: float = 0.0

    @cached_property
    def statistic(self) -> Statistic:
        return self.judgement.statistic(self.row, self.key)

    @property
    def place(self) -> tuple[int, int]:
        return self.row, self.key

    @property
    def scope(self) -> Scope:
        return self.statistic.scope

    @property
    def measure(self) -> str:
        return self.statistic.measure

    @property
    def column(self) -> str:
        return self.statistic.column

    @property
    def columns(self) -> list[str]:
        return [self.column, self.statistic.other] if self.measure in ("relation", "order") else [self.column]

    @property
    def change(self) -> float:
        return self.crept or float(self.judgement.change[self.place])

    @property
    def onset(self) -> float | None:
        """The start of the past window in which it began. None where the past windows do not show it."""
        if self.since is None and not self.lasted:
            return None
        return float(self.judgement.history.starts[-self.lasted if self.since is None else self.since])

    @property
    def strength(self) -> float:
        return abs(float(self.judgement.score[self.place]))

    @property
    def is_open(self) -> bool:
        return bool(self.judgement.is_open[self.place])

    @property
    def incident(self) -> int:
        """The open one that it is part of, counted from 1."""
        return int(self.judgement.track.incident[self.place]) * self.is_open

    @property
    def size(self) -> float:
        return float(self.judgement.track.figures[1, -1][self.place])

    @property
    def lasted(self) -> int:
        """The windows before this one that had the same fault, unreported."""
        lasted = self.judgement.track.lasted
        return 0 if lasted is None or self.since is not None else int(lasted[self.place])

    @property
    def now(self) -> float:
        return float(self.judgement.now[self.place])

    @property
    def expected(self) -> float:
        return float(self.judgement.expected[self.place])

    @property
    def usual(self) -> float:
        return float(self.judgement.usual[self.place])
