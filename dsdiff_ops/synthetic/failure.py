"""A gate's failure: what is wrong, by how much against which limit, and what the generator's author can do."""

from typing import Any, ClassVar

import numpy as np

from dsdiff_ops.model import EXAMPLE_ROWS, Finding, Payload, Severity, Side, Terms
from dsdiff_ops.model.wording import names, percent

Words = tuple[str, str]  # the statement, and the remedy

UPSETTING = ("collapsed", "cardinality")  # after these, no statistic of the rows means what it should


class OverLimit(Payload):
    """Its `precedence` puts a cause before what follows from it: a collapsed set has wrong columns too."""

    title: ClassVar[str]  # of its check, in the record
    limit_name: ClassVar[str] = ""  # where that is not its kind
    measure: ClassVar[str] = "such rows"
    is_share: ClassVar[bool] = True

    value: float
    limit: float
    yardstick: float
    interval: tuple[float, float] | None = None
    given: list[str] = []  # the columns whose mix was made equal on both sides
    searched: int | None = None  # the synthetic rows in which its own were sought, where that is not all

    def words(self, finding: Finding) -> Words:
        raise NotImplementedError

    def sentence(self, finding: Finding, terms: Terms) -> str:
        figure, limit, *ends = (
            percent(min(one, 1)) if self.is_share else f"{one:.2f}"
            for one in (self.value, self.limit, *(self.interval or ()))
        )
        statement, remedy = self.words(finding)
        statement += f", at an equal mix of {names(self.given)}" * bool(self.given)
        interval = ", between {} and {}".format(*ends) if ends and ends[0] != ends[1] else ""
        return f"{statement} ({self.measure} {figure}{interval}, limit {limit}). {remedy}."

    def follows_from(self, finding: Finding, cause: Finding) -> bool:
        """Whether a fault of its table that ranks higher would bring it about."""
        return False

    def restates(self, finding: Finding, earlier: Finding) -> bool:
        """A warning hides no failure, as those rank first."""
        is_alike = earlier.table == finding.table and earlier.decides == finding.decides
        return is_alike and isinstance(earlier.payload, OverLimit) and self.follows_from(finding, earlier)

    def detail(self, finding: Finding) -> dict[str, Any]:
        return {"check": self.tag.partition("/")[2], **super().detail(finding), "remedy": f"{self.words(finding)[1]}."}

    def severity(self, finding: Finding) -> Severity:
        return "high"


def shares(finding: Finding) -> str:
    return f"{percent(finding.current)} of the synthetic rows and {percent(finding.reference)} of the real ones"


def members(flags: np.ndarray) -> dict[Side, Any]:
    """From a mask of all synthetic rows, those that `dsdiff rows` exports."""
    return {"reference": [], "current": np.flatnonzero(flags)}


def offending(rows: np.ndarray) -> dict[str, Any]:
    """The same from their positions, with the first as examples."""
    return {
        "rows": {"reference": [], "current": rows[:EXAMPLE_ROWS]},
        "members": {"reference": [], "current": np.sort(rows)},
    }
