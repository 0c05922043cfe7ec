"""The two base classes: results that serialise as strict JSON, and settings that refuse unknown keys."""

import math
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from dsdiff_ops.errors import suggestion

Side = Literal["reference", "current"]
SIDES: tuple[Side, Side] = ("reference", "current")
FROM_JSON = "from JSON"  # a validation context for records that are plain already


def plain(value: Any, sequences: Any = list | tuple) -> Any:
    """Turn NumPy values into Python's own, and what JSON cannot hold (NaN, infinity) into None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item, sequences) for key, item in value.items()}
    if isinstance(value, sequences):
        return [plain(item, sequences) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def optional(default: Any = None) -> Any:
    """A field that is left out of the JSON where it says nothing."""
    return Field(default, exclude_if=lambda value: not value)


class Frozen(BaseModel):
    def but(self, **fields: Any) -> Self:
        """A copy with these fields replaced."""
        return self.model_copy(update=plain(fields, list))


class Data(Frozen):
    model_config = ConfigDict(frozen=True, defer_build=True)  # a run uses few of the kinds of finding

    @model_validator(mode="before")
    @classmethod
    def _plain_values(cls, fields: Any, info: ValidationInfo) -> Any:
        return fields if info.context == FROM_JSON else plain(fields)


class Settings(Frozen):
    model_config = ConfigDict(
        frozen=True, defer_build=True, extra="forbid", coerce_numbers_to_str=True, hide_input_in_errors=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, fields: Any) -> Any:
        for key in fields if isinstance(fields, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggestion(str(key), cls.model_fields)}")
        return fields
