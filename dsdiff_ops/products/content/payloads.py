"""Groups of texts or media that were found in their embeddings."""

from typing import Any

from dsdiff_ops.model import Finding, Modality, Payload, Profile, Terms, Typical, Value
from dsdiff_ops.model.wording import NOUNS, names


class ContentGroup(Payload):
    is_cluster = True

    modality: Modality
    profile: list[Typical] = []
    phrases: list[Value] = []
    medians: dict[str, list[Value]] = {}  # of the properties that moved along, on both sides

    def _said(self, subject: str, finding: Finding) -> str:
        traits = str(Profile(profile=self.profile, phrases=self.phrases))
        along = f" With them, {names(self.moved_along, most=3)} moved." * bool(self.moved_along)
        return f"{subject}{f', with {traits},' * bool(traits)} {finding.moved}.{along} Look at the examples."

    def resembles(self, finding: Finding, other: Finding) -> bool:
        words = [{str(phrase) for phrase in one.payload.highlights()} for one in (finding, other)]
        return super().resembles(finding, other) and (not all(words) or bool(words[0] & words[1]))

    def highlights(self) -> list[Any]:
        return self.phrases


class Cluster(ContentGroup, kind="cluster"):
    def sentence(self, finding: Finding, terms: Terms) -> str:
        return self._said(f"A group of similar {NOUNS[self.modality]}", finding)


class Region(ContentGroup, kind="region"):
    def sentence(self, finding: Finding, terms: Terms) -> str:
        side = terms.current if finding.change > 0 else terms.reference
        return self._said(f"{NOUNS[self.modality].capitalize()} that a model finds typical of the {side} data", finding)
