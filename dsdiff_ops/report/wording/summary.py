"""The prototypes that sum up each side."""

from dsdiff_ops.model import Finding
from dsdiff_ops.report.wording.content import NOUNS
from dsdiff_ops.report.wording.phrases import number, percent


def _prototype(finding: Finding) -> str:
    detail, side = finding.detail, finding.detail["side"]
    place = f"{side} row {finding.rows[side][0]}"
    if segments := detail.get("segments"):
        start, end = segments[0]
        is_clip = detail["modality"] == "audio"
        place += f", {number(start)} to {number(end)} s" if is_clip else f", points {start:.0f} to {end:.0f}"
    text = (
        f"Prototype {detail['prototype']} ({place}) is the closest match for {percent(finding.reference)} of the "
        f"reference's held-out {NOUNS[detail['modality']]} and {percent(finding.current)} of the current ones."
    )
    if "stability" in detail:
        text += f" It came back in {percent(detail['stability'])} of the bootstraps."
    if (network := detail.get("network")) and not network["tells_apart"]:
        text += f" The network cannot tell the sides apart (held-out accuracy {network['accuracy']:.0%})."
    return text


SENTENCES = {"prototype": _prototype}
