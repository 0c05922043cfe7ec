"""Confirmed changes in the properties of images, audio and signals."""

from itertools import groupby

from dsdiff_ops.model import MEDIA, SIDES, Condition, Finding
from dsdiff_ops.products.media.properties import FORMAT
from dsdiff_ops.report.wording.content import NOUNS
from dsdiff_ops.report.wording.phrases import condition, joined, moved, name, number


def _noun(finding: Finding) -> str:
    return NOUNS[finding.detail["modality"]]


def _clause(tests: list[Condition]) -> str:
    """One condition on a property, or the two ends of a range."""
    column = name(tests[0].column)
    ends = [condition(test).removeprefix(column).removeprefix(" is") for test in tests]
    words = " but".join(ends).replace("<=", "at most").replace(">", "above")
    return f"{'number of ' * (column == 'channels')}{column} is{words}"


def _property(finding: Finding) -> str:
    detail = finding.detail
    clauses = " and ".join(_clause([*tests]) for _, tests in groupby(finding.where, lambda test: test.column))
    text = f"{_noun(finding).capitalize()} whose {clauses} {moved(finding.reference, finding.current)}."
    before, after = (detail.get("median", {}).get(side) for side in SIDES)
    # When a tenth of the examples change, the median of all says nothing.
    if None not in (before, after) and before != after and abs((finding.current or 0) - (finding.reference or 0)) > 0.3:
        digits = next((digits for digits in (3, 6, 9) if number(before, digits) != number(after, digits)), 12)
        text += f" The median went from {number(before, digits)} to {number(after, digits)}."
    along = [
        f"{name(one['column'])} {number(one['median'], 3)} (others {number(one['elsewhere'], 3)})"
        for one in detail.get("along", ())
    ]
    text += f" They typically have {joined(along, most=4)}." if along else ""
    is_format = {*finding.columns} & {*FORMAT}
    return f"{text} {'Check how they are recorded and saved.' if is_format else 'Look at the examples.'}"


def _missing(finding: Finding) -> str:
    change = moved(finding.reference, finding.current)
    return f"{_noun(finding).capitalize()} that are absent or cannot be read {change}. The report's notes name them."


def _repeated(finding: Finding) -> str:
    change = moved(finding.reference, finding.current)
    return (
        f"Exact copies of one {_noun(finding)[:-1]} {change} of the data. Check for a frozen source or a placeholder."
    )


_KINDS = dict.fromkeys(("segment", "shift", "scale", "relation"), _property) | {
    "missing": _missing,
    "repeated": _repeated,
}
SENTENCES = {f"{modality}/{kind}": words for modality in MEDIA for kind, words in _KINDS.items()}
