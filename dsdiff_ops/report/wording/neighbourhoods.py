"""Kinds of row that became commoner, rarer or more distant."""

from dsdiff_ops.model import Finding
from dsdiff_ops.report.wording.phrases import joined, moved, name, percent, profile, typical


def _share(finding: Finding) -> str:
    detail = finding.detail
    kind = profile(detail["profile"], detail.get("phrases", ()))
    return f"Rows with {kind} {moved(finding.reference, finding.current)} of the data."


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
    rows = f"Rows of the kind that had {kind} ({percent(finding.current)} of the current data)"
    text = f"{rows} {change}" + (f": {joined(shifts)}." if shifts else ".")
    others = len(detail.get("also_at", ()))
    return f"{text} The same holds for {others} other kind{'s' * (others > 1)} of row." if others else text


SENTENCES = {"neighbourhood_share": _share, "neighbourhood_distance": _distance}
