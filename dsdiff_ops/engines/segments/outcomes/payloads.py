"""The same kind of row has another target."""

from collections.abc import Hashable

from dsdiff_ops.engines.segments.change import Change
from dsdiff_ops.model import SIDES, Finding, Side, Terms, Value, alike, rule
from dsdiff_ops.model.performance import Nature
from dsdiff_ops.model.wording import moved, name, number, percent, value


class OutcomeChange(Change, kind="outcome"):
    retested_by = "engine"

    target: str
    label: Value | None = None
    rate: dict[Side, float] = {}  # of that label
    mean: dict[Side, Value] = {}  # of a target that is an amount
    deviation: dict[Side, Value] = {}

    def statement(self, finding: Finding, terms: Terms) -> tuple[str, str]:
        target, (before, after) = name(self.target), self._figures
        if self.rate:
            change, (low, high) = (
                f"the share with {target} = {value(self.label)} {moved(before, after)}",
                sorted((before, after)),
            )
            otherwise = f"{target} now goes to other rows than before" * (high * (1 - low) < 1.25 * low * (1 - high))
        else:
            change = "the mean of {} went from {} to {}".format(target, *(number(self.mean[side], 3) for side in SIDES))
            is_same = abs(after - before) < max(spread.amount for spread in self.deviation.values()) / 10
            otherwise = f"{target} follows the other columns differently" * is_same
        change = f"{otherwise}, and {change}" if otherwise else change
        place = (
            f"In rows where {rule(finding.where)} ({percent(finding.current)} of all)"
            if finding.where
            else "Across all rows"
        )
        return f"{place}, {change}", "Check how they are labelled, and the model's accuracy there"

    @property
    def _figures(self) -> list[float]:
        return [self.rate[side] if self.rate else self.mean[side].amount for side in SIDES]

    def nature(self, finding: Finding) -> Nature:
        return "labels"

    def averaged(self, finding: Finding) -> Value:
        return self.label or Value.of(self.target, None)

    def identity(self, finding: Finding) -> Hashable:
        return self.kind, self.label and self.label.raw, self._figures[1] > self._figures[0]

    def resembles(self, finding: Finding, other: Finding) -> bool:
        return alike(finding.where, other.where)

    def size(self, finding: Finding) -> float:
        return (finding.current or 0) * (abs(self._figures[1] - self._figures[0]) if self.rate else 0.5)
