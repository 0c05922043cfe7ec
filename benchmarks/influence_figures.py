"""Redraw Figures 30, 40, 44 and 45 of "What is Different Between These Datasets?" into benchmarks/out.

python -m benchmarks.influence_figures
"""

import time

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import spearmanr

from benchmarks.common import OUT, cold_home, print_table
from benchmarks.influence_cases import adult, heloc
from dsdiff_ops.engines.influence.attribution import Attribution
from dsdiff_ops.engines.influence.scores import Discriminator
from dsdiff_ops.engines.neighbourhoods.feature_choice import best_features
from dsdiff_ops.engines.neighbourhoods.surroundings import surroundings
from dsdiff_ops.products.prototypes import Prototypes

BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.015, 0.02)


def panels(count: int) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(4.2 * count, 3.4), layout="constrained")
    return figure, figure.subplots(1, count, squeeze=False)[0]


def figure_30() -> Figure:
    """The terms of Eq. 7 for the features that random weights choose, on HELOC."""
    context, random = heloc().context(), np.random.default_rng(0)
    fitted = context.steps["importances"].fitted(context)
    _, found = surroundings(context, context.product(Prototypes).arrays["centres"], 0.1, fitted)
    figure, axes = panels(2)
    lines = []
    for count in (3, 4, 5):
        chosen = [
            [one.terms[:, best_features(one.terms, tuple(weights), count)].mean(axis=1) / 2 for one in found]
            for weights in 10 ** random.uniform(-2, 1, (200, 3))
        ]
        difference, rank, instability = np.mean(chosen, axis=1).T
        for panel, other in zip(axes, (instability, rank), strict=True):
            panel.scatter(difference, other, 8, label=f"K = {count}")
        lines.append([count, *(f"{spearmanr(difference, other).statistic:.2f}" for other in (instability, rank))])
    for panel, label in zip(axes, ("value instability", "absolute rank"), strict=True):
        panel.set(xlabel="rank difference", ylabel=label)
    axes[0].legend()
    print_table(["Figure 30: K", "Spearman, rank difference and value instability", "and absolute rank"], lines)
    return figure


def figure_40() -> Figure:
    """Eq. 4 against the discriminator's loss when it is really refitted without a row."""
    figure, axes = panels(2)
    lines = []
    for panel, (name, case) in zip(axes, {"HELOC": heloc(), "Adult": adult(0)}.items(), strict=True):
        context = case.context()
        local = [fit.local for fit in context.steps["importances"].fitted(context).fits.values()]
        rows, sides = np.vstack(local), np.repeat([1, 0], list(map(len, local)))
        model, tried = Discriminator.fit(rows, sides), np.random.default_rng(0).choice(len(rows), 100, replace=False)
        refits = (Discriminator.fit(np.delete(rows, at, axis=0), np.delete(sides, at)) for at in tried)
        measured = [model.loss(refit.weights) - model.loss(model.weights) for refit in refits]
        predicted = model.influences()[tried] / len(rows)
        panel.scatter(predicted, measured, 8)
        panel.set(title=name, xlabel="predicted change in loss", ylabel="measured change in loss")
        lines.append([name, f"{np.corrcoef(predicted, measured)[0, 1]:.4f}"])
    print_table(["Figure 40", "correlation"], lines)
    return figure


def figures_44_and_45() -> tuple[Figure, Figure]:
    """The 50 top rows of HELOC, and the time to rank them, as the Rashomon sets grow."""
    case, columns = heloc(), ["AverageMInFile", "PercentTradesNeverDelq"]
    runs, tops = [], []
    for bound in BOUNDS:
        with cold_home():
            context, started = case.context(settings={"importances": {"bound": bound}}), time.perf_counter()
            fitted = context.steps["importances"].fitted(context)
            tops.append(Attribution(context, fitted, "current").ranked(50)[:50])
            seconds, trees = time.perf_counter() - started, sum(fit.trees.sum() for fit in fitted.fits.values())
        runs.append([trees, seconds, *case.current[columns].iloc[tops[-1]].mean()])
    trees, seconds, *means = np.array(runs).T
    shared = [np.isin(top, tops[-1]).mean() for top in tops]
    (properties, axes), (runtime, clock) = panels(3), panels(1)
    labels = [*(f"mean {name}" for name in columns), "share also chosen by the largest sets", "seconds"]
    for panel, values, label in zip([*axes, *clock], [*means, shared, seconds], labels, strict=True):
        panel.semilogx(trees, values, "o-")
        panel.set(xlabel="trees in all sets", ylabel=label)
    lines = np.column_stack([BOUNDS, trees, *np.round([*means, shared, seconds], 2)])
    print_table(["Figures 44 and 45: bound", "trees", *labels], [[f"{cell:g}" for cell in line] for line in lines])
    return properties, runtime


if __name__ == "__main__":
    OUT.mkdir(exist_ok=True)
    with cold_home():
        drawn = [figure_30(), figure_40()]
    for number, figure in zip((30, 40, 44, 45), [*drawn, *figures_44_and_45()], strict=True):
        figure.savefig(OUT / f"figure-{number}.png", dpi=110)
