"""The two base products of a modality, and the hooks through which it takes part in `segments`."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from dsdiff_ops.errors import NotApplicableError
from dsdiff_ops.model import SIDES, Schema, Side, Value
from dsdiff_ops.products.base import Context, Product
from dsdiff_ops.products.content.payloads import Cluster, ContentGroup
from dsdiff_ops.products.parts import cached_part, side_key
from dsdiff_ops.store.bundles import Bundle

if TYPE_CHECKING:
    import pandas as pd

    from dsdiff_ops.stats.confirmer import Confirmer
    from dsdiff_ops.stats.groups import Group

Rows = Mapping[Side, np.ndarray]  # input positions


def drawn_rows(context: Context, side: Side, limit: int | None) -> np.ndarray:
    """Random positions in input order. A smaller draw lies within a larger one, so products share their rows."""
    return np.sort(np.random.default_rng(context.seed).permutation(context.tables[side].held)[:limit])


@dataclass(frozen=True)
class Measured:
    """Per property, a float or a string for each row asked for. NaN and "" are missing."""

    columns: Mapping[str, np.ndarray]
    notes: list[str] = field(default_factory=list)


class _PerSide(Product):
    """Each side is cached by itself, so the reference is done once. The product only records that both are there."""

    on_holdout: ClassVar[bool] = True

    sample_rows: int | None

    def depends_on(self, context: Context) -> list[Any]:
        """Whatever else decides a side's result, such as the digest of the reference that an encoder was fitted on."""
        return []

    def settled(self, context: Context) -> Self:
        """With the settings that were left to the machine which builds it."""
        return self

    def _part(self, context: Context, side: Side, column: str, make: Callable[[np.ndarray], Bundle]) -> Bundle:
        settings = self.settled(context)
        key = [self.version, settings.model_dump(), context.schema.modality, side_key(context, side, [column])]
        return cached_part(
            context,
            f"{self.name}_parts",
            key + self.depends_on(context),
            lambda: make(drawn_rows(context, side, settings.sample_rows)),
        )


class Properties(_PerSide):
    """Readable numbers and categories of each example. Each must depend on that example alone."""

    cluster: ClassVar[type[ContentGroup]] = Cluster  # the payload of a finding about a cluster of embeddings

    sample_rows: int = Field(20_000, ge=100)

    @abstractmethod
    def measure(self, context: Context, side: Side, column: str, rows: np.ndarray) -> Measured:
        """The same properties on both sides. An example that is absent or unreadable has all of them missing."""

    def find_groups(self, context: Context, column: str, rows: Rows, confirmer: Confirmer) -> list[Group]:
        """The modality's own findings. The confirmer's rows are `rows`, the reference's first."""
        return []

    def name_group(self, context: Context, column: str, inside: Rows, outside: Rows) -> list[Value]:
        """Phrases that say what a cluster or a neighbourhood holds."""
        return []

    def idle(self, schema: Schema) -> str | None:
        return None if schema.contents else "no column holds free text"

    def build(self, context: Context) -> Bundle:
        notes = [
            note
            for column in context.schema.contents
            for side in SIDES
            for note in self._measured(context, side, column).values["notes"]
        ]
        return Bundle(values={"notes": list(dict.fromkeys(notes))})

    def frame(self, context: Context, side: Side, column: str) -> pd.DataFrame:
        """Floats and categories, indexed by input position."""
        import pandas as pd

        def series(values: np.ndarray) -> Any:
            if values.dtype.kind != "U":
                return values.astype(float)
            return pd.Categorical(values.astype(object), pd.Index(sorted({*values.tolist()} - {""}), dtype=object))

        part = self._measured(context, side, column)
        columns = {name: series(part.arrays[str(place)]) for place, name in enumerate(part.values["names"])}
        return pd.DataFrame(columns, index=part.arrays["rows"])

    def _measured(self, context: Context, side: Side, column: str) -> Bundle:
        def make(rows: np.ndarray) -> Bundle:
            measured = self.measure(context, side, column, rows)
            arrays = {str(place): np.asarray(values) for place, values in enumerate(measured.columns.values())}
            return Bundle(arrays | {"rows": rows}, {"names": list(measured.columns), "notes": measured.notes})

        return self._part(context, side, column, make)


@dataclass(frozen=True)
class Embedded:
    rows: np.ndarray  # input positions, ascending
    vectors: np.ndarray  # of unit length
    drawn: int  # the most rows that a side can have here

    def of(self, rows: np.ndarray) -> np.ndarray:
        return self.vectors[np.searchsorted(self.rows, rows)]


class Embeddings(_PerSide):
    """A vector for each example, compared by cosine. Nothing in it may have been fitted to tell the sides apart."""

    @abstractmethod
    def embed(self, context: Context, side: Side, column: str, rows: np.ndarray) -> np.ndarray:
        """One vector per row, of any length; zeros or NaN for an example that is absent or unreadable."""

    def learned_from(self, context: Context, side: Side) -> np.ndarray:
        """The encoder knows these rows better than fresh ones, which a test would take for a difference."""
        return np.zeros(0, dtype=int)

    def build(self, context: Context) -> Bundle:
        counts = {side: len(self.side(context, side).rows) for side in SIDES}
        if not all(counts.values()):
            raise NotApplicableError("a side has no example that can be read")
        return Bundle(values={"rows": counts})

    def side(self, context: Context, side: Side, with_learned: bool = False) -> Embedded:
        column = context.schema.column
        assert column is not None

        def make(rows: np.ndarray) -> Bundle:
            vectors = np.asarray(self.embed(context, side, column, rows), dtype=np.float32)
            lengths = np.linalg.norm(vectors, axis=1)
            read = np.isfinite(lengths) & (lengths > 0)
            return Bundle({"rows": rows[read], "vectors": vectors[read] / lengths[read, None]})

        arrays = self._part(context, side, column, make).arrays
        kept = ~np.isin(arrays["rows"], self.learned_from(context, side))
        kept |= with_learned or not kept.any()
        rows, drawn = arrays["rows"][kept], self.settled(context).sample_rows
        assert drawn is not None
        return Embedded(rows, arrays["vectors"][kept], drawn)
