"""What went wrong in a window, each with the remedy that fits."""

import math
from typing import Literal

from dsdiff_ops.engines.segments.series.anomaly import Anomaly
from dsdiff_ops.model import SIDES, Finding, Payload, Scope, Severity, Statistic, Terms, Value, rule
from dsdiff_ops.model.performance import Nature
from dsdiff_ops.model.wording import name, names, number, percent, value, values


class Gaps(Anomaly, kind="missing", variant="series"):
    about_cells = True

    filled_with: Value | None = None
    key: str | None = None  # the column that its columns are looked up by

    def statement(self, finding: Finding) -> tuple[str, str]:
        column, others = name(finding.columns[0]), finding.columns[1:]
        if self.now < self.usual:
            text = (
                f"Missing values in {column}{self.place} fell from a usual {percent(self.usual)} to {percent(self.now)}"
            )
            text += f" ({percent(finding.current)} of all rows)" * bool(self.place and finding.current)
            if self.filled_with:
                return (
                    f"{text}, and {value(self.filled_with)} took their place",
                    "Check for a default that fills the gaps",
                )
            return text, "Check whether gaps are now filled or dropped"
        text = f"{column} is {'empty' if self.now == 1 else 'missing'} {self.in_rows(finding)}"
        text += f". Missing values also rose in {names(others, most=25)}" * bool(others)
        if self.key:
            return text, f"Check for a join that lost its key, as {name(self.key)} no longer finds a match"
        return text, f"Check the feed or join that fills {'them' if others else 'it'}"


class StuckValue(Anomaly, kind="shift", variant="stuck"):
    value: Value
    is_cap: bool = False

    def statement(self, finding: Finding) -> tuple[str, str]:
        verb = "is stuck on" if self.now >= 0.9 else "is exactly"
        text = f"{names(finding.columns)} {verb} {value(self.value)} {self.in_rows(finding)}"
        if self.is_cap:
            return text, "No value lies beyond it: check for a cap"
        what = "zeros that stand for a default" if self.value.raw == 0 and self.value.raw is not False else "a default"
        return text, f"Check for a stuck source, {what} or a placeholder"


class UnitChange(Anomaly, kind="scale", variant="series"):
    factor: float
    is_known: bool = True  # the factor is that of a common unit

    def statement(self, finding: Finding) -> tuple[str, str]:
        about = "" if self.is_known else "about "
        how = (
            f"multiplied by {about}{number(self.factor)}"
            if self.factor > 1
            else f"divided by {about}{number(1 / self.factor)}"
        )
        text = f"{names(finding.columns)} look{'s' * (len(finding.columns) == 1)} {how}{self.place}"
        text += f" in about {self.now:.0%} of the rows" * (self.now < 0.9)
        return f"{text}: rows where {rule(finding.where)} {finding.moved}", "Check its unit at the source"


class SignChange(Anomaly, kind="scale", variant="sign"):
    factor: float = -1.0

    def statement(self, finding: Finding) -> tuple[str, str]:
        sign = "negative" if finding.where[-1].op == "<=" else "positive"
        return (
            f"{names(finding.columns)} has changed its sign: it is {sign} {self.in_rows(finding)}",
            "Check how it is booked at the source",
        )


class Swap(Anomaly, kind="swap"):
    def statement(self, finding: Finding) -> tuple[str, str]:
        text = f"{names(finding.columns)} look swapped{self.place}: each has the values that the other usually has"
        return text, "Check the order of the columns in the export"


class SwappedValues(Anomaly, kind="swap", variant="values"):
    pair: list[Value]  # the one that fell comes first

    def statement(self, finding: Finding) -> tuple[str, str]:
        text = f"{values(self.pair, 'and')} in {names(finding.columns)} look swapped: each has about the other's share"
        share = f"{value(self.pair[0])} is in {percent(finding.current)} of the rows"
        return f"{text}. {share}, against a usual {percent(self.usual)}", "Check how rows are labelled or routed"


class Disorder(Anomaly, kind="relation", variant="order"):
    is_relation = True

    def statement(self, finding: Finding) -> tuple[str, str]:
        first, second = map(name, finding.columns)
        text = f"{first} is above {second} in {percent(self.now)} of the rows{self.place} that have both"
        remedy = "Check whether the two are swapped in those rows, or one is wrong"
        return f"{text}, against a usual {percent(self.usual)}", remedy


class Rounded(Anomaly, kind="shift", variant="rounded"):
    def statement(self, finding: Finding) -> tuple[str, str]:
        text = (
            f"{names(finding.columns)} has lost its decimals{self.place}: {percent(self.now)} of its values are whole"
        )
        return f"{text}, against a usual {percent(self.usual)}", "Check for a cast to whole numbers"


