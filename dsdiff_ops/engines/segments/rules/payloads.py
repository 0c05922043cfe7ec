"""Rules whose share of the rows changed, by their cause."""

from collections.abc import Hashable

from dsdiff_ops.data.payloads import SchemaBreak
from dsdiff_ops.engines.segments.change import Change
from dsdiff_ops.model import MEDIA, SIDES, Finding, Severity, Side, Terms, Value, alike, rule
from dsdiff_ops.model.performance import Nature
from dsdiff_ops.model.wording import NOUNS, joined, name, names, number, percent, value, values

_MOST_NAMED = 25
_STUCK_RATIO = 2  # a value that was common before, such as zero, rises by less when only the mix changes


def _rows(finding: Finding) -> str:
    return f"rows where {rule(finding.where)} {finding.moved}"


class ValueChange(Change):
    """These can be accounts of one change: a new value may come and go among the top ones, a factor may be missed."""

    new: list[Value] = []  # categories
    lost: list[Value] = []

    def identity(self, finding: Finding) -> Hashable:
        return "values"

    def resembles(self, finding: Finding, other: Finding) -> bool:
        own, theirs = _lead(finding), _lead(other)
        if own and theirs and own != theirs:  # one broad cause, now led by another of its columns
            return own in other.payload.moved_along and theirs in self.moved_along
        if own and own == theirs and _lean(finding) and _lean(other):
            return _lean(finding) == _lean(other)
        if own and own == theirs and finding.change * other.change < 0:  # "more of these" and "fewer of the others"
            return finding.kind == other.kind == "shift" and not alike(finding.where, other.where)
        return super().resembles(finding, other)

    def restates(self, finding: Finding, earlier: Finding) -> bool:
        is_break = isinstance(earlier.payload, SchemaBreak) and earlier.decides and bool(earlier.where)
        return is_break and finding.where[0].op == "in" and alike(finding.where, earlier.where)

    def nature(self, finding: Finding) -> Nature:
        return "fault" if self.new and self.lost else "mix"

    def _mix(self, finding: Finding) -> tuple[str, str]:
        column = names(finding.columns)
        return (
            f"The mix of {column} changed: {_rows(finding)}",
            f"Check how {column} is assigned, and which rows arrive",
        )


def _lead(finding: Finding) -> str | None:
    return finding.where[0].column if len({test.column for test in finding.where}) == 1 else None


def _lean(finding: Finding) -> int:
    """For a threshold: 1 if the values went up, and -1 if down."""
    sign = {">": 1, "<=": -1}.get(finding.where[0].op, 0) if len(finding.where) == 1 else 0
    return sign if finding.change > 0 else -sign


class Segment(ValueChange, kind="segment"):
    is_of_the_mix = True

    copies: float | None = None  # the share of its rows that repeat another

    def statement(self, finding: Finding, terms: Terms) -> tuple[str, str]:
        rows = f"Rows where {rule(finding.where)}"
        if not finding.reference:
            return f"{rows} are new: they {finding.moved}", "Check where they come from"
        if not finding.current:
            return f"{rows} have vanished: they {finding.moved}", "Check for a filter or a feed that drops them"
        if self.copies:
            return (
                f"{rows} {finding.moved}, and {percent(self.copies)} of them repeat another row",
                "Check for a double load",
            )
        return (
            f"{rows} {finding.moved}",
            f"Check what {'brings in more of them' if finding.change > 0 else 'holds them back'}",
        )


class Shift(ValueChange, kind="shift"):
    is_of_the_mix = True

    value: Value | None = None  # on which it is stuck
    factor: float = 1.0
    scaled_share: float = 1.0

    def statement(self, finding: Finding, terms: Terms) -> tuple[str, str]:
        column = names(finding.columns)
        if not self.median:
            return self._mix(finding)
        if self.value:
            stuck = f"Rows where {column} is exactly {values(finding.where[0].value)} {finding.moved}"
            return stuck, "Check for a stuck source, a default or a placeholder"
        before, after = (number(self.median[side]) for side in SIDES)
        median = f", and its median went from {before} to {after}" * (before != after)
        shared = "Check for a cause that they share, such as a new source of rows"
        remedy = shared if self.moved_along else f"Check how {column} is measured, and which rows arrive"
        return f"{column} shifted: {_rows(finding)}{median}", remedy

    def nature(self, finding: Finding) -> Nature:
        is_stuck = self.value is not None and (finding.current or 0) > _STUCK_RATIO * (finding.reference or 0)
        return "fault" if is_stuck or not self.is_of_the_mix else "mix"


class Scale(Shift, kind="scale"):
    is_of_the_mix = False

    def statement(self, finding: Finding, terms: Terms) -> tuple[str, str]:
        factor, share = self.factor, self.scaled_share
        how = f"multiplied by {number(factor)}" if factor > 1 else f"divided by {number(1 / factor)}"
        extent = "all rows" if share == 1 else f"about {share:.0%} of rows" if share >= 0.01 else "a few rows"
        return f"{names(finding.columns)} looks {how} in {extent}: {_rows(finding)}", "Check its unit at the source"


