"""A gate's failure: what is wrong, by how much against which limit, and what the generator's author can do."""

from typing import Any, ClassVar

from dsdiff_ops.model import Finding, Payload, Severity, Terms
from dsdiff_ops.model.wording import percent

Words = tuple[str, str]  # the statement, and the remedy


class OverLimit(Payload):
    """Its `precedence` puts a cause before what follows from it: a collapsed set has wrong columns too."""

    measure: ClassVar[str] = "such rows"
    is_share: ClassVar[bool] = True

    value: float
    limit: float
    yardstick: float

    def words(self, finding: Finding) -> Words:
        raise NotImplementedError

    def sentence(self, finding: Finding, terms: Terms) -> str:
        figure, limit = (percent(min(one, 1)) if self.is_share else f"{one:.2f}" for one in (self.value, self.limit))
        return "{0} ({2} {3}, limit {4}). {1}.".format(*self.words(finding), self.measure, figure, limit)

    def detail(self, finding: Finding) -> dict[str, Any]:
        return {"check": self.tag.partition("/")[2], **super().detail(finding), "remedy": f"{self.words(finding)[1]}."}

    def severity(self, finding: Finding) -> Severity:
        return "high"


def shares(finding: Finding) -> str:
    return f"{percent(finding.current)} of the synthetic rows and {percent(finding.reference)} of the real ones"
