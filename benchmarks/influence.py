"""How well the influence engine finds the rows behind a gap in importances.

python -m benchmarks.influence [adult] [ceiling] [heloc] [rankings] [flipped] [halves]
"""

import sys
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np

from benchmarks.common import cold_home, data_table, print_table
from benchmarks.influence_cases import Case, adult, flipped, halves, heloc, heloc_table, random_segment
from demo.data import orders
from dsdiff_ops.engines.influence.attribution import Attribution
from dsdiff_ops.engines.influence.scores import alignment, gap_scores
from dsdiff_ops.engines.influence.soft_set import SoftSet
from dsdiff_ops.model import Grid, Result
from dsdiff_ops.products.importances.fitting import distinct_rows

SAMPLES = range(40)


def print_profile(result: Result) -> None:
    grid = next(shape for shape in result.evidence if isinstance(shape, Grid))
    print(f"\n{result.findings[0].payload}\n")
    print_table(grid.columns, grid.rows)


def on_fresh_bootstraps(case: Case, rows: list[int]) -> float:
    """The alignment of the same rows on draws that had no part in choosing them."""
    context = case.context()
    fitted = context.steps["importances"].fitted(context)
    recipe = replace(fitted.recipe, seed=1)
    fresh = replace(fitted, recipe=recipe, fits={name: side.fit(recipe) for name, side in fitted.sides.items()})
    return Attribution(context, fresh, "current").without(np.array(rows)).alignment


def adult_samples() -> None:
    lines, results = [], [adult(seed).explain() for seed in SAMPLES]
    for seed, result in zip(SAMPLES, results, strict=True):
        case = adult(seed)
        rows, metrics = result.findings[0].rows["current"], result.metrics
        beyond = result.findings[0].payload.beyond_chance
        blamed = case.current.iloc[rows]
        figures = [metrics["alignment"], on_fresh_bootstraps(case, rows), metrics["alignment_random"]]
        figures += [blamed["age"].mean(), blamed["education_num"].mean(), (blamed["income"] == ">50K").sum()]
        lines.append([*figures, metrics["gap"] / metrics["gap_by_chance"], metrics["stability_tau"] or np.nan, beyond])
    header = [
        "alignment",
        "on fresh draws",
        "random",
        "age",
        "education",
        "high earners",
        "gap / chance",
        "tau",
        "beyond chance",
    ]
    named = [*zip(SAMPLES, lines, strict=True), ("mean", np.nanmean(lines, axis=0))]
    print_table(["sample", *header], [[name, *np.round(line, 2)] for name, line in named])
    print_profile(results[0])


def _annealed(attribution: Attribution, rows: np.ndarray, steps: int = 2_500) -> np.ndarray:
    """Any rows of the side may come in, whatever their score, a few alike ones at a time."""
    examples, random = attribution.trimmed.examples, np.random.default_rng(0)
    soft, fits = SoftSet(examples, attribution.importances.recipe), attribution.importances.fits
    kinds = distinct_rows(np.column_stack([examples.answers, examples.labels]).astype(bool))[1]

    def worth(rows: np.ndarray) -> float:
        return alignment(fits["reference"].overall, fits["current"].overall, soft.without(rows))

    reached = worth(rows)
    for heat in np.linspace(0.002, 0, steps):
        kind = kinds[random.choice(rows if random.random() < 0.4 else len(kinds))]
        coming = random.permutation(np.setdiff1d(np.flatnonzero(kinds == kind), rows))[: random.choice([1, 1, 2, 4])]
        tried = np.append(random.permutation(rows)[len(coming) :], coming)
        if (estimate := worth(tried)) > reached + heat * np.log(random.random()):
            rows, reached = tried, estimate
    return rows


