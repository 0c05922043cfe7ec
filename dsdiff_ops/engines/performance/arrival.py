"""Which labels came first. Those of a partly labelled window are rarely a random part of it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import chdtrc

from dsdiff_ops.engines.performance.metrics import Predicted, has_label

_CLEAR = 3.0  # standard errors
_SCARCEST = 0.03  # a class whose labels come this much more rarely than another's cannot be weighted up
_MISSED = 8  # labels of a class that were due
_RANGES, _PREDICTED_RANGES = 4, 12
Order = Literal["random", "by_input", "by_label", "one_sided"]


@dataclass(frozen=True)
class Arrival:
    order: Order
    weights: np.ndarray  # zero without a label


def as_classes(
    predicted: Predicted, truth: np.ndarray, expected: np.ndarray, past: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Labels and their chances. Amounts go by their quartile, with the chances that like predictions had in `past`."""
    if predicted.task.kind != "amounts":
        return truth, expected
    scores, labels = (one[~np.isnan(past[1][:, 0]), 0] for one in past)
    cuts, steps = (
        np.quantile(one, np.arange(1, count) / count) for one, count in ((labels, _RANGES), (scores, _PREDICTED_RANGES))
    )
    table = np.full((_PREDICTED_RANGES, _RANGES), 1e-3)
    np.add.at(table, (np.searchsorted(steps, scores), np.searchsorted(cuts, labels)), 1)
    chances = (table / table.sum(axis=1, keepdims=True))[np.searchsorted(steps, predicted.scores[:, 0])]
    return np.eye(_RANGES)[np.searchsorted(cuts, np.nan_to_num(truth[:, 0]))] * ~np.isnan(truth[:, :1]), chances


def _goes_with(labelled: np.ndarray, values: np.ndarray) -> bool:
    return bool(np.ptp(values) and abs(np.corrcoef(labelled, values)[0, 1]) * np.sqrt(len(values)) > _CLEAR)


def arrival_of(
    predicted: Predicted, truth: np.ndarray, expected: np.ndarray, past: tuple[np.ndarray, np.ndarray]
) -> Arrival:
    """If one class comes first, its labels are more than expected, and so are those of the rows likely to have it.

    If the class has really become commoner, only the first holds.
    """
    labelled = has_label(truth, predicted.task)
    if labelled.all() or not labelled.any():
        return Arrival("random", labelled * 1.0)
    labels, chances = as_classes(predicted, truth, expected, past)
    counts, due = labels.sum(axis=0), chances[labelled].sum(axis=0) + 1e-9
    rates = np.minimum((counts + 0.1) / (chances.sum(axis=0) + 0.1), 1)
    variance = np.sum(chances[labelled] * (1 - chances[labelled]), axis=0) + 0.5
    is_skewed = chdtrc(len(due) - 1, np.sum((counts - due) ** 2 / variance) * (1 - 1 / len(due))) < 0.01
    if is_skewed and ((rates < _SCARCEST * rates.max()) & (due > _MISSED) & (counts < _SCARCEST * due)).any():
        return Arrival("one_sided", labelled * 1.0)
    if is_skewed and _comes_by_label(labelled, labels, chances, rates):
        is_lacking = (rates < _SCARCEST * rates.max()) & (chances.mean(axis=0) > 0.01)
        return Arrival("one_sided" if is_lacking.any() else "by_label", labels @ (1 / rates))
    doubt = expected[:, 1] if predicted.task.kind == "amounts" else 1 - np.sum(expected**2, axis=1)
    signs = doubt, predicted.confidence if predicted.task.classes else predicted.scores[:, 0], chances[:, -1]
    return Arrival("by_input" if any(_goes_with(labelled, one) for one in signs) else "random", labelled * 1.0)


def _comes_by_label(labelled: np.ndarray, labels: np.ndarray, chances: np.ndarray, rates: np.ndarray) -> bool:
    """The chances count only as far as they still tell the labelled rows apart, as the model may have fallen too."""
    selected = (chances * rates / (chances @ rates)[:, None])[labelled]
    centred = selected - selected.mean(axis=0)
    skill = float(np.clip(np.sum(centred * labels[labelled]) / max(np.sum(centred**2), 1e-9), -1, 1))
    implied = skill * (chances @ rates) + (1 - skill) * np.mean(chances @ rates)
    is_likelier = np.sum(np.log(labels[labelled] @ rates / implied[labelled].clip(1e-9))) > 0
    return bool(is_likelier and _follows(labelled, implied))


def _follows(labelled: np.ndarray, implied: np.ndarray) -> bool:
    """Whether the slope of having a label on its implied chance is one rather than zero, or that cannot be told."""
    centred = implied - implied.mean()
    if (size := centred @ centred) < 1e-12:
        return True
    slope, error = centred @ labelled / size, labelled.std() / np.sqrt(size)
    return bool(slope > 0.5 or slope + 2 * error > 1)
