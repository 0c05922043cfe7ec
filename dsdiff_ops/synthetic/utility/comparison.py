"""Train one model on each set, with as many rows, and test both on real rows that neither has seen."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from dsdiff_ops.errors import NotApplicableError
from dsdiff_ops.model import EXAMPLE_ROWS, Bars, Result, Side
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.representation import Representation
from dsdiff_ops.synthetic.intended import judged_rows
from dsdiff_ops.synthetic.ledger import Ledger
from dsdiff_ops.synthetic.limits import Measured
from dsdiff_ops.synthetic.people import folds_of, people_of, sets_of
from dsdiff_ops.synthetic.points import points
from dsdiff_ops.synthetic.utility.payloads import LostSkill, MovedReliance
from dsdiff_ops.synthetic.utility.skill import Model, agreement, signal_is_weaker, skill_lost

_FOLDS = 4
_MOST_CLASSES = 20
_FEWEST_LABELS = 50
_ENOUGH_TO_TEST = 2_000
_LEAST_SKILL = 0.02  # set by hand; see benchmarks.gate
_SHOWN_COLUMNS = 8


@dataclass(frozen=True)
class _Labelled:
    rows: np.ndarray
    features: np.ndarray
    labels: np.ndarray
    people: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: np.ndarray | slice) -> "_Labelled":
        return _Labelled(self.rows[chosen], self.features[chosen], self.labels[chosen], self.people[chosen])

    @property
    def headcount(self) -> int:
        return len(np.unique(self.people))

    def of_first(self, people: int) -> "_Labelled":
        return self[pd.factorize(self.people)[0] < people]

    def model(self) -> Model:
        return Model.fit(self.features, self.labels)


def _coded(labels: pd.Series, real: pd.Series) -> np.ndarray:
    """An amount as its rank among the real ones, so that a few large values do not decide; a class as flags."""
    if real.dtype == float:
        known = np.sort(real.to_numpy())
        ranks = np.searchsorted(known, labels, "left") + np.searchsorted(known, labels, "right")
        return np.reshape(ranks / (2 * len(known)), (-1, 1))
    classes = real.astype(object).value_counts().index[:_MOST_CLASSES].tolist()
    flags = np.column_stack([labels.isin([one]) for one in classes]).astype(float)
    if real.nunique() > _MOST_CLASSES:
        return np.column_stack([flags, 1 - flags.sum(axis=1)])
    return flags if len(classes) > 2 else flags[:, :1]


def _labelled(context: Context, side: Side, judged: np.ndarray, limit: int, real: pd.Series, kept: Any) -> _Labelled:
    located, people = points(Representation.of(context), side, limit, judged), people_of(context, side)
    labels = context.tables[side].take([str(real.name)], located.rows)[real.name]
    known = np.random.default_rng(context.seed).permutation(np.flatnonzero(labels.notna()))
    owners = located.rows if people is None else people[located.rows]
    return _Labelled(located.rows, located.values[:, kept], _coded(labels, real), owners)[known]


def _alike(*sets: _Labelled) -> list[_Labelled]:
    """With as many people, and as many rows."""
    fewer = [own.of_first(min(one.headcount for one in sets)) for own in sets]
    return [own[: min(map(len, fewer))] for own in fewer]


def compare_models(context: Context, limit: int) -> Result:
    target, rules, places = context.schema.target, context.rules, Representation.of(context)
    assert target is not None
    names = np.array(list(places.space.columns), dtype=object)[places.space.owners]
    kept = slice(None) if places.cosine else names != target
    labels = context.tables["reference"].sample([target], limit, context.seed)[target].dropna()
    if labels.nunique() < 2 or not (places.cosine or any(names != target)):
        raise NotApplicableError(f"there is nothing to learn about {target}")
    judged = zip(sets_of(context), judged_rows(context), strict=True)
    real, synthetic, *held = (_labelled(*own, rows, limit, labels, kept) for own, rows in judged)
    if min(map(len, alike := _alike(real, synthetic))) < _FEWEST_LABELS or alike[0].headcount < _FOLDS:
        raise NotApplicableError(f"a set has fewer than {_FEWEST_LABELS} labels")

    # A holdout of any size is tested on. Where it is small, the real rows are too, each by models that lack it.
    trials = [(own, *alike) for own in held if len(own)]
    if not held or held[0].headcount < _ENOUGH_TO_TEST:
        folds = folds_of(real.people, len(real), _FOLDS)
        trials += [(real[folds == fold], *_alike(real[folds != fold], synthetic)) for fold in range(_FOLDS)]
    models = [[training.model() for training in trial[1:]] for trial in trials]
    truth = np.vstack([tested.labels for tested, _, _ in trials])
    people = np.concatenate([trial[0].people * len(trials) + at for at, trial in enumerate(trials)])
    predicted = [
        np.vstack([_ranks(pair[side].predict(trial[0].features)) for pair, trial in zip(models, trials, strict=True)])
        for side in (0, 1)
    ]
    ours, theirs = ((agreement(own, truth), people) for own in predicted)
    gini = {"reference": max(ours[0].mean(), 0), "current": max(theirs[0].mean(), 0)}
    skill, ledger = {side: figure**2 for side, figure in gini.items()}, Ledger()
    metrics: dict[str, float | None] = {"skill_real": skill["reference"], "skill_synthetic": skill["current"]}
    expected = np.mean([pair[0].predict(synthetic.features) for pair in models], axis=0)
    is_weaker = signal_is_weaker(ours, (agreement(expected, synthetic.labels), synthetic.people), rules.level)
    if skill["reference"] <= (0 if is_weaker else _LEAST_SKILL):
        note = f"Even the real rows teach a model next to nothing about {target}."
        return Result(metrics=metrics, notes=[note], not_checked=[f"Utility. {note}"])

    lost = skill_lost(ours, theirs, alike[0].headcount, rules.tolerances.utility, rules.level)
    if is_weaker:  # chance is ruled out already
        lost = replace(lost, limit=rules.tolerances.utility)
    auc = {side: (1 + figure) / 2 for side, figure in gini.items()} if labels.dtype != float else None
    surprise = np.abs(expected - synthetic.labels).sum(axis=1)
    rows = {"reference": [], "current": synthetic.rows[np.argsort(-surprise, kind="stable")[:EXAMPLE_ROWS]]}
    worse = [lost.finding(LostSkill, {"skill": skill, "auc": auc}, columns=[target], rows=rows)]
    worse *= ledger.enter(LostSkill, lost, target).fails
    metrics["skill_lost"] = lost.value
    if places.cosine:  # the dimensions of an embedding have no names to rely on
        return Result(findings=worse, metrics=metrics, **ledger.entries)
    moved, columns, chart = _reliance(alike[0], models[0], names[kept], rules.tolerances.reliance)
    other = [moved.finding(MovedReliance, columns=[target, *columns], rows=rows, picture=chart)]
    other *= ledger.enter(MovedReliance, moved, target).fails
    return Result(findings=worse or other, metrics=metrics, evidence=[chart], **ledger.entries)


def _ranks(predicted: np.ndarray) -> np.ndarray:
    """So that the predictions of several models can be put in one order."""
    return (rankdata(predicted, axis=0) - 0.5) / len(predicted)


def _reliance(
    real: _Labelled, models: list[Model], names: np.ndarray, tolerance: float
) -> tuple[Measured, list[str], Bars]:
    """The yardstick is how far two models disagree that were each trained on half of the real rows."""
    columns, owners = np.unique(names.astype(str), return_inverse=True)
    halves = [real[folds_of(real.people, len(real), 2) == half].model() for half in (0, 1)]
    before, after, *split = (model.reliance(real.features, owners) for model in models + halves)
    natural = float(np.abs(split[0] - split[1]).sum() / 2)
    measured = Measured(float(np.abs(after - before).sum() / 2), natural + tolerance, natural)
    more, less = int((after - before).argmax()), int((after - before).argmin())
    shown = np.argsort(-np.maximum(before, after), kind="stable")[:_SHOWN_COLUMNS]
    chart = Bars(
        title="What a model relies on",
        caption="Each column's part of the mean absolute SHAP value on real rows, by the set that trained the model.",
        labels=columns[shown],
        series={"reference": before[shown], "current": after[shown]},
        percent=True,
    )
    return measured, [str(columns[more]), str(columns[less])], chart
