"""Groups of texts or media that were found in their embeddings."""

from dsdiff_ops.model import Finding
from dsdiff_ops.report.wording.phrases import moved, names, profile, quotes

NOUNS = {"image": "images", "audio": "clips", "signal": "signals", "text": "texts", "table": "texts"}


def moved_along(finding: Finding) -> str:
    along = finding.detail.get("moved_along")
    return f" With them, {names(along, most=3)} moved." if along else ""


def _traits(finding: Finding) -> str:
    detail = finding.detail
    traits = [f"words such as {quotes(detail['phrases'])}"] if detail.get("phrases") else []
    traits += [profile(detail["profile"])] if detail.get("profile") and not traits else []
    return f", with {traits[0]}," if traits else ""


def _cluster(finding: Finding) -> str:
    noun, change = NOUNS[finding.detail["modality"]], moved(finding.reference, finding.current)
    return f"A group of similar {noun}{_traits(finding)} {change}.{moved_along(finding)} Look at the examples."


def _region(finding: Finding) -> str:
    noun, change = NOUNS[finding.detail["modality"]].capitalize(), moved(finding.reference, finding.current)
    side = "current data" if (finding.current or 0) > (finding.reference or 0) else "reference"
    return (
        f"{noun} that a model finds typical of the {side}{_traits(finding)} {change}.{moved_along(finding)} "
        "Look at the examples."
    )


SENTENCES = {"cluster": _cluster, "region": _region}
