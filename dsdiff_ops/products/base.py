"""What products and engines have in common: settings, needs, and the context in which they run."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, get_args

import numpy as np

from dsdiff_ops.model import (
    SIDES,
    Condition,
    Finding,
    Keys,
    Modality,
    Predicate,
    Schema,
    Series,
    Settings,
    Side,
    Terms,
    Watch,
)
from dsdiff_ops.model.series import EarlierData
from dsdiff_ops.store.bundles import Bundle, load_bundle, save_bundle
from dsdiff_ops.store.folder import Folder, digest_of
from dsdiff_ops.store.home import product_folder

if TYPE_CHECKING:
    import pandas as pd

    from dsdiff_ops.data.window import Window


class Step(Settings, ABC):
    """Its fields are its settings. Its module imports no heavy library at the top, as DAG parsing loads it."""

    name: ClassVar[str]
    needs: ClassVar[tuple[type[Product], ...]] = ()
    wants: ClassVar[tuple[type[Product], ...]] = ()  # built first, but the step runs without them too
    extra: ClassVar[tuple[str, str] | None] = None  # the extra that it needs, and a module of that extra
    modalities: ClassVar[tuple[Modality, ...]] = get_args(Modality)  # on other data it is skipped
    uses_gpu: ClassVar[bool] = False  # where there is a cluster, it runs in a pod
    loads_a_model: ClassVar[bool] = False  # the user's own, so it needs the login to MLflow
    effort: ClassVar[float] = 2  # rough seconds on a large table: side by side, the longest steps start first

    def idle(self, schema: Schema) -> str | None:
        """Why it has nothing to do, where its settings and the columns show that."""
        return None

    def reason_to_skip(self, context: Context) -> str | None:
        """It reads no row, so that it can be asked before the step gets a process."""
        modality = context.schema.modality
        return self.idle(context.schema) if modality in self.modalities else f"it is not for {modality} data"

    def with_files_read(self, folder: Path) -> Self:
        """Replace settings that name a file by its content, so that any worker can run the step."""
        return self


class Product(Step):
    effort: ClassVar[float] = 5  # with that of the engines which wait for it
    sides: ClassVar[tuple[Side, ...]] = SIDES  # a product of the reference alone is built once for all audits
    version: ClassVar[int] = 1  # raise it when `build` changes, so that older entries are not reused
    is_rebuilt: ClassVar[bool] = False  # it is quick to build again, and so not kept for a side that passes
    on_holdout: ClassVar[bool] = False  # whether it is also needed with a holdout as the current side

    @abstractmethod
    def build(self, context: Context) -> Bundle: ...

    def depends_on(self, context: Context) -> list[Any]:
        """What else changes it, besides the sides, their columns and its settings."""
        return []


@dataclass(frozen=True)
class Context:
    monitor: str
    schema: Schema
    seed: int
    tables: Mapping[Side, Window]
    steps: Mapping[str, Step]
    home: Folder
    rules: Any = None  # the settings of the policy, where it has some
    terms: Terms = Terms()
    holdout: Context | None = None  # the same, with a holdout as the current side
    series: Series | None = None  # None where the sides are plain samples, and no run came before
    watch: Watch = field(default_factory=Watch)
    earlier: Sequence[tuple[EarlierData, Window]] = ()  # where labels come late
    findings: Sequence[Finding] = ()  # for the engine that judges a model: the others' that set the verdict

    scratch: Mapping[Side, Folder] = field(default_factory=dict)  # for a side that passes; emptied when the run ends

    # In a gate over related tables.
    keys: Keys | None = None
    parents: Mapping[str, Context] = field(default_factory=dict)  # by the column that refers to each
    related: Sequence[Context] = ()  # of the first table: all the others

    @property
    def family(self) -> list[Context]:
        return [self, *self.related]

    @property
    def has_values(self) -> bool:
        """False for one of several tables that holds only keys, or is public."""
        is_compared = self.schema.compared or self.schema.contents or self.schema.opened
        return self.keys is None or bool(is_compared and not self.keys.public)

    def of_table(self, name: str | None) -> Context:
        return next((one for one in self.related if one.keys and one.keys.name == name), self)

    def grounded(self, where: Predicate) -> list[Condition]:
        """A rule on the engines' samples, restated for the source."""
        from dsdiff_ops.data.grounding import grounded

        return [grounded(test, self.schema, self.tables) for test in where]

    def counted(self, where: Predicate) -> dict[str, Any]:
        """A finding's `where`, shares and `rows`, true of the source, from a rule on the engines' samples."""
        where = self.grounded(where)
        shares = {str(side): table.share(where) for side, table in self.tables.items()}
        return {"where": where, "rows": {side: table.examples(where) for side, table in self.tables.items()}} | shares

    def matching(self, where: Predicate, frames: Iterable[pd.DataFrame]) -> list[np.ndarray]:
        """Per side, which rows of its sample a finding's rule holds."""
        pairs = zip(self.tables.values(), frames, strict=True)
        return [table.matching(where)[table.places(frame.index)] for table, frame in pairs]

    def samples(self, names: Iterable[str], limit: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """At most `limit` rows of the reference and of the current side; see `Window.sample`."""
        names = list(names)
        reference, current = (self.tables[side].sample(names, limit, self.seed) for side in SIDES)
        return reference, current

    def sampling_notes(self, limit: int) -> list[str]:
        tables = self.tables.items()
        large = {
            f"{table.rows:,} {self.terms.of(side)}": table.dataset.sampled or limit
            for side, table in tables
            if table.rows > limit
        }
        seen = min([limit, *large.values()])
        return [f"It looked at a random {seen:,} of the {' and '.join(large)} rows."] if large else []

    def product(self, kind: type[Product]) -> Bundle:
        """The product from the cache, built now if it is not there."""
        if (bundle := self.built(kind)) is None:
            save_bundle(self._folder(kind), self._configured(kind).build(self))
            bundle = self.built(kind)  # so that a first run sees exactly what later runs will
            assert bundle is not None
        return bundle

    def built(self, kind: type[Product]) -> Bundle | None:
        """A product that the step only `wants`: None if it was skipped or has failed."""
        return load_bundle(self._folder(kind))

    def cache_for(self, sides: Iterable[Side]) -> Folder:
        """Where to keep what is quick to build again from these sides."""
        return next((self.scratch[side] for side in sides if side in self.scratch), self.home)

    def _configured(self, kind: type[Product]) -> Product:
        product = self.steps[kind.name]
        assert isinstance(product, Product)
        return product

    def _folder(self, kind: type[Product]) -> Folder:
        return product_folder(self.cache_for(kind.sides if kind.is_rebuilt else ()), kind.name, self._key(kind))

    def _key(self, kind: type[Product], only: tuple[Side, ...] = SIDES) -> str:
        own = [side for side in kind.sides if side in only]
        names = sorted(self.schema.compared + self.schema.vectors)
        columns = [self.schema.columns[name].key(side) for name in names for side in own]
        sides = [
            [self.tables[side].digest, self.tables[side].dataset.sampled, self.schema.date_formats.get(side)]
            + [labels for labels in [self.tables[side].dataset.labels] if labels]
            for side in own
        ]
        settings, needed = self._configured(kind).model_dump(), [self._key(other, only) for other in kind.needs]
        needed += self._configured(kind).depends_on(self)
        if self.schema.contents:  # what a product wants changes it, and so does doing without
            wanted = [other for other in kind.wants if self.schema.modality in other.modalities]
            needed += [self.schema.modality, *self.schema.contents]
            needed += [self._key(one, tuple(own)) for one in wanted if self._folder(one).has("manifest.json")]
        return digest_of(kind.version, settings, self.seed, self.schema.target, columns, sides, needed)
