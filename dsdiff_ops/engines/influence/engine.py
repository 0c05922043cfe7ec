"""The engine's settings, and the order of its work."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from dsdiff_ops.engines.base import Engine
from dsdiff_ops.engines.influence import evidence, findings
from dsdiff_ops.engines.influence.attribution import Attribution
from dsdiff_ops.model import SIDES, Condition, Result, Side
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.features import Features
from dsdiff_ops.products.importances.product import FittedImportances, Importances
from dsdiff_ops.products.importances.rashomon import TreeFarmsError
from dsdiff_ops.products.projection import Projection

_CHANCE_PERCENTILE = 95
_NO_GAP = 1e-9
_MOST_TRIES = {"cart": 12, "rashomon": 2}  # Rashomon sets are dear, and an estimate has chosen among the others
_ROWS_FOR_TRIES = 12_000  # a try costs a refit, so larger tables get fewer


class Influence(Engine):
    name = "influence"
    effort = 4
    marks_values = True
    modalities = ("table",)
    question = "Do different columns predict the target now, and which rows cause that?"
    adds = "Small models fitted to each side show whether this changes what predicts the target."
    needs = (Features, Importances)
    wants = (Projection,)

    side: Side = "current"
    rows: int | None = Field(None, ge=1)
    share: float = Field(0.01, gt=0, le=0.5)
    ranking: Literal["gap", "algorithm_1"] = "gap"
    tries: int | None = Field(None, ge=0)
    resamples: int = Field(20, ge=10)
    curve: list[Annotated[float, Field(gt=0, le=0.5)]] = []

    def explain(self, context: Context) -> Result:
        settings = context.steps[Importances.name]
        assert isinstance(settings, Importances)
        try:
            return self._explain(context, settings, settings.fitted(context), [])
        except TreeFarmsError as error:
            # Figures from two kinds of model cannot be compared, so everything is fitted again.
            note = f"TreeFARMS {error} while refitting, so CART trees stand in for Rashomon sets."
            return self._explain(context, settings, settings.but(model="cart").fitted(context), [note])

    def _explain(
        self, context: Context, settings: Importances, importances: FittedImportances, notes: list[str]
    ) -> Result:
        attribution = Attribution(context, importances, self.side, self.ranking)
        gap, by_chance = float(np.linalg.norm(attribution.gap)), importances.chance_gaps(self.resamples)
        chance = float(np.percentile(by_chance, _CHANCE_PERCENTILE))
        metrics: dict[str, float | None] = {"gap": gap, "gap_by_chance": chance}
        metrics |= {f"trees/{side}": importances.fits[side].trees.mean() for side in SIDES}
        flat = [side for side in SIDES if importances.sides[side].is_flat(importances.recipe)]
        clear = importances.clearly_changed(self.resamples)
        beyond_chance = gap > max(chance, _NO_GAP) or bool(clear)
        comparison = findings.comparison(attribution, gap, chance, beyond_chance=beyond_chance, clear=clear, flat=flat)
        notes = [evidence.method_note(importances), *notes, *importances.notes]
        notes += _unlabelled_notes(context) + context.sampling_notes(settings.sample_rows)
        leaks = findings.leaks(context, importances)

        count = self._count(len(attribution.trimmed.rows))
        order = attribution.ranked(count) if gap > _NO_GAP and self.side not in flat else np.array([], dtype=int)
        if not len(order):
            first = findings.without_rows(comparison, same=gap <= _NO_GAP)
            shapes = evidence.importance_bars(attribution, None)
            return Result(findings=[first, *leaks], metrics=metrics, evidence=[*shapes], notes=notes)

        if len(order) < count:
            notes.append(f"Only {len(order):,} rows widen the gap, so fewer than {count:,} are listed.")
        # Where the gap is no more than chance usually gives, a search would only fit the noise.
        tries = self._tries(attribution) if gap > np.median(by_chance) else 0
        top = attribution.without(order[:count])
        # A search would trade rows whose labels did change for any that happen to turn a tree.
        relabelled = attribution.or_relabelled(top, beyond_chance) if self.ranking == "gap" else None
        removal = relabelled or attribution.improved(top, order, tries)
        at_random = attribution.at_random(len(removal.chosen))
        first = findings.influential_rows(attribution, comparison, removal, at_random)
        metrics |= {
            "rows": len(removal.chosen),
            "alignment": removal.alignment,
            "alignment_random": at_random.alignment,
        }
        shapes = [
            *evidence.importance_bars(attribution, removal),
            *evidence.profile(attribution, removal, first.columns),
            *evidence.on_the_map(attribution, removal),
            evidence.alignment_curve(attribution, order, removal, at_random, self.curve),
        ]
        if self.ranking == "gap":
            stability, figures = evidence.stability(attribution, removal)
            shapes, metrics = [*shapes, stability], metrics | figures
        shapes.append(evidence.row_table(attribution, removal))
        return Result(findings=[first, *leaks], metrics=metrics, evidence=shapes, notes=notes)

    def _count(self, labelled: int) -> int:
        by_default = max(round(self.share * labelled), 50 if labelled >= 1_000 else 10)
        return min(self.rows or by_default, labelled // 2)

    def _tries(self, attribution: Attribution) -> int:
        if self.ranking == "algorithm_1":
            return 0
        affordable = min(
            _MOST_TRIES[attribution.importances.recipe.model], _ROWS_FOR_TRIES // len(attribution.trimmed.rows)
        )
        return affordable if self.tries is None else self.tries


def _unlabelled_notes(context: Context) -> list[str]:
    target = context.schema.target or ""
    notes = []
    for side, table in context.tables.items():
        count = table.missing(target)
        if context.schema.is_number(target):
            largest = np.finfo(float).max
            count += table.count([Condition(column=target, op=">", value=largest)])
            count += table.count([Condition(column=target, op="<=", value=-largest)])
        if count:
            notes.append(
                f"Rows of the {context.terms.of(side)} data that have no label in {target} were left out: {count:,}."
            )
    return notes
