"""What a gate adds to a plan: its own schema breaks, and a holdout that is fit to be the yardstick."""

import numpy as np
import pandas as pd

from dsdiff_ops.data.schema import ResolvedSchema
from dsdiff_ops.errors import InputError, listed
from dsdiff_ops.model import Column, Finding, Schema
from dsdiff_ops.products.base import Context
from dsdiff_ops.runner.run import Plan, Run
from dsdiff_ops.synthetic.limits import excess_share

_MOST_ROWS = 1_000_000
_FEWEST_HOLDOUT_ROWS = 30


def as_gate(run: Run, plan: Plan, held: ResolvedSchema | None) -> Plan:
    schema = plan.columns
    breaks = _beside_ids(plan.breaks, schema)
    if schema.target is not None and "current" not in schema.columns[schema.target].names:
        detail = {"change": "removed"}
        breaks.append(Finding(engine="checks", kind="schema", columns=[schema.target], decides=True, detail=detail))
    plan = plan.model_copy(update={"breaks": breaks})
    if held is None:
        return plan
    label = f"The holdout ({plan.datasets['holdout'].source})"
    odd = [
        one.columns[0] for one in _beside_ids(held.breaks, schema) if one.decides and one.detail["change"] != "added"
    ]
    if odd := odd + [name for name in schema.compared if "current" not in held.schema.columns[name].names]:
        raise InputError(
            f"{label} lacks or retypes the real columns {listed(dict.fromkeys(odd))}. Give rows of the same table."
        )
    if (rows := plan.datasets["holdout"].rows) < _FEWEST_HOLDOUT_ROWS:
        raise InputError(f"{label} has only {rows} rows. Give {_FEWEST_HOLDOUT_ROWS} or more, or leave it out.")
    plan = plan.model_copy(update={"holdout_columns": _for_holdout(schema, held.schema)})
    context = run.context(plan).holdout
    assert context is not None
    _refuse_overlap(context, label)
    return plan


def _beside_ids(breaks: list[Finding], schema: Schema) -> list[Finding]:
    """A generator may make up its own ids, or none."""
    return [one for one in breaks if getattr(schema.columns.get(one.columns[0]), "kind", None) != "id"]


def _for_holdout(schema: Schema, own: Schema) -> Schema:
    """The columns that the synthetic rows are compared on, as the holdout spells them."""

    def respelled(column: Column) -> Column:
        theirs = own.columns[column.name]
        aliases = column.aliases | {"current": theirs.aliases.get("current", {})}
        return column.model_copy(update={"names": column.names | theirs.names, "aliases": aliases})

    columns = {name: respelled(column) for name, column in schema.columns.items()}
    return schema.model_copy(update={"columns": columns, "date_formats": own.date_formats})


def _refuse_overlap(context: Context, label: str) -> None:
    """Rows may repeat by nature. The real rows show how often, each against all the others."""
    schema, keys = context.schema, []
    for table in context.tables.values():
        frame = table.sample(schema.compared, _MOST_ROWS, context.seed)
        for name in schema.contents:
            frame = frame.assign(**{name: table.row_keys([name])[frame.index]})
        keys.append(pd.util.hash_pandas_object(frame, index=False) if len(frame.columns) else None)
    real, held = keys
    if real is None or held is None:
        return
    measured = excess_share(np.asarray(held.isin(real)), np.asarray(real.duplicated(keep=False)), 0.02, 1e-5)
    if measured.fails:
        raise InputError(
            f"{label} overlaps the real data: {measured.value:.0%} of its rows are there too, where natural repeats "
            f"explain {measured.yardstick:.0%}. Give real rows that the generator never saw."
        )
