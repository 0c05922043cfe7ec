"""Groups of texts or media that were found in their embeddings."""

from typing import Any

from dsdiff_ops.model import Condition, Finding, Modality, Payload, Profile, Terms, Typical, Value, rule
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
        return f"{subject}{f', with {traits},' * bool(traits)} {finding.moved}.{along}"

    def resembles(self, finding: Finding, other: Finding) -> bool:
        words = [{str(phrase) for phrase in one.payload.highlights()} for one in (finding, other)]
        return super().resembles(finding, other) and (not all(words) or bool(words[0] & words[1]))

    def needs_its_examples(self, finding: Finding) -> bool:
        return True

    def highlights(self) -> list[Any]:
        return self.phrases


class Cluster(ContentGroup, kind="cluster"):
    def sentence(self, finding: Finding, terms: Terms) -> str:
        return self._said(f"A group of similar {NOUNS[self.modality]}", finding)


class SimilarVectors(ContentGroup, kind="cluster", variant="vectors"):
    """Rows of a table that lie together in a vector column, described by their other columns."""

    concentrated_in: list[Condition] | None = None

    def sentence(self, finding: Finding, terms: Terms) -> str:
        named = {test.column for test in self.concentrated_in or ()}
        traits = str(Profile(profile=[one for one in self.profile if one.column not in named]))
        where = f", nearly all where {rule(self.concentrated_in)}" if self.concentrated_in else ""
        apart = f"They have {traits}." if traits else "" if where else "No other column sets them apart."
        text = f"Rows in one region of the vectors in {names(finding.columns[:1])} {finding.moved}{where}. {apart}"
        return f"{text.strip()} Check the model that makes the vectors."


class Region(ContentGroup, kind="region"):
    def sentence(self, finding: Finding, terms: Terms) -> str:
        side = terms.current if finding.change > 0 else terms.reference
        return self._said(f"{NOUNS[self.modality].capitalize()} that a model finds typical of the {side} data", finding)
