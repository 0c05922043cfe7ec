"""The groups of rows within which a column can be looked up."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dsdiff_ops.model import Finding
from dsdiff_ops.model.wording import name, value
from dsdiff_ops.report.lookup.pool import Pool
from dsdiff_ops.report.members import members_of

_MOST_SOURCES, _MOST_SOURCE_COLUMNS = 200, 3
_FEW_VALUES = 12


class Subset(NamedTuple):
    label: str
    places: np.ndarray  # in the pool
    finding: int | None = None
    column: str | None = None  # the one to show first


def subsets_of(pool: Pool, findings: Sequence[Finding], by: Sequence[str]) -> Iterator[Subset]:
    """The most telling first, as a wide table has no room for all."""
    yield Subset("All rows", np.arange(len(pool.side)))
    for rank, finding in enumerate(findings, 1):
        if members := members_of(finding, pool.context):
            places, first = np.flatnonzero(pool.pooled(members.values())), next(map(name, finding.columns), None)
            yield Subset(f"The rows of finding {rank}", places, rank, first)
    affected = [test for finding in findings for test in finding.payload.source() if test.op == "in"]
    sources = []
    for column in _source_columns(pool, [*(test.column for test in affected), *by]):
        coded = pool.values(column, _MOST_SOURCES)
        for code, level in enumerate(coded.levels):
            is_affected = any(test.column == column and level in test.value for test in affected)
            subset = Subset(f"{name(column)} is {value(level)}", np.flatnonzero(coded.codes == code))
            sources.append((not is_affected, subset))
    yield from (subset for _, subset in sorted(sources, key=lambda pair: pair[0]))


def _source_columns(pool: Pool, known: list[str]) -> list[str]:
    """Where none are known, categories with a few values serve."""
    schema, current = pool.context.schema, pool.context.tables["current"]
    categories = (one for one in schema.features if not schema.is_number(one))
    names = dict.fromkeys(known or (one for one in categories if 1 < current.column(one).nunique() <= _FEW_VALUES))
    return [one for one in names if one in schema.columns and not pool.mask.hides(one)][:_MOST_SOURCE_COLUMNS]
