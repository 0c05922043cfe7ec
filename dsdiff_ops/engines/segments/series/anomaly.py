"""What all findings about a statistic of a series share: their place, their identity and their size."""

from collections.abc import Hashable
from typing import Any, ClassVar

from dsdiff_ops.model import Condition, Finding, Payload, Severity, Statistic, Terms, Value, rule
from dsdiff_ops.model.payload import Retesting
from dsdiff_ops.model.performance import Nature
from dsdiff_ops.model.wording import joined, name, names, percent, value

_MOST_NAMED = 12
_INTERNAL = ("statistics", "along", "since", "is_sudden", "is_of_a_property")


class Anomaly(Payload):
    """A statistic that left its ordinary range. `now` and `usual` are taken within its sources."""

    retested_by: ClassVar[Retesting] = "statistics"
    is_fault: ClassVar[bool] = True

    sources: list[Value] = []
    segment: str | None = None  # a watched one
    is_of_a_property: bool = False  # of texts or media
    now: float = 0.0
    usual: float = 0.0
    touched: float = 0.0  # the share of all rows
    score: float | None = None  # how many of its usual errors the statistic is from its forecast
    concentrated_in: list[Condition] | None = None
    statistics: list[Statistic] = []
    along: list[Statistic] = []  # others that it explains
    since: float | None = None
    began_on: str | None = None
    is_sudden: bool = False  # else it has crept since then

    def statement(self, finding: Finding) -> tuple[str, str]:
        """What happened, and what to check."""
        raise NotImplementedError

    def sentence(self, finding: Finding, terms: Terms) -> str:
        statement, remedy = self.statement(finding)
        others = [column for column in self.moved_along if column not in finding.columns]
        parts = [
            statement + (f", nearly all where {rule(self.concentrated_in)}" if self.concentrated_in else ""),
            self.began_on and f"It has {'been so since' if self.is_sudden else 'crept since about'} {self.began_on}",
            others and f"{names(others, most=3)} moved along",
            not self.is_of_a_property and self.needs_a_remedy(finding) and remedy,
        ]
        return ". ".join(part for part in parts if part) + "."

    def needs_its_examples(self, finding: Finding) -> bool:
        return self.is_of_a_property

    def source(self) -> list[Condition]:
        raws = [one.raw for one in self.sources]
        return [Condition(column=self.sources[0].column, op="in", value=raws)] if raws else self.concentrated_in or []

    @property
    def place(self) -> str:
        if self.segment:
            return f" in the segment {name(self.segment)}"
        if not self.sources:
            return ""
        listed = joined([*dict.fromkeys(map(value, self.sources))], "or", _MOST_NAMED)
        return f" where {name(self.sources[0].column)} is {listed}"

    def in_rows(self, finding: Finding) -> str:
        """The share within its sources, of all rows, and as it usually is."""
        of_all = f" ({percent(finding.current)} of all rows)" * bool(self.place and finding.current)
        some = "every row" if self.now == 1 else f"{percent(self.now)} of the rows"
        return f"in {some}{self.place}{of_all}, against a usual {percent(self.usual)}"

    def detail(self, finding: Finding) -> dict[str, Any]:
        return {key: part for key, part in super().detail(finding).items() if key not in _INTERNAL}

    def identity(self, finding: Finding) -> Hashable:
        return "series"

    def resembles(self, finding: Finding, other: Finding) -> bool:
        """One cause can look different from window to window, but it moves the same statistics."""
        theirs = other.payload
        assert isinstance(theirs, Anomaly)
        if self.is_fault != theirs.is_fault:
            return False
        # Of several that move together, now one leads and now another.
        if {*self.statistics} & {*theirs.unsound()} and {*theirs.statistics} & {*self.unsound()}:
            return True
        own, those = ({one.site for one in payload.statistics} for payload in (self, theirs))
        overlaps = bool(own & those) or not self.place or not theirs.place
        same_columns = bool({*finding.columns} & {*other.columns}) or finding.columns == other.columns
        return type(self) is type(theirs) and same_columns and overlaps and self._is_alike(theirs)

    def _is_alike(self, other: "Anomaly") -> bool:
        return (self.now > self.usual) == (other.now > other.usual)

    def size(self, finding: Finding) -> float:
        return self.touched

    def severity(self, finding: Finding) -> Severity:
        """A source that is mostly broken is as bad as a tenth of the table."""
        depth = abs(self.now - self.usual) if self.is_fault else 0.0
        if self.touched >= (0.1 if self.is_fault else 0.25) or (self.place and depth >= 0.5):
            return "high"
        return "medium" if self.touched >= 0.02 or (self.place and depth >= 0.1) else "low"

    def nature(self, finding: Finding) -> Nature:
        if self.kind in ("duplicates", "stale", "row_count"):
            return "delivery"
        return "fault" if self.is_fault and self.kind not in ("segment", "lost_category") else "mix"

    def unsound(self) -> list[Statistic]:
        return [*self.statistics, *self.along]

    def own_statistics(self) -> list[Statistic]:
        return self.statistics

    def began(self) -> float | None:
        return self.since
