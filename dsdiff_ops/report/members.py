"""Which rows a finding is about, and which window each row lies in."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dsdiff_ops.model import SIDES, WITHHELD, Finding, Period, Predicate, Side
from dsdiff_ops.model.trends import SHOWN_WINDOWS
from dsdiff_ops.products.base import Context

Masks = dict[Side, np.ndarray]  # of each side's held rows


def is_usable(where: Predicate, context: Context) -> bool:
    """Whether the rule is whole, and on columns that are at hand."""
    return all(test.column in context.schema.columns and WITHHELD not in str(test.value) for test in where)


def members_of(finding: Finding, context: Context) -> Masks | None:
    """None where only examples are known, or its rule is withheld."""
    tables = context.tables.items()
    if finding.members:
        return {side: np.isin(table.held, finding.members[side]) for side, table in tables}
    where = finding.where or finding.payload.source()
    return {side: table.matching(where) for side, table in tables} if where and is_usable(where, context) else None


@dataclass(frozen=True)
class Windows:
    periods: list[Period]  # the current one is last
    of_rows: dict[Side, np.ndarray]  # per held row, the place of its period, or -1

    @classmethod
    def of(cls, context: Context) -> Self | None:
        """None where the reference has no dates, or too few."""
        from dsdiff_ops.data.periods import cut

        series, reference, current = context.series, *map(context.tables.__getitem__, SIDES)
        if series is None or series.time is None or not reference.has(series.time):
            return None
        periods, places = list[Period](), np.full(len(reference.held), -1)
        for period, rows in cut(reference.clock(series.time).real_times, series.period, SHOWN_WINDOWS):
            if abs(period.start - series.period.start) > period.length / 2:
                places[rows] = len(periods)
                periods.append(period)
        own: dict[Side, np.ndarray] = {"reference": places, "current": np.full(len(current.held), len(periods))}
        return cls([*periods, series.period], own) if len(periods) > 1 else None

    def means(self, places: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Per window, of the values that are finite."""
        counted = (places >= 0) & np.isfinite(values)
        sums, rows = (np.bincount(places[counted], one, len(self.periods)) for one in (values[counted], None))
        return np.divide(sums, rows, out=np.full(len(rows), np.nan), where=rows > 0)
