"""The `cardinality` findings: how many rows a group has, and how many children a parent."""

from collections.abc import Iterator

import numpy as np

from dsdiff_ops.model import SIDES, Bars, Finding, Side
from dsdiff_ops.model.wording import name
from dsdiff_ops.products.base import Context
from dsdiff_ops.synthetic.failure import offending
from dsdiff_ops.synthetic.fidelity.marginals import compare_values
from dsdiff_ops.synthetic.ledger import Ledger
from dsdiff_ops.synthetic.limits import Measured
from dsdiff_ops.synthetic.people import groups_of, parent_rows, people_of, sets_of
from dsdiff_ops.synthetic.structure.payloads import GiantGroups, GroupSizes

_GIANT = 5  # times the largest real group; more, where there are more groups to be the largest


def private_parents(context: Context) -> list[str]:
    return [column for column, parent in context.parents.items() if parent.keys and not parent.keys.public]


def _sizes(context: Context, side: Side, column: str) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Each row's group, each group's size, and whose it is. A parent without children counts."""
    if column not in context.parents:
        groups = groups_of(context, side)
        assert groups is not None
        return groups, np.bincount(groups), None
    parent, rows = context.parents[column], parent_rows(context, side, column)
    return rows, np.bincount(rows[rows >= 0], minlength=parent.tables[side].rows), people_of(parent, side)


def cardinality_findings(context: Context, ledger: Ledger) -> Iterator[Finding]:
    rules, random = context.rules, np.random.default_rng(context.seed)
    for column in dict.fromkeys(filter(None, [context.schema.group, *private_parents(context)])):
        owners, sizes, people = zip(*(_sizes(own, side, column) for own, side in sets_of(context)), strict=True)
        (real, synthetic, *held), tolerance = sizes, rules.tolerances.cardinality
        largest = max(own.max() for own in (real, *held))
        giant = synthetic > _GIANT * np.sqrt(max(len(synthetic) / len(real), 1)) * largest
        checks = {
            GiantGroups: Measured(float(synthetic @ giant / max(synthetic.sum(), 1)), tolerance, 0.0),
            GroupSizes: compare_values(sizes, people, tolerance, rules.level, random),
        }
        failed = [kind for kind, measured in checks.items() if ledger.enter(kind, measured, column).fails]
        for kind in failed[:1]:
            low, high = np.quantile(real, [0.05, 0.95])
            odd = giant if kind is GiantGroups else (synthetic < low) | (synthetic > high)
            own = {
                "quartiles": {
                    side: np.quantile(one, [0.25, 0.75], method="nearest")
                    for side, one in zip(SIDES, sizes, strict=False)
                },
                "largest": {side: one.max() for side, one in zip(SIDES, sizes, strict=False)},
            }
            rows = offending(np.flatnonzero(odd[owners[1]] & (owners[1] >= 0)))
            yield checks[kind].finding(kind, own, columns=[column], picture=_chart(column, real, synthetic), **rows)


def _chart(column: str, *sizes: np.ndarray) -> Bars:
    edges = [0, 1, *(2 ** np.arange(1, np.log2(max(2, *(own.max() for own in sizes))) + 1)).astype(int)]
    labels = [str(high) if high <= 2 else f"{high // 2 + 1:,} to {high:,}" for high in edges]
    shares = [np.bincount(np.searchsorted(edges, own), minlength=len(edges)) / len(own) for own in sizes]
    used = np.flatnonzero(sum(shares))
    return Bars(
        title=f"Rows per {name(column)}",
        labels=[labels[at] for at in used],
        series={side: own[used] for side, own in zip(SIDES, shares, strict=True)},
        axis="share of the groups",
        percent=True,
    )
