"""How `segments` divides alpha. Any division keeps the error rate; this one favours the commonest changes."""

from dsdiff_ops.model import Schema

# The tests of a plain table.
TABLE = {
    "rules": 0.52,
    "outcomes": 0.22,
    "labels": 0.06,
    "classifier": 0.1,
    "duplicates": 0.049,
    "unseen": 0.05,
    "rare": 0.001,
}
# Texts, media and vectors take these first, and the tests of a table share what is left.
OWN_GROUPS, REGIONS = 0.25, 0.3


def table_share(schema: Schema) -> float:
    return 1 - OWN_GROUPS * bool(schema.contents) - REGIONS * bool(schema.modality != "table" or schema.vectors)
