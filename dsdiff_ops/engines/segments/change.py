"""What the payloads of `segments` share. Each sentence says what changed, for which rows, and what to go and check."""

from typing import Any

from dsdiff_ops.engines.segments.content.wording import Along, is_of_format, on_media
from dsdiff_ops.engines.segments.outcomes.error_in_rows import ErrorInRows
from dsdiff_ops.model import MEDIA, Condition, Finding, Modality, Payload, Side, Terms, Value, rule
from dsdiff_ops.model.wording import names, quotes
from dsdiff_ops.products.text.wording import along, clause


class Change(Payload):
    change: str = ""  # grew, shrank, new or vanished
    explains: float | None = None  # its part of the difference
    relations: list[str] = []  # the columns with which a relation broke
    concentrated_in: list[Condition] | None = None
    error: ErrorInRows | None = None
    median: dict[Side, Value] = {}

    # For a rule on the properties of texts or media.
    modality: Modality | None = None
    phrases: list[Value] = []
    medians: dict[str, list[Value]] = {}
    along: list[Along] = []

    def statement(self, finding: Finding, terms: Terms) -> tuple[str, str]:
        """What changed, and what to check."""
        raise NotImplementedError

    def sentence(self, finding: Finding, terms: Terms) -> str:
        if self.modality in MEDIA:
            return on_media(self.modality, finding, self.median, self.along)
        statement, remedy = self.statement(finding, terms)
        others = [name for name in self.moved_along if name not in finding.columns]
        if self.modality == "text":
            said = f"{clause('Texts', finding, finding.where, self.medians)}.{along(others, self.medians, terms)}"
            statement, others = said.removesuffix("."), []
        parts = [
            statement + (f", nearly all where {rule(self.concentrated_in)}" if self.concentrated_in else ""),
            self.phrases and f"They have words such as {quotes(self.phrases)}",
            others and self.kind != "segment" and f"{names(others, most=3)} moved along",
            not self.modality and self.needs_a_remedy(finding) and remedy,
        ]
        return ". ".join(str(part) for part in parts if part) + "."

    def needs_its_examples(self, finding: Finding) -> bool:
        return bool(self.modality) and not (self.modality in MEDIA and is_of_format(finding))

    def source(self) -> list[Condition]:
        return self.concentrated_in or []

    def highlights(self) -> list[Any]:
        return self.phrases
