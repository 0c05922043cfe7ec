"""One image, clip or signal that fills much of the data."""

from dsdiff_ops.model import Finding, Modality, Payload, Terms
from dsdiff_ops.model.wording import NOUNS


class Repeated(Payload, kind="repeated"):
    modality: Modality

    def sentence(self, finding: Finding, terms: Terms) -> str:
        copies = f"Exact copies of one {NOUNS[self.modality][:-1]}"
        return f"{copies} {finding.moved} of the data. Check for a frozen source or a placeholder."
