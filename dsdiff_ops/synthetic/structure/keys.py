"""The `key` findings: keys that repeat, and rows without a parent."""

import numpy as np
import pandas as pd

from dsdiff_ops.model import SIDES, Finding, Side
from dsdiff_ops.products.base import Context
from dsdiff_ops.synthetic.failure import OverLimit, offending
from dsdiff_ops.synthetic.ledger import Ledger
from dsdiff_ops.synthetic.limits import Measured, excess_share
from dsdiff_ops.synthetic.people import design_effect, parent_rows, people_of, spelled
from dsdiff_ops.synthetic.structure.payloads import Orphans, RepeatedKeys


def key_findings(context: Context, ledger: Ledger) -> list[Finding]:
    if (keys := context.keys) is None:
        return []

    def judged(kind: type[OverLimit], columns: list[str], flags: list[np.ndarray], **own: str) -> list[Finding]:
        """Where the real data has no such row, chance excuses none."""
        (real, synthetic), rules = flags, context.rules
        effect = design_effect(*zip(flags, (people_of(context, side) for side in SIDES), strict=True))
        measured = Measured(float(synthetic.mean()), rules.tolerances.key, 0.0)
        if real.any():
            measured = excess_share(synthetic, real, rules.tolerances.key, rules.level, effect=effect)
        found = {"columns": columns, "reference": real.mean(), "current": synthetic.mean()}
        fails = ledger.enter(kind, measured, *columns).fails
        return [measured.finding(kind, own, **found, **offending(np.flatnonzero(synthetic)))] * fails

    def repeated(side: Side) -> np.ndarray:
        cells = pd.DataFrame({name: spelled(context, side, name) for name in keys.key})
        return (cells.duplicated(keep=False) | cells.isna().any(axis=1)).to_numpy()

    findings = judged(RepeatedKeys, keys.key, [*map(repeated, SIDES)]) if keys.key else []
    for column, parent in keys.references.items():
        findings += judged(Orphans, [column], [parent_rows(context, side, column) < 0 for side in SIDES], parent=parent)
    return findings
