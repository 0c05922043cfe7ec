"""The failures of rows that are copied, or too much alike."""

from typing import ClassVar

from dsdiff_ops.model import Finding, Side
from dsdiff_ops.model.wording import names, percent
from dsdiff_ops.synthetic.failure import OverLimit, Words

_MORE_NOISE = "Check for mode collapse or a fixed seed, and sample with more noise"


class Copies(OverLimit, kind="memorised", variant="copies"):
    precedence, measure = 2, "copied"
    texts: ClassVar[Words] = (
        "{share} of the synthetic rows are copies of real rows",
        "Regularise the generator or train it for less long, and reject rows that lie this close to a real one",
    )

    def words(self, finding: Finding) -> Words:
        statement, remedy = (
            text.format(share=percent(finding.current), column=names(finding.columns)) for text in self.texts
        )
        return f"{statement}, where other real rows give {percent(finding.reference)} by chance", remedy


class NearCopies(Copies, kind="memorised", variant="near_copies"):
    texts = "{share} of the synthetic rows are copies or near copies of real rows", Copies.texts[1]


class CopiedTexts(Copies, kind="memorised", variant="copied_texts"):
    texts = (
        "In {share} of the synthetic rows, {column} is a real row's text word for word",
        "Generate {column} anew, in place of drawing it from the real rows",
    )


class Repeats(OverLimit, kind="collapsed", variant="repeats"):
    precedence, measure = 1, "variety lost"
    rows: int
    distinct: dict[Side, int]

    def words(self, finding: Finding) -> Words:
        sign = "of {:,} rows, {current:,} differ, against {reference:,} in the real data".format(
            self.rows, **self.distinct
        )
        return f"There is too little variety: {sign}", _MORE_NOISE


class Crowding(Repeats, kind="collapsed", variant="crowding"):
    measure = "spacing lost"

    def words(self, finding: Finding) -> Words:
        return "There is too little variety: the rows lie much closer to one another than real rows do", _MORE_NOISE
