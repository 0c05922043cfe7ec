"""Are the synthetic rows new, and as varied as real ones? A gate's `collapsed` check."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from dsdiff_ops.model import EXAMPLE_ROWS, Curve, Finding, Result
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.representation import Representation
from dsdiff_ops.synthetic.check import GateCheck
from dsdiff_ops.synthetic.closeness import Closeness, Distances
from dsdiff_ops.synthetic.ledger import Ledger
from dsdiff_ops.synthetic.novelty.payloads import Crowding, Repeats
from dsdiff_ops.synthetic.points import Located, points
from dsdiff_ops.synthetic.rules import GateRules

if TYPE_CHECKING:
    from dsdiff_ops.synthetic.nearness import Nearness


class Novelty(GateCheck):
    name = "novelty"
    question = "Are the synthetic rows new and varied?"
    needs = (Closeness,)

    variety_rows: int = Field(4_000, ge=100)

    def check(self, context: Context) -> Result:
        distances, ledger = Distances.read(context.product(Closeness)), Ledger()
        synthetic, real = distances.current, distances.yardstick(context)
        variety_lost, collapsed = self._variety(context, context.rules, ledger)
        return Result(
            findings=collapsed,
            metrics={"copied": synthetic.copies().mean(), "copied_real": real.copies().mean(), **variety_lost},
            evidence=[_closeness_curve(synthetic, real)],
            **ledger.entries,
        )

    def _samples(self, context: Context) -> list[Located]:
        """Synthetic, real and perhaps holdout rows, one of each person."""
        from dsdiff_ops.synthetic.intended import judged_rows
        from dsdiff_ops.synthetic.people import people_of, sets_of

        samples = []
        for (own, side), judged in zip(sets_of(context), judged_rows(context), strict=True):
            if (people := people_of(own, side)) is not None:
                judged = np.isin(np.arange(len(people)), np.flatnonzero(judged)[np.unique(people[judged], True)[1]])
            samples.append(points(Representation.of(own), side, self.variety_rows, judged))
        real, synthetic, *held = samples
        return [synthetic, real, *(one for one in held if len(one.rows) >= min(len(real.rows), len(synthetic.rows)))]

    def _variety(self, context: Context, rules: GateRules, ledger: Ledger) -> tuple[dict[str, float], list[Finding]]:
        """Variety grows with the number of rows, so samples of one size are compared."""
        from dsdiff_ops.synthetic.limits import Measured
        from dsdiff_ops.synthetic.nearness import Variety

        samples = self._samples(context)
        if not all(len(sample.rows) for sample in samples):
            return {}, []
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
        failed = [
            one.finding(check, counts, rows=rows) for check, one in checks.items() if ledger.enter(check, one).fails
        ]
        return {"variety_lost": max(one.value for one in checks.values())}, failed[:1]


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
