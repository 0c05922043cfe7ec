"""The counted attributes of each text, and the phrases and judged answers that `segments` confirms."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field

from dsdiff_ops.model import SIDES, Modality, Side
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.content.base import Measured, Properties, Rows
from dsdiff_ops.products.text.judge import Judge
from dsdiff_ops.products.text.reading import texts_of

if TYPE_CHECKING:
    from dsdiff_ops.stats.groups import Group, Trial

_JUDGED_SHARE = 0.3  # of the budget, where there is a judge
_MOST_NAMING_ROWS = 600


class TextProperties(Properties):
    name: ClassVar[str] = "text_properties"
    modalities: ClassVar[tuple[Modality, ...]] = ("text", "table")
    group_kind: ClassVar[str] = "topic"

    max_characters: int = Field(10_000, ge=100)

    def texts(self, context: Context, column: str, rows: Rows) -> list[str | None]:
        return [text for side, at in rows.items() for text in texts_of(context, side, column, at, self.max_characters)]

    def measure(self, context: Context, side: Side, column: str, rows: np.ndarray) -> Measured:
        from dsdiff_ops.sources.types import as_text
        from dsdiff_ops.stats.text.counted import count_attributes

        table = context.tables[side]
        lengths, notes = as_text(table.cells(column, table.held)).str.len(), []
        if empty := int(lengths.isna().sum()):
            notes.append(f"Empty or null texts in the {side} data's {column}: {empty:,} of {len(lengths):,}.")
        if long := int((lengths > self.max_characters).sum()):
            notes.append(
                f"Texts over {self.max_characters:,} characters in the {side} data's {column}: {long:,}. Each was cut "
                f"to its first and last {self.max_characters // 2:,}."
            )
        return Measured(count_attributes(self.texts(context, column, {side: rows})), notes)

    def find_groups(self, context: Context, column: str, rows: Rows, trial: Trial) -> list[Group]:
        from dsdiff_ops.stats.groups import Group
        from dsdiff_ops.stats.text.phrases import changed_phrases

        judge = Judge.of(context)
        answers, groups = judge.known_answers(context, column, rows), []
        # The questions were fixed in advance, so all answered texts can test them.
        for question, answer in answers.items():
            yes, known = answer == 1, ~np.isnan(answer)
            before, after = trial.shares(yes, known)
            if p_value := trial.confirm(yes, known, after > before, _JUDGED_SHARE / (2 * len(answers))):
                detail = {"question": question, "model": judge.model}
                groups.append(Group("judged", yes, known, p_value, detail=detail, literal=True))
        rest = trial.part(1 - _JUDGED_SHARE * bool(answers))
        return groups + changed_phrases(self.texts(context, column, rows), rest, context.seed)

    def name_group(self, context: Context, column: str, inside: Rows, outside: Rows) -> dict[str, Any]:
        from dsdiff_ops.stats.text.phrases import own_phrases

        def some(rows: Rows) -> list[str]:
            spread = {side: rows[side][:: len(rows[side]) // _MOST_NAMING_ROWS + 1] for side in SIDES if side in rows}
            return [text for text in self.texts(context, column, spread) if text]

        return {"phrases": own_phrases(some(inside), some(outside))}
