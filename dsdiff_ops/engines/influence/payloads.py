"""Changes in which columns predict the target, and the rows that cause them."""

from dsdiff_ops.model import Data, Finding, Payload, Side, Terms, rule
from dsdiff_ops.model.wording import joined, name, names
from dsdiff_ops.stats.deduplicate import deduplicate

_AS_WELL = 0.5


class ImportanceChange(Data):
    column: str
    reference: float
    current: float
    cuts_moved: bool

    @property
    def verbs(self) -> tuple[str, str]:
        """For one column, and for several."""
        before, after = max(self.reference, 0), max(self.current, 0)
        if min(before, after) <= max(before, after) / 10:
            return ("stopped mattering" if after <= before else "started to matter",) * 2
        about_as_much = min(before, after) > 0.75 * max(before, after)
        how = "at other values" if about_as_much and self.cuts_moved else "less" if after < before else "more"
        return f"matters {how}", f"matter {how}"


class ImportanceGap(Payload, kind="importances"):
    target: str
    side: Side
    model: str
    gap: float
    gap_by_chance: float
    beyond_chance_alone: list[str]
    flat: list[Side]  # where no column predicts the target
    changes: list[ImportanceChange]
    same: bool = False

    def _comparison(self) -> str:
        if not self.beyond_chance:
            return f"The columns that predict {name(self.target)} differ little enough that the gap may be chance."
        groups = deduplicate(self.changes, lambda one, first: one.verbs == first.verbs)
        clauses = [f"{names([one.column for one in group])} {group[0].verbs[len(group) > 1]}" for group in groups]
        return f"What predicts {name(self.target)} has changed: {'; '.join(clauses)}."

    def sentence(self, finding: Finding, terms: Terms) -> str:
        target = name(self.target)
        if len(self.flat) == 2:
            return f"No column predicts {target} on either side, so no rows can be blamed for a change."
        if self.same:
            return f"The same columns predict {target} on both sides, and equally well."
        if self.side not in self.flat:
            return f"{self._comparison()} No row stands out as the cause."
        verb = "stopped mattering" if self.side == "current" else "started to matter"
        chance = "" if self.beyond_chance else ", though the gap may be chance"
        return (
            f"For predicting {target}, {names(finding.columns)} {verb}{chance}. No column predicts it in the "
            f"{terms.of(self.side)} data, so its rows are not ranked."
        )


class InfluentialRows(ImportanceGap, kind="influential_rows"):
    count: int
    matching: int  # how many of them its rule fits
    alignment: float
    alignment_random: float
    unlisted_ties: int
    labels_changed: bool = False  # they were chosen for that, in a segment where a test confirms it

    def sentence(self, finding: Finding, terms: Terms) -> str:
        rows = f"{self.count:,} {terms.of(self.side)} row{'s' * (self.count != 1)}"
        effect = f"{rows} closes {self.alignment:.0%} of the gap"
        if round(self.alignment, 2) <= 0:
            effect = f"the {rows} ranked first does not close the gap"
        elif self.alignment_random > _AS_WELL * self.alignment:
            effect += f", and random rows close {self.alignment_random:.0%}"
        share = "all" if self.matching == self.count else f"{self.matching:,}"
        among = f"in {share} of them" if self.count > 1 else "there"
        which = f"{among}, {rule(finding.where)}" if finding.where else "no short rule describes them"
        changed = " Their labels changed, in a segment where a test confirms that." * self.labels_changed
        return f"{self._comparison()} Leaving out {effect}; {which}.{changed}"


class Leak(Payload, kind="leak"):
    target: str
    sides: list[Side]
    strength: dict[Side, float]

    def sentence(self, finding: Finding, terms: Terms) -> str:
        return (
            f"{name(finding.columns[0])} gives {name(self.target)} away in the "
            f"{joined([*map(terms.of, self.sides)])} data: the "
            "label can be read off it. If it is known only after the outcome, add it to the columns to ignore."
        )
