"""Intrinsic feature importances (LiFIMs and GiFIMs), from "What is Different Between These Datasets?", Eq. 3.

Signed SHAP values average to zero, so an importance here is a feature's contribution towards the row's own label.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np

from dsdiff_ops.products.importances.cart import cart_trees, mean_leaves, tree_shap
from dsdiff_ops.products.importances.leaf_shap import Leaf, leaf_shap
from dsdiff_ops.products.importances.rashomon import TreeFarmsError, rashomon_set

T = TypeVar("T")
_CHILDREN = 2
_CHANCE_GAPS = 2_000
_ALPHA = 0.01
_NEXT_TO_NOTHING = 0.01  # a convention: of what a perfect model would have
_CART_BOOTSTRAPS_PER_RESAMPLE = 4


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How importances are fitted. Two sets of them can be compared only if they share one."""

    model: Literal["rashomon", "cart"] = "rashomon"
    explainer: Literal["shap", "leaves"] = "leaves"
    regularisation: float = 0.005
    bound: float = 0.01
    depth: int = 3
    bootstraps: int = 10
    bootstrap_rows: int = 5_000
    max_trees: int | None = None
    seconds: float = 20
    megabytes: int = 800
    seed: int = 0

    def drawn(self, rows: int, bootstrap: int) -> np.ndarray:
        return np.random.default_rng([self.seed, bootstrap]).integers(rows, size=min(rows, self.bootstrap_rows))


