"""Are the synthetic rows new, and as varied as real ones? A gate's `memorised` and `collapsed` checks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from dsdiff_ops.model import EXAMPLE_ROWS, Curve, Finding, Result
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.representation import Representation
from dsdiff_ops.synthetic.check import GateCheck
from dsdiff_ops.synthetic.closeness import FEWEST_YARDSTICK_ROWS, Closeness, Distances
from dsdiff_ops.synthetic.novelty.payloads import CopiedTexts, Copies, Crowding, NearCopies, Repeats
from dsdiff_ops.synthetic.points import points
from dsdiff_ops.synthetic.rules import GateRules

if TYPE_CHECKING:
    import pandas as pd

    from dsdiff_ops.synthetic.nearness import Nearness

_NO_HOLDOUT = (
    "No holdout was given, so splits of the real data were the yardstick and the memorisation check is weaker."
)


class Novelty(GateCheck):
    name = "novelty"
    question = "Are the synthetic rows new and varied?"
    needs = (Closeness,)

    variety_rows: int = Field(4_000, ge=100)

    def check(self, context: Context) -> Result:
        from dsdiff_ops.synthetic.nearness import memorisation

        rules = context.rules
        distances = Distances.read(context.product(Closeness))
        synthetic, real = distances.current, distances.yardstick(context)
        measured, copied = memorisation(synthetic, real, rules.tolerances.memorised, rules.level)
        closest = np.flatnonzero(copied)[np.argsort(synthetic.first[copied], kind="stable")][:EXAMPLE_ROWS]
        memorised = measured.finding(
            Copies if synthetic.copies(0)[copied].sum() > 0.9 * copied.sum() else NearCopies,
            reference=measured.yardstick,
            current=measured.value,
            rows={"reference": synthetic.nearest[closest], "current": distances.rows[closest]},
        )
        variety_lost, collapsed = self._variety(context, rules)
        unsearched = "Only a sample of the real rows was searched, so copies of the others are not counted."
        return Result(
            findings=collapsed + ([memorised] if measured.fails else [*_copied_texts(context)]),
            metrics={"copied": synthetic.copies().mean(), "copied_real": real.copies().mean(), **variety_lost},
            evidence=[_closeness_curve(synthetic, real)],
            notes=[unsearched] * (not distances.complete),
            caveat=_NO_HOLDOUT if context.holdout is None else None,
        )

    def _variety(self, context: Context, rules: GateRules) -> tuple[dict[str, float], list[Finding]]:
        """Variety grows with the number of rows, so samples of one size are compared."""
        from dsdiff_ops.synthetic.limits import Measured
        from dsdiff_ops.synthetic.nearness import Variety

        samples = [points(Representation.of(context), side, self.variety_rows) for side in ("current", "reference")]
        if context.holdout is not None:
            held = points(Representation.of(context.holdout), "current", self.variety_rows)
            samples += [held] * (len(held.rows) >= min(len(sample.rows) for sample in samples))
        size, random = min(len(sample.rows) for sample in samples), np.random.default_rng(context.seed)
        chosen = [random.permutation(len(sample.rows))[:size] for sample in samples]
        synthetic, *real = (Variety.of(sample.values[rows]) for sample, rows in zip(samples, chosen, strict=True))
        fewest, tolerance = min(real, key=lambda one: one.distinct), rules.tolerances.collapsed
        chance = 3.5 * np.sqrt(fewest.singles + synthetic.singles + 1) / fewest.distinct
        spacing = min(one.spacing for one in real)
        checks = {
            Repeats: Measured(1 - synthetic.distinct / fewest.distinct, max(tolerance, chance), 0.0),
            Crowding: Measured(
                1 - synthetic.spacing / spacing if spacing and fewest.singles > size / 2 else 0.0,
                max(1 - (1 - tolerance) ** 2, 6 / np.sqrt(size)),
                0.0,
            ),
        }
        counts = {"rows": size, "distinct": {"reference": fewest.distinct, "current": synthetic.distinct}}
        rows = {"reference": [], "current": samples[0].rows[chosen[0]][synthetic.crowded[:EXAMPLE_ROWS]]}
        failed = [one.finding(check, counts, rows=rows) for check, one in checks.items() if one.fails]
        return {"variety_lost": max(one.value for one in checks.values())}, failed[:1]


def _copied_texts(context: Context) -> Iterator[Finding]:
    """In a table, a row can be new in its other columns and still hold a real row's free text."""
    from dsdiff_ops.synthetic.nearness import memorisation

    rules, columns = context.rules, context.schema.contents if context.schema.modality == "table" else []
    for name in columns:
        real, synthetic = (table.column(name).dropna() for table in context.tables.values())
        if real.empty or synthetic.empty:
            continue
        held = context.holdout.tables["current"].column(name).dropna() if context.holdout else real[:0]
        found, usual = _sameness(real, synthetic), _sameness(real, held)
        usual = usual.joined(_sameness(real, real, itself=1), max(len(held), FEWEST_YARDSTICK_ROWS))
        measured, copied = memorisation(found, usual, rules.tolerances.memorised, rules.level / len(columns))
        if measured.fails:
            rows = {"reference": found.nearest[copied], "current": synthetic.index.to_numpy()[copied]}
            yield measured.finding(
                CopiedTexts,
                columns=[name],
                reference=measured.yardstick,
                current=measured.value,
                rows={side: positions[:EXAMPLE_ROWS] for side, positions in rows.items()},
            )


def _sameness(real: pd.Series, texts: pd.Series, itself: int = 0) -> Nearness:
    """A text is at distance 0 from an equal real one, and at 1 from all others."""
    from dsdiff_ops.synthetic.nearness import Nearness

    originals = real.index.to_series().groupby(real.to_numpy()).agg(["first", "size"]).reindex(texts.to_numpy())
    nearest, repeats = originals.fillna(0).to_numpy(int).T
    return Nearness(nearest, repeats - itself, (repeats <= itself).astype(float), np.ones(len(texts)))


def _closeness_curve(synthetic: Nearness, real: Nearness) -> Curve:
    steps = np.linspace(0, np.quantile(real.first, 0.9) + 1e-3, 40)
    return Curve(
        title="How close rows come to a real row",
        caption="The lines should agree. A synthetic line that starts higher means copies; a lower one, unreal rows.",
        x=steps,
        series={
            label: [np.mean(rows.first <= step + 1e-4) for step in steps]
            for label, rows in (("other real rows", real), ("synthetic", synthetic))
        },
        x_axis="distance to the nearest real row",
        y_axis="share of rows within it",
        percent=True,
    )
