"""Expectations that failed."""

from collections.abc import Hashable

from dsdiff_ops.model import Finding, Payload, Severity, Terms, Value
from dsdiff_ops.model.wording import name, names, number, percent, printable, value, values


class Expected(Payload):
    about_cells = True

    expectation: str
    arguments: dict[str, Value | list[Value]]
    observed: Value | None
    error: Value | None


class Learned(Expected, kind="expectation"):
    about_cells = False
    is_remark = True

    def sentence(self, finding: Finding, terms: Terms) -> str:
        rows = f"In {percent(finding.current)} of the {terms.current} rows, {names(finding.columns)}"
        if "min_value" in self.arguments:
            low, high = (number(self.arguments[key], 15) for key in ("min_value", "max_value"))
            return f"{rows} lies outside the {terms.reference} data's range of {low} to {high}."
        if "value_set" in self.arguments or finding.where[0].op == "in":
            return f"{rows} has a value that the {terms.reference} data lacks."
        return f"{rows} is missing, though it is complete in the {terms.reference} data."


class Suite(Expected, kind="suite"):
    retested_by = "engine"

    def sentence(self, finding: Finding, terms: Terms) -> str:
        given = ", ".join(
            f"{key} {values(one, 'and') if isinstance(one, list) else value(one)}"
            for key, one in self.arguments.items()
        )
        expected = " ".join(filter(None, [names(finding.columns), self.expectation, given and f"({given})"]))
        if self.error and self.error.raw:
            outcome = f" It could not be checked: {printable(self.error.raw).removeprefix('Error: ').rstrip('.')}."
        elif finding.current:
            outcome = f" {percent(finding.current)} of the {terms.current} rows break it."
        else:
            outcome = f" Observed: {name(self.observed)}." if self.observed and self.observed.raw else ""
        return f"Your suite expects {expected}, and that failed.{outcome}"

    def identity(self, finding: Finding) -> Hashable:
        return self.kind, self.expectation

    def severity(self, finding: Finding) -> Severity:
        return "high"