class OutOfRange(Anomaly, kind="shift", variant="range"):
    def statement(self, finding: Finding) -> tuple[str, str]:
        text = f"{names(finding.columns)} is far out of its range, {finding.where[-1].claim}, {self.in_rows(finding)}"
        return text, "Check for placeholders, or another unit in those rows"


class InfiniteValues(Anomaly, kind="infinite", variant="series"):
    def statement(self, finding: Finding) -> tuple[str, str]:
        return f"{names(finding.columns)} is infinite {self.in_rows(finding)}", "Check for a division by zero"


class BrokenRelation(Anomaly, kind="relation", variant="series"):
    is_relation = True

    def statement(self, finding: Finding) -> tuple[str, str]:
        text = f"{name(finding.columns[0])} no longer goes with {names(finding.columns[1:])} as it did{self.place}"
        strength = f"their association is {self.now:.2f}, against a usual {self.usual:.2f}"
        return f"{text}: {strength}", "Check for a join on the wrong key, or misaligned rows"

    def severity(self, finding: Finding) -> Severity:
        return "high" if self.touched >= 0.1 else "medium"


class NewValues(Anomaly, kind="new_category", variant="series"):
    new: list[Value]
    lost: list[Value] = []

    def statement(self, finding: Finding) -> tuple[str, str]:
        column, share = names(finding.columns), percent(finding.current)
        if self.lost:
            verb = "looks" if len(self.lost) == 1 else "look"
            text = f"{values(self.lost, 'and')} in {column} {verb} renamed to {values(self.new, 'and')}"
            return (
                f"{text}{self.place}, in {share} of all rows",
                "Check the mapping, and what downstream expects the old name",
            )
        what = (
            f"a new value, {values(self.new)},"
            if len(self.new) == 1
            else f"new values, such as {values(self.new[:3], 'and')},"
        )
        return (
            f"{column} has {what}{self.place and self.place + ','} in {share} of all rows",
            "Check that it is expected downstream",
        )

    def nature(self, finding: Finding) -> Nature:
        return "fault" if self.lost else "mix"


class Stopped(Anomaly, kind="lost_category", variant="series"):
    lost: list[Value]
    gained_by: Value | None = None

    def statement(self, finding: Finding) -> tuple[str, str]:
        usual = f"they are usually {percent(self.usual)} of all"
        if self.gained_by:
            text = f"{values(self.lost, 'and')} in {names(finding.columns)} looks relabelled as {value(self.gained_by)}"
            return f"{text}, which gained its rows: there are none left, and {usual}", "Check the mapping"
        if self.place:
            return f"A feed stopped: there are no rows{self.place}, and {usual}", "Check that it still delivers"
        text = f"{names(finding.columns)} has lost {values(self.lost, 'and')}: there are no such rows, and {usual}"
        return text, "Check for a filter or a feed that drops them"

    def nature(self, finding: Finding) -> Nature:
        return "fault" if self.gained_by else "mix"

    def severity(self, finding: Finding) -> Severity:
        return "high" if self.place or self.touched >= 0.1 else "medium"


class SourceVolume(Anomaly, kind="segment", variant="series"):
    gained_by: Value | None = None

    def statement(self, finding: Finding) -> tuple[str, str]:
        text = f"Rows{self.place} are {percent(finding.current)} of all, against a usual {percent(self.usual)}"
        if self.gained_by:
            return f"{text}, and {value(self.gained_by)} gained what they lost", "Check how rows are labelled or routed"
        return (
            text,
            "Check what brings in more of them" if self.now > self.usual else "Check for a delivery that is partial",
        )


class Repeats(Anomaly, kind="duplicates", variant="series"):
    same: Literal["cells", "id", "rest", "facts"]

    def statement(self, finding: Finding) -> tuple[str, str]:
        how = {"cells": "", "rest": " under another id"}.get(self.same, ", but for some columns")
        text = f"{percent(self.now)} of the rows{self.place} are duplicates of another row{how}"
        remedy = "a double load, or a join that fans out" if self.same in ("cells", "rest") else "a join that fans out"
        return f"{text}, against a usual {percent(self.usual)}", f"Check for {remedy}"


class Stale(Anomaly, kind="stale"):
    same_as: str | None = None  # the window that had these rows
    dated: tuple[str, str] | None = None  # of rows that lie outside the run's interval

    def statement(self, finding: Finding) -> tuple[str, str]:
        remedy = "Check that the load ran, and that the source points at the right period"
        if self.dated:
            span = " to ".join(self.dated)
            return f"The delivery is stale or misdated: its rows run from {span}, outside the run's interval", remedy
        share = "all" if self.now > 0.995 else f"about {self.now:.0%}"
        when = f", in the window of {self.same_as}" if self.same_as else ""
        return f"The delivery is stale: {share} of the rows{self.place} were delivered before{when}", remedy


