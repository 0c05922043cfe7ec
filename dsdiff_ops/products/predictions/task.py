"""What a model predicts, worked out from the labels; and its predictions and labels as arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from dsdiff_ops.data.kinds import holds_numbers
from dsdiff_ops.errors import InputError, listed
from dsdiff_ops.products.predictions.scoring import NO_CLASS
from dsdiff_ops.sources.numbers import parse_plain
from dsdiff_ops.sources.types import stored_type

MOST_CLASSES = 200
_SPELLINGS = {"true": "1", "false": "0"}
_TELLING = 0.01  # the p-value at which the labels show which class a chance is for
_ORIENTED_ON = 20_000
_ROUNDING = 0.005  # of a chance that was saved with two decimals


def spelled(value: Any) -> str:
    """One spelling for true, 1, 1.0 and "1"."""
    text = str(value).removesuffix(".0")
    return _SPELLINGS.get(text.lower(), text)


def as_numbers(cells: pd.Series) -> np.ndarray:
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(dtype=float, na_value=np.nan)
    return parse_plain(cells).to_numpy() if stored_type(cells) == "text" else np.full(len(cells), np.nan)


def _is_numeric(cells: pd.Series) -> bool:
    return cells.dtype.kind in "iuf" or (stored_type(cells) == "text" and holds_numbers(cells.dropna()[:5_000]))


def _place(value: Any, classes: Sequence[str]) -> int:
    """Regardless of letter case, where only one class can be meant."""
    own = spelled(value)
    alike = [place for place, one in enumerate(classes) if one.casefold() == own.casefold()]
    return classes.index(own) if own in classes else alike[0] if len(alike) == 1 else -1


@dataclass(frozen=True)
class Task:
    kind: Literal["chances", "classes", "amounts"]
    classes: tuple[str, ...] = ()  # of two, the positive one is last
    labels: tuple[Any, ...] = ()  # the same, as the data has them
    threshold: float = 0.5

    @property
    def is_binary(self) -> bool:
        return len(self.classes) == 2

    def scores(self, outputs: pd.DataFrame, place: str) -> np.ndarray:
        """Rows by classes, or one column of amounts. A row without a prediction is NaN."""
        if self.kind == "amounts":
            return np.nan_to_num(as_numbers(outputs.iloc[:, 0]), nan=np.nan, posinf=np.nan, neginf=np.nan)[:, None]
        if self.kind == "classes":
            codes = self._codes(outputs.iloc[:, 0], f"The predictions of {place}", "Correct them, or `prediction`")
            return np.vstack([np.eye(len(self.classes)), np.full(len(self.classes), np.nan)])[codes]
        given = np.column_stack([as_numbers(outputs[name]) for name in outputs])
        _check_chances(given, place)
        if given.shape[1] == 1:
            return np.hstack([1 - given, given]).clip(0, 1)
        given[np.isnan(given).any(axis=1)] = np.nan
        return given[:, np.argsort([_place(name, self.classes) for name in outputs])].clip(0, 1)

    def truth(self, labels: pd.Series, place: str) -> np.ndarray:
        """Rows by classes, all zero without a label; or one column of amounts, NaN without one."""
        if self.kind == "amounts":
            return np.nan_to_num(as_numbers(labels), nan=np.nan, posinf=np.nan, neginf=np.nan)[:, None]
        codes = self._codes(labels, f"The labels of {place}", "Correct them, or give `prediction` a chance per class")
        return np.eye(len(self.classes) + 1, len(self.classes))[codes]

    def _codes(self, cells: pd.Series, what: str, remedy: str) -> np.ndarray:
        codes, values = pd.factorize(cells)
        places = [_place(value, self.classes) for value in values]
        if unknown := [str(value) for value, place in zip(values, places, strict=True) if place < 0]:
            raise InputError(
                f"{what} hold the unknown class {listed(unknown, 3)}; the classes are "
                f"{listed(map(str, self.labels))}. {remedy}."
            )
        return np.array([*places, -1])[codes]

    def with_positive(self, positive: Any) -> "Task":
        if (place := _place(positive, self.classes)) < 0:
            raise InputError(
                f"The positive class {str(positive)!r} is unknown. Choose from {listed(map(str, self.labels))}."
            )
        return self if place else replace(self, classes=self.classes[::-1], labels=self.labels[::-1])


def _check_chances(chances: np.ndarray, place: str) -> None:
    if (outside := ((chances < -1e-6) | (chances > 1 + 1e-6)).any(axis=1)).any():
        raise InputError(
            f"The chances of {place} lie outside 0 to 1 in {outside.sum():,} rows, from {np.nanmin(chances):.3g} to "
            f"{np.nanmax(chances):.3g}. Divide percentages by 100, and turn scores or logits into probabilities."
        )
    if chances.shape[1] > 1 and (off := np.abs(chances.sum(axis=1) - 1) > _ROUNDING * chances.shape[1] + 1e-9).any():
        raise InputError(
            f"The chances of {place} do not sum to one in {off.sum():,} rows, such as to {chances[off][0].sum():.3g}. "
            "Give `prediction` a column for every class, or normalise them."
        )


def _classes(kind: Literal["chances", "classes"], values: Iterable[Any]) -> Task:
    found: dict[str, Any] = {}
    for value in values:
        found.setdefault(spelled(value), value)
    if len(found) == 1 and {*found} <= {"0", "1"}:
        found = {"0": 0, "1": 1} | found
    if len(found) > MOST_CLASSES:
        raise InputError(
            f"There are {len(found):,} classes, past the limit of {MOST_CLASSES}. Group them, or for an amount set "
            "the target's kind to number."
        )
    return Task(kind, tuple(sorted(found)), tuple(found[key] for key in sorted(found)))


def task_of(
    outputs: pd.DataFrame, labels: pd.Series, is_amount: bool, positive: str | None, later: Iterable[pd.Series] = ()
) -> Task:
    """From rows that show how the model should do. `later` holds other labels, which may add a class."""
    first, known = outputs.iloc[:, 0], [*labels.dropna().unique()]
    others = [value for cells in later for value in cells.dropna().unique()]
    has_many = len({*map(spelled, known[:100])}) > 2  # true beside 1 is one class, though the column is of numbers
    is_amount = is_amount and has_many
    if outputs.shape[1] > 1:
        task = _classes("chances", outputs.columns)
        spellings = {_place(value, task.classes): value for value in known}
        task = replace(task, labels=tuple(spellings.get(place, one) for place, one in enumerate(task.labels)))
        return _with_rarer_positive(task, labels, positive)
    positive = positive if outputs.columns[0] == NO_CLASS else outputs.columns[0]
    has_fractions = _is_numeric(first) and bool(np.nansum(as_numbers(first) % 1))
    if _is_numeric(first) and (is_amount or (has_fractions and has_many and _is_numeric(labels))):
        return Task("amounts")
    if is_amount:
        raise InputError("The target is an amount, and the predictions are no numbers. Check `prediction`.")
    predicted = [] if has_fractions else [*first.dropna().unique()]
    keys = [spelled(value) for value in known + others]
    if predicted and (not _is_numeric(first) or any(_place(value, [*{*keys}]) >= 0 for value in predicted)):
        if keys and all(_place(value, [*{*keys}]) < 0 for value in predicted):
            raise InputError(
                f"The predictions, such as {listed(map(str, predicted), 3)}, are unknown classes: the labels are "
                f"{listed(map(str, known + others), 5)}. Spell both alike."
            )
        task = _classes("classes", known)
        extra = [value for value in others + predicted if _place(value, task.classes) < 0]
        return _with_rarer_positive(_classes("classes", known + extra), labels, positive)
    task = _classes("chances", known if len(known) > 1 else known + others)
    if len(task.classes) > 2:
        raise InputError(
            f"The target has {len(task.classes)} classes ({listed(map(str, task.labels), 5)}), and `prediction` is a "
            "single number. Give it a column of chances for each class, or correct the unknown classes."
        )
    if not task.is_binary:
        return Task("amounts")  # until there are labels to tell
    task.scores(outputs, "the reference")
    return task.with_positive(_class_of_the_chance(task, first, labels) if positive is None else positive)


def _with_rarer_positive(task: Task, labels: pd.Series, positive: str | None) -> Task:
    """It only says which class precision and recall are of."""
    if not task.is_binary or (positive is None and task.classes == ("0", "1")):
        return task
    counts = task.truth(labels, "the reference").sum(axis=0)
    return task.with_positive(task.classes[int(counts[1] <= counts[0])] if positive is None else positive)


def _class_of_the_chance(task: Task, chances: pd.Series, labels: pd.Series) -> str:
    """The one whose rows have the higher chances."""
    scores, truth = as_numbers(chances), task.truth(labels, "the reference") > 0
    first, second = (scores[own & ~np.isnan(scores)] for own in truth.T)
    first, second = (own[:: len(own) // _ORIENTED_ON + 1] for own in (first, second))
    if len(first) and len(second):
        from scipy.stats import mannwhitneyu

        test = mannwhitneyu(second, first, method="asymptotic")
        if test.pvalue < _TELLING:
            return task.classes[int(test.statistic > len(first) * len(second) / 2)]
    if task.classes == ("0", "1"):  # such labels say by themselves which is the event
        return "1"
    raise InputError(
        f"The reference's labels do not show whether the prediction is the chance of {str(task.labels[0])!r} or of "
        f"{str(task.labels[1])!r}: it is no higher for one than for the other. Set `positive` to its class."
    )
