"""A finding's statistic from window to window, where its engine kept none."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dsdiff_ops.model import WITHHELD, Curve, Finding, Period, Value
from dsdiff_ops.model.wording import name, value
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.pictures import by_window, ordinary_range
from dsdiff_ops.report.members import Windows, is_usable, members_of

_OF_THE_REFERENCE = "The band holds 19 in 20 of the reference's windows."
_BY_CHANCE = "The band is the reference's share, give or take what chance does in so many rows."


@dataclass
class OverTime:
    context: Context

    @cached_property
    def _windows(self) -> Windows | None:
        return Windows.of(self.context)

    def curve(self, finding: Finding, masked: Finding) -> Curve | None:
        if (series := self.context.series) is None:
            return None
        if averaged := masked.payload.averaged(masked):
            return self._mean(finding, averaged, series.period) if averaged.raw != WITHHELD else None
        return None if finding.payload.nature(finding) == "model" else self._share(finding, series.period)

    def dated(self, curve: Curve, finding: Finding) -> Curve:
        """An incident can outlast the statistic by which it was first seen."""
        seen = [one.start for one in finding.timeline if one.date == finding.first_seen and one.start is not None]
        if not seen or curve.mark is None or (series := self.context.series) is None:
            return curve
        first = series.period.on_axis(seen[0])
        is_earlier = curve.is_dated and first < curve.mark - series.period.length / 2
        return curve.but(mark=first, mark_label=f"began {series.period.label(seen[0])}") if is_earlier else curve

    def _share(self, finding: Finding, period: Period) -> Curve | None:
        """In the reference's windows, and in the runs that counted it."""
        from dsdiff_ops.stats.two_sample import share_interval

        if finding.current is None or finding.reference is None:
            return None
        members = members_of(finding, self.context) if finding.where else None
        past = self._per_window(members["reference"].astype(float)) if members else {}
        rows, has_past = self.context.tables["current"].rows, len(past) > 2
        band = (
            ordinary_range(np.array([*past.values()])) if has_past else share_interval(finding.reference * rows, rows)
        )
        for start, share in _earlier_runs(finding).items():
            past = {at: own for at, own in past.items() if abs(at - start) > period.length / 2} | {start: share}
        curve = _drawn(finding, period, past, finding.current, np.array(band))
        caption = _OF_THE_REFERENCE if has_past else _BY_CHANCE
        return curve and curve.but(title="Share of such rows, over time", caption=caption, percent=True)

    def _mean(self, finding: Finding, averaged: Value, period: Period) -> Curve | None:
        column, label, sides = averaged.column, averaged.raw, []
        if column not in self.context.schema.columns or not is_usable(finding.where, self.context):
            return None
        for table in self.context.tables.values():
            cells = table.column(column)
            figures = cells.to_numpy(dtype=float) if label is None else cells.isin([label]).to_numpy(dtype=float)
            sides.append(np.where(table.matching(finding.where) & cells.notna(), figures, np.nan))
        past, now = self._per_window(sides[0]), sides[1][np.isfinite(sides[1])]
        if len(past) < 3 or not len(now):
            return None
        curve = _drawn(finding, period, past, now.mean(), ordinary_range(np.array([*past.values()])))
        subject = f"Mean of {name(column)}" if label is None else f"Share with {name(column)} = {value(label)}"
        assert self._windows is not None
        places, periods = self._windows.of_rows["reference"][np.isfinite(sides[0])], self._windows.periods
        rows = [int((places == at).sum()) for at, one in enumerate(periods) if one.start in past] + [len(now)]
        shown = {"plots": [column]} if label is None else {"about": [column], "percent": True}
        title = f"{subject}{' in these rows' * bool(finding.where)}, over time"
        return curve and curve.but(title=title, caption=_OF_THE_REFERENCE, rows=rows, **shown)

    def _per_window(self, figures: np.ndarray) -> dict[float, float]:
        """The means of the reference's held rows, by the start of their window."""
        if (windows := self._windows) is None:
            return {}
        table = self.context.tables["reference"]
        measured = table.places(table.measured)
        means = windows.means(windows.of_rows["reference"][measured], figures[measured])
        return {one.start: mean for one, mean in zip(windows.periods, means, strict=True) if np.isfinite(mean)}


def _earlier_runs(finding: Finding) -> dict[float, float]:
    """Of its incident: the share of its rows, by the start of the run's interval."""
    own = (one for one in finding.timeline[:-1] if one.date >= str(finding.first_seen))
    return {one.start: one.share for one in own if one.start is not None and one.share is not None}


def _drawn(finding: Finding, period: Period, past: dict[float, float], now: float, band: np.ndarray) -> Curve | None:
    if not past:
        return None
    starts, began = [*sorted(past), period.start], min(_earlier_runs(finding), default=period.start)
    figures = np.array([*map(past.__getitem__, starts[:-1]), now])
    curve = by_window(period, starts, figures, np.tile(band, (len(starts), 1)), began)
    is_older = finding.timeline and str(finding.first_seen) < finding.timeline[0].date
    return curve.but(mark=None, mark_label="") if is_older else curve