class Misdated(Anomaly, kind="stale", variant="rows"):
    dated: tuple[str, str]

    def statement(self, finding: Finding) -> tuple[str, str]:
        span = " to ".join(dict.fromkeys(self.dated))
        text = f"{names(finding.columns)} is far outside the window, at {span}, {self.in_rows(finding)}"
        return text, "Check for a clock that was reset, or old rows that were sent again"


class RowCount(Anomaly, kind="row_count"):
    statistics: list[Statistic] = [Statistic(Scope(), "rows")]
    rows: int
    range: tuple[int, int]  # the ordinary one
    runs: int  # the windows behind it
    change: Literal["grew", "shrank"]
    silent: tuple[str, str] | None = None  # a stretch without rows

    def statement(self, finding: Finding) -> tuple[str, str]:
        text = f"There {'is 1 row' if self.rows == 1 else f'are {self.rows:,} rows'}, against a usual {self.usual:,.0f}"
        if self.silent:
            return (
                f"The delivery is partial: it has no rows from {' to '.join(self.silent)}. {text}",
                "Check for a load that broke off or ran early",
            )
        if self.change == "shrank":
            return text, "Check for a load that is partial"
        return text, "Check for a double load or a wider filter"

    def _is_alike(self, other: Anomaly) -> bool:
        return self.change == getattr(other, "change", None)

    def size(self, finding: Finding) -> float:
        return abs(math.log(self.rows / self.usual))

    def severity(self, finding: Finding) -> Severity:
        return "high"


class LevelShift(Anomaly, kind="shift", variant="series"):
    is_fault = False
    is_of_the_mix = True
    precedence = 1

    median: dict[str, Value] = {}
    others_median: dict[str, Value] = {}  # of the rows outside its sources
    is_wider: bool | None = None  # where it is the spread that changed

    def statement(self, finding: Finding) -> tuple[str, str]:
        column = names(finding.columns)
        rows = f"rows where {rule(finding.where)} {finding.moved}"
        if not self.median:
            return (
                f"The mix of {column} changed{self.place}: {rows}",
                f"Check how {column} is assigned, and which rows arrive",
            )
        how = {None: "shifted", True: "varies more than usual", False: "varies less than usual"}[self.is_wider]
        before, after = (number(self.median[side]) for side in SIDES)
        text = f"{column} {how}{self.place}: {rows}"
        text += f", and its median went from {before} to {after}" * (before != after)
        if self.others_median:
            before, after = (number(self.others_median[side]) for side in SIDES)
            text += f". In the other rows, the median went from {before} to {after}"
        return text, f"Check how {column} is measured, and which rows arrive"


class OverLimit(Anomaly, kind="limit"):
    retested_by = "silence"
    about_cells = True

    bound: Literal["min", "max", "values", "missing"]
    limit: Value | None = None

    def statement(self, finding: Finding) -> tuple[str, str]:
        if self.bound == "values":
            what = f"is {values(finding.where[0].value or [])}, which your limit does not list,"
        elif self.bound == "missing":
            what = "is missing"
        else:
            what = f"is {'below' if self.bound == 'min' else 'above'} your limit of {number(self.limit)}"
        allowed = f", where your limit allows {percent(self.usual)}" * bool(self.usual or self.bound == "missing")
        return (
            f"{names(finding.columns)} {what} in {percent(finding.current)} of the rows{allowed}",
            "Check those rows, or change `limits`",
        )

    def _is_alike(self, other: Anomaly) -> bool:
        return self.bound == getattr(other, "bound", None)

    def severity(self, finding: Finding) -> Severity:
        return "high" if self.touched >= 0.1 else "medium"


class LoneValue(Payload, kind="outlier"):
    """It only describes."""

    is_mentioned = True

    value: Value
    nearest: Value  # the furthest that the past went that way

    def sentence(self, finding: Finding, terms: Terms) -> str:
        rows = len(finding.rows["current"])
        text = f"{names(finding.columns)} is {value(self.value)} in {'one row' if rows == 1 else f'{rows} rows'}"
        return f"{text}, where earlier windows went no further than {number(self.nearest, 6)}."


class OrdinaryMove(Payload, kind="ordinary"):
    """It only describes."""

    is_remark = True

    now: Value
    usual: Value
    category: Value | None = None
    is_judged: bool = True  # the past was long enough to call it ordinary

    def sentence(self, finding: Finding, terms: Terms) -> str:
        if self.category:
            now, usual = (percent(one.raw) if isinstance(one.raw, float) else one.raw for one in (self.now, self.usual))
            text = f"{names(finding.columns)} is {value(self.category)} in {now} of the rows, against a usual {usual}"
        else:
            now, usual = number(self.now, 3), number(self.usual, 3)
            text = f"The mean of {names(finding.columns)} is about {now}, against a usual {usual}"
        return f"{text}. " + (
            "That is within its ordinary range." if self.is_judged else "The past is too short to judge that."
        )
