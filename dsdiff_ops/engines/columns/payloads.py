"""A column that Evidently's test marks."""

from dsdiff_ops.model import Finding, Payload, Terms, rule
from dsdiff_ops.model.wording import names


class MovedColumn(Payload, kind="column"):
    is_remark = True

    method: str
    score: float | None
    threshold: float

    def sentence(self, finding: Finding, terms: Terms) -> str:
        rows = f": rows where {rule(finding.where)} {finding.moved}" if finding.where else ""
        return f"Evidently's test marks {names(finding.columns)} as moved{rows}."
