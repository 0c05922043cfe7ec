"""The counted attributes of each text, and the phrases and judged answers that `segments` confirms."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from dsdiff_ops.model import SIDES, Side, Value
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.content.base import Measured, Properties, Rows
from dsdiff_ops.products.text.judge import Judge
from dsdiff_ops.products.text.payloads import Judged, Phrase, Topic
from dsdiff_ops.products.text.reading import texts_of

if TYPE_CHECKING:
    from dsdiff_ops.stats.confirmer import Confirmer
    from dsdiff_ops.stats.groups import Group

_JUDGED_SHARE = 0.3  # of the budget, where there is a judge
_MOST_NAMING_ROWS = 600


class TextProperties(Properties):
    name = "text_properties"
    modalities = ("text", "table")
    cluster = Topic

    max_characters: int = Field(10_000, ge=100)

    def texts(self, context: Context, column: str, rows: Rows) -> list[str | None]:
        return [text for side, at in rows.items() for text in texts_of(context, side, column, at, self.max_characters)]

    def measure(self, context: Context, side: Side, column: str, rows: np.ndarray) -> Measured:
        from dsdiff_ops.sources.types import as_text
        from dsdiff_ops.stats.text.counted import count_attributes

        table = context.tables[side]
        lengths, notes = as_text(table.cells(column, table.held)).str.len(), []
        if empty := int(lengths.isna().sum()):
            notes.append(
                f"Empty or null texts in the {context.terms.of(side)} data's {column}: {empty:,} of {len(lengths):,}."
            )
        if long := int((lengths > self.max_characters).sum()):
            notes.append(
                f"Texts over {self.max_characters:,} characters in the {context.terms.of(side)} data's {column}: "
                f"{long:,}. Each was cut "
                f"to its first and last {self.max_characters // 2:,}."
            )
        return Measured(count_attributes(self.texts(context, column, {side: rows})), notes)

    def find_groups(self, context: Context, column: str, rows: Rows, confirmer: Confirmer) -> list[Group]:
        # The questions were fixed in advance, so all answered texts can test them.
        judged = judged_groups(context, Judge.of(context).known_answers(context, column, rows))
        tested = ((one, confirmer.confirm(one.inside, _JUDGED_SHARE / len(judged), one.known)) for one in judged)
        groups = [replace(group, p_value=p_value) for group, p_value in tested if p_value]
        rest = confirmer.part(1 - _JUDGED_SHARE * bool(judged))
        return groups + phrase_groups(context, column, self.texts(context, column, rows), rest)

    def name_group(self, context: Context, column: str, inside: Rows, outside: Rows) -> list[Value]:
        from dsdiff_ops.stats.text.phrases import own_phrases

        def some(rows: Rows) -> list[str]:
            spread = {side: rows[side][:: len(rows[side]) // _MOST_NAMING_ROWS + 1] for side in SIDES if side in rows}
            return [text for text in self.texts(context, column, spread) if text]

        return Value.each(column, own_phrases(some(inside), some(outside)), "phrase")


def judged_groups(context: Context, answers: dict[str, np.ndarray]) -> list[Group]:
    from dsdiff_ops.stats.groups import Group

    known = {"model": Judge.of(context).model, "modality": context.schema.modality}
    return [
        Group("judged", answer == 1, ~np.isnan(answer), 1.0, payload=Judged(question=question, **known), literal=True)
        for question, answer in answers.items()
    ]


def phrase_groups(context: Context, column: str, texts: Sequence[str | None], confirmer: Confirmer) -> list[Group]:
    from dsdiff_ops.stats.text.phrases import changed_phrases

    modality = context.schema.modality
    return [
        replace(one, payload=Phrase(phrase=Value.of(column, one.quote, "phrase"), place=one.place, modality=modality))
        for one in changed_phrases(texts, confirmer, context.seed)
    ]
