"""Phrases, topics and judged answers, which more than one engine reports."""

from collections.abc import Hashable
from typing import Any

from dsdiff_ops.model import Finding, Side, Terms, Value
from dsdiff_ops.model.wording import name, quotes
from dsdiff_ops.products.content.payloads import ContentGroup
from dsdiff_ops.products.text.wording import along, texts

_LONGEST_QUOTE = 300


class TextGroup(ContentGroup):
    interval: dict[Side, tuple[float | None, float | None]] = {}  # of each side's share

    def needs_its_examples(self, finding: Finding) -> bool:
        return False

    def restates(self, finding: Finding, earlier: Finding) -> bool:
        """Another engine has given its own account of this column's wording."""
        is_wording = isinstance(earlier.payload, Phrase | Topic) and earlier.columns == finding.columns
        is_style = earlier.decides and getattr(earlier.payload, "modality", None) == "text"
        return (is_wording or is_style) and earlier.engine != finding.engine


class Phrase(TextGroup, kind="phrase"):
    is_cluster = False

    phrase: Value
    place: str | None = None  # start or end

    def sentence(self, finding: Finding, terms: Terms) -> str:
        verb = f"{self.place} with" if self.place else "contain"
        others = [phrase for phrase in self.phrases if str(phrase).lower() not in str(self.phrase).lower()]
        company = f" They also have words such as {quotes(others)}." if others else ""
        said = f"{texts(finding, self.modality)} that {verb} “{name(self.phrase, _LONGEST_QUOTE)}” {finding.moved}."
        return said + company + along(self.moved_along, self.medians, terms)

    def identity(self, finding: Finding) -> Hashable:
        return self.kind, self.phrase.raw

    def defining_phrase(self) -> Value:
        return self.phrase

    def highlights(self) -> list[Any]:
        return [self.phrase]


class Topic(TextGroup, kind="topic"):
    def sentence(self, finding: Finding, terms: Terms) -> str:
        low, high = sorted((finding.reference or 0, finding.current or 0))
        words = ("has all but gone", "is new") if low <= high / 10 else ("shrank", "grew")
        about = f"about {quotes(self.phrases)}" if self.phrases else "of one kind"
        said = f"A topic {words[finding.change > 0]}: texts {about} {finding.moved}."
        return said + along(self.moved_along, self.medians, terms)


class Judged(TextGroup, kind="judged"):
    is_cluster = False

    question: str
    model: str

    def sentence(self, finding: Finding, terms: Terms) -> str:
        return (
            f"{texts(finding, self.modality)} with a yes to “{name(self.question, _LONGEST_QUOTE)}” {finding.moved}. "
            f"These answers are model-labelled, by {name(self.model)}.{along(self.moved_along, self.medians, terms)}"
        )

    def identity(self, finding: Finding) -> Hashable:
        return self.kind, self.question

    def restates(self, finding: Finding, earlier: Finding) -> bool:
        return finding.means(earlier)
