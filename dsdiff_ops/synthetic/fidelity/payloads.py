"""The failures of columns, relations and kinds of row."""

from typing import Any, ClassVar, Literal

from dsdiff_ops.model import Condition, Data, Finding, Modality, Side, Value, rule
from dsdiff_ops.model.wording import NOUNS, name, names, percent, quotes, value, values
from dsdiff_ops.synthetic.failure import UPSETTING, OverLimit, Words, shares


def _moves_a_column(cause: Finding) -> bool:
    """In enough rows to change how it goes with the others."""
    if isinstance(cause.payload, OutOfRange | NewValues | MissingRows):
        return len(cause.columns) == 1 and abs(cause.change) > 0.1
    return isinstance(cause.payload, Distribution)


class OfCells(OverLimit):
    def follows_from(self, finding: Finding, cause: Finding) -> bool:
        """What a handful of rows happen to hold."""
        return cause.kind == "collapsed" and getattr(cause.payload, "value", 0) > 0.9


class Joint(OverLimit):
    """It is about how columns go together, which a fault in one of them upsets too."""

    def follows_from(self, finding: Finding, cause: Finding) -> bool:
        if cause.kind in UPSETTING or len(finding.columns) == 1:
            return cause.kind in UPSETTING
        if isinstance(cause.payload, LostRelations):
            return True
        upsets = (
            isinstance(cause.payload, ChangedPair) or _moves_a_column(cause) or cause.kind in ("sequence", "utility")
        )
        at_fault = cause.columns if cause.kind == "sequence" else cause.columns[:1]
        return upsets and (not finding.columns or bool({*at_fault} & {*finding.columns}))


class Distribution(OverLimit, kind="marginal", variant="distribution"):
    precedence, measure, title = 5, "rows out of place", "a column's distribution"
    of_the_target: bool = False

    def follows_from(self, finding: Finding, cause: Finding) -> bool:
        return cause.kind in UPSETTING or (cause.kind == "missing_mode" and cause.columns == finding.columns)

    def words(self, finding: Finding) -> Words:
        column, rows = names(finding.columns), f"rows where {rule(finding.where)}"
        other = f"declare {column} `intended`" if self.of_the_target else f"fit {column} more closely"
        statement = f"{column} is distributed differently: {rows} are {shares(finding)}"
        return statement, f"Generate fewer {rows}, or {other}"


class MoreGaps(OfCells, kind="marginal", variant="missing"):
    precedence, measure, about_cells = 5, "missing", True
    title, limit_name = "empty cells", "stray_values"

    def words(self, finding: Finding) -> Words:
        return (
            f"{rule(finding.where)} in {shares(finding)}",
            f"Leave {names(finding.columns)} empty as often as the real data does",
        )


class FewerGaps(MoreGaps, kind="marginal", variant="present"):
    measure, title = "filled", "filled cells"


class OutOfRange(OfCells, kind="marginal", variant="range"):
    precedence, measure, title, limit_name = 5, "out of range", "values out of range", "stray_values"

    def follows_from(self, finding: Finding, cause: Finding) -> bool:
        """One extreme person's rows seem to be many people's once they are dealt out."""
        is_dealt_out = cause.kind == "cardinality" or (cause.kind == "sequence" and finding.columns[0] in cause.columns)
        return is_dealt_out or super().follows_from(finding, cause)

    def words(self, finding: Finding) -> Words:
        column, rows = names(finding.columns), f"rows where {rule(finding.where)} are {percent(finding.current)}"
        return f"{column} leaves its real range: {rows}", f"Keep {column} within the real range"


class NewValues(OfCells, kind="marginal", variant="new_values"):
    precedence, measure, title, limit_name = 5, "new values", "new categories", "stray_values"

    def words(self, finding: Finding) -> Words:
        column, test = names(finding.columns), finding.where[0]
        which = f", such as {values(test.value[:3])}," * (test.op == "in")
        statement = f"{column} has values that no real row has{which} in {percent(finding.current)} of the rows"
        if (finding.current or 0) > 0.9:
            return (
                statement,
                f"If {column} names people, set its kind to `id`. Otherwise draw it from the real categories",
            )
        return statement, f"Draw {column} from the real categories"


class Precision(OfCells, kind="marginal", variant="precision"):
    precedence, measure, title, limit_name = 5, "such values", "precision", "stray_values"
    decimals: dict[Side, int]

    def follows_from(self, finding: Finding, cause: Finding) -> bool:
        """Another unit moves the decimal point too."""
        is_rescaled = isinstance(cause.payload, Distribution | OutOfRange) and cause.payload.value > 0.5
        return (is_rescaled and cause.columns == finding.columns) or super().follows_from(finding, cause)

    def words(self, finding: Finding) -> Words:
        column, (real, synthetic) = names(finding.columns), self.decimals.values()
        step = (
            f"{real} decimal place{'s' * (real > 1)}"
            if real > 0
            else f"multiples of {10**-real:,}"
            if real
            else "whole numbers"
        )
        if synthetic > real:
            return f"{column} has more digits than the real values, which keep to {step}", f"Round {column} to {step}"
        return f"{column} is rounded more coarsely than the real values", f"Keep {column} to {step}"


class Feature(Data):
    column: str
    form: Literal["number", "missing", "extreme", "is"]
    value: Value | None = None

    def __str__(self) -> str:
        column = name(self.column)
        return {
            "missing": f"a missing {column}",
            "extreme": f"an extreme {column}",
            "is": f"{column} = {value(self.value)}",
        }.get(self.form, column)


