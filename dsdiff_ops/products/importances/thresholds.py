"""The yes-or-no tests that turn both sides' columns into the same binary features."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from dsdiff_ops.model import SIDES, Condition, Side, matches
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.importances.guessing import guess_splits
from dsdiff_ops.products.importances.labels import as_numbers, thinned
from dsdiff_ops.stats.draws import rows_within
from dsdiff_ops.stats.thresholds import roundest

if TYPE_CHECKING:
    import pandas as pd

_MOST_CELLS, _FEWEST_ROWS, _MOST_ROWS = 1_000_000, 2_000, 5_000
_MOST_LEVELS = 60
_MOST_OUTPUTS = 10

Coded = tuple[np.ndarray, bool, Callable[[int], Condition | None]]  # codes, whether categorical, the test at a code


def guess_thresholds(context: Context, labels: Mapping[Side, pd.Series], most: int) -> list[Condition]:
    import pandas as pd

    limit = rows_within(_MOST_CELLS, len(context.schema.features), _FEWEST_ROWS, _MOST_ROWS)
    seen = [thinned(labels[side], limit, context.seed) for side in SIDES]
    frames = [
        context.tables[side].take(context.schema.features, rows.index) for side, rows in zip(SIDES, seen, strict=True)
    ]
    columns: list[Coded] = []
    for name in context.schema.features:
        if context.schema.is_number(name):
            columns += _code_number(name, np.concatenate([frame[name] for frame in frames]))
        else:
            cells = np.concatenate([frame[name].to_numpy(dtype=object) for frame in frames])
            columns.append(_code_category(name, pd.Series(cells, dtype=object)))
    codes, categorical, tests = zip(*columns, strict=True)
    sides = np.split(np.column_stack(codes).astype(np.float32), [len(seen[0])])
    splits = guess_splits(sides, [_outcomes(rows) for rows in seen], np.array(categorical), most)
    found = {test.model_dump_json(): test for column, code in splits if (test := tests[column](code))}
    return list(found.values())


def answers_to(thresholds: Sequence[Condition], frame: pd.DataFrame) -> np.ndarray:
    return np.column_stack([matches(frame, [test]) for test in thresholds])


def opposite(test: Condition) -> Condition:
    """Rows with a missing value may match neither a test nor its opposite."""
    return test.model_copy(update={"op": {"<=": ">", "in": "not in", "missing": "present"}[test.op]})


def _outcomes(labels: pd.Series) -> np.ndarray:
    if labels.nunique() < 2:
        return np.zeros((len(labels), 0))
    numbers = as_numbers(labels)
    if numbers.dtype == float:
        return numbers[:, None]
    classes = numbers.max() + 1
    return (numbers[:, None] == np.arange(1 if classes == 2 else min(classes, _MOST_OUTPUTS))).astype(float)


def _code_number(name: str, values: np.ndarray) -> list[Coded]:
    """Ranks, with missing values last because they fail every `<=`."""
    missing = np.isnan(values)
    levels, places = np.unique(values, return_inverse=True)
    distinct = levels[~np.isnan(levels)]
    is_missing = Condition(column=name, op="missing")

    def at_most(code: int) -> Condition | None:
        if code + 1 >= len(distinct):
            return is_missing
        low, high = map(float, distinct[code : code + 2])
        if np.isinf(low):
            low = high - abs(high) - 1 if np.isfinite(high) else 0.0
        return Condition(column=name, op="<=", value=roundest(low, high) if np.isfinite(high) else low)

    ranks: Coded = places, False, at_most
    return [ranks, (missing, False, lambda _: is_missing)] if missing.any() else [ranks]


def _code_category(name: str, values: pd.Series) -> Coded:
    """The common levels, then the missing value, then all rare levels as one, which no short test can name."""
    codes, levels = values.factorize()
    common = np.argsort(-np.bincount(codes[codes >= 0], minlength=len(levels)), kind="stable")[:_MOST_LEVELS]
    recoded = np.full(len(levels) + 1, len(common) + 1)
    recoded[common], recoded[-1] = np.arange(len(common)), len(common)
    tests = [Condition(column=name, op="in", value=[levels[level]]) for level in common]
    return recoded[codes], True, [*tests, Condition(column=name, op="missing"), None].__getitem__
