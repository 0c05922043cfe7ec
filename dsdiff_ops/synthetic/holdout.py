"""Make sure that a holdout is fit to be the yardstick."""

import numpy as np
import pandas as pd

from dsdiff_ops.data.schema import ResolvedSchema
from dsdiff_ops.errors import InputError, listed
from dsdiff_ops.model import SIDES, Column, Dataset, Schema
from dsdiff_ops.products.base import Context
from dsdiff_ops.synthetic.limits import excess_share
from dsdiff_ops.synthetic.people import counts_from_one, design_effect, groups_of, spelled

_MOST_ROWS = 1_000_000
_FEWEST_HOLDOUT_ROWS = 30
_MOST_SHARED_PEOPLE = 0.1


def holdout_schema(schema: Schema, held: ResolvedSchema, holdout: Dataset) -> Schema:
    """The columns that the synthetic rows are compared on, as the holdout spells them."""
    label, own = f"The holdout ({holdout.source})", held.schema
    broken = (schema.columns.get(one.columns[0]) for one in held.breaks if one.decides)
    odd = [column.name for column in broken if column and column.kind != "id"]
    if odd := odd + [name for name in schema.compared if "current" not in own.columns[name].names]:
        raise InputError(
            f"{label} lacks or retypes the real columns {listed(dict.fromkeys(odd))}. Give rows of the same table."
        )
    if holdout.rows < _FEWEST_HOLDOUT_ROWS:
        raise InputError(f"{label} has only {holdout.rows} rows. Give {_FEWEST_HOLDOUT_ROWS} or more, or leave it out.")

    def respelled(column: Column) -> Column:
        theirs = own.columns[column.name]
        aliases = column.aliases | {"current": theirs.aliases.get("current", {})}
        return column.but(
            names=column.names | theirs.names,
            aliases=aliases,
            paths=column.paths | theirs.paths,
            is_packed=column.is_packed or theirs.is_packed,
        )

    columns = {name: respelled(column) for name, column in schema.columns.items()}
    return schema.but(columns=columns, date_formats=own.date_formats)


def refuse_shared_people(context: Context) -> None:
    """A split of the rows leaves the same people on both sides. Ids that count from 1 may be any people's."""
    if (group := context.schema.group) is None:
        return
    real, held = (spelled(context, side, group).dropna().drop_duplicates() for side in SIDES)
    if (share := held.isin(real).mean()) > _MOST_SHARED_PEOPLE and not counts_from_one(held, gaps=0.3):
        raise InputError(
            f"The holdout ({context.tables['current'].dataset.source}) is not of other people: {share:.0%} of its "
            f"values of {group!r} are in the real data too. Split by that column, and not by row."
        )


def refuse_overlap(context: Context) -> None:
    """Rows may repeat by nature. The real rows show how often, each against all the others."""
    schema, keys, groups = context.schema, [], []
    for table in context.tables.values():
        frame = table.sample(schema.compared, _MOST_ROWS, context.seed)
        for name in schema.contents:
            frame = frame.assign(**{name: table.row_keys([name])[frame.index]})
        groups.append(None if (own := groups_of(context, table.side)) is None else own[frame.index])
        keys.append(pd.util.hash_pandas_object(frame, index=False) if len(frame.columns) else None)
    real, held = keys
    if real is None or held is None:
        return
    repeated, shared = np.asarray(real.duplicated(keep=False)), np.asarray(held.isin(real))
    measured = excess_share(
        shared, repeated, 0.02, 1e-5, effect=design_effect((repeated, groups[0]), (shared, groups[1]))
    )
    if measured.fails:
        raise InputError(
            f"The holdout ({context.tables['current'].dataset.source}) overlaps the real data: "
            f"{measured.value:.0%} of its rows "
            f"are there too, where natural repeats explain {measured.yardstick:.0%}. Give real rows that the "
            "generator never saw."
        )
