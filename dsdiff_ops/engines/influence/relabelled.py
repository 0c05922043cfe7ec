"""The rows of a segment in which labels follow another rule than on the other side.

Rashomon trees predict a class. Where a change leaves a segment near half and half, they get no steady rule from it,
and the gap is their swings on other columns. A test of the labels themselves still sees it.
"""

from dataclasses import dataclass

import numpy as np

from dsdiff_ops.model import SIDES, Condition, Side
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.importances.labels import thinned
from dsdiff_ops.products.importances.product import FittedImportances
from dsdiff_ops.stats.draws import rows_within

_MOST_CELLS, _FEWEST_ROWS, _MOST_ROWS = 500_000, 2_000, 20_000
_ALPHA, _LEAST_CHANGE = 0.01, 0.2  # as in `segments`


@dataclass(frozen=True)
class Relabelled:
    where: list[Condition]
    departure: np.ndarray  # per labelled row of the side: how far its label went the way of the change, or 0


def find_relabelled(context: Context, importances: FittedImportances, side: Side) -> Relabelled | None:
    from dsdiff_ops.products.coding import code_frames
    from dsdiff_ops.stats.confirmer import Confirmer
    from dsdiff_ops.stats.subgroups.bins import matching
    from dsdiff_ops.stats.subgroups.outcomes import best_outcome_change, fit_labels
    from dsdiff_ops.stats.subgroups.sample import Limits

    names = [*context.schema.features, str(context.schema.target)]
    schema = context.schema.but(columns={name: context.schema.columns[name] for name in names})
    limit = rows_within(_MOST_CELLS, len(names), _FEWEST_ROWS, _MOST_ROWS)
    reference, current = (
        context.tables[one].take(names, thinned(importances.sides[one].labels, limit, context.seed).index)
        for one in SIDES
    )
    units, random = np.arange(len(reference) + len(current)), np.random.default_rng(context.seed)
    sample = (coding := code_frames((reference, current), schema, units, random)).sample
    model = fit_labels(sample, [*sample.columns], len(coding.names) - 1, sample.half)
    limits = Limits(_ALPHA, min_outcome_change=_LEAST_CHANGE)
    best = best_outcome_change(Confirmer(sample, limits).part(1 / len(model.scores)), model)
    if best is None or not best[0].rule:
        return None
    inside, score, own = matching(sample.codes, best[0].rule), best[1], sample.current == (side == "current")
    if not (inside & own).any() or not (inside & ~own).any():
        return None
    usual = score[inside & ~own].mean()
    way = np.sign(score[inside & own].mean() - usual)
    departure, rows = np.zeros(len(importances.sides[side].rows)), (current if side == "current" else reference).index
    departure[importances.sides[side].labels.index.get_indexer(rows)] = (inside * way * (score - usual))[own].clip(0)
    return Relabelled(context.grounded(coding.where(best[0].rule)), departure)
