"""Which real rows show the change? Cases from a forest that tells the reference from the current rows."""

from pydantic import Field

from dsdiff_ops.engines.base import Engine
from dsdiff_ops.errors import NotApplicableError
from dsdiff_ops.model import Result
from dsdiff_ops.products.base import Context

_FEWEST_ROWS = 20


class Cases(Engine):
    name = "cases"
    effort = 6
    marks_values = True
    modalities = ("table",)
    question = "Which real rows show the change?"
    adds = "A typical real row, beside an ordinary one, shows what would have to differ for it to pass."

    prototypes: int = Field(4, ge=1)
    critics: int = Field(3, ge=0)
    class_prototypes: int = Field(2, ge=1)
    sample_rows: int = Field(8_000, ge=100)
    trees: int = Field(120, ge=80)
    alpha: float = Field(0.01, gt=0, lt=1)
    min_change: float = Field(0.005, ge=0, le=1)
    min_ratio: float = Field(1.5, ge=1)

    def explain(self, context: Context) -> Result:
        from dsdiff_ops.engines.cases.classes import explain_classes
        from dsdiff_ops.engines.cases.forest.excess import Bar
        from dsdiff_ops.engines.cases.sides import Sides

        if not context.schema.compared:
            raise NotApplicableError("no column can be compared")
        if min(table.rows for table in context.tables.values()) < _FEWEST_ROWS:
            raise NotApplicableError(f"a forest needs {_FEWEST_ROWS} rows of each side")
        sides = Sides(context, self.sample_rows, self.trees)
        drift = sides.explain(Bar(self.alpha, self.min_ratio, self.min_change), self.prototypes, self.critics)
        # Two more forests, for a few rows of each class. They need no power to tell sides apart.
        classes = explain_classes(
            context, self.sample_rows // 4, self.trees // 2, self.class_prototypes, bool(drift.findings)
        )
        return Result(
            findings=drift.findings,
            metrics=drift.metrics | classes.metrics,
            evidence=drift.evidence + classes.evidence,
            notes=drift.notes + classes.notes,
        )
