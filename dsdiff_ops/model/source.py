"""Where a side's rows come from."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from dsdiff_ops.model.base import Settings


class ReadOptions(Settings):
    """Needed only where a file is ambiguous; the error then names the option."""

    format: Literal["csv", "parquet", "jsonl", "xlsx"] | None = None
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


class Source(ReadOptions):
    uri: str = Field(min_length=1)
    connection: str | None = None  # the Airflow connection that holds the store's credentials

    @model_validator(mode="before")
    @classmethod
    def _from_uri(cls, value: Any) -> Any:
        return {"uri": value} if isinstance(value, str) else value

    @property
    def needs_airflow(self) -> bool:
        return "{{" in self.uri or self.connection is not None

    def within(self, folder: Path) -> Self:
        """Anchor a relative path at the folder of the file that names it."""
        if "://" in self.uri or self.uri.startswith("~"):
            return self
        return self.model_copy(update={"uri": str(folder / self.uri)})
