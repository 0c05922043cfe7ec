"""The `labels` key: labels that arrive apart from the rows."""

import os
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from dsdiff_ops.model.base import Settings
from dsdiff_ops.model.history import seconds_in
from dsdiff_ops.model.source import Source


class Labels(Settings):
    source: Source
    key: Annotated[list[str], Field(min_length=1)] | str
    delay: str | None = None
    frame: SkipJsonSchema[Any] = Field(None, exclude=True, repr=False)  # in Python, what `source` stands for

    @model_validator(mode="before")
    @classmethod
    def _path_or_frame(cls, fields: Any) -> Any:
        source = fields.get("source") if isinstance(fields, dict) else None
        if isinstance(source, os.PathLike):
            return fields | {"source": os.fspath(source)}
        is_frame = hasattr(source, "schema") or hasattr(source, "columns")
        is_named = isinstance(source, Source | Mapping)
        return fields | {"source": "DataFrame", "frame": source} if is_frame and not is_named else fields

    @field_validator("delay")
    @classmethod
    def _a_length(cls, delay: str | None) -> str | None:
        if delay is not None:
            seconds_in(delay)
        return delay

    @property
    def keys(self) -> list[str]:
        return [self.key] if isinstance(self.key, str) else self.key

    @property
    def delay_seconds(self) -> float | None:
        return seconds_in(self.delay) if self.delay else None
