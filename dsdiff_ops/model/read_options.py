"""How a source's files are to be read."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from dsdiff_ops.model.base import Settings


class ReadOptions(Settings):
    """Needed only where a file is ambiguous; the error then names the option."""

    format: Literal["csv", "parquet", "jsonl", "xlsx", "delta", "iceberg", "orc"] | None = None
    encoding: str = "utf-8-sig"
    separator: str | None = Field(None, min_length=1, max_length=1)
    decimal: Literal[".", ","] | None = None
    header_row: int | None = Field(None, ge=1)
    sheet: str | None = None
    date_format: str | None = None
    text_columns: list[str] = []
    version: int | str | None = None  # of a Delta or Iceberg table
    as_of: datetime | None = None

    @field_validator("version", mode="before")
    @classmethod
    def _a_number_or_a_name(cls, version: Any) -> Any:
        return int(version) if isinstance(version, str) and version.removeprefix("-").isdecimal() else version

    @model_validator(mode="after")
    def _one_moment(self) -> Self:
        if self.version is not None and self.as_of is not None:
            raise ValueError("give only one of `version` and `as_of`.")
        return self

    @property
    def is_dated(self) -> bool:
        """Whether a table is to be read as it was."""
        return self.version is not None or self.as_of is not None

    def dated(self, name: str) -> str:
        """A table's name, with the version or the time that was asked for."""
        if self.as_of is not None:
            return f"{name}, as of {self.as_of.isoformat()}"
        return name if self.version is None else f"{name}, version {self.version}"

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
        except LookupError:
            raise ValueError(f"{encoding!r} is no text encoding. Give one such as cp1252 or utf-16.") from None
        return encoding
