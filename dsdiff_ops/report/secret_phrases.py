"""Which quoted phrases would give texts away. A rare one is like a rare category, and a long one like a row."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from dsdiff_ops.model import Side

if TYPE_CHECKING:
    from dsdiff_ops.data.table import Table

_MOST_WORDS = 5


@dataclass(frozen=True)
class SecretPhrases:
    tables: Mapping[Side, Table]  # the sides to protect
    columns: list[str]
    min_rows: int
    hides_rows: bool
    _known: dict[str, bool] = field(default_factory=dict)

    def __contains__(self, phrase: str) -> bool:
        if phrase not in self._known:
            self._known[phrase] = self._is_secret(phrase)
        return self._known[phrase]

    def quoted_in(self, label: str) -> bool:
        """Each quote by itself, and all from the first mark to the last, as a phrase can hold such marks too."""
        found = [*re.findall("“([^“”]+)”", label), *re.findall("^holds “(.+)”$", label)] if self.columns else []
        return any(phrase in self for phrase in found)

    def _is_secret(self, phrase: str) -> bool:

        from dsdiff_ops.data.types import as_text
        from dsdiff_ops.methods.text.tokens import words

        wanted = words(phrase)
        # For Arrow's regular expressions, in which \W would also take the letters of other scripts.
        pattern = r"[^\pL\pN]*".join(word.replace("'", "['’]") for word in wanted)
        pattern = r"\b" * wanted[0][0].isascii() + pattern + r"\b" * wanted[-1][-1].isascii() if wanted else ""
        most = max(
            _matches(as_text(table.cells(column, table.held)), pattern)
            for table in self.tables.values()
            for column in self.columns
        )
        return most > 0 and (most < self.min_rows or (self.hides_rows and len(wanted) > _MOST_WORDS))


def _matches(texts: object, pattern: str) -> int:
    import pyarrow as pa
    import pyarrow.compute as pc

    return int(pc.sum(pc.match_substring_regex(pa.array(texts), pattern, ignore_case=True)).as_py() or 0)
