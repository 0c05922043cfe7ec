"""The prototypes that sum up each side."""

from typing import Any

from dsdiff_ops.model import Data, Finding, Modality, Payload, Side, Terms
from dsdiff_ops.model.wording import NOUNS, number, percent


class Network(Data):
    accuracy: float
    tells_apart: bool


class Prototype(Payload, kind="prototype"):
    side: Side
    prototype: str
    modality: Modality
    segments: list[tuple[float, float]] = []  # the matching stretch of each of its rows
    stability: float | None = None
    network: Network | None = None  # on the first finding

    def sentence(self, finding: Finding, terms: Terms) -> str:
        place = f"row {finding.rows[self.side][0]} of the {terms.of(self.side)} data"
        for start, end in self.segments[:1]:
            place += (
                f", {number(start)} to {number(end)} s"
                if self.modality == "audio"
                else f", points {start:.0f} to {end:.0f}"
            )
        text = (
            f"Prototype {self.prototype} ({place}) is the closest match for {percent(finding.reference)} "
            "of the held-out "
            f"{NOUNS[self.modality]} in the {terms.reference} data, and {percent(finding.current)} in the "
            f"{terms.current} data."
        )
        if self.stability is not None:
            text += f" It came back in {percent(self.stability)} of the bootstraps."
        if self.network and not self.network.tells_apart:
            text += f" The network cannot tell the sides apart (held-out accuracy {self.network.accuracy:.0%})."
        return text

    def highlights(self) -> list[Any]:
        return [tuple(segment) for segment in self.segments]
