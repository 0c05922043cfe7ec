"""The few shapes in which engines hand over evidence. The report draws shapes and knows no engine.

A series or group named "reference" or "current" always gets that side's colour. A label or a cell that
comes from the data is a `Value`.
"""

from typing import Annotated, Any, Literal

from pydantic import Field

from dsdiff_ops.model.base import Data, Side
from dsdiff_ops.model.values import Profile, Value


class Shape(Data):
    title: str
    caption: str = ""
    plots: list[str] = []  # the columns whose values its axes show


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


class Curve(Shape):
    shape: Literal["curve"] = "curve"
    x: list[float]
    series: dict[str, list[float | None]]
    x_axis: str = ""
    y_axis: str = ""
    percent: bool = False
    mark: float | None = None  # a place on the x axis to point out
    is_dated: bool = False  # x is in seconds since 1970
    band: tuple[float, float] | None = None  # the ordinary range at the last x


class Points(Data):
    x: list[float]
    y: list[float]
    labels: list[str] = []


class Scatter(Shape):
    shape: Literal["scatter"] = "scatter"
    groups: dict[str, Points]
    marks: Points | None = None  # a few labelled points, drawn over the groups
    x_axis: str = ""
    y_axis: str = ""
    panels: bool = False  # one panel per group, on shared axes


class Exhibit(Data):
    """One example as a person would see or hear it."""

    side: Side
    row: int
    label: str | Value = ""
    image: str | None = None  # a data: URI; a thumbnail, or the curve of a signal or a clip
    audio: str | None = None  # a data: URI
    text: str | None = None
    span: tuple[int, int] | None = None  # the characters of `text` to mark


class Gallery(Shape):
    shape: Literal["gallery"] = "gallery"
    exhibits: list[Exhibit]


Evidence = Annotated[Grid | Bars | Curve | Scatter | Gallery, Field(discriminator="shape")]
