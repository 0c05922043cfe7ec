"""Ways to make a page that is too large smaller, the least loss first. The page says what it lost."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from dsdiff_ops.model import Evidence, Finding, Gallery
from dsdiff_ops.report.outline import Outline

MOST_BYTES = 1_950_000
_FEWEST_COLUMNS = 100


def _without_describing_examples(outline: Outline) -> Outline:
    return outline.but(
        sections=[replace(one, findings=[*map(Finding.without_evidence, one.findings)]) for one in outline.sections]
    )


def _with_fewer_previews(outline: Outline) -> Outline:
    previews = [*(outline.explorer or {}).get("previews", {}).items()]
    return outline.but(explorer=outline.explorer and outline.explorer | {"previews": dict(previews[::4])})


def _with_all_rows_alone(outline: Outline) -> Outline:
    if not (lookup := outline.lookup):
        return outline
    columns = [column | {"subsets": column["subsets"][:1]} for column in lookup["columns"]]
    return outline.but(lookup=lookup | {"subsets": lookup["subsets"][:1], "columns": columns})


def _halved(shape: Evidence | None) -> Evidence | None:
    return shape.but(exhibits=shape.exhibits[::2]) if isinstance(shape, Gallery) else shape


def _with_fewer_examples(outline: Outline) -> Outline:
    def halved(finding: Finding) -> Finding:
        return finding.but(examples=_halved(finding.examples))

    return outline.but(
        cards=[
            replace(one, finding=halved(one.finding), explanations=[*map(halved, one.explanations)])
            for one in outline.cards
        ],
        sections=[replace(one, evidence=[*filter(None, map(_halved, one.evidence))]) for one in outline.sections],
    )


def _with_fewer_columns(outline: Outline) -> Outline:
    return outline.but(
        lookup=outline.lookup and outline.lookup | {"columns": outline.lookup["columns"][:_FEWEST_COLUMNS]}
    )


def _in_words_alone(outline: Outline) -> Outline:
    cards = [replace(one, finding=one.finding.without_evidence(), explanations=[]) for one in outline.cards]
    return outline.but(cards=cards, lookup=None)


_STEPS: list[tuple[Callable[[Outline], Outline], str]] = [
    (_without_describing_examples, "the examples of findings that only describe"),
    (_with_fewer_previews, "most rows on the map"),
    (_with_all_rows_alone, "the look-up within findings and sources"),
    (_with_fewer_examples, "some examples"),
    (_with_fewer_examples, "some examples"),
    (_with_fewer_columns, f"the look-up of all but {_FEWEST_COLUMNS} columns"),
    (lambda outline: outline.but(sections=[], explorer=None), "the engines' own sections"),
    (_in_words_alone, "all pictures and examples"),
]


def smaller(outline: Outline) -> Iterator[Outline]:
    """The outline itself, and then ever smaller ones."""
    yield outline
    lost: dict[str, None] = {}
    for step, what in _STEPS:
        if (shrunk := step(outline)) != outline:
            outline, lost[what] = shrunk, None
            yield outline.but(
                omitted=[*outline.omitted, f"To stay under 2 MB, this page leaves out {'; '.join(lost)}."]
            )
