"""A counted attribute whose share of the texts differs."""

from typing import Any

from dsdiff_ops.model import Condition, Finding, Side, Terms, Value
from dsdiff_ops.products.text.payloads import TextGroup
from dsdiff_ops.products.text.wording import clause, texts


class Attribute(TextGroup, kind="attribute"):
    is_cluster = False

    attribute: str
    property: str = ""  # its name as a column
    level: Value | None = None  # of one that is a category
    above: Value | None = None  # the cut of one that is a number
    median: dict[Side, Value] = {}

    def sentence(self, finding: Finding, terms: Terms) -> str:
        subject = texts(finding, self.modality)
        if self.above is None:
            return f"{subject} whose {self.attribute} is {self.level} {finding.moved}."
        test = Condition(column=self.attribute, op=">", value=self.above.raw)
        return f"{clause(subject, finding, [test], {self.attribute: [*self.median.values()]})}."

    def restates(self, finding: Finding, earlier: Finding) -> bool:
        return earlier.decides and earlier.columns == [self.property]

    def highlights(self) -> list[Any]:
        return [self.attribute]
