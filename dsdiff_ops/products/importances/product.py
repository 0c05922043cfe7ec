"""How much each threshold matters for the target, row by row, on both sides."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field

from dsdiff_ops.errors import NotApplicableError, listed, missing_extra
from dsdiff_ops.model import SIDES, UNNAMED, Condition, Schema, Side
from dsdiff_ops.products.base import Context, Product
from dsdiff_ops.products.importances.fitting import (
    Examples,
    Fit,
    Recipe,
    chance_gaps,
    clear_changes,
    fit_importances,
    is_flat,
    resampled_importances,
)
from dsdiff_ops.products.importances.labels import as_numbers, labels_of, nothing_to_predict
from dsdiff_ops.products.importances.rashomon import TreeFarmsError, treefarms_library
from dsdiff_ops.products.importances.thresholds import answers_to, guess_thresholds
from dsdiff_ops.products.parts import cached_part, kept_thresholds, side_key
from dsdiff_ops.store.bundles import Bundle

if TYPE_CHECKING:
    import pandas as pd

_TIGHTENINGS = 2
_LOOSENINGS = 2
_STEP = 4
_ROWS_PER_LEAF = 3  # a leaf must put this many rows right; any looser, and trees fit the rows that a bootstrap repeats


@dataclass(frozen=True)
class LabelledSide:
    """One side's labelled rows as binary features, and what is fitted on them."""

    context: Context
    side: Side
    labels: pd.Series
    examples: Examples
    key: list[Any]

    @property
    def rows(self) -> np.ndarray:
        """Their positions in the input."""
        return self.labels.index.to_numpy()

    def fit(self, recipe: Recipe) -> Fit:
        def build() -> Bundle:
            return Bundle(vars(fit_importances(self.examples, recipe)))

        return Fit(
            **cached_part(self.context, "side_importances", [self.key, asdict(recipe)], build, [self.side]).arrays
        )

    def is_flat(self, recipe: Recipe) -> bool:
        return is_flat(self.fit(recipe), self.examples.labels)

    def resampled(self, rows: int, resamples: int, recipe: Recipe) -> np.ndarray:
        def build() -> Bundle:
            return Bundle({"overall": resampled_importances(self.examples, rows, resamples, recipe)})

        key = [self.key, asdict(recipe), rows, resamples]
        return cached_part(self.context, "resampled_importances", key, build, [self.side]).arrays["overall"]


@dataclass(frozen=True)
class FittedImportances:
    thresholds: list[Condition]
    sides: dict[Side, LabelledSide]
    fits: dict[Side, Fit]
    recipe: Recipe
    notes: list[str]  # where the recipe departs from the settings, and why

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(test.column for test in self.thresholds))

    def per_column(self, importances: np.ndarray, columns: list[str] | None = None) -> np.ndarray:
        """Sum the last axis over the thresholds of each column."""
        owners = [[test.column == name for name in columns or self.columns] for test in self.thresholds]
        return importances @ np.array(owners, dtype=float)

    def crossed(self, side: Side, by: Side) -> np.ndarray:
        """The LiFIMs of one side's rows by the trees of the other."""
        own, other = self.sides[side], self.sides[by]
        examples = Examples(own.examples.answers, as_numbers(own.labels, like=other.labels))
        return self.fits[by].applied_to(examples, other.examples)

    def chance_gaps(self, resamples: int) -> np.ndarray:
        """Gaps between resamples of the reference at the two sides' sizes."""
        return chance_gaps(self._resampled(resamples), self._sizes, self.recipe)

    def clearly_changed(self, resamples: int) -> dict[str, bool]:
        """The columns whose importance, at one threshold or in all, moved beyond chance; True where it did in all."""

        def with_totals(importances: np.ndarray) -> np.ndarray:
            return np.hstack([importances, self.per_column(importances)])

        bootstraps = [with_totals(self.fits[side].per_bootstrap) for side in SIDES]
        clear = clear_changes(bootstraps, list(map(with_totals, self._resampled(resamples))), self._sizes, self.recipe)
        owners = [*(test.column for test in self.thresholds), *self.columns]
        return {owners[at]: bool(at >= len(self.thresholds)) for at in np.flatnonzero(clear)}

    @property
    def _sizes(self) -> list[int]:
        return [len(self.sides[side].examples) for side in SIDES]

    def _resampled(self, resamples: int) -> list[np.ndarray]:
        # Two digits, so that batches of about one size share their resamples.
        drawn = [min(int(float(f"{rows:.2g}")), self.recipe.bootstrap_rows) for rows in self._sizes]
        recipe = replace(self.recipe, max_trees=None)
        return [self.sides["reference"].resampled(rows, resamples, recipe) for rows in drawn]


