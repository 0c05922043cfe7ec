"""Phrases, topics, and the counted and judged attributes of texts."""

from dsdiff_ops.model import Finding
from dsdiff_ops.report.wording.content import moved_along
from dsdiff_ops.report.wording.phrases import moved, name, number, printable, quotes

_LONGEST_QUOTE = 300
_ALMOST_NONE = 0.1  # of the other side's share


def _texts(finding: Finding) -> str:
    return f"Texts in {name(finding.columns[0])}" if finding.detail["modality"] == "table" else "Texts"


def _quoted(text: str) -> str:
    line = printable(text)
    return f"“{line if len(line) <= _LONGEST_QUOTE else line[: _LONGEST_QUOTE - 1] + '…'}”"


def _shares(finding: Finding) -> str:
    return moved(finding.reference, finding.current)


def _phrase(finding: Finding) -> str:
    detail = finding.detail
    verb = f"{detail['place']} with" if detail["place"] else "contain"
    others = [phrase for phrase in detail.get("phrases", ()) if phrase.lower() not in detail["phrase"].lower()]
    company = f" They also have words such as {quotes(others)}." if others else ""
    return (
        f"{_texts(finding)} that {verb} {_quoted(detail['phrase'])} {_shares(finding)}.{company}{moved_along(finding)}"
    )


def _topic(finding: Finding) -> str:
    before, after, phrases = finding.reference or 0, finding.current or 0, finding.detail["phrases"]
    about = f"about {quotes(phrases)}" if phrases else "like the examples"
    change = "grew" if after > before else "shrank"
    if min(before, after) <= _ALMOST_NONE * max(before, after):
        change = "is new" if after > before else "has all but gone"
    return f"A topic {change}: texts {about} {_shares(finding)}.{moved_along(finding)}"


def _judged(finding: Finding) -> str:
    return (
        f"{_texts(finding)} with a yes to {_quoted(finding.detail['question'])} {_shares(finding)}. "
        f"These answers are model-labelled, by {name(finding.detail['model'])}.{moved_along(finding)}"
    )


def _attribute(finding: Finding) -> str:
    detail = finding.detail
    if "level" in detail:
        return f"{_texts(finding)} whose {detail['attribute']} is {detail['level']} {_shares(finding)}."
    before, after = (number(median, 3) for median in detail["median"].values())
    median = f", and the median went from {before} to {after}" if before != after else ""
    return f"{_texts(finding)} with {detail['attribute']} over {number(detail['above'])} {_shares(finding)}{median}."


SENTENCES = {"phrase": _phrase, "topic": _topic, "judged": _judged, "attribute": _attribute}
