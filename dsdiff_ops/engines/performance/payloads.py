"""A metric that got worse, and predictions that changed."""

from collections.abc import Hashable
from typing import Literal

from dsdiff_ops.model import Finding, Payload, Scope, Severity, Statistic, Terms, Value, alike, rule
from dsdiff_ops.model.performance import Cause, Nature, figure, title
from dsdiff_ops.model.wording import joined, number, percent, value

PARTS: dict[Cause, str] = {"mix": "more hard rows", "labels": "changed labels", "unfamiliar": "unfamiliar rows"}
_GRAVE = 5  # times the least fall that matters


def statistic(what: str) -> Statistic:
    return Statistic(Scope(), "model", "", what)


class AboutTheModel(Payload):
    retested_by = "statistics"

    def nature(self, finding: Finding) -> Nature:
        return "model"

    def resembles(self, finding: Finding, other: Finding) -> bool:
        """A fall can show in all rows in one window, and be traced to a segment in the next."""
        return not (finding.where and other.where) or alike(finding.where, other.where)

    def unsound(self) -> list[Statistic]:
        return self.own_statistics()


class PerformanceFall(AboutTheModel, kind="performance"):
    metric: str
    basis: Literal["measured", "estimated"]
    value: float
    usual: float | None
    interval: tuple[float, float] | None = None
    bound: Literal["ordinary", "min", "max", "drop"] = "ordinary"
    limit: float | None = None
    times_least: float = 1.0  # the fall in all rows, in units of the least that matters
    overall: dict[str, float | None] = {}  # for a segment: the figure of all rows, their usual one, and its cost to it
    also: list[str] = []  # other metrics that fell
    cause: Cause | None = None
    split: dict[Cause, float] = {}
    labelled: float = 1.0
    window: str | None = None  # where it is an earlier one
    other_windows: list[str] = []
    run: str | None = None

    def sentence(self, finding: Finding, terms: Terms) -> str:
        metric = f"{'estimated ' * (self.basis == 'estimated')}{title(self.metric)}"
        when = f"in the window of {self.window}, " if self.window else ""
        if finding.where:
            text = (
                f"{when}in rows where {rule(finding.where)} ({percent(finding.current)} of all), the model's {metric} "
            )
            text += f"went from {figure(self.usual)} to {figure(self.value)}"
            now, usual = (figure(self.overall.get(key)) for key in ("value", "usual"))
            text += f". Over all rows it is {now}, against a usual {usual}"
        else:
            text = f"{when}the model's {metric} {self._change}"
        parts = [
            text[0].upper() + text[1:],
            self.labelled < 0.95
            and self.basis == "measured"
            and f"{self.labelled:.0%} of the rows have a label so far",
            self.other_windows and f"It also fell on {joined(self.other_windows, most=4)}",
            self.also and f"Its {joined([title(one) for one in self.also])} got worse too",
            self._why(finding),
        ]
        return ". ".join(str(part) for part in parts if part) + "."

    @property
    def _change(self) -> str:
        usual = f", against a usual {figure(self.usual)}" * (self.usual is not None)
        if self.bound in ("min", "max"):
            side = "below" if self.bound == "min" else "above"
            return f"is {figure(self.value)}, {side} your limit of {number(self.limit)}{usual}"
        verb = "rose" if self.value > (self.usual or 0) else "fell"
        return f"{verb} to {figure(self.value)}{usual}" + f", by more than your limit of {number(self.limit)}" * (
            self.bound == "drop"
        )

    def _why(self, finding: Finding) -> str:
        if self.cause in ("inputs", "predictions"):
            return (
                "An input is broken" if self.cause == "inputs" else "Its predictions no longer follow from the inputs"
            )
        total = sum(max(part, 0) for part in self.split.values())
        if finding.where or not self.cause or total <= 0:
            return f"The cause is {PARTS[self.cause]}" if self.cause else ""
        shares = sorted(
            ((part / total, cause) for cause, part in self.split.items() if part > 0.1 * total), reverse=True
        )
        if len(shares) == 1:
            return f"The cause is {PARTS[shares[0][1]]}"
        return f"The causes are {joined([f'{PARTS[cause]} ({share:.0%})' for share, cause in shares])}"

    def identity(self, finding: Finding) -> Hashable:
        return self.kind, self.basis

    def size(self, finding: Finding) -> float:
        return 0.02 * max(self.times_least, 1)

    def severity(self, finding: Finding) -> Severity:
        return (
            "high"
            if self.times_least >= _GRAVE or self.bound != "ordinary" or self.cause == "predictions"
            else "medium"
        )

    def own_statistics(self) -> list[Statistic]:
        return [statistic(self.basis)]

    def earlier_run(self) -> str | None:
        return self.run


class PredictionChange(AboutTheModel, kind="prediction"):
    change: Literal["mean", "spread", "detached"]
    label: Value | None = None  # the class, where there are several
    is_share: bool = False  # of the rows that are given that class
    usual: Value | None = None
    now: Value | None = None
    deviations: float = 0.0
    agreement: dict[str, float | None] = {}  # with what the inputs imply, on each side
    follows_inputs: bool = False

    def averaged(self, finding: Finding) -> Value | None:
        is_of_a_number = self.change == "mean" and not self.is_share and len(finding.columns) == 1
        return Value.of(finding.columns[0], None) if is_of_a_number else None

    def sentence(self, finding: Finding, terms: Terms) -> str:
        if self.change == "detached":
            rows = f" in rows where {rule(finding.where)} ({percent(finding.current)} of all)" * bool(finding.where)
            before, after = self.agreement.get("reference"), self.agreement.get("current")
            how = (
                "they are stuck on one value"
                if after is None
                else f"their correlation with what the inputs imply is {after:.2f}"
            )
            how += f", against {before:.2f} before" if after is not None and before is not None else ""
            return f"The model's predictions no longer follow from its inputs{rows}: {how}."
        of = f" {value(self.label)}" if self.label else ""
        if self.change == "spread":
            what = "The standard deviation of the model's predictions"
        else:
            what = (
                f"The share of rows predicted to be{of}"
                if self.is_share
                else f"The model's mean prediction{' for' * bool(of)}{of}"
            )
        because = " The inputs account for that." * self.follows_inputs
        return f"{what} went from {number(self.usual, 3)} to {number(self.now, 3)}.{because}"

    def identity(self, finding: Finding) -> Hashable:
        return self.kind, self.change == "detached"

    def size(self, finding: Finding) -> float:
        return (finding.current or 1.0) if self.change == "detached" else min(self.deviations / 5, 1.0)

    def severity(self, finding: Finding) -> Severity:
        return "high" if self.change == "detached" or self.deviations >= 1 else "medium"

    def own_statistics(self) -> list[Statistic]:
        return [statistic("predictions")]
