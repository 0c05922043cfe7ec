"""More rows repeat an earlier row."""

from dsdiff_ops.engines.segments.change import Change
from dsdiff_ops.model import Finding, Terms
from dsdiff_ops.model.performance import Nature
from dsdiff_ops.model.wording import percent


class Duplicates(Change, kind="duplicates"):
    same_ids: bool = True

    def nature(self, finding: Finding) -> Nature:
        return "delivery"

    def statement(self, finding: Finding, terms: Terms) -> tuple[str, str]:
        return (
            f"{percent(finding.current)} of the {terms.current} rows are duplicates of an earlier row"
            f"{' under another id' * (not self.same_ids)}, against {percent(finding.reference)} in the "
            f"{terms.reference} data",
            "Check for a double load or a join that multiplies rows",
        )
