"""For a sample of the current rows, the nearest reference row. A gate finds copies with it, and hides them."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from dsdiff_ops.products.base import Context, Product
from dsdiff_ops.products.features import Features
from dsdiff_ops.products.representation import Representation
from dsdiff_ops.store.bundles import Bundle
from dsdiff_ops.synthetic.points import points

if TYPE_CHECKING:
    import pandas as pd

    from dsdiff_ops.synthetic.nearness import Nearness

_MOST_REAL_ROWS = 200_000
_MOST_MATCHED_COLUMNS = 30
_MOST_OWN_ROWS = 4_000
FEWEST_YARDSTICK_ROWS = 1_000


class Closeness(Product):
    name = "closeness"
    needs = (Features,)
    on_holdout = True

    sample_rows: int = Field(10_000, ge=100)
    real_rows: int = Field(_MOST_REAL_ROWS, ge=100)

    def depends_on(self, context: Context) -> list[Any]:
        parent = context.parents.get(group := context.schema.group or "")
        return [group, parent and parent.tables["reference"].digest] if group else []

    def build(self, context: Context) -> Bundle:
        from dsdiff_ops.synthetic.nearness import nearness, own_nearness
        from dsdiff_ops.synthetic.people import folds_of, people_of

        places = Representation.of(context, with_learned=True)  # any real row can be copied
        real, current = points(places, "reference", self.real_rows), points(places, "current", self.sample_rows)
        varied = (real.values != real.values[0]).any(axis=0) | (current.values != real.values[0]).any(axis=0)
        varied[0] = True
        known = real.values[:, varied]
        chosen = np.random.default_rng(context.seed).permutation(len(known))[:_MOST_OWN_ROWS]
        found = {"current": nearness(known, current.values[:, varied])}
        if (people := people_of(context, "reference")) is not None and (
            half := folds_of(people[real.rows], 0, 2)
        ).any():
            chosen = chosen[half[chosen] == 0]  # a person's own rows are nearer than a fresh person's would be
            found["own"] = nearness(known[half == 1], known[chosen])
        else:
            found["own"] = own_nearness(known, chosen)
        arrays = {f"{group}/{key}": array for group, one in found.items() for key, array in vars(one).items()}
        arrays["current/nearest"] = real.rows[arrays["current/nearest"]]
        if context.schema.column is not None:
            _mark_exact_copies(context, arrays, current.rows, real.rows[chosen])
        return Bundle(arrays | {"rows": current.rows}, {"complete": len(known) == context.tables["reference"].rows})


def _mark_exact_copies(context: Context, arrays: dict[str, np.ndarray], current: np.ndarray, own: np.ndarray) -> None:
    """Few texts or media are embedded, but an exact copy can be looked up among all of them."""
    real, synthetic = (table.row_keys(context.schema.contents) for table in context.tables.values())
    keys, first, counts = np.unique(real, return_index=True, return_counts=True)
    for group, wanted, itself in (("current", synthetic[current], 0), ("own", real[own], 1)):
        at = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        copied = (keys[at] == wanted) & (counts[at] > itself)
        for key, values in (("first", 0 * at), ("nearest", first[at]), ("repeats", counts[at] - itself)):
            arrays[f"{group}/{key}"][copied] = values[copied]


@dataclass(frozen=True)
class Distances:
    rows: np.ndarray  # the current rows that were looked at
    current: Nearness
    own: Nearness  # of reference rows, each against the others
    complete: bool  # whether every reference row was searched

    @classmethod
    def read(cls, bundle: Bundle) -> Distances:
        from dsdiff_ops.synthetic.nearness import Nearness

        current, own = (
            Nearness(*(bundle.arrays[f"{group}/{key}"] for key in ("nearest", "repeats", "first", "second")))
            for group in ("current", "own")
        )
        return cls(bundle.arrays["rows"], current, own, bundle.values["complete"])

    def yardstick(self, context: Context) -> Nearness:
        """How near real rows come: the holdout, topped up with reference rows where it is small or absent."""
        if context.holdout is None:
            return self.own
        held = Distances.read(context.holdout.product(Closeness)).current
        return held.joined(self.own, max(len(held.first), FEWEST_YARDSTICK_ROWS))

    @property
    def original(self) -> np.ndarray:
        """The current rows that are known to copy no reference row."""
        return self.rows[~self.current.copies() & self.complete]


@dataclass(frozen=True)
class Originals:
    """The synthetic rows that may be shown. A copy with a value or two changed can lie far away, and still tell."""

    context: Context
    private_rows: Collection[int]  # those that an attack used

    @cached_property
    def _not_near(self) -> set[int]:
        closeness = self.context.built(Closeness)
        return set(Distances.read(closeness).original.tolist()) if closeness else set()

    @cached_property
    def _real(self) -> dict[str, tuple[np.ndarray, pd.Index]]:
        """Each column's cells as numbers, and the values that those stand for."""
        import pandas as pd

        names = self.context.schema.compared[:_MOST_MATCHED_COLUMNS]
        rows = self.context.tables["reference"].sample(names, _MOST_REAL_ROWS, self.context.seed)
        coded = {name: pd.factorize(cells.astype(object), use_na_sentinel=False) for name, cells in rows.items()}
        return {name: (codes.astype(np.int32), values) for name, (codes, values) in coded.items()}

    def _has_real_text(self, row: int) -> bool:
        (real, synthetic), schema = self.context.tables.values(), self.context.schema
        cells = synthetic.take(schema.contents, [row]).iloc[0].dropna() if schema.modality == "table" else {}
        return any(cell in real.column(name).cat.categories for name, cell in cells.items())

    def include(self, row: int) -> bool:
        if row in self.private_rows or row not in self._not_near or self._has_real_text(row):
            return False
        if len(self._real) < 3:
            return True
        table = self.context.tables["current"]
        differing = sum(
            (codes != values.get_indexer([table.column(name).iloc[row]])[0]).view(np.int8)
            for name, (codes, values) in self._real.items()
        )
        return bool(np.min(differing) > 1 + len(self._real) // 10)
