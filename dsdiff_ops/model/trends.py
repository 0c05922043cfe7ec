"""How each column went from window to window, for the report's look-up."""

from dsdiff_ops.model.base import Data
from dsdiff_ops.model.series import Period

SHOWN_WINDOWS = 60
Line = list[float | None]


class ColumnTrend(Data):
    gaps: Line = []
    mean: Line = []
    shares: dict[str, Line] = {}  # of its commonest values, which may be secret


class Trends(Data):
    periods: list[Period]  # the current window is last
    rows: list[int]
    columns: dict[str, ColumnTrend]
