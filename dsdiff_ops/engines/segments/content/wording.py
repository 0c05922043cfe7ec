"""Rules on the properties of images, audio and signals, as people would say them."""

from itertools import groupby

from dsdiff_ops.model import SIDES, Data, Finding, Side, Value
from dsdiff_ops.model.wording import NOUNS, joined, name, number
from dsdiff_ops.products.media.properties import FORMAT, plain_name


class Along(Data):
    """A property that moved along: its median inside the rule, and outside it."""

    column: str
    median: Value
    elsewhere: Value


def is_of_format(finding: Finding) -> bool:
    return bool({*map(plain_name, finding.columns)} & {*FORMAT})


def traits(along: list[Along]) -> str:
    said = [f"{name(one.column)} {number(one.median, 3)} (others {number(one.elsewhere, 3)})" for one in along]
    return joined(said, most=4)


def on_media(modality: str, finding: Finding, median: dict[Side, Value], along: list[Along]) -> str:
    clauses = []
    for column, tests in groupby(finding.where, lambda test: test.column):
        ends = (
            " but ".join(test.claim.removeprefix("is ") for test in tests)
            .replace("<=", "at most")
            .replace(">", "above")
        )
        clauses.append(f"{'number of ' * (column == 'channels')}{name(column)} is {ends}")
    text = f"{NOUNS[modality].capitalize()} whose {' and '.join(clauses)} {finding.moved}."
    # When a tenth of the examples change, the median of all says nothing.
    for digits in (3, 6, 9, 12) if median and abs(finding.change) > 0.3 else ():
        if len({*(ends_of := [number(median[side], digits) for side in SIDES])}) == 2:
            text += " The median went from {} to {}.".format(*ends_of)
            break
    text += f" They typically have {traits(along)}." if along else ""
    return text + " Check how they are recorded and saved." * is_of_format(finding)
