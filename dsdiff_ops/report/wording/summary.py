"""The prototypes that sum up each side."""

from dsdiff_ops.model import Finding
from dsdiff_ops.report.wording.content import NOUNS
from dsdiff_ops.report.wording.phrases import number, percent


def _prototype(finding: Finding) -> str:
    detail, side = finding.detail, finding.detail["side"]
    place = f"row {finding.rows[side][0]} of the {side} data"
    if segments := detail.get("segments"):
        start, end = segments[0]
        is_clip = detail["modality"] == "audio"
        place += f", {number(start)} to {number(end)} s" if is_clip else f", points {start:.0f} to {end:.0f}"
    text = (
        f"Prototype {detail['prototype']} ({place}) is the closest match for {percent(finding.reference)} of the "
        f"held-out {NOUNS[detail['modality']]} in the reference, and {percent(finding.current)} in the current data."
    )
    if "stability" in detail:
        text += f" It came back in {percent(detail['stability'])} of the bootstraps."
    if (network := detail.get("network")) and not network["tells_apart"]:
        text += f" The network cannot tell the sides apart (held-out accuracy {network['accuracy']:.0%})."
    return text


SENTENCES = {"prototype": _prototype}
