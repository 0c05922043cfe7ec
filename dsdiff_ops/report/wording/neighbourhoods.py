"""Kinds of row that became commoner, rarer or more distant."""

from dsdiff_ops.model import MEDIA, Finding
from dsdiff_ops.report.wording.content import NOUNS
from dsdiff_ops.report.wording.phrases import joined, moved, name, percent, profile, typical


def _media(finding: Finding) -> str | None:
    """The embeddings made the neighbourhood, so its properties only go with it."""
    detail = finding.detail
    if detail.get("modality") not in MEDIA:
        return None
    return f"{NOUNS[detail['modality']].capitalize()} like prototype {detail['prototype']}"


def _share(finding: Finding) -> str:
    detail = finding.detail
    kind = profile(detail["profile"], detail.get("phrases", ()))
    rows = f"{like}, with {kind}," if (like := _media(finding)) else f"Rows with {kind}"
    return f"{rows} {moved(finding.reference, finding.current)} of the data."


def _distance(finding: Finding) -> str:
    detail = finding.detail
    change = "became less typical" if detail["nsdd"] < 0 else "became more alike"
    shifts = []
    for entry in detail["moved"]:
        column, before, after = name(entry["current"]["column"]), typical(entry["reference"]), typical(entry["current"])
        shifts.append(
            f"{column} changed in a minority of them"
            if before == after
            else f"{column} was {before} and is now {after}"
        )
    kind = profile(detail["profile"], detail.get("phrases", ()))
    rows = _media(finding) or f"Rows of the kind that had {kind}"
    text = f"{rows} ({percent(finding.current)} of the current data) {change}" + (
        f": {joined(shifts)}." if shifts else "."
    )
    others = len(detail.get("also_at", ()))
    return f"{text} The same holds for {others} other kind{'s' * (others > 1)} of row." if others else text


SENTENCES = {"neighbourhood_share": _share, "neighbourhood_distance": _distance}
