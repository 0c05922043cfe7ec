"""The rows that the checks share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dsdiff_ops.model import EXAMPLE_ROWS, Predicate, Side
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.coding import watched_for_gaps
from dsdiff_ops.products.content.views import described
from dsdiff_ops.synthetic.closeness import Closeness, Distances
from dsdiff_ops.synthetic.rules import GateRules


@dataclass(frozen=True)
class Samples:
    context: Context
    described: Context  # with the properties of text and media as columns
    real: pd.DataFrame
    synthetic: pd.DataFrame
    holdout: pd.DataFrame | None
    distances: Distances
    random: np.random.Generator

    @classmethod
    def of(cls, context: Context, limit: int) -> "Samples":
        view, held = described(context), context.holdout and described(context.holdout)
        schema = view.schema
        names = list(dict.fromkeys([*schema.compared, *watched_for_gaps(schema), *filter(None, [schema.target])]))
        return cls(
            context,
            view,
            *view.samples(names, limit),
            held.tables["current"].sample(names, limit, context.seed) if held else None,
            Distances.read(context.product(Closeness)),
            np.random.default_rng(context.seed),
        )

    @property
    def rules(self) -> GateRules:
        return self.context.rules

    @property
    def yardstick(self) -> pd.DataFrame:
        return self.real if self.holdout is None else self.holdout

    def rows(self, real: np.ndarray, synthetic: np.ndarray) -> dict[Side, Any]:
        """Examples from two masks. Synthetic rows that are known not to be copies come first, as they can be shown."""
        found = self.synthetic.index[synthetic].to_numpy()
        order = np.argsort(~np.isin(found, self.distances.original), kind="stable")
        return {"reference": self.real.index[real][:EXAMPLE_ROWS], "current": found[order][:EXAMPLE_ROWS]}

    def counted(self, where: Predicate) -> dict[str, Any]:
        counted = self.described.counted(where)
        return counted | {"rows": self.rows(*self.described.matching(counted["where"], (self.real, self.synthetic)))}
