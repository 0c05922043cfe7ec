"""Kinds of row that became commoner, rarer or more distant. A neighbourhood is no rule, and its sentence says so."""

from typing import Any

from pydantic import AliasChoices, Field

from dsdiff_ops.model import Finding, Modality, Payload, Profile, Side, Terms, Typical, Value
from dsdiff_ops.model.wording import NOUNS, joined, name, percent


class NeighbourhoodChange(Payload):
    prototype: str
    profile: list[Typical]
    phrases: list[Value] = []
    modality: Modality = "table"
    effect_size: float = Field(validation_alias=AliasChoices("size", "effect_size"))
    nspd: float
    nspd_interval: tuple[float, float]
    nsdd: float | None
    nsdd_interval: tuple[float | None, float | None] | None
    distance: dict[Side, float | None]

    def _group(self) -> str:
        noun, traits = (
            "rows" if self.modality == "table" else NOUNS[self.modality],
            str(Profile(profile=self.profile, phrases=self.phrases)),
        )
        return (
            f"A group of similar {noun} (those nearest to prototype "
            f"{self.prototype}{f', typically with {traits}' * bool(traits)})"
        )

    def detail(self, finding: Finding) -> dict[str, Any]:
        return {{"effect_size": "size"}.get(key, key): part for key, part in super().detail(finding).items()}

    def highlights(self) -> list[Any]:
        return self.phrases


class NeighbourhoodShare(NeighbourhoodChange, kind="neighbourhood_share"):
    def sentence(self, finding: Finding, terms: Terms) -> str:
        return f"{self._group()} {finding.moved} of the data."


class NeighbourhoodDistance(NeighbourhoodChange, kind="neighbourhood_distance"):
    moved: list[dict[Side, Typical]]
    also_at: list[str] = []  # the other prototypes of which the same is true

    def sentence(self, finding: Finding, terms: Terms) -> str:
        shifts = [
            name(one["current"].column)
            + (" changed in a minority of them" if before == after else f" was {before} and is now {after}")
            for one in self.moved
            for before, after in [map(str, one.values())]
        ]
        change = "became less typical" if (self.nsdd or 0) < 0 else "became more alike"
        text = (
            f"{self._group()}, {percent(finding.current)} of the {terms.current} data, "
            f"{change}{': ' * bool(shifts)}{joined(shifts)}."
        )
        others = len(self.also_at)
        return text + f" The same holds for {others} other group{'s' * (others > 1)}." * bool(others)

    @property
    def shifts(self) -> set[tuple[str, bool]]:
        """Each column that moved, and whether it went up."""
        pairs = (one.values() for one in self.moved)
        return {
            (after.column, bool(before.median and after.median and after.median.amount > before.median.amount))
            for before, after in pairs
        }
