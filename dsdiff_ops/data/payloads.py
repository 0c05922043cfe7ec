"""Schema breaks."""

from collections.abc import Hashable
from typing import Any, Literal

from pydantic import ConfigDict, Field

from dsdiff_ops.model import WITHHELD, Finding, Payload, Severity, Terms, Value
from dsdiff_ops.model.performance import Nature
from dsdiff_ops.model.wording import name, names, percent, values

_TYPES = {"number": "numbers", "boolean": "true or false", "timestamp": "dates", "nested": "lists or dicts"}


class SchemaBreak(Payload, kind="schema"):
    model_config = ConfigDict(populate_by_name=True)
    retested_by = "silence"
    about_cells = True

    change: Literal["added", "removed", "retyped", "unit"]
    before: str = Field("", alias="from")
    to: str = ""
    words: list[Value] = []  # the commonest of those among its numbers

    def of(self, column: str, decides: bool = True, **fields: Any) -> Finding:
        return Finding(payload=self, engine="checks", columns=[column], decides=decides, **fields)

    def sentence(self, finding: Finding, terms: Terms) -> str:
        column = f"Column {names(finding.columns)}"
        if self.change == "added":
            return f"{column} is new: the {terms.reference} data does not have it."
        if self.change == "removed":
            return f"{column} is missing from the {terms.current} data."
        if self.change == "unit":
            return f"{column} changed its unit, from {name(self.before)} to {name(self.to)}."
        text = f"{column} changed type, from {_TYPES.get(self.before, self.before)} to {_TYPES.get(self.to, self.to)}"
        if not self.words:
            return f"{text}. Check how it is exported."
        words = values(self.words)
        side, share = (terms.current, finding.current) if self.to == "text" else (terms.reference, finding.reference)
        return f"{text}: {percent(share)} of the {side} rows hold words{f' such as {words}' * (words != WITHHELD)}."

    def detail(self, finding: Finding) -> dict[str, Any]:
        return {{"before": "from"}.get(key, key): part for key, part in super().detail(finding).items()}

    def identity(self, finding: Finding) -> Hashable:
        return self.kind, self.change

    def resembles(self, finding: Finding, other: Finding) -> bool:
        return finding.columns == other.columns

    def nature(self, finding: Finding) -> Nature:
        return "delivery" if self.change == "added" else "fault"

    def severity(self, finding: Finding) -> Severity:
        return "high"
