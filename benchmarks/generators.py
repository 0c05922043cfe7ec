"""Synthetic sets for the gate: two real generators, and planted faults."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.planting import Pair


def _codes(values: pd.Series) -> np.ndarray:
    """Order for numbers and any order for the rest; missing values come first."""
    return pd.factorize(values, sort=True)[0]


def gaussian_copula(real: pd.DataFrame, rows: int, random: np.random.Generator) -> pd.DataFrame:
    codes = real.apply(_codes)
    jittered = codes + random.random(codes.shape)
    correlation = np.corrcoef(norm.ppf(jittered.rank() / (len(real) + 1)), rowvar=False)
    places = (norm.cdf(random.multivariate_normal(np.zeros(len(correlation)), correlation, rows)) * len(real)).astype(
        int
    )
    return pd.DataFrame(
        {name: real[name].to_numpy()[np.argsort(codes[name])][places[:, at]] for at, name in enumerate(real)}
    )


def sequential_trees(real: pd.DataFrame, rows: int, random: np.random.Generator, leaf: int = 10) -> pd.DataFrame:
    """Each column is drawn from the real rows in the same leaf of a tree on the columns before it."""
    real = real.reset_index(drop=True)
    order = sorted(real, key=lambda name: real[name].nunique())
    codes, donors = real[order].apply(_codes).to_numpy(), np.zeros((rows, len(order)), dtype=int)
    donors[:, 0] = random.integers(len(real), size=rows)
    for at, name in enumerate(order[1:], 1):
        kind = DecisionTreeClassifier if real[name].dtype == object else DecisionTreeRegressor
        tree = kind(min_samples_leaf=leaf, random_state=0).fit(codes[:, :at], codes[:, at])
        own, drawn = tree.apply(codes[:, :at]), tree.apply(np.take_along_axis(codes[:, :at], donors[:, :at], 0))
        for node in np.unique(drawn):
            donors[drawn == node, at] = random.choice(np.flatnonzero(own == node), (drawn == node).sum())
    return pd.DataFrame({name: real[name].to_numpy()[donors[:, order.index(name)]] for name in real})


def _shuffled(pair: Pair, names: list[str]) -> pd.DataFrame:
    return pair.current.assign(**{name: pair.random.permutation(pair.current[name].to_numpy()) for name in names})


def _with_a_column_shuffled(pair: Pair) -> pd.DataFrame:
    """The one that goes most closely with another."""
    strengths = pair.reference.drop(columns=pair.target).select_dtypes("number").corr("spearman").abs()
    if (closest := strengths.where(strengths < 1).max()).max() < 0.4:
        raise LookupError("no such column in this table")
    return _shuffled(pair, [closest.idxmax()])


def _copied(pair: Pair, share: float, noise: float = 0.0) -> pd.DataFrame:
    copies = pair.reference.sample(round(share * len(pair.current)), random_state=pair.random)
    for name in [name for name in copies if copies[name].dtype != object and pair.reference[name].nunique() > 20]:
        moved = copies[name] + noise * pair.reference[name].std() * pair.random.normal(size=len(copies))
        copies[name] = moved if copies[name].dtype == float else moved.round().astype(int)
    return pd.concat([pair.current.iloc[len(copies) :], copies]).sample(frac=1, random_state=pair.random)


# name: the kind that it must fail with, and how to make it from a pair of real and fresh rows
FAULTS: dict[str, tuple[str | None, Callable[[Pair], pd.DataFrame]]] = {
    "fresh rows": (None, lambda pair: pair.current),
    "columns shuffled": ("dependence", lambda pair: _shuffled(pair, list(pair.current))),
    "10% segment removed": ("missing_mode", lambda pair: pair.current[~pair.segment("removed")]),
    "5% copied": ("memorised", lambda pair: _copied(pair, 0.05)),
    "10% noisy copies": ("memorised", lambda pair: _copied(pair, 0.1, 0.01)),
    "one column shuffled": ("dependence", _with_a_column_shuffled),
    "target shuffled": ("utility", lambda pair: _shuffled(pair, [pair.target])),
    "from 30 rows": (
        "collapsed",
        lambda pair: pair.current.head(30).sample(len(pair.current), replace=True, random_state=pair.random),
    ),
}