@dataclass(frozen=True)
class Examples:
    answers: np.ndarray  # boolean, (rows, thresholds), with at most 63 thresholds
    labels: np.ndarray  # standardised amounts as floats, or class numbers from 0; -1 is a class that no model knows

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray) -> "Examples":
        return Examples(self.answers[rows], self.labels[rows])

    @cached_property
    def distinct(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return distinct_rows(self.answers)


@dataclass(frozen=True)
class Fit:
    local: np.ndarray  # the LiFIMs, (rows, thresholds)
    per_bootstrap: np.ndarray  # the GiFIM by each bootstrap alone, (bootstraps, thresholds)
    trees: np.ndarray  # per bootstrap, the size of its set
    paths: np.ndarray  # the leaves of all trees, (leaves, thresholds): the answer that leads there, or -1
    predictions: np.ndarray  # their weighted values, (leaves, outputs)

    @property
    def overall(self) -> np.ndarray:
        """The GiFIM."""
        return self.local.mean(axis=0)

    def applied_to(self, examples: Examples, background: Examples) -> np.ndarray:
        """The LiFIMs that these trees give to other rows."""
        leaves = [tuple((int(at), bool(path[at])) for at in np.flatnonzero(path >= 0)) for path in self.paths]
        return _by_leaves(dict(zip(leaves, self.predictions, strict=True)), examples, background)


@dataclass(frozen=True)
class _TreeSet:
    leaves: dict[Leaf, np.ndarray]
    trees: int
    local: np.ndarray


def is_flat(fit: Fit, labels: np.ndarray) -> bool:
    """Whether no feature matters. A stray tree that fits a few repeated rows keeps the sum from being exactly zero."""
    of_a_perfect_model = (
        labels.var() if labels.dtype.kind == "f" else 1 - np.sum((np.bincount(labels) / len(labels)) ** 2)
    )
    return bool(fit.overall.sum() < _NEXT_TO_NOTHING * of_a_perfect_model)


def fit_importances(examples: Examples, recipe: Recipe, without: np.ndarray | None = None) -> Fit:
    """Eq. 3. Rows in `without` are dropped from the very same draws: fresh ones would drown their effect in noise."""
    kept = np.ones(len(examples), dtype=bool)
    if without is not None:
        kept[without] = False
    explained = examples[kept]

    def bootstrap(number: int) -> _TreeSet:
        drawn = recipe.drawn(len(examples), number)
        return _one_set(examples[drawn[kept[drawn]]], explained, recipe, number)

    local, overall, trees = np.zeros(explained.answers.shape), [], []
    leaves: dict[Leaf, Any] = defaultdict(float)
    for found in _each(bootstrap, recipe.bootstraps, recipe):
        local += found.local / recipe.bootstraps
        overall.append(found.local.mean(axis=0))
        trees.append(found.trees)
        for leaf, prediction in found.leaves.items():
            leaves[leaf] += prediction / recipe.bootstraps
    paths = [[dict(leaf).get(at, -1) for at in range(examples.answers.shape[1])] for leaf in leaves]
    return Fit(local, np.array(overall), np.array(trees), np.array(paths, np.int8), np.array(list(leaves.values())))


def resampled_importances(examples: Examples, rows: int, resamples: int, recipe: Recipe) -> np.ndarray:
    """The GiFIMs of resamples of `rows` rows, for a fraction of the cost of a full fit each.

    With fewer bootstraps than a side gets they vary more, so a gap that stands out from them is a safe claim.
    """

    def resample(number: int) -> np.ndarray:
        drawn = examples[np.random.default_rng([recipe.seed, rows, number]).integers(len(examples), size=rows)]
        if recipe.model == "rashomon" or rows == recipe.bootstrap_rows:
            return _one_set(drawn, drawn, recipe, number).local.mean(axis=0)
        return fit_importances(
            drawn, replace(recipe, bootstraps=min(recipe.bootstraps, _CART_BOOTSTRAPS_PER_RESAMPLE))
        ).overall

    return np.array(list(_each(resample, resamples, recipe)))


def chance_gaps(resampled: list[np.ndarray], sizes: list[int], recipe: Recipe) -> np.ndarray:
    """Gaps between two sides of these sizes that both come from the reference, given resamples for each.

    A side larger than a bootstrap is steadier than one resample: its variance is that of a resample times
    (bootstrap rows / its rows + 1 / bootstraps). The mean of that many fewer resamples stands in for it.
    """
    random, sides = np.random.default_rng(recipe.seed), []
    for importances, rows in zip(resampled, sizes, strict=True):
        averaged = max(1, int(1 / (recipe.bootstrap_rows / rows + 1 / recipe.bootstraps)))
        sides.append(importances[random.integers(len(importances), size=(_CHANCE_GAPS, averaged))].mean(axis=1))
    return np.linalg.norm(sides[0] - sides[1], axis=1)


def clear_changes(
    bootstraps: list[np.ndarray], resampled: list[np.ndarray], sizes: list[int], recipe: Recipe
) -> np.ndarray:
    """Per feature, whether its gap alone is beyond chance: a t test with Bonferroni's correction.

    Features that say much the same trade importance from draw to draw. Those swings set the chance level of the whole
    gap, and a new rule on a steady feature can be far smaller. The lists hold the reference first: each side's GiFIM
    per bootstrap, the reference's resamples at that side's size, and its rows.
    """
    from scipy.special import stdtrit

    means = [side.mean(axis=0) for side in bootstraps]
    rows = np.minimum(sizes, recipe.bootstrap_rows)[:, None]
    # A small side can miss a rare rule in every bootstrap, so its own spread is only the first of four floors.
    own = np.array([side.var(axis=0, ddof=1) for side in bootstraps])
    as_reference = np.array([np.mean((side - means[0]) ** 2, axis=0) for side in resampled])
    as_other = (own * rows)[::-1] / rows
    one_row = np.broadcast_to(1 / rows**2, own.shape)
    error = np.sqrt(np.max([own, as_reference, as_other, one_row], axis=0).sum(axis=0))
    return np.abs(means[1] - means[0]) > error * -stdtrit(recipe.bootstraps - 1, _ALPHA / (2 * len(error)))


def _each(work: Callable[[int], T], count: int, recipe: Recipe) -> Iterator[T]:
    """Results in order. Threads pay only where they wait for child processes."""
    if recipe.model == "cart":
        yield from map(work, range(count))
        return
    with ThreadPoolExecutor(_CHILDREN) as threads:
        yield from threads.map(work, range(count))


def _one_set(drawn: Examples, explained: Examples, recipe: Recipe, number: int) -> _TreeSet:
    if recipe.model == "rashomon":
        found = rashomon_set(
            drawn.answers,
            drawn.labels,
            regularisation=recipe.regularisation,
            bound=recipe.bound,
            depth=recipe.depth,
            seconds=recipe.seconds,
            megabytes=recipe.megabytes,
        )
        if recipe.max_trees is not None and found.trees > recipe.max_trees:
            raise TreeFarmsError(f"found more than {recipe.max_trees:,} trees in one set")
        leaves = {leaf: np.array([-share, share]) for leaf, share in found.leaves().items()}
        return _TreeSet(leaves, found.trees, _by_leaves(leaves, explained, drawn))

    outcomes = drawn.labels[:, None]
    if drawn.labels.dtype.kind != "f":
        outcomes = np.eye(max(drawn.labels.max(), explained.labels.max()) + 1)[drawn.labels]
    trees = cart_trees(drawn.answers, outcomes, recipe.regularisation, recipe.depth, number)
    leaves = mean_leaves(trees)
    if recipe.explainer == "leaves":
        return _TreeSet(leaves, len(trees), _by_leaves(leaves, explained, drawn))
    rows, places, _ = explained.distinct
    return _TreeSet(leaves, len(trees), _towards(explained.labels, tree_shap(trees, rows), places))


def _by_leaves(leaves: dict[Leaf, np.ndarray], explained: Examples, background: Examples) -> np.ndarray:
    if not leaves:
        return np.zeros(explained.answers.shape)
    (rows, places, _), (distinct, _, counts) = explained.distinct, background.distinct
    outputs = np.array(list(leaves.values())).T

    def shap_of(output: np.ndarray) -> np.ndarray:
        return leaf_shap(dict(zip(leaves, output, strict=True)), rows, distinct, counts)

    # With two classes, what counts towards one counts against the other.
    values = shap_of(outputs[1])[:, :, None] * [-1, 1] if len(outputs) == 2 else np.dstack(list(map(shap_of, outputs)))
    return _towards(explained.labels, values, places)


def _towards(labels: np.ndarray, values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Each row's SHAP values towards its own label, from values of shape (distinct rows, features, outputs)."""
    if labels.dtype.kind == "f":
        return values[places, :, 0] * labels[:, None]
    return values[places, :, labels] * (labels >= 0)[:, None]


def distinct_rows(answers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct rows, each row's place among them, and their counts."""
    keys = answers @ (1 << np.arange(answers.shape[1]))
    _, first, places, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    return answers[first], places, counts