class ChangedPair(OverLimit, kind="dependence", variant="pair"):
    measure, is_share, title = "change", False, "a pair's correlation"
    is_relation = True

    between: list[Feature]
    correlation: dict[Side, float]
    relations: list[str]
    of_the_target: bool = False  # then it follows from a lost `utility`, which other relations bring about

    @property
    def precedence(self) -> int:  # type: ignore[override]
        return 7 if self.of_the_target else 5

    def follows_from(self, finding: Finding, cause: Finding) -> bool:
        at_fault = finding.columns[:1] if self.relations else finding.columns
        is_of_its_column = cause.kind == "sequence" or _moves_a_column(cause)
        is_of_its_column = is_of_its_column and bool({*cause.columns} & {*at_fault})
        return cause.kind in UPSETTING or is_of_its_column or (self.of_the_target and cause.kind == "utility")

    def __str__(self) -> str:
        text = "{} and {} correlate at {:.2f} in the real data and at {:.2f} in the synthetic"
        return text.format(*self.between, *self.correlation.values())

    def words(self, finding: Finding) -> Words:
        column, (real, synthetic) = name(finding.columns[0]), self.correlation.values()
        also = f". Its relations with {names(self.relations, most=3)} are off too" * bool(self.relations)
        statement = f"A relation of {column} is {'lost' if abs(synthetic) < abs(real) else 'invented'}: {self}{also}"
        return statement, f"Generate {column} given {names([*finding.columns[1:], *self.relations], most=3)}"


class LostRelations(ChangedPair, kind="dependence", variant="overall"):
    precedence, measure, is_share, title = 3, "lost", True, "all dependence together"

    def words(self, finding: Finding) -> Words:
        statement = f"The relations between the columns are largely lost; for one, {self}"
        return statement, "Generate the columns jointly, or each given the others"


class Separable(Joint, kind="dependence", variant="classifier"):
    precedence, measure, is_share, title, limit_name = 7, "AUC", False, "a classifier's AUC", "separation"

    def words(self, finding: Finding) -> Words:
        statement = "A classifier tells synthetic rows from real ones, though no column or pair of columns explains it"
        return statement, "Let the generator model three or more columns at once"


class MissingRows(Joint, kind="missing_mode", variant="rule"):
    measure, title = "shortfall", "kinds of row that are lacking"
    of_a_label: bool = False  # its rule pairs the target with other columns, so it follows from a lost relation

    @property
    def precedence(self) -> int:  # type: ignore[override]
        return 8 if self.of_a_label else 4

    def words(self, finding: Finding) -> Words:
        rows, state = rule(finding.where), "too rare" if finding.current else "absent"
        return f"Rows where {rows} are {state}: {shares(finding)}", f"Generate more rows where {rows}"


class InventedRows(Joint, kind="invented_mode", variant="rule"):
    precedence, title = 8, "kinds of row that are unreal"

    def words(self, finding: Finding) -> Words:
        rows, state = rule(finding.where), "hardly occur" if finding.reference else "do not occur"
        return f"Rows where {rows} {state} in reality: {shares(finding)}", f"Reject generated rows where {rows}"


class MissingCluster(Joint, kind="missing_mode", variant="cluster"):
    precedence, measure, title = 4, "shortfall", "clusters that are lacking"
    texts: ClassVar[Words] = "A kind of real {} is lacking: {}", "Generate more {} like the real examples"
    modality: Modality
    phrases: list[Value] = []

    def words(self, finding: Finding) -> Words:
        noun = f"vectors in {names(finding.columns)}" if self.modality == "table" else NOUNS[self.modality]
        traits = f", with words such as {quotes(self.phrases)}," * bool(self.phrases)
        return self.texts[0].format(noun + traits, shares(finding)), self.texts[1].format(noun)

    def highlights(self) -> list[Any]:
        return self.phrases


class InventedCluster(MissingCluster, kind="invented_mode", variant="cluster"):
    precedence, measure, title = 8, "such rows", "clusters that are unreal"
    texts = "A kind of synthetic {} is unreal: {}", "Reject {} like the synthetic examples"


class FarRows(Joint, kind="invented_mode", variant="far"):
    precedence, measure, title = 8, "far rows", "rows far from any real one"
    concentrated_in: list[Condition] | None

    def words(self, finding: Finding) -> Words:
        where = f", nearly all where {rule(self.concentrated_in)}" if self.concentrated_in else ""
        statement = f"{percent(finding.current)} of the synthetic rows are far from any real row{where}"
        return statement, "Reject generated rows that lie this far out"


class BrokenOrder(Joint, kind="invented_mode", variant="order"):
    precedence, title = 8, "rules that always hold"
    texts: ClassVar[Words] = "{0} is never {beyond} {1}", "Generate {1} as {0} plus an amount of zero or more"
    dates: bool = False

    def words(self, finding: Finding) -> Words:
        first, *others = map(name, finding.columns)
        holds, remedy = (
            text.format(first, " plus ".join(others), beyond="after" if self.dates else "above") for text in self.texts
        )
        return f"In the real data {holds}, and {percent(finding.current)} of the synthetic rows break that", remedy


class BrokenSum(BrokenOrder, kind="invented_mode", variant="sum"):
    texts = "{0} is always {1}", "Compute {0} from the other two"


class BrokenChoice(Joint, kind="invented_mode", variant="one_hot"):
    precedence, title = 8, BrokenOrder.title
    may_be_none: bool = False

    def words(self, finding: Finding) -> Words:
        holds = f"{'at most' if self.may_be_none else 'exactly'} one of {names(finding.columns)} is set"
        statement = f"In the real data {holds}, and {percent(finding.current)} of the synthetic rows break that"
        return statement, "Generate them as one category, and encode it afterwards"


class BrokenLookup(BrokenOrder, kind="invented_mode", variant="lookup"):
    texts = "{0} always determines {1}", "Look up {1} from {0}"