class Importances(Product):
    name = "importances"
    modalities = ("table",)
    is_rebuilt = True

    model: Literal["rashomon", "cart"] = "rashomon"
    explainer: Literal["shap", "leaves"] = "shap"
    thresholds: int = Field(12, ge=1, le=60)
    keep_thresholds: bool = True
    regularisation: float = Field(0.005, gt=0, lt=1)
    bound: float = Field(0.01, gt=0, lt=1)
    depth: int = Field(3, ge=1, le=5)
    bootstraps: int = Field(10, ge=2)
    bootstrap_rows: int = Field(5_000, ge=100)
    sample_rows: int = Field(50_000, ge=100)
    max_trees: int = Field(1_000_000, ge=1)
    seconds: float = Field(10, gt=0)
    megabytes: int = Field(700, ge=1)

    def idle(self, schema: Schema) -> str | None:
        return nothing_to_predict(schema)

    def build(self, context: Context) -> Bundle:
        """The arrays are cached in parts, as they depend on the monitor's thresholds: read them with `fitted`."""
        return Bundle(values={"recipe": asdict(self.fitted(context).recipe)})

    def fitted(self, context: Context) -> FittedImportances:
        labels = {side: labels_of(context, side, self.sample_rows) for side in SIDES}
        thresholds, notes = self._thresholds(context, labels)
        sides = {side: self._side(context, side, labels[side], thresholds) for side in SIDES}
        wished, reason = self._first_recipe(context, labels)

        def settle() -> Bundle:
            recipe, departures = _workable(wished, list(sides.values()), self._cart(context))
            return Bundle(values={"recipe": asdict(recipe), "notes": departures})

        key = [[side.key for side in sides.values()], asdict(wished), asdict(self._cart(context))]
        settled = cached_part(context, "importance_recipes", key, settle, SIDES).values
        recipe = Recipe(**settled["recipe"])
        fits = {name: side.fit(recipe) for name, side in sides.items()}
        return FittedImportances(thresholds, sides, fits, recipe, notes + reason + settled["notes"])

    def _thresholds(self, context: Context, labels: dict[Side, pd.Series]) -> tuple[list[Condition], list[str]]:
        def guess() -> Bundle:
            return Bundle(
                values={"tests": [t.model_dump() for t in guess_thresholds(context, labels, self.thresholds)]}
            )

        settings = [self.version, self.thresholds, self.sample_rows]
        reference, current = (side_key(context, side, context.schema.features) for side in SIDES)
        fresh = kept = cached_part(context, "thresholds", [settings, reference, current], guess, SIDES)
        if not fresh.values["tests"]:
            raise NotApplicableError("no column varies enough to split the rows")
        if self.keep_thresholds and context.monitor != UNNAMED:
            kept = kept_thresholds(context, [settings, reference, context.monitor], fresh)
        thresholds = [Condition(**test) for test in kept.values["tests"]]
        leading = {test["column"] for test in fresh.values["tests"][: max(1, self.thresholds // 2)]}
        if untested := sorted(leading - {test.column for test in thresholds}):
            return thresholds, [
                f"The monitor keeps the thresholds of its first audit. None is on {listed(untested)}, which a fresh "
                "guess would use: set importances.keep_thresholds to false to guess anew."
            ]
        return thresholds, []

    def _side(self, context: Context, side: Side, labels: pd.Series, thresholds: list[Condition]) -> LabelledSide:
        names = sorted({test.column for test in thresholds})
        examples = Examples(answers_to(thresholds, context.tables[side].take(names, labels.index)), as_numbers(labels))
        key = [self.version, side_key(context, side, names), self.sample_rows, [t.model_dump() for t in thresholds]]
        return LabelledSide(context, side, labels, examples, key)

    def _cart(self, context: Context) -> Recipe:
        shared = self.model_dump(include={"regularisation", "depth", "bootstraps", "bootstrap_rows"})
        explainer = self.explainer if find_spec("shap") else "leaves"
        return Recipe(model="cart", explainer=explainer, seed=context.seed, **shared)

    def _first_recipe(self, context: Context, labels: dict[Side, pd.Series]) -> tuple[Recipe, list[str]]:
        cart = self._cart(context)
        if self.model == "cart":
            return cart, []
        if any(side.dtype == float or side.nunique() > 2 for side in labels.values()):
            return cart, ["Rashomon sets need a target with two classes, so CART trees stand in."]
        if treefarms_library() is None:
            return cart, [f"CART trees stand in for Rashomon sets. {missing_extra('TreeFARMS', 'influence')}"]
        limits = self.model_dump(include={"bound", "max_trees", "seconds", "megabytes"})
        return replace(cart, model="rashomon", explainer="leaves", **limits), []


def _workable(wished: Recipe, sides: list[LabelledSide], cart: Recipe) -> tuple[Recipe, list[str]]:
    """The nearest recipe that works on both sides, and a sentence for each departure."""
    try:
        recipe, notes = _loosened(wished, sides)
        if recipe.model == "cart" or not all(side.is_flat(recipe) for side in sides):
            return recipe, notes
        # Trees that predict a class cannot see a risk that rises from 1% to 20%; trees that predict a rate can.
        reason = "On both sides no small tree beats always predicting the commoner class"
    except TreeFarmsError as error:
        reason = f"TreeFARMS {error}, even with a tighter bound"
    recipe, notes = _loosened(cart, sides)
    return recipe, [f"{reason}, so CART trees stand in for Rashomon sets.", *notes]


def _loosened(wished: Recipe, sides: list[LabelledSide]) -> tuple[Recipe, list[str]]:
    recipe, notes = _tightened(wished, sides)
    loosest = _ROWS_PER_LEAF / min(wished.bootstrap_rows, *(len(side.examples) for side in sides))
    for _ in range(_LOOSENINGS):
        if recipe.regularisation <= loosest or not any(side.is_flat(recipe) for side in sides):
            break
        looser = max(recipe.regularisation / _STEP, loosest)
        # The bound shrinks in step, or the set would take in every tree with a few more leaves.
        bound = recipe.bound * looser / recipe.regularisation
        recipe, tightened = _tightened(replace(recipe, regularisation=looser, bound=bound), sides)
        notes += tightened
    if recipe.regularisation != wished.regularisation:
        notes.append(
            f"A side's best tree was a single leaf, so the regularisation was loosened on both sides from "
            f"{wished.regularisation:g} to {recipe.regularisation:.2g}."
        )
    return recipe, notes


def _tightened(wished: Recipe, sides: list[LabelledSide], tries: int = _TIGHTENINGS) -> tuple[Recipe, list[str]]:
    try:
        for side in sides:
            side.fit(wished)
    except TreeFarmsError as error:
        if not tries:
            raise
        recipe, _ = _tightened(replace(wished, bound=wished.bound / _STEP), sides, tries - 1)
        change = f"from {wished.bound:.2g} to {recipe.bound:.2g}"
        return recipe, [f"TreeFARMS {error}, so the Rashomon bound was tightened on both sides {change}."]
    return wished, []
