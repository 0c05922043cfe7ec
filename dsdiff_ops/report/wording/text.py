"""Phrases, topics, and the counted and judged attributes of texts."""

from dsdiff_ops.model import Condition, Finding
from dsdiff_ops.report.wording.phrases import condition, joined, moved, name, names, number, printable, quotes

_LONGEST_QUOTE = 300
_ALMOST_NONE = 0.1  # of the other side's share
_SAME_MEDIAN = 0.05
_LENGTH, _RATE = "length in words", " per 100 words"
# For a value that rose and for one that fell. Any other attribute counts things, so texts have more or fewer.
_HEADLINES = {
    "words per sentence": ("have longer sentences", "have shorter sentences"),
    "words in the shortest sentence": ("have fewer short sentences", "have more short sentences"),
    "variety of sentence length": ("vary more in sentence length", "have more even sentences"),
    "vocabulary richness": ("have a richer vocabulary", "have a narrower vocabulary"),
    "repeated word pairs" + _RATE: ("repeat themselves more", "repeat themselves less"),
    "letters per word": ("use longer words", "use shorter words"),
    "reading grade": ("are harder to read", "are easier to read"),
}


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
    return f"{_texts(finding)} that {verb} {_quoted(detail['phrase'])} {_shares(finding)}.{company}{_along(finding)}"


def _topic(finding: Finding) -> str:
    before, after, phrases = finding.reference or 0, finding.current or 0, finding.detail["phrases"]
    about = f"about {quotes(phrases)}" if phrases else "like the examples"
    change = "grew" if after > before else "shrank"
    if min(before, after) <= _ALMOST_NONE * max(before, after):
        change = "is new" if after > before else "has all but gone"
    return f"A topic {change}: texts {about} {_shares(finding)}.{_along(finding)}"


def _judged(finding: Finding) -> str:
    return (
        f"{_texts(finding)} with a yes to {_quoted(finding.detail['question'])} {_shares(finding)}. "
        f"These answers are model-labelled, by {name(finding.detail['model'])}.{_along(finding)}"
    )


def _length(before: float, after: float) -> str | None:
    """From the medians, where they are clearly apart."""
    if not before or 0.85 < (ratio := after / before) < 1.2:
        return None
    if 1.9 <= ratio <= 2.1:
        return "about twice as long"
    return (
        f"{number(ratio, 2)} times as long"
        if ratio > 2
        else f"{abs(ratio - 1):.0%} {'longer' if ratio > 1 else 'shorter'}"
    )


def _along(finding: Finding) -> str:
    others = list(finding.detail.get("moved_along", ()))
    length = _LENGTH in others and _length(*finding.detail["medians"][_LENGTH])
    others = [other.removesuffix(_RATE) for other in others if not (length and other == _LENGTH)]
    longer = f" The current texts are also {length}." if length else ""
    return longer + (f" Other attributes moved along: {names(others, most=3)}." if others else "")


def _having(test: Condition) -> str:
    if test.op not in ("<=", ">"):
        return f"a {name(test.column)} that{condition(test).removeprefix(name(test.column))}"
    amount, things = f"{'over' if test.op == '>' else 'at most'} {number(test.value)}", name(test.column)
    if test.column == _LENGTH:
        return f"{amount} words"
    if test.column in ("variety of sentence length", "vocabulary richness", "reading grade"):
        return f"a {things} of {amount}"
    return f"{amount} {things}" if test.value else f"{'any' if test.op == '>' else 'no'} {things.removesuffix(_RATE)}"


def _clause(finding: Finding, where: list[Condition], medians: list[float] | None) -> str:
    """A headline is given only where the medians bear out the rule."""
    test, rose = where[0], (finding.current or 0) > (finding.reference or 0)
    change = f"with {joined([_having(one) for one in where])} {_shares(finding)}"
    if medians is None or (len(where) > 1 and not (test.column == _LENGTH and _length(*medians))):
        return f"{_texts(finding)} {change}"
    (before, after), more = medians, rose == (test.op == ">")
    if abs(after - before) <= _SAME_MEDIAN * max(before, after) or more != (after > before):
        return f"{_texts(finding)} {change}"
    headline = f"have {'more' if more else 'fewer'} {name(test.column.removesuffix(_RATE))}"
    if test.column == _LENGTH:
        headline = f"are {_length(before, after) or ('longer' if more else 'shorter')}"
    elif test.column in _HEADLINES:
        headline = _HEADLINES[test.column][not more]
    median = f"the median went from {number(before, 3)} to {number(after, 3)}"
    return f"{_texts(finding)} {headline}: those {change}, and {median}"


def rule_on_texts(finding: Finding) -> str:
    """A rule of `segments` on counted attributes, without its last full stop."""
    where = sorted(finding.where, key=lambda test: test.column != _LENGTH)
    clause = _clause(finding, where, finding.detail.get("medians", {}).get(where[0].column))
    return f"{clause}.{_along(finding)}".removesuffix(".")


def _attribute(finding: Finding) -> str:
    detail = finding.detail
    if "level" in detail:
        return f"{_texts(finding)} whose {detail['attribute']} is {detail['level']} {_shares(finding)}."
    test = Condition(column=detail["attribute"], op=">", value=detail["above"])
    return f"{_clause(finding, [test], list(detail['median'].values()))}."


SENTENCES = {"phrase": _phrase, "topic": _topic, "judged": _judged, "attribute": _attribute}
