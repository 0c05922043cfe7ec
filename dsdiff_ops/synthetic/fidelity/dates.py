"""Dates as numbers, for the rules between them: a generator may pick its period, but not end before it starts."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dsdiff_ops.products.base import Context
from dsdiff_ops.synthetic.fidelity.samples import Samples
from dsdiff_ops.synthetic.people import sets_of


def dated(samples: Samples, step: float) -> tuple[Samples, pd.DataFrame] | None:
    """The same rows with only their dates, rounded down to steps of some seconds; and all synthetic rows so.

    None unless two or more can be read on every side."""
    context = samples.context
    names = [name for name in samples.real if context.schema.columns.get(name) and _is_date(context, name)]
    if len(names) < 2:
        return None
    sides = [(own, side, frame) for (own, side), frame in zip(sets_of(context), samples.frames, strict=False)]
    clocks: list[dict[str, pd.Series]] = [{} for _ in sides]
    for name in names:
        read = [(own.tables[side].clock(name), own.tables[side].places(rows.index), rows) for own, side, rows in sides]
        for found, (clock, places, rows) in (
            zip(clocks, read, strict=True) if not any(one[0].is_ambiguous for one in read) else ()
        ):
            found[name] = pd.Series(np.floor(clock.real_times[places] / step) * step, rows.index)
    if len(clocks[0]) < 2:
        return None
    times = {name: context.tables["current"].clock(name).real_times for name in clocks[0]}
    whole = np.floor(pd.DataFrame(times) / step) * step
    # Rules allow for rounding in proportion to a value's size, which would be hours if time began in 1970.
    start = min(values.median() for values in clocks[0].values())
    return replace(samples, frames=[pd.DataFrame(clock) - start for clock in clocks]), whole - start


def _is_date(context: Context, name: str) -> bool:
    schemas = [context.schema, *([context.holdout.schema] if context.holdout else [])]
    return all(one.columns[name].kind == "time" and len(one.columns[name].names) == 2 for one in schemas)
