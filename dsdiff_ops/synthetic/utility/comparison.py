"""Train one model on each set, with as many rows, and test both on real rows that neither has seen."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dsdiff_ops.errors import NotApplicableError
from dsdiff_ops.model import EXAMPLE_ROWS, Bars, Finding, Result, Side
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.representation import Representation
from dsdiff_ops.synthetic.limits import Measured
from dsdiff_ops.synthetic.points import points
from dsdiff_ops.synthetic.utility.payloads import LostSkill, MovedReliance
from dsdiff_ops.synthetic.utility.skill import Model, agreement, errors, signal_is_weaker, skill_lost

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

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: np.ndarray | slice) -> "_Labelled":
        return _Labelled(self.rows[chosen], self.features[chosen], self.labels[chosen])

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


def _labelled(context: Context, side: Side, limit: int, real: pd.Series, kept: np.ndarray | slice) -> _Labelled:
    located = points(Representation.of(context), side, limit)
    labels = context.tables[side].take([str(real.name)], located.rows)[real.name]
    known = np.random.default_rng(context.seed).permutation(np.flatnonzero(labels.notna()))
    return _Labelled(located.rows, located.values[:, kept], _coded(labels, real))[known]


def compare_models(context: Context, limit: int) -> Result:
    target, rules, places = context.schema.target, context.rules, Representation.of(context)
    assert target is not None
    names = np.array(list(places.space.columns), dtype=object)[places.space.owners]
    kept = slice(None) if places.cosine else names != target
    labels = context.tables["reference"].sample([target], limit, context.seed)[target].dropna()
    if labels.nunique() < 2 or not (places.cosine or any(names != target)):
        raise NotApplicableError(f"there is nothing to learn about {target}")
    real, synthetic = (_labelled(context, side, limit, labels, kept) for side in ("reference", "current"))
    if (size := min(len(real), len(synthetic))) < _FEWEST_LABELS:
        raise NotApplicableError(f"a set has fewer than {_FEWEST_LABELS} labels")
    held = _labelled(context.holdout, "current", limit, labels, kept) if context.holdout else real[:0]

    # A holdout of any size is tested on. Where it is small, the real rows are too, each by models that lack it.
    trials = [(held, real[:size], synthetic[:size])] * bool(len(held))
    if len(held) < _ENOUGH_TO_TEST:
        folds = [np.arange(len(real)) % _FOLDS == fold for fold in range(_FOLDS)]
        trials += [(real[fold], real[~fold][:size], synthetic[: min(size, (~fold).sum())]) for fold in folds]
    models = [[training.model() for training in trial[1:]] for trial in trials]
    truth = np.vstack([tested.labels for tested, _, _ in trials])
    predicted = [
        np.vstack([pair[side].predict(trial[0].features) for pair, trial in zip(models, trials, strict=True)])
        for side in (0, 1)
    ]
    ours, theirs = (errors(predicted[side], models[0][side].prior, truth) for side in (0, 1))
    guessing = float(((truth - truth.mean(axis=0)) ** 2).sum(axis=1).mean())
    skill = {"reference": 1 - ours.mean() / guessing, "current": 1 - theirs.mean() / guessing}
    metrics: dict[str, float | None] = {"skill_real": skill["reference"], "skill_synthetic": skill["current"]}
    expected = np.mean([pair[0].predict(synthetic.features) for pair in models], axis=0)
    is_weaker = signal_is_weaker(agreement(predicted[0], truth), agreement(expected, synthetic.labels), rules.level)
    if skill["reference"] < (0 if is_weaker else _LEAST_SKILL):
        return Result(metrics=metrics, notes=[f"Even the real rows teach a model next to nothing about {target}."])

    lost = skill_lost(ours, theirs, guessing, rules.tolerances.utility, rules.level)
    if is_weaker:  # chance is ruled out already
        lost = replace(lost, limit=rules.tolerances.utility)
    surprise = np.abs(expected - synthetic.labels).sum(axis=1)
    rows = {"reference": [], "current": synthetic.rows[np.argsort(-surprise, kind="stable")[:EXAMPLE_ROWS]]}
    worse = [lost.finding(LostSkill, {"skill": skill}, columns=[target], rows=rows)] * lost.fails
    metrics["skill_lost"] = lost.value
    if places.cosine:  # the dimensions of an embedding have no names to rely on
        return Result(findings=worse, metrics=metrics)
    other, chart = _reliance(real[:size], models[0], names[kept], rules.tolerances.reliance, [target], rows)
    return Result(findings=worse or other, metrics=metrics, evidence=[chart])


def _reliance(
    real: _Labelled, models: list[Model], names: np.ndarray, tolerance: float, target: list[str], rows: object
) -> tuple[list[Finding], Bars]:
    """The yardstick is how far two models disagree that were each trained on half of the real rows."""
    columns, owners = np.unique(names.astype(str), return_inverse=True)
    halves = [real[half::2].model() for half in (0, 1)]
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
    named = [*target, str(columns[more]), str(columns[less])]
    return [measured.finding(MovedReliance, columns=named, rows=rows, picture=chart)] * measured.fails, chart
