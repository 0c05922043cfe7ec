"""Rules on the counted attributes of texts, as people would say them."""

from dsdiff_ops.model import Condition, Finding, Modality, Predicate, Terms, Value
from dsdiff_ops.model.wording import joined, name, names, number

_SAME_MEDIAN = 0.05  # a convention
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


Medians = dict[str, list[Value]]


def texts(finding: Finding, modality: Modality) -> str:
    return f"Texts in {name(finding.columns[0])}" if modality == "table" else "Texts"


def _length(medians: list[Value]) -> str | None:
    """Where they are clearly apart."""
    before, after = (median.amount for median in medians)
    if not before > 0 or 0.85 < (ratio := after / before) < 1.2:
        return None
    if ratio >= 1.9:
        return "about twice as long" if ratio <= 2.1 else f"{number(ratio, 2)} times as long"
    return f"{abs(ratio - 1):.0%} {'longer' if ratio > 1 else 'shorter'}"


def along(others: list[str], medians: Medians, terms: Terms) -> str:
    length = _LENGTH in others and _length(medians[_LENGTH])
    others = [other.removesuffix(_RATE) for other in others if not (length and other == _LENGTH)]
    longer = f" The {terms.current} texts are also {length}." if length else ""
    return longer + (f" Other attributes moved along: {names(others, most=3)}." if others else "")


def _having(test: Condition) -> str:
    if test.op not in ("<=", ">"):
        return f"a {name(test.column)} that {test.claim}"
    amount, things = f"{'over' if test.op == '>' else 'at most'} {number(test.value)}", name(test.column)
    if test.column == _LENGTH:
        return f"{amount} words"
    if test.column in ("variety of sentence length", "vocabulary richness", "reading grade"):
        return f"a {things} of {amount}"
    return f"{amount} {things}" if test.value else f"{'any' if test.op == '>' else 'no'} {things.removesuffix(_RATE)}"


def clause(subject: str, finding: Finding, where: Predicate, medians: Medians) -> str:
    """A headline is given only where the medians bear out the rule."""
    where = sorted(where, key=lambda test: test.column != _LENGTH)
    test, change = where[0], f"with {joined([*map(_having, where)])} {finding.moved}"
    both, more = medians.get(test.column), (finding.change > 0) == (test.op == ">")
    if not both or (len(where) > 1 and not (test.column == _LENGTH and _length(both))):
        return f"{subject} {change}"
    before, after = (median.amount for median in both)
    if not abs(after - before) > _SAME_MEDIAN * max(before, after) or more != (after > before):
        return f"{subject} {change}"
    headline = f"have {'more' if more else 'fewer'} {name(test.column.removesuffix(_RATE))}"
    if test.column == _LENGTH:
        headline = f"are {_length(both) or ('longer' if more else 'shorter')}"
    elif test.column in _HEADLINES:
        headline = _HEADLINES[test.column][not more]
    return f"{subject} {headline}: those {change}, and the median went from {number(before, 3)} to {number(after, 3)}"