class NewCategory(ValueChange, kind="new_category"):
    def statement(self, finding: Finding, terms: Terms) -> tuple[str, str]:
        if finding.reference:  # a large source had some outside its sample
            return self._mix(finding)
        new = finding.where[0].value
        what = f"a new value, {values(new)}," if len(new) == 1 else f"new values ({values(new, 'and')})"
        text = f"{names(finding.columns)} has {what} in {percent(finding.current)} of rows"
        if self.lost:
            return f"{text}, and has lost {values(self.lost, 'and')}", "Check for a renaming"
        return text, "Check that it is expected downstream"


class LostCategory(ValueChange, kind="lost_category"):
    def statement(self, finding: Finding, terms: Terms) -> tuple[str, str]:
        if finding.current:
            return self._mix(finding)
        text = f"{names(finding.columns)} has lost {values(finding.where[0].value, 'and')}: such rows {finding.moved}"
        if self.new:
            return f"{text}, and {values(self.new, 'and')} appeared", "Check for a renaming"
        return text, "Check for a filter or a feed that drops them"


class Missing(Change, kind="missing"):
    """Its rule is on the first of its columns."""

    about_cells = True

    filled_with: Value | None = None
    in_place_of: Value | None = None
    also_in: dict[str, dict[Side, float]] = {}  # the shares of gaps in its other columns

    def sentence(self, finding: Finding, terms: Terms) -> str:
        if self.modality in MEDIA:
            absent = f"{NOUNS[self.modality].capitalize()} that are absent or cannot be read"
            return f"{absent} {finding.moved}. The report's notes name them."
        return super().sentence(finding, terms)

    def statement(self, finding: Finding, terms: Terms) -> tuple[str, str]:
        if (test := finding.where[0]).op != "missing":
            return f"Rows where {test} {finding.moved}", f"Check the feed that fills {name(test.column)}"
        text = f"Missing values in {name(test.column)} {finding.moved} of rows"
        if self.in_place_of:
            return f"{text}, where there was {value(self.in_place_of)} before", "Check how that value is exported"
        if self.filled_with:
            return f"{text}, and {value(self.filled_with)} took their place", "Check for a default or a placeholder"
        if others := [
            f"{name(column)} ({percent(share['reference'])} to {percent(share['current'])})"
            for column, share in self.also_in.items()
        ]:
            text += (
                f", and likewise in {len(others)} more column{'s' * (len(others) > 1)}: "
                f"{joined(others, most=_MOST_NAMED)}"
            )
        fills = f"Check the feed or join that fills {'them' if others else 'it'}"
        return text, fills if finding.change > 0 else "Check whether gaps are now filled or dropped"

    def resembles(self, finding: Finding, other: Finding) -> bool:
        return bool({*finding.columns} & {*other.columns}) and finding.change * other.change > 0


class Infinite(Change, kind="infinite"):
    def statement(self, finding: Finding, terms: Terms) -> tuple[str, str]:
        return f"Infinite values in {names(finding.columns)} {finding.moved} of rows", "Check for a division by zero"


class Relation(Change, kind="relation"):
    is_of_the_mix = is_relation = True

    association: dict[Side, float]

    def statement(self, finding: Finding, terms: Terms) -> tuple[str, str]:
        others, is_weaker = names(self.relations, most=3), self.association["current"] < self.association["reference"]
        change = f"no longer goes with {others} as it did" if is_weaker else f"now goes with {others} in a new way"
        return f"{name(finding.columns[0])} {change}: {_rows(finding)}", "Check for a bad join or misaligned rows"

    def nature(self, finding: Finding) -> Nature:
        return "fault" if self.association["current"] < self.association["reference"] / 2 else "mix"

    def resembles(self, finding: Finding, other: Finding) -> bool:
        """The rule shows only one corner of it."""
        return finding.columns[0] == other.columns[0] or {*finding.columns} == {*other.columns}


class Unexplained(Change, kind="unexplained"):
    auc: float

    def nature(self, finding: Finding) -> Nature:
        return "mix"

    def size(self, finding: Finding) -> float:
        """A classifier with this AUC would see as much if this share of the rows were wholly new."""
        return 2 * self.auc - 1

    def severity(self, finding: Finding) -> Severity:
        return "high" if self.size(finding) >= 0.5 else "medium"

    def statement(self, finding: Finding, terms: Terms) -> tuple[str, str]:
        return (
            "The two sides really differ, but no short rule explains much of it: a classifier tells unseen rows apart "
            f"with an AUC of {self.auc:.2f}",
            "Compare the example rows, which are the most telling of each side",
        )
