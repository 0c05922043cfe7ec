"""The few shapes in which engines hand over evidence. The report draws shapes and knows no engine.

A series or group named "reference" or "current" always gets that side's colour. A label or a cell that
comes from the data is a `Value`.
"""

from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import Field

from dsdiff_ops.model.base import Data, Side
from dsdiff_ops.model.values import Profile, Value
from dsdiff_ops.model.wording import number


class Shape(Data):
    title: str
    caption: str = ""
    plots: list[str] = []  # the columns whose values its axes show
    about: list[str] = []  # those that it is a picture of, in counts or shares


class Grid(Shape):
    """A table."""

    shape: Literal["table"] = "table"
    columns: list[str]
    rows: list[list[Annotated[Value | Profile | Any, Field(union_mode="left_to_right")]]]
    sources: list[tuple[Side, int]] = []  # in a table of real rows, where each is from
    marked: list[tuple[int, int]] = []  # (row, column) of the cells to highlight


class Bars(Shape):
    shape: Literal["bars"] = "bars"
    labels: list[str | Value]
    series: dict[str, list[float | None]]
    intervals: dict[str, list[tuple[float | None, float | None]]] = {}
    axis: str = ""
    percent: bool = False
    marked: list[int] = []  # the places of the labels to point out
    rows: list[tuple[int, int]] = []  # behind each label on each side, so that a rare one can be withheld


class Histogram(Shape):
    """Rows per range of a number. A range includes its upper edge, and the first and the last are open."""

    shape: Literal["histogram"] = "histogram"
    column: str
    edges: list[float]
    series: dict[str, list[int]]  # a count per range, and then that of the gaps
    rows: list[int]  # of each series
    marked: list[int] = []  # the places of the counts to point out

    @property
    def bars(self) -> Bars:
        ends = [number(edge, 12) for edge in self.edges]
        labels = [f"up to {ends[0]}", *(f"over {a} to {b}" for a, b in pairwise(ends)), f"over {ends[-1]}", "missing"]
        series = zip(self.series.items(), self.rows, strict=True)
        shares = {key: [count / max(rows, 1) for count in counts] for (key, counts), rows in series}
        return Bars(title=self.title, labels=[*labels], series=dict(shares), axis=self.column, percent=True)


class Curve(Shape):
    shape: Literal["curve"] = "curve"
    x: list[float]
    series: dict[str, list[float | None]]
    x_axis: str = ""
    y_axis: str = ""
    percent: bool = False
    mark: float | None = None  # a place on the x axis to point out
    mark_label: str = ""
    is_dated: bool = False  # x is in seconds since 1970
    is_log: bool = False  # the y axis
    x_labels: list[str] = []  # where each x is a window of a series, its name
    bands: list[tuple[float | None, float | None]] = []  # the expected range at each x
    rows: list[int] = []  # behind each x, so that a point of too few can be withheld
    within: Value | None = None  # the source that it is of, which joins the title
    names: dict[str, str] = {}  # what the legend calls a series, where that is not its key


class Points(Data):
    x: list[float]
    y: list[float]
    labels: list[str] = []
    rows: list[int] = []  # on a map of a side's rows, their positions
    nearest: list[int] = []  # and the place of each one's prototype among the marks


class Scatter(Shape):
    shape: Literal["scatter"] = "scatter"
    groups: dict[str, Points]
    marks: Points | None = None  # a few labelled points, drawn over the groups
    x_axis: str = ""
    y_axis: str = ""
    panels: bool = False  # one panel per group, on shared axes

    @property
    def is_map(self) -> bool:
        return any(points.rows for points in self.groups.values())


class Exhibit(Data):
    """One example as a person would see or hear it."""

    side: Side
    row: int
    label: str | Value = ""
    image: str | None = None  # a data: URI; a thumbnail, or the curve of a signal or a clip
    audio: str | None = None  # a data: URI
    text: str | None = None
    span: tuple[int, int] | None = None  # the characters of `text` to mark
    later_spans: list[tuple[int, int]] = []

    @property
    def pieces(self) -> list[str]:
        """Its text, cut so that every second piece is marked."""
        ends = [end for span in filter(None, [self.span, *self.later_spans]) for end in span]
        return [(self.text or "")[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]


class Gallery(Shape):
    shape: Literal["gallery"] = "gallery"
    exhibits: list[Exhibit]


Evidence = Annotated[Grid | Bars | Histogram | Curve | Scatter | Gallery, Field(discriminator="shape")]
