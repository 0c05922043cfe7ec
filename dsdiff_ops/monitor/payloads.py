"""A row count that is unusual for its monitor."""

import math
from collections.abc import Hashable
from typing import Literal

from dsdiff_ops.model import Finding, Payload, Severity, Terms


class RowCount(Payload, kind="row_count"):
    retested_by = "silence"

    rows: int
    usual: float
    range: tuple[int, int]
    runs: int
    change: Literal["grew", "shrank"]

    def sentence(self, finding: Finding, terms: Terms) -> str:
        usual = " to ".join(f"{count:,}" for count in dict.fromkeys(self.range))
        remedy = "a load that is incomplete" if self.change == "shrank" else "a double load or a wider filter"
        return f"There are {self.rows:,} rows, where the last {self.runs} runs had {usual}. Check for {remedy}."

    def identity(self, finding: Finding) -> Hashable:
        return self.kind, self.change

    def size(self, finding: Finding) -> float:
        return abs(math.log(self.rows / self.usual))

    def severity(self, finding: Finding) -> Severity:
        return "high"
