"""One column's texts on both sides, with their attributes: what the `attributes` engine and the rewriter work on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self
from zlib import crc32

import numpy as np

from dsdiff_ops.model import SIDES, Side
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.content.base import drawn_rows
from dsdiff_ops.products.text.judge import Judge
from dsdiff_ops.products.text.properties import TextProperties
from dsdiff_ops.stats.text.classifier import FOLDS, Classifier, fit_classifier
from dsdiff_ops.stats.text.counted import CATEGORIES, NUMBERS

_MOST_CHARACTERS = 10_000_000  # per side


@dataclass(frozen=True)
class TextSample:
    """Its lists and arrays have an entry for each text that is not empty, the reference's first."""

    column: str
    rows: dict[Side, np.ndarray]
    texts: list[str]
    current: np.ndarray
    unit: np.ndarray  # shared by copies of a text, or by the texts of one group
    counted: dict[str, np.ndarray]
    answers: dict[str, np.ndarray]

    @classmethod
    def of(cls, context: Context, column: str, limit: int) -> Self:
        product = context.steps[TextProperties.name]
        assert isinstance(product, TextProperties)
        rows, frames = {}, []
        for side in SIDES:
            frame = product.frame(context, side, column).dropna(how="all")
            length = context.tables[side].cells(column, frame.index).astype(str).str.len()
            fitting = int(_MOST_CHARACTERS / np.minimum(length, product.max_characters).mean()) if len(frame) else 0
            rows[side] = np.intersect1d(drawn_rows(context, side, min(limit, fitting)), frame.index).astype(int)
            frames.append(frame.loc[rows[side]])
        texts = [text or "" for text in product.texts(context, column, rows)]
        keys = texts
        if (group := context.schema.group) is not None:
            groups = [one for side in SIDES for one in context.tables[side].take([group], rows[side])[group]]
            keys = [str(one) if one == one else text for one, text in zip(groups, texts, strict=True)]
        hashes = np.array([crc32(key.encode()) for key in keys], dtype=int)
        return cls(
            column,
            rows,
            texts,
            np.repeat([False, True], [len(rows[side]) for side in SIDES]),
            np.unique(hashes, return_inverse=True)[1],
            {name: np.concatenate([frame[name].to_numpy() for frame in frames]) for name in (*NUMBERS, *CATEGORIES)},
            Judge.of(context).known_answers(context, column, rows),
        )

    def folds(self, count: int, seed: int) -> np.ndarray:
        return np.random.default_rng(seed).permutation(self.unit.max(initial=0) + 1)[self.unit] % count

    def classifier(self, seed: int) -> Classifier | None:
        return fit_classifier(
            self.texts, model_inputs(self.counted, self.answers), self.current, self.folds(FOLDS, seed)
        )

    def positions(self, chosen: Sequence[int] | np.ndarray) -> dict[Side, np.ndarray]:
        """The input positions of these texts, per side and in the order given."""
        chosen, everything = np.asarray(chosen, dtype=int), np.concatenate([self.rows[side] for side in SIDES])
        return {side: everything[chosen[self.current[chosen] == place]] for place, side in enumerate(SIDES)}


def model_inputs(counted: Mapping[str, np.ndarray], answers: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Counts have long tails, so a linear model gets their logarithms."""
    levels = {f"{name} is {level}": counted[name] == level for name in CATEGORIES for level in sorted({*counted[name]})}
    return {name: np.log1p(counted[name]) for name in NUMBERS} | levels | dict(answers)
