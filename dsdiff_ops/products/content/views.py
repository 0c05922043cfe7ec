"""How engines see the content: as extra columns of the tables, and as vectors."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from dsdiff_ops.model import SIDES, Column, Schema, Side, Value
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.content.base import Embedded, Embeddings, Properties, Rows
from dsdiff_ops.products.content.registry import EMBEDDINGS, PROPERTIES


def properties_of(context: Context) -> Properties | None:
    """The configured product that measures this audit's content, if it has any."""
    kinds = [kind for kind in PROPERTIES if context.schema.modality in kind.modalities and context.schema.contents]
    product = context.steps[kinds[0].name] if kinds else None
    assert product is None or isinstance(product, Properties)
    return product


def embeddings_of(context: Context, with_learned: bool = False) -> dict[Side, Embedded] | None:
    """None for a table, and where the step was skipped or has failed."""
    for kind in EMBEDDINGS:
        if context.schema.modality in kind.modalities and context.built(kind):
            product = context.steps[kind.name]
            assert isinstance(product, Embeddings)
            return {side: product.side(context, side, with_learned) for side in SIDES}
    return None


def vectors_of(context: Context, rows: Rows) -> tuple[np.ndarray, np.ndarray] | None:
    """The vectors of those of the rows that have one, the reference's first; and which rows those are."""
    if (embedded := embeddings_of(context)) is None:
        return None
    known = {side: np.isin(rows[side], embedded[side].rows) for side in SIDES}
    return np.vstack([embedded[side].of(rows[side][known[side]]) for side in SIDES]), np.concatenate([*known.values()])


def property_name(schema: Schema, column: str, name: str) -> str:
    return name if schema.modality != "table" and name not in schema.columns else f"{column} ({name})"


def with_derived(context: Context) -> Context:
    """With the derived columns in its schema. A series checks the cells of its own time column itself."""
    schema, time = context.schema, context.series and context.series.time
    derived = {name: column for name, column in schema.derived.items() if column.property_of != time}
    return replace(context, schema=schema.but(columns=schema.columns | derived)) if derived else context


def described(context: Context) -> Context:
    """A context whose schema and tables have the properties as columns. Ask the original one for products."""
    if (product := properties_of(context)) is None:
        return with_derived(context)
    import pandas as pd

    schema, columns = context.schema, dict(with_derived(context).schema.columns)
    frames: dict[Side, list[pd.DataFrame]] = {side: [] for side in SIDES}
    for column in schema.contents:
        for side in SIDES:
            frame = product.frame(context, side, column)
            frames[side].append(frame.set_axis([property_name(schema, column, name) for name in frame], axis=1))
        for name, values in frames["reference"][-1].items():
            kind: Any = "number" if values.dtype == float else "category"
            columns[name] = Column(name=name, kind=kind, names=dict.fromkeys(SIDES, name), property_of=column)
    tables = {side: context.tables[side].with_properties(pd.concat(frames[side], axis=1)) for side in SIDES}
    return replace(context, schema=schema.but(columns=columns), tables=tables)


def as_described(context: Context) -> Context:
    """The same, but without the properties where their step has not built them."""
    was_planned = any(kind.name in context.steps for kind in PROPERTIES)
    product = properties_of(context) if was_planned else None
    return described(context) if product and context.built(type(product)) else with_derived(context)


def content_notes(context: Context) -> list[str]:
    if (product := properties_of(context)) is None:
        return []
    large = [
        f"{table.rows:,} {context.terms.of(side)}"
        for side, table in context.tables.items()
        if table.rows > product.sample_rows
    ]
    sampled = f"Properties were measured on a random {product.sample_rows:,} of the {' and '.join(large)} rows."
    return [sampled] * bool(large) + context.product(type(product)).values["notes"]


def group_name(context: Context, inside: Rows, outside: Rows) -> list[Value]:
    product, column = properties_of(context), context.schema.column
    return product.name_group(context, column, inside, outside) if product and column is not None else []
