"""Show each prototype by its few best columns, and measure how faithful those are (section 3.4.3, Appendix B.2)."""

from typing import Literal

import numpy as np
from pydantic import Field

from dsdiff_ops.engines.neighbourhoods.surroundings import surroundings
from dsdiff_ops.errors import NotApplicableError
from dsdiff_ops.model import Bars, Grid, Profile, Result, Settings
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.features import FeatureSpace
from dsdiff_ops.products.importances.product import FittedImportances, Importances
from dsdiff_ops.products.profiles import typical

_RANDOM_CHOICES = 5
# Only the order of the columns is used, and this takes under a second.
_QUICK = Importances(model="cart", explainer="leaves", bootstraps=5, sample_rows=5_000, keep_thresholds=False)


class PartialPrototypes(Settings):
    features: int = Field(3, ge=1)
    c1: float = Field(0.1, ge=0)
    c2: float = Field(0.1, ge=0)
    c3: float = Field(1.0, ge=0)
    delta: float = Field(0.1, gt=0, le=1)
    importances: Literal["quick", "full"] = "quick"

    def explain(self, context: Context, centres: np.ndarray) -> Result:
        from dsdiff_ops.engines.neighbourhoods.feature_choice import best_features

        importances, notes = self._importances(context)
        candidates, found = surroundings(context, centres, self.delta, importances)
        if not found:
            return Result()
        weights = (0.0, 0.0, 1.0) if importances is None else (self.c1, self.c2, self.c3)
        chosen = [[candidates[at] for at in best_features(one.terms, weights, self.features)] for one in found]
        basis = "vary least among the rows near it"
        if importances is not None:
            model = (
                "CART trees" if importances.recipe.model == "cart" else "all nearly best small trees (Rashomon sets)"
            )
            basis = f"vary little among the rows near it and matter for the target there, by {model}"
        table = Grid(
            title="Each prototype by its best columns",
            caption=(
                f"A partial prototype: the columns that {basis}, with the values of those "
                f"{context.terms.reference} rows."
            ),
            columns=["prototype", "its best columns"],
            rows=[
                [f"P{number}", Profile(profile=[typical(one.near[name]) for name in names])]
                for number, (one, names) in enumerate(zip(found, chosen, strict=True), 1)
            ],
        )
        metrics = _faithfulness(context, candidates, [one.members for one in found], chosen)
        return Result(
            metrics=metrics, evidence=[table, _faithfulness_bars(metrics)] if metrics else [table], notes=notes
        )

    def _importances(self, context: Context) -> tuple[FittedImportances | None, list[str]]:
        if not context.schema.labelled or not (self.c1 or self.c2):
            return None, []
        settings = _QUICK if self.importances == "quick" else context.steps.get(Importances.name, Importances())
        assert isinstance(settings, Importances)
        try:
            return settings.fitted(context), []
        except Exception as error:  # this engine can set the verdict, which must not hang on how a prototype is shown
            cause = "as" if isinstance(error, NotApplicableError) else "as importances failed with"
            return None, [
                f"The prototypes' best columns were chosen by their values alone, {cause} "
                f"{error if cause == 'as' else type(error).__name__}."
            ]


def _faithfulness(
    context: Context, candidates: list[str], members: list[np.ndarray], chosen: list[list[str]]
) -> dict[str, float | None]:
    """Both accuracies as means over the prototypes, for the chosen columns and for as many random ones."""
    from dsdiff_ops.engines.neighbourhoods.feature_choice import permutation_accuracies, triplet_accuracies

    space, random = FeatureSpace.of(context), np.random.default_rng(context.seed)
    owners = np.array(list(space.columns), dtype=object)[space.owners]

    found = []  # by prototype, measure and choice of columns, of which ours is the first
    for offsets, names in zip(members, chosen, strict=True):
        if len(offsets) >= 3:
            picks = [random.permutation(len(candidates))[: len(names)] for _ in range(_RANDOM_CHOICES)]
            choices = [np.isin(owners, some) for some in (names, *([candidates[at] for at in one] for one in picks))]
            found.append(
                [measure(offsets, choices, random) for measure in (triplet_accuracies, permutation_accuracies)]
            )
    return {
        f"{measure}_accuracy{suffix}": float(np.array(found)[:, place, whose].mean())
        for place, measure in enumerate(("triplet", "permutation"))
        for suffix, whose in (("", slice(1)), ("_random", slice(1, None)))
        if found
    }


def _faithfulness_bars(metrics: dict[str, float | None]) -> Bars:
    return Bars(
        title="How well those columns keep the rows' order",
        caption=(
            "Distances by a prototype's best columns, against distances by all of them: random triplet accuracy and "
            "global permutation accuracy. Columns that vary little describe a group well but tell its rows apart "
            "badly, so random ones can score higher."
        ),
        labels=["the nearer of two rows is still the nearer", "a row keeps its exact place"],
        series={
            label: [metrics[f"triplet_accuracy{suffix}"], metrics[f"permutation_accuracy{suffix}"]]
            for label, suffix in (("best columns", ""), ("random columns", "_random"))
        },
        percent=True,
    )
