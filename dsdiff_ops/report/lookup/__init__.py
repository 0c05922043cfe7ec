"""Counts for looking up any column: in all rows, in a finding's rows, or in one source. No row is among them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dsdiff_ops.model import Column, Finding, Trends
from dsdiff_ops.model.wording import name, number, percent, value
from dsdiff_ops.products.base import Context
from dsdiff_ops.report.lookup.pool import Coded, Pool
from dsdiff_ops.report.lookup.subsets import Subset, subsets_of
from dsdiff_ops.report.lookup.trends import Lines
from dsdiff_ops.report.redaction import Mask
from dsdiff_ops.stats.draws import rows_within

_MOST_COLUMNS = 1_000
_MOST_CELLS, _FEWEST_ROWS, _MOST_ROWS = 4_000_000, 10_000, 100_000
_BYTES = 650_000
_BYTES_OF_COUNTS, _BYTES_OF_A_WINDOW = 190, 12  # per column and subset
_FEWEST_SUBSETS = 4  # with trends; a table too wide for that has them for all rows alone


def lookup(
    context: Context, mask: Mask, findings: Sequence[Finding], by: Sequence[str], trends: Trends | None
) -> dict[str, Any]:
    """`context` has the properties of texts and media as columns, and `findings` are as they are published."""
    first = [*dict.fromkeys(column for finding in findings for column in finding.columns)]
    every = [one for one in context.schema.columns.values() if one.left_out != "ignored"]
    added = context.tables["current"].added_columns
    every += [Column(name=one, kind="skip", names={"current": one}) for one in added]
    columns = sorted(every, key=lambda one: first.index(one.name) if one.name in first else len(first))[:_MOST_COLUMNS]
    pool = Pool(context, mask, rows_within(_MOST_CELLS, len(columns), _FEWEST_ROWS, _MOST_ROWS))
    subsets = [one for one in subsets_of(pool, findings, by) if len(one.places) >= max(mask.redact.min_rows, 1)]
    room = _BYTES // max(len(columns), 1)
    with_trends = _BYTES_OF_COUNTS + _BYTES_OF_A_WINDOW * len(pool.windows.periods if pool.windows else ())
    has_trends = with_trends * min(len(subsets), _FEWEST_SUBSETS) <= room
    kept, lines = subsets[: max(2, room // (with_trends if has_trends else _BYTES_OF_COUNTS))], Lines(pool, trends)
    return {
        "sides": [*context.terms],
        "subsets": [
            {
                "label": label,
                "rows": np.bincount(pool.side[places], minlength=2).tolist(),
                "finding": rank,
                "column": own,
            }
            for label, places, rank, own in kept
        ],
        "columns": [_column(one, pool, lines, kept, has_trends) for one in columns if kept],
        "axes": lines.axes,
        "notes": _notes(pool, len(subsets) - len(kept), len(every) - len(columns)),
    }


def _column(column: Column, pool: Pool, lines: Lines, subsets: list[Subset], has_trends: bool) -> dict[str, Any]:
    note = _why_only_gaps(column, pool)
    coded = pool.gaps(column) if note else pool.distribution(column)
    counts = [_counts(coded, pool, one.places) for one in subsets]
    trends = [lines.within(one.places, coded) if has_trends else None for one in subsets[1:]]
    return {
        "name": name(column.name),
        "note": note,
        "unit": "the year" if column.as_date else "the hour of the day" if column.as_hours else "",
        **({"edges": coded.edges} if coded.edges else {"labels": [*map(value, coded.levels), "other values"]}),
        "typical": [_typical(coded, pool, side, own) for side, own in enumerate(counts[0])],
        "subsets": [
            {"counts": own, "trend": trend}
            for own, trend in zip(counts, [lines.of_all_rows(column.name, coded), *trends], strict=True)
        ],
    }


def _why_only_gaps(column: Column, pool: Pool) -> str:
    if len(column.names) < 2:
        return f"It is only in the {pool.context.terms.of(next(iter(column.names)))} data."
    if pool.mask.hides(column.name):
        return "Its values are withheld."
    is_counted = column.kind in ("number", "category")
    return "" if is_counted else f"Its values are not counted ({column.left_out or column.kind})."


def _counts(coded: Coded, pool: Pool, places: np.ndarray) -> list[list[int]]:
    """Per side and code."""
    counts = np.bincount(coded.codes[places] + coded.size * pool.side[places], minlength=2 * coded.size).reshape(2, -1)
    counts[:, :-1] *= counts[:, :-1] >= pool.mask.redact.min_rows
    return counts.tolist()


def _typical(coded: Coded, pool: Pool, side: int, counts: list[int]) -> str:
    if coded.numbers is not None and any(counts[:-1]):
        own = coded.numbers[(pool.side == side) & ~np.isnan(coded.numbers)]
        return f"median {number(float(np.median(own.clip(-1e300, 1e300))))}"
    if not any(named := counts[: len(coded.levels)]):
        return ""
    return f"{value(coded.levels[np.argmax(named)])}, {percent(max(named) / len(pool.places[side]))}"


def _notes(pool: Pool, subsets: int, columns: int) -> list[str]:
    """`subsets` and `columns` count those that were left out."""
    context, least = pool.context, pool.mask.redact.min_rows
    sampled = [
        f"{len(places):,} of the {table.rows:,} {context.terms.of(side)} rows"
        for (side, table), places in zip(context.tables.items(), pool.places, strict=True)
        if len(places) < table.rows
    ]
    notes = {
        f"The counts are of a random {' and '.join(sampled)}.": sampled,
        f"Counts of fewer than {least} rows are withheld.": least,
        f"There was no room for {subsets:,} more sources or findings.": subsets,
        f"There was no room for {columns:,} more columns.": columns,
    }
    return [note for note, applies in notes.items() if applies]