def adult_ceiling() -> None:
    """Where the alignment is under 0.30, is that for want of a better search, or of more rows?"""
    lines = []
    for seed in SAMPLES:
        case = adult(seed)
        if (found := (result := case.explain()).metrics["alignment"]) < 0.3:
            context = case.context()
            attribution = Attribution(context, context.steps["importances"].fitted(context), "current")
            starts = np.array(result.findings[0].rows["current"]), attribution.ranked(50)[:50]
            best = max(attribution.without(_annealed(attribution, rows)).alignment for rows in starts)
            lines.append([seed, *np.round([found, best, case.explain(rows=100).metrics["alignment"]], 3)])
    print_table(["sample", "alignment", "after a long search", "with 100 rows"], lines)


def heloc_split() -> None:
    result = heloc().explain()
    print_table(list(result.metrics), [[figure and round(figure, 3) for figure in result.metrics.values()]])
    print_profile(result)


def rankings() -> None:
    """Why Algorithm 1 is not the default: the top 50 rows of each ranking, with no search, and a refit."""

    def alignments(case: Case) -> list[float]:
        context = case.context()
        fitted = context.steps["importances"].fitted(context)
        ours, printed = Attribution(context, fitted, "current"), Attribution(context, fitted, "current", "algorithm_1")
        own_trees = np.argsort(-gap_scores(fitted.fits["current"].local, ours.gap), kind="stable")
        return [ours.without(order[:50]).alignment for order in (printed.ranked(50), own_trees, ours.ranked(50))]

    lines = {"Adult, mean of ten": np.mean([alignments(adult(seed)) for seed in SAMPLES[:10]], axis=0)}
    lines["HELOC"] = np.array(alignments(heloc()))
    header = ["data", "Algorithm 1", "plain gradient of the gap", "default"]
    print_table(header, [[name, *line.round(2)] for name, line in lines.items()])


def _tables() -> dict[str, tuple[Any, str]]:
    return {
        "Adult": (data_table("adult/adult_train.csv.gz"), "income"),
        "HELOC": (heloc_table(), "RiskPerformance"),
        "orders": (orders(20_000, seed=0), "returned"),
    }


def flipped_segments() -> None:
    """Random segments, on three tables in turn."""
    tables, lines = _tables(), []
    for seed, name in zip(range(100, 130), cycle(tables)):
        calm = halves(*tables[name], 4_000, seed)
        case, changed = flipped(calm, segment := random_segment(calm, seed), seed)
        first = case.explain().findings[0]
        shares = [np.isin(first.rows["current"], rows).mean() for rows in (changed, case.current.query(segment).index)]
        lines.append([name, segment, len(changed), *(f"{share:.0%}" for share in shares), first.payload.beyond_chance])
    print_table(
        ["data", "segment", "flipped", "blamed rows that were flipped", "in the segment", "beyond chance"], lines
    )


def random_halves(repeats: int = 7) -> None:
    lines = []
    for name, (table, target) in _tables().items():
        ratios, alone = [], []
        for seed in range(repeats):
            context = halves(table, target, (500, 1_000)[seed % 2], seed).context()
            fitted = context.steps["importances"].fitted(context)
            gap = np.linalg.norm(Attribution(context, fitted, "current").gap)
            resamples = context.steps["influence"].resamples
            ratios.append(gap / np.percentile(fitted.chance_gaps(resamples), 95))
            alone.append(bool(fitted.clearly_changed(resamples)))
        calm = np.sum((np.array(ratios) <= 1) & ~np.array(alone))
        lines.append([name, f"{calm} of {repeats}", f"{max(ratios):.2f}", sum(alone)])
    print_table(["data", "called possible chance", "largest gap / chance", "with a column beyond chance"], lines)


PARTS = {
    "adult": adult_samples,
    "ceiling": adult_ceiling,
    "heloc": heloc_split,
    "rankings": rankings,
    "flipped": flipped_segments,
    "halves": random_halves,
}

if __name__ == "__main__":
    with cold_home():
        for part in sys.argv[1:] or PARTS:
            print(f"\n## {part}\n")
            PARTS[part]()
