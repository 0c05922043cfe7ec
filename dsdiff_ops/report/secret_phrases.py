"""Which quoted phrases would give texts away. A rare one is like a rare category, and a long one like a row."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from dsdiff_ops.model import Side

if TYPE_CHECKING:
    from dsdiff_ops.data.window import Window

_MOST_WORDS = 5


@dataclass(frozen=True)
class SecretPhrases:
    tables: Mapping[Side, Window]  # the sides to protect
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
        from dsdiff_ops.data.phrases import holding
        from dsdiff_ops.stats.text.tokens import words

        most = max(
            int(holding(table.cells(column, table.held), phrase).sum())
            for table in self.tables.values()
            for column in self.columns
        )
        return most > 0 and (most < self.min_rows or (self.hides_rows and len(words(phrase)) > _MOST_WORDS))
