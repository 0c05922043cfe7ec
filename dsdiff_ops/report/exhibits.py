"""Show a finding's rows as a person would read, see or hear them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from dsdiff_ops.model import MEDIA, SIDES, Exhibit, Finding, Gallery, Modality, Schema, Side
from dsdiff_ops.products.media.exhibits import media_exhibits
from dsdiff_ops.report.quotes import quotes

if TYPE_CHECKING:
    from dsdiff_ops.data.window import Window

# Given a finding, one side's table and the content column: exhibits for the first few of that side's `rows`.
# The entry for `table` serves a table's free-text columns.
EXHIBITORS: dict[Modality, Callable[[Finding, Window, str], list[Exhibit]]] = {
    "text": quotes,
    "table": quotes,
    **dict.fromkeys(MEDIA, media_exhibits),
}


def gallery_of(finding: Finding, schema: Schema, tables: Mapping[Side, Window]) -> Gallery | None:
    """None where a table of rows shows the finding better."""
    column = schema.column or content_of(finding.columns, schema)
    is_about_cells = finding.payload.about_cells or (
        schema.modality == "table" and any(name in schema.compared for name in finding.columns)
    )
    if column is None or is_about_cells or schema.modality not in EXHIBITORS:
        return None
    sides = SIDES if finding.change < 0 else SIDES[::-1]
    exhibits = [one for side in sides for one in EXHIBITORS[schema.modality](finding, tables[side], column)]
    return Gallery(title="Examples", exhibits=exhibits) if exhibits else None


def content_of(names: list[str], schema: Schema) -> str | None:
    """The content column that these are, or are properties of."""
    unknown = [name for name in names if name not in schema.columns]
    own = (
        column
        for column in schema.contents
        if column in names or any(name.startswith(f"{column} (") for name in unknown)
    )
    return next(own, schema.column if unknown else None)


def parent_of(names: list[str], schema: Schema) -> str | None:
    """The user's column that these were measured on."""
    derived = (schema.derived[name].property_of for name in names if name in schema.derived)
    return next(derived, None) or content_of(names, schema)


def columns_of(finding: Finding, schema: Schema) -> list[str]:
    """A finding about a property also names the user's own column."""
    column = None if finding.payload.about_cells else parent_of(finding.columns, schema)
    return finding.columns if column is None or column in finding.columns else [*finding.columns, column]
