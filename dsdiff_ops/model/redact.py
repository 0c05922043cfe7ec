"""What must stay out of everything that is published."""

import re
from typing import Any

from pydantic import Field, model_validator

from dsdiff_ops.model.base import Settings

WITHHELD = "(withheld)"
_QUOTED = re.compile(r"(?<!\w)(['\"]).*\1")


class Redact(Settings):
    columns: list[str] = []
    rows: bool | None = None  # by default an audit shows example rows, and a gate only synthetic rows that are new
    min_rows: int = Field(10, ge=0)  # rarer categories and rules are withheld

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, value: Any) -> Any:
        if isinstance(value, bool):
            return {"rows": True} if value else {"rows": False, "min_rows": 0}
        if isinstance(value, str):
            return {"columns": [value]}
        return {"columns": list(value)} if isinstance(value, list | tuple | set) else value

    def without_quotes(self, message: str) -> str:
        """An error may quote the cell at fault. The full message stays in the log of the task."""
        return _QUOTED.sub(WITHHELD, message) if self.columns or self.rows is not False else message
