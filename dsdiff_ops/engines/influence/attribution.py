"""Choose the rows that cause the gap, and measure by refitting what their removal does."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from dsdiff_ops.engines.influence import alternatives
from dsdiff_ops.engines.influence.relabelled import find_relabelled
from dsdiff_ops.engines.influence.scores import (
    algorithm_1_scores,
    alignment,
    firmness,
    gap_scores,
    levelled,
)
from dsdiff_ops.model import Condition, Side
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.features import FeatureSpace
from dsdiff_ops.products.importances.fitting import Examples, fit_importances
from dsdiff_ops.products.importances.product import FittedImportances, LabelledSide

_CLEARLY_BETTER = 0.02  # set by hand; see benchmarks.influence
_ENOUGH = 0.5  # rows that close most of the gap need no search
_MOSTLY, _NEARLY = 0.9, 0.7  # set by hand; see benchmarks.influence
_UNSURPRISING = 0.2  # the weight left to a row that both sides' trees read alike: such rows can still be commoner


@dataclass(frozen=True)
class Removal:
    chosen: np.ndarray  # places among the side's labelled rows, best first
    after: np.ndarray  # the GiFIM, refitted without them
    alignment: float
    segment: list[Condition] = field(default_factory=list)  # where they were chosen for their changed labels


@dataclass(frozen=True)
class Attribution:
    context: Context
    importances: FittedImportances
    side: Side
    ranking: Literal["gap", "algorithm_1"] = "gap"

    @property
    def other(self) -> Side:
        return "reference" if self.side == "current" else "current"

    @property
    def trimmed(self) -> LabelledSide:
        return self.importances.sides[self.side]

    @cached_property
    def gap(self) -> np.ndarray:
        return self.importances.fits[self.side].overall - self.importances.fits[self.other].overall

    @cached_property
    def firmness(self) -> np.ndarray:
        return firmness(*(fit.per_bootstrap for fit in self.importances.fits.values()))

    @cached_property
    def local(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows' LiFIMs by their own side's trees, and by the other side's."""
        return self.importances.fits[self.side].local, self.importances.crossed(self.side, by=self.other)

    @cached_property
    def surprise(self) -> np.ndarray:
        """Per row, how much likelier its label is by its own side's trees than by the other side's.

        Mislabelled rows pull hard on importances, but if both sides have as many, they are not what changed.
        """
        rise = (self.local[0] - self.local[1]).sum(axis=1)
        own, other = self.trimmed.labels, self.importances.sides[self.other].labels
        if own.dtype != float:  # SHAP values add up to the distance from the class's share
            shares = [side.astype(object).value_counts(normalize=True) for side in (own, other)]
            rise += own.astype(object).map(shares[0].sub(shares[1], fill_value=0)).to_numpy(dtype=float)
        return rise.clip(0, 1)

    def scores_for(self, gap: np.ndarray) -> np.ndarray:
        # A side's own trees are blind to the rows that keep a rule of the other side from appearing in them.
        by_both_sides = (self.local[0] + self.local[1]) / 2
        return gap_scores(by_both_sides, gap * self.firmness) * (_UNSURPRISING + self.surprise)

    @cached_property
    def scores(self) -> np.ndarray:
        if self.ranking == "gap":
            return levelled(self.scores_for(self.gap))
        return levelled(algorithm_1_scores(*(self.importances.fits[side].local for side in (self.side, self.other))))

    def ranked(self, count: int) -> np.ndarray:
        """The rows that widen the gap, best first.

        Rows that answer every threshold alike have one score. Among them, the nearest to the middle of the best
        `count` come first, so that the input's order decides nothing.
        """
        widening = np.flatnonzero(self.scores > 0)
        if not len(widening):
            return widening
        scores, space = self.scores[widening], FeatureSpace.of(self.context)
        used = FeatureSpace({name: space.columns[name] for name in self.importances.columns}, space.sample_rows)
        points = used.encode(self.context.tables[self.side].take(used.columns, self.trimmed.rows[widening]))
        middle = points[scores >= np.sort(scores)[-count:][0]].mean(axis=0)
        luck = np.random.default_rng(self.context.seed).random(len(widening))
        return widening[np.lexsort([luck, np.linalg.norm(points - middle, axis=1).round(9), -scores])]

    def without(self, chosen: np.ndarray) -> Removal:
        fits, recipe = self.importances.fits, replace(self.importances.recipe, max_trees=None)
        after = fit_importances(self.trimmed.examples, recipe, chosen).overall
        return Removal(chosen, after, alignment(fits[self.other].overall, fits[self.side].overall, after))

    def at_random(self, count: int) -> Removal:
        return self.without(np.random.default_rng(self.context.seed).permutation(len(self.trimmed.rows))[:count])

    def improved(self, top: Removal, order: np.ndarray, tries: int) -> Removal:
        """The top of the ranking, unless one of `tries` other sets closes clearly more of the gap."""
        if not tries or top.alignment >= _ENOUGH or len(order) <= len(top.chosen):
            return top
        others = self._alternatives(order, len(top.chosen))[:tries]
        best = max(map(self.without, others), key=lambda removal: removal.alignment, default=top)
        return best if best.alignment > max(top.alignment, 0) + _CLEARLY_BETTER else top

    def _alternatives(self, order: np.ndarray, count: int) -> list[np.ndarray]:
        from dsdiff_ops.engines.influence.soft_set import MOST_THRESHOLDS, SoftSet

        examples, recipe = self.trimmed.examples, self.importances.recipe
        if recipe.model == "cart":
            return alternatives.by_thresholds(order, self.scores, examples.answers, count)
        own, other = (self.importances.fits[side].overall for side in (self.side, self.other))
        kept = np.argsort(-np.maximum(own, other), kind="stable")[:MOST_THRESHOLDS]
        soft = SoftSet(examples := Examples(examples.answers[:, kept], examples.labels), recipe)

        def estimate(rows: np.ndarray) -> float:
            return -float(np.linalg.norm(soft.without(rows) - other[kept]))

        return alternatives.by_estimate(order, examples, count, estimate, self.context.seed)

    def or_relabelled(self, removal: Removal, is_beyond_chance: bool) -> Removal | None:
        """Rows whose labels are confirmed to have changed, unless the ranking's close much more of a real gap.

        None where too few labels changed.
        """
        if (found := find_relabelled(self.context, self.importances, self.side)) is None:
            return None
        count, is_changed = len(removal.chosen), found.departure > 0
        if is_changed.sum() < count:
            return None
        if is_changed[removal.chosen].mean() >= _MOSTLY:
            return removal
        luck = np.random.default_rng(self.context.seed).random(len(is_changed))
        other = replace(self.without(np.lexsort([luck, -self.scores, -found.departure])[:count]), segment=found.where)
        return removal if is_beyond_chance and other.alignment < _NEARLY * removal.alignment else other
