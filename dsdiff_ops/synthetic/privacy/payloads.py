"""The failures of a release that tells of real people."""

from typing import ClassVar

from dsdiff_ops.model import Finding, Terms
from dsdiff_ops.model.wording import names, percent
from dsdiff_ops.synthetic.failure import OverLimit, Words

_RETRAIN = "Train the generator again with more regularisation: fewer epochs, larger leaves or more noise"
_NO_FILTER = f"{_RETRAIN}. Dropping these rows would only hide that it remembers people"


class Exposure(OverLimit):
    """Its value is the share of real people who are picked, beyond those who would be anyway."""

    precedence, measure = 1, "excess"
    texts: ClassVar[Words]
    ratio: ClassVar[float] = 10  # of members to others among those picked; as differential privacy allows at ε = 2.3
    succeeds: ClassVar[str] = ""  # where another attack on the same leak is the finding

    people: int = 0
    among: int = 0
    of_the_unusual: bool = False  # the figures are those of the most unusual tenth
    unusual_share: float | None = None  # else the part of that tenth which is exposed
    also: list[str] = []

    @property
    def who(self) -> str:
        whom = f"the {self.among:,} {'most unusual ' * self.of_the_unusual}real people"
        return f"{self.people:,} of {whom} ({percent(self.people / max(self.among, 1))})"

    def words(self, finding: Finding) -> Words:
        parts = {"share": percent(finding.current), "columns": names(finding.columns), "who": self.who}
        statement, remedy = (text.format(**parts, chance=percent(round(self.yardstick, 5))) for text in self.texts)
        return statement, remedy

    def sentence(self, finding: Finding, terms: Terms) -> str:
        said, remedy = super().sentence(finding, terms), f" {self.words(finding)[1]}."
        also = f" The same leak lets an outsider {' and '.join(self.also[:2])}." * bool(self.also)
        if (self.unusual_share or 0) > max(2 * self.people / max(self.among, 1), 0.02):
            also = f" Of the most unusual tenth of the people, {percent(self.unusual_share)} are exposed.{also}"
        return said.removesuffix(remedy) + also + remedy


class Copies(Exposure, kind="memorised", variant="copies"):
    title, ratio = "exact copies", 2
    texts = (
        "{share} of the synthetic rows are copies of real rows that few others share. They expose {who}, where "
        "chance gives {chance}",
        _NO_FILTER,
    )


class NearCopies(Exposure, kind="memorised", variant="near_copies"):
    title, ratio = "near copies", 2
    texts = Copies.texts[0].replace("are copies", "are copies or near copies"), _NO_FILTER


class CopiedTexts(Exposure, kind="memorised", variant="copied_texts"):
    title, ratio = "copied texts", 2
    texts = (
        "In {share} of the synthetic rows, {columns} repeats a real row's text, whole or in large part. That exposes "
        "{who}, where chance gives {chance}",
        "Generate {columns} anew, in place of drawing it from the real rows",
    )


class Identifiers(Exposure, kind="identifier", variant="real"):
    title, ratio = "real identifiers", 2
    texts = (
        "Real values of {columns} are in {share} of the synthetic rows. A join on them finds {who}, where chance gives "
        "{chance}",
        "Take them out of the generator's input, free text included, and make up new ones",
    )


class PartialCopies(Exposure, kind="membership", variant="rare_values"):
    title, succeeds = "by shared rare values", "tell who was in the real data"
    texts = (
        "Synthetic rows repeat several values of one real row, most often {columns}. By those an outsider picks out "
        "{who}, and {chance} of people whom the generator never saw",
        f"Add noise to the amounts among them. {_NO_FILTER}",
    )


class Nearer(Exposure, kind="membership", variant="distance"):
    title, succeeds = "by distance", PartialCopies.succeeds
    texts = (
        "Synthetic rows lie nearer to the real rows than to others like them. By that an outsider picks out {who}, and "
        "{chance} of people whom the generator never saw",
        _NO_FILTER,
    )


class Gaps(Exposure, kind="membership", variant="gaps"):
    title, limit_name = "by gaps around real rows", "advantage"

    def words(self, finding: Finding) -> Words:
        statement = (
            f"The synthetic rows avoid the real ones: they come close to {percent(self.people / max(self.among, 1))} "
            f"of the holdout's people and {percent(self.yardstick)} of the real ones, so the gaps tell who was there"
        )
        return statement, f"Stop rejecting rows that lie near real ones. {_RETRAIN}"


class ReusedValues(Exposure, kind="membership", variant="reused_values"):
    title, succeeds = "singling out, by one value", "single people out"
    texts = (
        "Values of {columns} that only one real person has are in {share} of the synthetic rows. They single out "
        "{who}, where chance gives {chance}",
        "Add noise to {columns}, or pool rare values, in place of drawing the real ones",
    )


class SinglingOut(Exposure, kind="membership", variant="singling_out"):
    title, succeeds = "singling out, by several values", ReusedValues.succeeds
    texts = (
        "Conditions on a few columns, read off the synthetic rows, single out {who}, and {chance} of the holdout",
        _RETRAIN,
    )


class Linkage(Exposure, kind="membership", variant="linkage"):
    title, succeeds = "linkage", "link two records of a person"
    texts = (
        "The synthetic rows link one half of a person's columns to the other half for {who}, and for {chance} of the "
        "holdout",
        _RETRAIN,
    )


class Inference(Exposure, kind="inference", variant="nearest_row"):
    title, succeeds = "guessing a hidden value", "guess hidden values"
    texts = (
        "From a person's other columns, the synthetic rows give away {columns}: the guess is right for {who}, and for "
        "{chance} of the holdout",
        "Generate {columns} from a smoother model of the other columns, with larger leaves or more noise",
    )
