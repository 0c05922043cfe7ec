"""The failures of keys, groups, sequences and related tables."""

from dsdiff_ops.model import Finding, Side
from dsdiff_ops.model.wording import name, names, number, percent
from dsdiff_ops.synthetic.failure import OverLimit, Words, shares
from dsdiff_ops.synthetic.fidelity.payloads import Feature


class RepeatedKeys(OverLimit, kind="key", variant="unique"):
    precedence, title = 2, "unique keys"

    def words(self, finding: Finding) -> Words:
        key = names(finding.columns)
        return f"The key {key} is empty or repeated in {shares(finding)}", f"Give each row its own {key}"


class Orphans(OverLimit, kind="key", variant="orphans"):
    precedence, title = 2, "orphans"
    parent: str

    def words(self, finding: Finding) -> Words:
        column, parent = name(finding.columns[0]), name(self.parent)
        return f"{column} names no row of {parent} in {shares(finding)}", f"Draw {column} from the synthetic {parent}"


class GroupSizes(OverLimit, kind="cardinality", variant="sizes"):
    precedence, measure, title = 3, "out of place", "rows per group or parent"
    quartiles: dict[Side, list[float]]
    largest: dict[Side, int]

    def words(self, finding: Finding) -> Words:
        column = name(finding.columns[0])
        real, synthetic = ("{} to {}".format(*map(number, own)) for own in self.quartiles.values())
        statement = (
            f"The number of rows per {column} is off: the middle half have {synthetic} in the synthetic data and "
            f"{real} in the real, and the largest has {self.largest['current']:,} against {self.largest['reference']:,}"
        )
        return statement, f"Draw the number of rows for each {column} from the real ones first, and then its rows"

    def follows_from(self, finding: Finding, cause: Finding) -> bool:
        return cause.kind == "key"


class GiantGroups(GroupSizes, kind="cardinality", variant="giants"):
    measure, title = "rows in such groups", "rows in oversized groups"

    def words(self, finding: Finding) -> Words:
        statement = (
            f"Too many rows share one {name(finding.columns[0])}: the largest group has {self.largest['current']:,}, "
            f"against {self.largest['reference']:,} in the real data"
        )
        return statement, super().words(finding)[1]


class WithinGroups(OverLimit):
    precedence = 3
    group: str

    def follows_from(self, finding: Finding, cause: Finding) -> bool:
        is_of_its_column = cause.kind == "sequence" and bool({*cause.columns} & {*finding.columns})
        return cause.kind in ("key", "cardinality") or is_of_its_column


class NotConstant(WithinGroups, kind="sequence", variant="constant"):
    measure, title, limit_name = "such groups", "what is constant in a group", "invented_mode"

    def words(self, finding: Finding) -> Words:
        columns, group = names(finding.columns), name(self.group)
        statement = (
            f"In the real data one {group} keeps the same {columns}, and {percent(self.value)} of the synthetic groups "
            "with several rows do not"
        )
        return statement, f"Generate {columns} once for each {group}"


class OtherSteps(WithinGroups, kind="sequence", variant="steps"):
    measure, title = "change", "how a row follows the one before"
    step: dict[Side, float]

    def words(self, finding: Finding) -> Words:
        column, (real, synthetic) = name(finding.columns[0]), (f"{one:.1%}" for one in self.step.values())
        also = f". So it is with {names(finding.columns[1:], 3)}" * (len(finding.columns) > 1)
        statement = (
            f"From row to row of one {name(self.group)}, {column} changes {synthetic} as much as between "
            f"unrelated rows, against {real} in the real data{also}"
        )
        return statement, f"Generate {names(finding.columns, 3)} given the previous row of the same {name(self.group)}"


class OtherChanges(WithinGroups, kind="sequence", variant="changes"):
    measure, title, limit_name, is_share = "change", "what moves a column from row to row", "dependence", False
    precedence = 6
    correlation: dict[Side, float]

    def follows_from(self, finding: Finding, cause: Finding) -> bool:
        is_of_its_columns = cause.kind == "dependence" and bool({*cause.columns} & {*finding.columns})
        return is_of_its_columns or super().follows_from(finding, cause)

    def words(self, finding: Finding) -> Words:
        moved, by = map(name, finding.columns)
        figures = "{:.2f} in the real data and at {:.2f} in the synthetic".format(*self.correlation.values())
        statement = f"The change in {moved} from row to row of one {name(self.group)} correlates with {by} at {figures}"
        return statement, f"Generate {moved} from its previous value and {by}"


class OtherPauses(WithinGroups, kind="sequence", variant="pauses"):
    measure, title = "out of place", "the time between a group's rows"

    def words(self, finding: Finding) -> Words:
        column = name(finding.columns[0])
        statement = f"The time from row to row of one {name(self.group)} is distributed differently in {column}"
        return statement, f"Generate {column} as the previous row's plus a pause like the real ones"


class ChangedParentPair(OverLimit, kind="dependence", variant="parent"):
    precedence, measure, is_share, title = 4, "change", False, "a parent's column with its children's"
    parent: str
    of_parent: Feature
    of_children: Feature | None  # None for their number
    correlation: dict[Side, float]

    def __str__(self) -> str:
        own = f"their rows' {self.of_children}" if self.of_children else "their number of rows"
        figures = "{:.2f} in the real data and at {:.2f} in the synthetic".format(*self.correlation.values())
        return f"among {name(self.parent)}, {self.of_parent} and {own} correlate at {figures}"

    def words(self, finding: Finding) -> Words:
        remedy = f"Generate each row given the columns of its row in {name(self.parent)}"
        return f"A relation between parent and child is off: {self}", remedy

    def follows_from(self, finding: Finding, cause: Finding) -> bool:
        return cause.kind in ("key", "cardinality")


class LostParents(ChangedParentPair, kind="dependence", variant="parents_overall"):
    measure, is_share, title = "lost", True, "all relations of parent and child"

    def words(self, finding: Finding) -> Words:
        return f"The relations between parent and child are largely lost; for one, {self}", super().words(finding)[1]
