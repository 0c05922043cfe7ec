"""Whatever comes out of the user's cells travels as a `Value`, so that masking can go by type."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

from pydantic import BaseModel

from dsdiff_ops.model.base import Data
from dsdiff_ops.model.wording import joined, name, number, quotes, value

WITHHELD = "(withheld)"
# A category or an exact number; a threshold or a statistic in the column's units; one row's cell; words from texts.
Form = Literal["value", "figure", "cell", "phrase"]


class Value(Data):
    column: str
    raw: Any
    form: Form = "value"
    label: str = ""  # how it reads in a picture or a table, where that is more than the value

    @classmethod
    def of(cls, column: object, raw: Any, form: Form = "value", label: str = "") -> "Value":
        return cls(column=str(column), raw=raw, form=form, label=label)

    @classmethod
    def each(cls, column: object, raws: Iterable[Any], form: Form = "value") -> list["Value"]:
        return [cls.of(column, raw, form) for raw in raws]

    @property
    def amount(self) -> float:
        """NaN where it is withheld or absent, so that a sentence's comparisons with it fail."""
        return self.raw if isinstance(self.raw, int | float) else float("nan")

    def __str__(self) -> str:
        return self.label or (self.raw if isinstance(self.raw, str) else value(self.raw))


class Typical(Data):
    """What most of a group's cells hold: gaps, one category, or the median and quartiles of numbers."""

    column: str
    missing: float | None = None
    value: Value | None = None
    share: float = 0.0
    median: Value | None = None
    low: Value | None = None
    high: Value | None = None

    def __str__(self) -> str:
        if self.value:
            return ("" if self.share >= 0.95 else "mostly " if self.share > 0.5 else "often ") + value(self.value)
        if not self.median:
            return "missing" if self.missing == 1 else "mostly missing"
        low, high = number(self.low, 3), number(self.high, 3)
        return f"about {low}" if low == high else f"about {low} to {high}"


class Profile(Data):
    """What sets a group of rows apart."""

    profile: list[Typical] = []
    phrases: list[Value] = []

    def __str__(self) -> str:
        if self.phrases:
            return f"words such as {quotes(self.phrases)}"
        return joined([f"{name(entry.column)} {entry}" for entry in self.profile])


def mapped(whole: Any, kinds: Any, change: Callable[[Any], Any]) -> Any:
    """A copy in which every part of these types is changed, however deep it lies."""
    if isinstance(whole, kinds):
        return change(whole)
    if isinstance(whole, BaseModel):
        return whole.model_copy(update=mapped(_given(whole), kinds, change))
    if isinstance(whole, dict):
        return {key: mapped(part, kinds, change) for key, part in whole.items()}
    return type(whole)(mapped(part, kinds, change) for part in whole) if type(whole) in (list, tuple) else whole


def unwrapped(whole: Any) -> Any:
    """As plain JSON values."""
    return mapped(whole, BaseModel, lambda part: part.raw if isinstance(part, Value) else unwrapped(_given(part)))


def _given(model: BaseModel) -> dict[str, Any]:
    return {key: part for key, part in model if key in model.model_fields_set}
