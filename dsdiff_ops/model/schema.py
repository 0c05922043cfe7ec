"""How the columns of both sides are to be read and compared."""

from typing import Literal

from dsdiff_ops.model.base import Data, Side

Stored = Literal["number", "boolean", "text", "timestamp", "nested", "bytes", "empty"]
Kind = Literal["number", "category", "id", "time", "text", "skip"]
Modality = Literal["table", "image", "audio", "signal", "text"]
MEDIA: tuple[Modality, ...] = ("image", "audio", "signal")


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
        shared = sorted(name for name in shared if name != self.target or self.fully_labelled)
        without_ids = [name for name in shared if self.columns[name].kind != "id" or name == self.group]
        return [names for names in [shared] + [without_ids] * (without_ids != shared) if names]

    @property
    def predictions(self) -> list[str]:
        return [self.prediction] if self.prediction is not None else [*self.chances.values()]

    @property
    def id(self) -> str | None:
        return next((name for name, column in self.columns.items() if column.kind == "id"), None)

    def properties(self, content: str) -> list[str]:
        return [name for name, column in self.columns.items() if column.property_of == content]

    def is_number(self, name: str) -> bool:
        return self.columns[name].kind == "number"
