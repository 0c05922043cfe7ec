"""The failures of rows that are too much alike."""

from dsdiff_ops.model import Finding, Side
from dsdiff_ops.synthetic.failure import OverLimit, Words

_MORE_NOISE = "Check for mode collapse or a fixed seed, and sample with more noise"


class Repeats(OverLimit, kind="collapsed", variant="repeats"):
    precedence, measure, title = 1, "variety lost", "distinct rows"
    rows: int
    distinct: dict[Side, int]

    def words(self, finding: Finding) -> Words:
        sign = "of {:,} rows, {current:,} differ, against {reference:,} in the real data".format(
            self.rows, **self.distinct
        )
        return f"There is too little variety: {sign}", _MORE_NOISE


class Crowding(Repeats, kind="collapsed", variant="crowding"):
    measure, title = "spacing lost", "spacing of the rows"

    def words(self, finding: Finding) -> Words:
        return "There is too little variety: the rows lie much closer to one another than real rows do", _MORE_NOISE
