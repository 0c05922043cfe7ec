"""One image, clip or signal that fills much of the data."""

from dsdiff_ops.engines.segments.content.wording import Along, traits
from dsdiff_ops.model import Finding, Modality, Payload, Terms
from dsdiff_ops.model.wording import NOUNS


class Repeated(Payload, kind="repeated"):
    modality: Modality
    along: list[Along] = []

    def sentence(self, finding: Finding, terms: Terms) -> str:
        copies = f"Exact copies of one {NOUNS[self.modality][:-1]}"
        like = f" It has {traits(self.along)}." if self.along else ""
        return f"{copies} {finding.moved} of the data.{like} Check for a frozen source or a placeholder."
