"""Which columns moved, one at a time? Evidently's drift tests, as context."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from dsdiff_ops.engines.base import Engine
from dsdiff_ops.engines.columns.payloads import MovedColumn
from dsdiff_ops.errors import NotApplicableError
from dsdiff_ops.model import Condition, Finding, Grid, Result
from dsdiff_ops.products.base import Context
from dsdiff_ops.stats.draws import rows_within
from dsdiff_ops.stats.thresholds import best_threshold

if TYPE_CHECKING:
    import pandas as pd

_FEWEST_VALUES = 20
_MOST_CELLS, _FEWEST_ROWS = 2_000_000, 2_000


class Columns(Engine):
    name = "columns"
    marks_values = True
    modalities = ("table",)
    question = "Which columns moved, taken one at a time?"
    extra = ("columns", "evidently")

    sample_rows: int = Field(20_000, ge=100)
    categories: int = Field(30, ge=2)
    max_findings: int = Field(5, ge=0)

    def explain(self, context: Context) -> Result:
        names = context.schema.compared
        limit = rows_within(_MOST_CELLS, len(names), _FEWEST_ROWS, self.sample_rows)
        reference, current = context.samples(names, limit)
        pairs = {name: self._plain(reference[name], current[name]) for name in reference}
        testable = {name: pair for name, pair in pairs.items() if min(side.count() for side in pair) >= _FEWEST_VALUES}
        if not testable:
            raise NotApplicableError(f"no column has {_FEWEST_VALUES} values on both sides")
        tests = {name: _drift_test(*pair) for name, pair in testable.items()}
        findings = [
            _finding(context, name, _widest_gap(reference[name], current[name]), test)
            for name, test in tests.items()
            if test["moved"]
        ]
        findings.sort(key=lambda finding: -abs(finding.change))
        table = Grid(
            title="Drift by column",
            caption=(
                "Evidently's default test for each column. These tests are not corrected for their number, so some "
                "fire by chance. They never set the verdict."
            ),
            columns=["column", "moved", "score", "threshold", "test"],
            rows=[
                [
                    name,
                    "yes" if test["moved"] else "no",
                    float(f"{test['score']:.4g}"),
                    test["threshold"],
                    test["method"],
                ]
                for name, test in sorted(tests.items(), key=lambda item: not item[1]["moved"])
            ],
        )
        notes = context.sampling_notes(limit)
        if sparse := [name for name in pairs if name not in testable]:
            notes.append(f"Too few values on one side to test: {', '.join(sparse[:20])}.")
        metrics = {"moved": len(findings), "moved_share": len(findings) / len(tests)}
        metrics |= {f"score/{name}": test["score"] for name, test in tests.items()}
        return Result(findings=findings[: self.max_findings], metrics=metrics, evidence=[table], notes=notes)

    def _plain(self, reference: pd.Series, current: pd.Series) -> tuple[pd.Series, pd.Series]:
        """Evidently skips nullable types in silence, and gives p = 0 for one unseen category."""
        import pandas as pd

        if reference.dtype == float:
            return reference.where(np.isfinite(reference)), current.where(np.isfinite(current))
        counts = reference.value_counts().head(self.categories)
        common = counts.index[counts >= 5].tolist()

        def coded(values: pd.Series) -> pd.Series:
            words = np.array([*map(str, range(len(common))), "-1"], dtype=object)
            return pd.Series(words[values.cat.set_categories(common).cat.codes], values.index).where(values.notna())

        before, after = coded(reference), coded(current)
        stray = not (before == "-1").any() and (after == "-1").sum() < 5
        return before, after.mask(after == "-1") if stray else after


def _drift_test(reference: pd.Series, current: pd.Series) -> dict[str, Any]:
    """What Evidently's `ValueDrift` runs. Its report would also draw each column, which takes ten times as long."""
    from evidently import ColumnType
    from evidently.legacy.calculations.stattests import get_stattest

    kind = ColumnType.Numerical if reference.dtype == float else ColumnType.Categorical
    given = reference.dropna(), current.dropna(), kind, None
    with warnings.catch_warnings(action="ignore"):  # constant columns divide by zero
        outcome = (test := get_stattest(*given))(*given)
    return {
        "moved": bool(outcome.drifted),
        "score": float(outcome.drift_score),
        "threshold": outcome.actual_threshold,
        "method": test.display_name.replace("p_value", "p-value"),
    }


def _widest_gap(reference: pd.Series, current: pd.Series) -> list[Condition]:
    """The one condition on this column whose share differs most."""
    name = str(reference.name)
    if reference.dtype == float:
        threshold = best_threshold(reference.to_numpy(), current.to_numpy())
        return [] if threshold is None else [Condition(column=name, op=">", value=threshold)]
    before, after = (values.astype(object).value_counts(normalize=True) for values in (reference, current))
    return [Condition(column=name, op="in", value=[after.sub(before, fill_value=0).abs().round(9).idxmax()])]


def _finding(context: Context, name: str, where: list[Condition], test: dict[str, Any]) -> Finding:
    return Finding(payload=MovedColumn(**test), columns=[name], **context.counted(where) if where else {})
