"""What a map needs to be explored: which of its dots are a finding's, and what some of them look like."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dsdiff_ops.model import MEDIA, SIDES, Exhibit, Finding, Gallery, Grid, Scatter, Side
from dsdiff_ops.model.wording import name
from dsdiff_ops.products.base import Context
from dsdiff_ops.report.members import members_of
from dsdiff_ops.report.redaction import Mask

# Per side. Each takes 100 bytes to 3 KB.
_OPENED = {"table": 400, "text": 300, "image": 200, "audio": 70, "signal": 70}
_SHOWN_COLUMNS = 10
_QUOTED, _SEARCHED = 240, 600  # an address must be whole to be recognised
Rows = dict[Side, list[int]]


def explorer(maps: Sequence[Scatter], findings: Sequence[Finding], context: Context, mask: Mask) -> dict[str, Any]:
    """`context` has the properties of texts and media as columns."""
    terms = context.terms
    mapped = {side: np.unique([row for one in maps for row in one.groups[terms.of(side)].rows]) for side in SIDES}
    lit = {rank: _lit(one, mapped, context) for rank, one in enumerate(findings, 1)}
    lit = {rank: (label, rows) for rank, (label, rows) in lit.items() if any(rows.values())}
    opened = {side: _chosen(mapped[side], [rows[side] for _, rows in lit.values()], context) for side in SIDES}
    named = [column for finding in findings for column in finding.columns]
    return {
        "findings": [
            {"rank": rank, "label": f"{label} {rank}", "rows": {terms.of(side): own for side, own in rows.items()}}
            for rank, (label, rows) in lit.items()
        ],
        **(
            _cells(opened, named, context, mask)
            if context.schema.modality == "table"
            else _exhibits(opened, context, mask)
        ),
    }


def _lit(finding: Finding, mapped: dict[Side, np.ndarray], context: Context) -> tuple[str, Rows]:
    members = members_of(finding, context)
    own = {side: table.held[members[side]] for side, table in context.tables.items()} if members else finding.rows
    rows = {side: np.intersect1d(mapped[side], own[side]).astype(int).tolist() for side in SIDES}
    return "Finding" if members else "Examples of finding", rows


def _chosen(mapped: np.ndarray, lit: list[list[int]], context: Context) -> list[int]:
    """Up to half are the findings' rows."""
    random, most = np.random.default_rng(context.seed), _OPENED[context.schema.modality]
    first = [row for rows in lit for row in random.permutation(rows)[: most // 2 // len(lit)].tolist()]
    return [*dict.fromkeys(first + random.permutation(mapped).astype(int).tolist())][:most]


def _cells(opened: Rows, named: list[str], context: Context, mask: Mask) -> dict[str, Any]:
    from dsdiff_ops.report.render import cell_text

    schema = context.schema
    stored = (one for one in schema.columns.values() if one.kind != "skip" and not one.property_of)
    own = [one.name for one in stored if not schema.fields(one.name)]
    columns = [*dict.fromkeys(one for one in (schema.id, *named, schema.target, *own) if one in own)][:_SHOWN_COLUMNS]
    sources = [(side, row) for side in SIDES for row in opened[side]]
    cells = [row for side in SIDES for row in context.tables[side].shown(columns, opened[side])]
    rows = [[context.terms.of(side), at, *row] for (side, at), row in zip(sources, cells, strict=True)]
    grid = mask.evidence(Grid.model_construct(title="", columns=columns, rows=rows, sources=sources))
    previews = (
        {f"{side} {at}": [*map(cell_text, row)] for side, at, *row in grid.rows} if isinstance(grid, Grid) else {}
    )
    return {"columns": [*map(name, columns)], "previews": previews}


def _exhibits(opened: Rows, context: Context, mask: Mask) -> dict[str, Any]:
    from dsdiff_ops.products.media.exhibits import glimpse
    from dsdiff_ops.sources.types import as_text

    exhibits = []
    for side, table in context.tables.items():
        pairs = zip(opened[side], table.ids(opened[side]), strict=True)
        if context.schema.modality in MEDIA:
            exhibits += [glimpse(table, row, label) for row, label in pairs if table.media.readable[row]]
        else:
            texts = as_text(table.cells(str(context.schema.column), opened[side])).fillna("")
            for (row, label), text in zip(pairs, texts, strict=True):
                exhibits.append(Exhibit(side=side, row=row, label=label, text=text[:_SEARCHED]))
    gallery = mask.evidence(Gallery(title="", exhibits=exhibits))
    previews = {
        f"{context.terms.of(one.side)} {one.row}": {
            "label": name(one.label),
            "image": one.image,
            "text": one.text and one.text[:_QUOTED] + "…" * (len(one.text) > _QUOTED),
        }
        for one in (gallery.exhibits if isinstance(gallery, Gallery) else ())
    }
    return {"previews": previews}
