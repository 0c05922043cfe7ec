"""The properties of each image, clip or signal that a person can name."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from dsdiff_ops.model import MEDIA, SIDES, Side
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.content.base import Measured, Properties, Rows
from dsdiff_ops.products.media.embeddings import MediaEmbeddings
from dsdiff_ops.sources.media.items import SILENT_DB
from dsdiff_ops.stats.threads import ahead

if TYPE_CHECKING:
    import pandas as pd

    from dsdiff_ops.stats.confirmer import Confirmer
    from dsdiff_ops.stats.groups import Group

POCKETS_SHARE = 0.6  # of the modality's own share of alpha; the tails of its properties get the rest
# These say how an example was saved, and not what it holds.
FORMAT = ("width", "height", "channels", "bit depth", "sample rate", "length")
_BLANK_BY = ("longest flat stretch", "contrast", "loudness (dB)")


class MediaProperties(Properties):
    name = "properties"
    modalities = MEDIA

    sample_rows: int = Field(10_000, ge=100)

    def find_groups(self, context: Context, column: str, rows: Rows, confirmer: Confirmer) -> list[Group]:
        from dsdiff_ops.products.content.views import vectors_of
        from dsdiff_ops.stats.embeddings.pockets import changed_pockets

        if (found := vectors_of(context, rows)) is None:
            return []
        spaces, known = [found[0]], found[1]
        if context.schema.modality == "image":
            product = context.steps[MediaEmbeddings.name]
            assert isinstance(product, MediaEmbeddings)
            sides = zip(SIDES, np.split(known, [len(rows["reference"])]), strict=True)
            spaces.append(np.vstack([product.looks(context, side, rows[side][own]) for side, own in sides]))
        return changed_pockets(spaces, known, confirmer.part(POCKETS_SHARE), context.seed)

    def measure(self, context: Context, side: Side, column: str, rows: np.ndarray) -> Measured:
        media = context.tables[side].media
        measured = list(ahead(lambda row: media.properties(row) if media.readable[row] else {}, rows))
        names = media.properties(int(media.readable.argmax()))
        return Measured({name: np.array([_rounded(name, one.get(name, np.nan)) for one in measured]) for name in names})


def plain_name(name: str) -> str:
    """Where the table has a `width` of its own, the property is called `photo (width)`."""
    return next((one for one in (*FORMAT, *_BLANK_BY) if name.endswith(f" ({one})")), name)


def are_blank(properties: pd.DataFrame, modality: str) -> pd.Series:
    """Per example, whether it holds nothing at all: one colour, no sound or one value."""
    if modality == "signal":
        return properties["longest flat stretch"] >= properties["length"]
    return properties["contrast"] == 0 if modality == "image" else properties["loudness (dB)"] <= SILENT_DB


def _rounded(name: str, value: float) -> float:
    """The last digits differ from one processor to the next. A level, such as a pressure, can vary in its sixth."""
    return float(f"{value:.{12 if name == 'level' else 5}g}")
