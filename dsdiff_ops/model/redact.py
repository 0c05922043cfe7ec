"""What must stay out of everything that is published."""

import re
from collections.abc import Collection
from typing import Any, Self

from pydantic import Field, model_validator

from dsdiff_ops.errors import DsdiffError, describe
from dsdiff_ops.model.base import Settings
from dsdiff_ops.model.values import WITHHELD

EMAIL = re.compile(r"(?<![\w.+'-])[\w.+'-]{1,64}@(?:[\w-]{1,63}\.){1,8}(?!png|jpe?g|gif|svg|webp)[^\W\d_]{2,}")
_LONGEST_ADDRESS = 320
_QUOTED = re.compile(r"""(?<!\w)(['"])((?:\\.|(?!\1(?!\w)).)*)(?:\1|$)""")
_PERSONAL = re.compile(rf"{EMAIL.pattern}|^(?!\d{{4}}-\d\d-\d\d)[A-Z+]{{0,2}}(?:[ ()-]{{0,2}}\d){{9,}}$")


def clear_of_addresses(text: str, place: int) -> int:
    """Where to cut a text at or before this place. A piece of an address would not be recognised as one."""
    near = EMAIL.finditer(text, max(0, place - _LONGEST_ADDRESS), place + _LONGEST_ADDRESS)
    return next((found.start() for found in near if found.start() < place < found.end()), place)


class Redact(Settings):
    columns: list[str] = []
    rows: bool | None = None  # by default an audit shows example rows, and a gate only synthetic rows that are new
    min_rows: int = Field(10, ge=0)  # rarer categories and rules are withheld
    show: list[str] | bool = []  # columns to show although they look personal; true for all

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, value: Any) -> Any:
        if isinstance(value, bool):
            return {"rows": True} if value else {"rows": False, "min_rows": 0, "show": True}
        if isinstance(value, str):
            return {"columns": [value]}
        return {"columns": list(value)} if isinstance(value, list | tuple | set) else value

    def __bool__(self) -> bool:
        return bool(self.columns or self.rows or self.min_rows)

    def __or__(self, other: Self) -> Self:
        """What either withholds."""
        stricter = {"rows": self.rows or other.rows, "min_rows": max(self.min_rows, other.min_rows)}
        return self.model_copy(update=stricter | {"columns": list(dict.fromkeys(self.columns + other.columns))})

    def message(self, text: str, names: Collection[str] = ()) -> str:
        """A message quotes names, and the cell at fault. Only the names that are known stay."""

        def shown(quote: re.Match[str]) -> str:
            is_open = not self and (self.show is True or not _PERSONAL.search(quote[2]))
            return quote[0] if is_open or quote[2] in (*names, *self.columns) else WITHHELD

        return _QUOTED.sub(shown, text)

    def error(self, error: BaseException, names: Collection[str] = ()) -> str:
        """A library's message can hold a cell in any form."""
        is_foreign = self and not isinstance(error, DsdiffError)
        return f"{type(error).__name__}: {WITHHELD}" if is_foreign else self.message(describe(error), names)


NO_REDACTION = Redact(rows=False, min_rows=0)
