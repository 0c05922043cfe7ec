"""Between the user's columns and the codes that the search works on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dsdiff_ops.model import Condition, Schema
from dsdiff_ops.model.schema import UNCOUNTED, WATCHED
from dsdiff_ops.stats.subgroups.bins import Axis, Rule, Term, category_axis, number_axis
from dsdiff_ops.stats.subgroups.sample import Sample, split_in_halves

Frames = tuple[pd.DataFrame, pd.DataFrame]
_FEW_LEVELS = 60
_MOST_LEVELS = 200
_RAREST_LEVEL = 0.005  # the default `min_change`: a rarer level cannot make a finding alone
_STUCK_SHARE = 0.25  # a convention


@dataclass(frozen=True)
class Coding:
    names: list[str]
    levels: dict[int, list[Any]]  # per categorical column; a code past them stands for all rarer values
    sample: Sample

    def where(self, rule: Rule) -> list[Condition]:
        terms = [part for term in rule for part in self._one_sided(term)]
        return [self._condition(term) for term in sorted(terms, key=lambda term: (term.column, -term.bins[-1]))]

    def _one_sided(self, term: Term) -> list[Term]:
        axis, first, last = self.sample.axes[term.column], term.bins[0], term.bins[-1]
        if axis.ordered and first > 0 and last < axis.missing - 1:
            return [Term(term.column, tuple(range(first, axis.missing))), Term(term.column, tuple(range(last + 1)))]
        return [term]

    def _condition(self, term: Term) -> Condition:
        name, axis, bins = self.names[term.column], self.sample.axes[term.column], term.bins
        if bins == (axis.missing,) or len(bins) == axis.missing:
            return Condition(column=name, op="missing" if axis.missing in bins else "present")
        if axis.cuts is not None:
            cut = float(axis.cuts[bins[-1] if bins[0] == 0 else bins[0] - 1])
            return Condition(column=name, op="<=" if bins[0] == 0 else ">", value=int(cut) if cut.is_integer() else cut)
        levels = self.levels[term.column]
        inside = [level for code, level in enumerate(levels) if code in bins]
        outside = [level for code, level in enumerate(levels) if code not in bins]
        has_rare = axis.missing > len(levels)
        if len(levels) in bins or (not has_rare and len(inside) > max(3, len(outside))):
            return Condition(column=name, op="not in", value=outside)
        return Condition(column=name, op="in", value=inside)


def watched_for_gaps(schema: Schema) -> list[str]:
    """Ids, dates, texts, nested cells and predictions are not compared, but can still go missing or get stuck."""
    return sorted(
        name
        for name, column in schema.columns.items()
        if (column.kind in WATCHED or name in schema.predictions) and len(column.names) == 2
    )


def _stuck_values(frames: Frames, schema: Schema, name: str) -> list[Any]:
    """The value, if any, on which a column of many values has collapsed. One day's rows rightly share a date."""
    if schema.columns[name].kind in UNCOUNTED or name == schema.group:
        return []
    before, after = (frame[name].value_counts() / len(frame) for frame in frames)
    collapsed = len(after) and after.iloc[0] >= _STUCK_SHARE and before.max() < _STUCK_SHARE / 4
    return after.index[:1].tolist() if collapsed else []


def code_frames(frames: Frames, schema: Schema, unit: np.ndarray, random: np.random.Generator) -> Coding:
    """The target, where there are labels, is the last column."""
    stuck = {name: _stuck_values(frames, schema, name) for name in watched_for_gaps(schema)}
    gaps = [name for name in stuck if stuck[name] or any(frame[name].isna().any() for frame in frames)]
    searched = schema.features + gaps
    names = searched + ([schema.target] if schema.target is not None and schema.labelled else [])
    current = np.repeat([False, True], [len(frame) for frame in frames])
    codes = np.zeros((len(current), len(names)), dtype=np.int16, order="F")
    axes: list[Axis] = []
    values, levels = {}, {}
    for column, name in enumerate(names):
        if name in gaps:
            levels[column], others = stuck[name], len(stuck[name])
            cells = pd.concat([frame[name].astype(object) for frame in frames])
            codes[:, column] = np.where(cells.isna(), others + 1, np.where(cells.isin(stuck[name]), 0, others))
            axes.append(category_axis(others + 1))
        elif schema.is_number(name):
            values[column] = np.concatenate([frame[name] for frame in frames])
            axes.append(number_axis(values[column], current))
            codes[:, column] = axes[-1].code(values[column])
        else:
            codes[:, column], levels[column], axis = _code_categories([frame[name] for frame in frames])
            axes.append(axis)
    half = split_in_halves(unit, current, random)
    target = len(searched) if schema.fully_labelled else None
    sample = Sample(
        codes, axes, values, current, half, unit, np.ones(len(current)), tuple(range(len(searched))), target
    )
    return Coding(names, levels, sample)


def _code_categories(sides: list[pd.Series]) -> tuple[np.ndarray, list[Any], Axis]:
    """The commonest levels first. A level counts by its share on the side where it is commoner."""
    shares: dict[Any, float] = {}
    for side in sides:
        for level, count in side.value_counts().items():
            shares[level] = max(shares.get(level, 0), count / len(side))
    ranked = sorted(
        ((level, share) for level, share in shares.items() if share), key=lambda one: (-one[1], str(one[0]))
    )
    # A few rows of a small side do not make a level common.
    rarest = max(_RAREST_LEVEL, 8 / min(map(len, sides))) if len(ranked) > _FEW_LEVELS else 0
    levels = [level for level, share in ranked[:_MOST_LEVELS] if share >= rarest]
    size = max(1, len(levels) + (len(ranked) > len(levels)))
    known = np.concatenate([side.cat.set_categories(pd.Index(levels, dtype=object)).cat.codes for side in sides])
    missing = np.concatenate([side.isna() for side in sides])
    return np.where(missing, size, np.where(known < 0, len(levels), known)), levels, category_axis(size, len(ranked))
