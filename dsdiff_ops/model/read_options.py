"""How a source's files are to be read."""

from typing import Literal

from pydantic import Field, field_validator

from dsdiff_ops.model.base import Settings


class ReadOptions(Settings):
    """Needed only where a file is ambiguous; the error then names the option."""

    format: Literal["csv", "parquet", "jsonl", "xlsx", "delta", "orc"] | None = None
    encoding: str = "utf-8-sig"
    separator: str | None = Field(None, min_length=1, max_length=1)
    decimal: Literal[".", ","] | None = None
    header_row: int | None = Field(None, ge=1)
    sheet: str | None = None
    date_format: str | None = None
    text_columns: list[str] = []

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
        except LookupError:
            raise ValueError(f"{encoding!r} is no text encoding. Give one such as cp1252 or utf-16.") from None
        return encoding
