"""The rows that the checks share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dsdiff_ops.errors import NotApplicableError
from dsdiff_ops.model import EXAMPLE_ROWS, Predicate, Side
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.coding import watched_for_gaps
from dsdiff_ops.products.content.views import described
from dsdiff_ops.synthetic.closeness import Closeness, Distances
from dsdiff_ops.synthetic.intended import judged_rows
from dsdiff_ops.synthetic.ledger import Ledger
from dsdiff_ops.synthetic.people import design_effect, people_of, sets_of
from dsdiff_ops.synthetic.rules import GateRules

_FEWEST_ROWS = 20


@dataclass(frozen=True)
class Samples:
    context: Context
    described: Context  # with the properties of text and media as columns
    frames: list[pd.DataFrame]  # real, synthetic, and perhaps the holdout
    people: list[np.ndarray | None]  # of their rows
    distances: Distances
    random: np.random.Generator
    ledger: Ledger

    @classmethod
    def of(cls, context: Context, limit: int) -> "Samples":
        view, held = described(context), context.holdout and described(context.holdout)
        schema = view.schema
        names = list(dict.fromkeys([*schema.compared, *watched_for_gaps(schema), *filter(None, [schema.target])]))
        frames = [
            *view.samples(names, limit),
            *([held.tables["current"].sample(names, limit, context.seed)] if held else []),
        ]
        people = [people_of(own, side) for own, side in sets_of(context)]
        people = [None if own is None else own[frame.index] for own, frame in zip(people, frames, strict=True)]
        distances, random = Distances.read(context.product(Closeness)), np.random.default_rng(context.seed)
        samples = cls(context, view, frames, people, distances, random, Ledger())
        if not context.rules.intended:
            return samples
        samples = samples.among([own[frame.index] for own, frame in zip(judged_rows(context), frames, strict=True)])
        if min(len(samples.real), len(samples.synthetic)) < _FEWEST_ROWS:
            raise NotApplicableError("too few real and synthetic rows have the same values in the `intended` columns")
        return samples

    def among(self, masks: Sequence[np.ndarray]) -> "Samples":
        """A holdout that is left too small is dropped."""
        masks = [*masks[:2], *(mask for mask in masks[2:] if mask.sum() >= _FEWEST_ROWS)]
        frames = [frame[mask] for frame, mask in zip(self.frames, masks, strict=False)]
        people = [None if own is None else own[mask] for own, mask in zip(self.people, masks, strict=False)]
        return replace(self, frames=frames, people=people)

    @property
    def real(self) -> pd.DataFrame:
        return self.frames[0]

    @property
    def synthetic(self) -> pd.DataFrame:
        return self.frames[1]

    @property
    def holdout(self) -> pd.DataFrame | None:
        return self.frames[2] if len(self.frames) > 2 else None

    @property
    def rules(self) -> GateRules:
        return self.context.rules

    @property
    def yardstick(self) -> pd.DataFrame:
        return self.real if self.holdout is None else self.holdout

    @property
    def real_people(self) -> int:
        return len(self.real) if self.people[0] is None else len(np.unique(self.people[0]))

    def effect(self, *values: Any) -> float:
        """The design effect of a value per row, given for the first so many sets."""
        return design_effect(*zip(map(np.asarray, values), self.people, strict=False))

    def all_synthetic(self, names: Sequence[str]) -> pd.DataFrame:
        """Beyond the sample, so that every offending row can be exported."""
        table = self.described.tables["current"]
        return table.take(names, table.held)

    def rows(self, real: np.ndarray, synthetic: np.ndarray) -> dict[Side, Any]:
        """Examples from two masks. Synthetic rows that are known not to be copies come first, as they can be shown."""
        found = self.synthetic.index[synthetic].to_numpy()
        order = np.argsort(~np.isin(found, self.distances.original), kind="stable")
        return {"reference": self.real.index[real][:EXAMPLE_ROWS], "current": found[order][:EXAMPLE_ROWS]}

    def counted(self, where: Predicate) -> dict[str, Any]:
        counted = self.described.counted(where)
        masks = self.described.matching(counted["where"], (self.real, self.synthetic))
        if self.rules.intended:
            counted |= {"reference": masks[0].mean(), "current": masks[1].mean()}
        return counted | {"rows": self.rows(*masks)}
