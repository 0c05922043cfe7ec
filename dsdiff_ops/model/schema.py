"""How the columns of both sides are to be read and compared."""

from typing import Literal

from dsdiff_ops.model.base import Data, Side, optional

Stored = Literal["number", "boolean", "text", "timestamp", "nested", "bytes", "empty"]
Kind = Literal["number", "category", "id", "time", "text", "vector", "nested", "skip"]
Modality = Literal["table", "image", "audio", "signal", "text"]
MEDIA: tuple[Modality, ...] = ("image", "audio", "signal")


WATCHED: tuple[Kind, ...] = ("id", "time", "text", "vector", "nested")  # their gaps count, and their values do not
UNCOUNTED: tuple[Kind, ...] = ("time", "vector", "nested")  # one value in many rows is no fault of theirs


Measure = Literal["validity", "hours after", "days after", "years before", "length", "gaps", "norm", "mean", "has"]


class Column(Data):
    name: str
    kind: Kind
    left_out: str | None = None  # why its values are not compared
    names: dict[Side, str]  # its spelling on each side that has it
    as_text: bool = False  # categories are matched by their spelling
    as_date: bool = False  # a date that is compared as a number, in years
    property_of: str | None = None  # the content column that it was measured on
    spread: float = 0.0  # scales the rounding that hides noise in the last digits
    aliases: dict[Side, dict[str, str | None]] = {}  # other spellings of one value
    as_hours: bool = optional(False)  # a time of day that is compared as a number
    as_truth: bool = optional(False)  # the sides spell true and false differently
    is_packed: bool = optional(False)  # a side has it as bytes of text, or as JSON
    date_format: str | None = optional()  # that a date's sides settle together
    rounding: str | None = optional()  # the coarser side's precision, as a NumPy type or a format such as .2f
    paths: dict[Side, list[str | int]] = optional({})  # of a field: the column that holds it, and the keys down to it

    # Of a derived column, which is measured on `property_of`.
    measure: Measure | None = optional()
    argument: str | None = optional()  # the element that a list has, or the date that another is held against

    @property
    def is_temporal(self) -> bool:
        """Engines see numbers, and rules hold dates or times of day."""
        return self.as_date or self.as_hours

    @property
    def sources(self) -> list[str]:
        """The columns that a derived one is computed from."""
        return [name for name in (self.property_of, self.measure != "has" and self.argument) if name]

    def is_respelled(self, side: Side) -> bool:
        """Whether reading made other values or gaps of its cells than the source would count."""
        return self.as_truth or (self.kind != "category" and side in self.aliases)

    def key(self, side: Side) -> list[object]:
        """All that decides what a side's cells become."""
        general = [self.name, self.kind, self.as_text, self.as_date, self.spread, self.as_truth, self.rounding]
        return [*general, *(of_sides.get(side) for of_sides in (self.names, self.aliases, self.paths))]


class Schema(Data):
    columns: dict[str, Column]  # in the reference's order
    modality: Modality = "table"
    column: str | None = None  # holds the texts or the media, where the modality is not `table`
    contents: list[str] = []  # that column, or the free-text columns of a table
    target: str | None = None
    labelled: bool = False  # whether the current side has any labels
    fully_labelled: bool = False  # whether it has about as many as the reference
    prediction: str | None = None
    chances: dict[str, str] = {}  # in place of one prediction, a column for each class
    model: str | None = None  # or the URI of a model that makes them
    time: str | None = None
    group: str | None = None
    date_formats: dict[Side, str | None] = {}
    derived: dict[str, Column] = optional({})  # what is compared of dates and nested cells; see `described`

    @property
    def features(self) -> list[str]:
        """The compared columns besides the target, sorted so that no result depends on the order of columns."""
        return sorted(name for name, column in self.columns.items() if not column.left_out and name != self.target)

    @property
    def compared(self) -> list[str]:
        """The features, and the target where both sides have it in full."""
        return self.features + ([self.target] if self.target is not None and self.fully_labelled else [])

    @property
    def row_identities(self) -> list[list[str]]:
        """What makes a row a copy: all columns; or all but the ids, which a second load may have issued anew."""
        shared = [name for name, column in self.columns.items() if len(column.names) == 2 and column.kind != "skip"]
        shared = [name for name in shared if not self.columns[name].paths]  # their struct stands for them
        shared = sorted(name for name in shared if name != self.target or self.fully_labelled)
        without_ids = [name for name in shared if self.columns[name].kind != "id" or name == self.group]
        return [names for names in [shared] + [without_ids] * (without_ids != shared) if names]

    @property
    def predictions(self) -> list[str]:
        return [self.prediction] if self.prediction is not None else [*self.chances.values()]

    @property
    def vectors(self) -> list[str]:
        """The columns of embeddings that both sides have, in the same number of dimensions."""
        return sorted({str(one.property_of) for one in self.derived.values() if one.measure == "norm"})

    @property
    def opened(self) -> set[str]:
        """The columns that are compared through their fields, or through more than the validity of their dates."""
        structs = {name for name, column in self.columns.items() if column.kind == "nested" and self.fields(name)}
        measured = [one for one in self.derived.values() if one.measure != "validity"]
        return structs | {name for one in measured for name in one.sources}

    def fields(self, name: str) -> list[str]:
        """Of a struct, at any depth."""
        inside = (other for other, column in self.columns.items() if column.paths)
        return [other for other in inside if other.startswith((f"{name}.", f"{name}["))]

    @property
    def id(self) -> str | None:
        return next((name for name, column in self.columns.items() if column.kind == "id"), None)

    def properties(self, content: str) -> list[str]:
        return [name for name, column in self.columns.items() if column.property_of == content]

    def is_number(self, name: str) -> bool:
        return self.columns[name].kind == "number"
