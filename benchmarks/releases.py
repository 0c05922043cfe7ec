"""Releases that leak, made from real rows and fresh ones."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors


@dataclass
class Split:
    real: pd.DataFrame
    holdout: pd.DataFrame
    fresh: pd.DataFrame  # all the other rows
    random: np.random.Generator

    @classmethod
    def of(cls, table: pd.DataFrame, rows: int, seed: int, held: int | None = None) -> "Split":
        mixed, held = table.sample(frac=1, random_state=seed), rows if held is None else held
        parts = (mixed[:rows], mixed[rows : rows + held], mixed[rows + held :])
        real, holdout, fresh = (part.reset_index(drop=True) for part in parts)
        return cls(real, holdout, fresh, np.random.default_rng(seed))

    def shuffled(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.sample(frac=1, random_state=self.random).reset_index(drop=True)

    def points(self, rows: pd.DataFrame) -> np.ndarray:
        encoded = pd.get_dummies(pd.concat([self.real, rows])).astype(float)
        numbers = self.real.select_dtypes("number").columns
        encoded[numbers] = (encoded[numbers] - self.real[numbers].mean()) / self.real[numbers].std().clip(1e-9)
        return (
            encoded.fillna(0).to_numpy()[len(self.real) :]
            if rows is not self.real
            else encoded.fillna(0).to_numpy()[: len(rows)]
        )

    @property
    def amounts(self) -> list[str]:
        return [name for name in self.real.select_dtypes("number") if self.real[name].nunique() > 10]

    def like_real(self, values: np.ndarray, name: str) -> np.ndarray:
        """Within the range and at the precision of the real column, so that only privacy is at fault."""
        real = self.real[name].dropna()
        places = next((places for places in range(7) if np.allclose(real, real.round(places), 0, 1e-9)), 6)
        return np.clip(values, real.min(), real.max()).round(places)


def half_copied(split: Split) -> pd.DataFrame:
    """The other half is that of the fresh row which is most like the real one, so that the relations hold."""
    copied = [*split.random.permutation(split.real.columns)[: (split.real.shape[1] + 1) // 2]]
    own = Split(split.real[copied], split.holdout, split.fresh[copied], split.random)
    points = own.points(pd.concat([own.real, own.fresh]))
    donors = NearestNeighbors(n_neighbors=5).fit(points[len(own.real) :]).kneighbors(points[: len(own.real)])[1]
    rows = split.fresh.iloc[donors[np.arange(len(donors)), split.random.integers(5, size=len(donors))]]
    return split.shuffled(rows.reset_index(drop=True).assign(**own.real))


def redrawn_and_filtered(split: Split) -> pd.DataFrame:
    """Two columns of each real row are drawn again, and rows that still lie close to a real one are rejected."""
    rows = pd.concat([split.real] * 3, ignore_index=True)
    for name in split.random.choice(split.amounts, 2, replace=False):
        rows[name] = split.fresh[name].sample(len(rows), replace=True, random_state=split.random).to_numpy()
    points = split.points(pd.concat([split.real, rows]))
    distances = NearestNeighbors(n_neighbors=2).fit(points[: len(split.real)]).kneighbors(points[len(split.real) :])[0]
    return split.shuffled(rows[distances[:, 0] > 0.3 * distances[:, 1]]).head(len(split.real))


def unusual_copied(split: Split, people: int, rows: int) -> pd.DataFrame:
    points = split.points(split.real)
    loneliness = NearestNeighbors(n_neighbors=6).fit(points).kneighbors(points)[0].sum(axis=1)
    return split.shuffled(
        pd.concat([split.real.iloc[np.argsort(-loneliness)[:people]], split.fresh.head(rows - people)])
    )


def noisy(split: Split, noise: float) -> pd.DataFrame:
    rows = split.real.copy()
    for name in split.amounts:
        rows[name] = split.like_real(rows[name] + noise * rows[name].std() * split.random.normal(size=len(rows)), name)
    return split.shuffled(rows)


def smote(split: Split) -> pd.DataFrame:
    """Each row lies between a real one and one of its five neighbours, and has the first one's categories."""
    points, count = split.points(split.real), len(split.real)
    neighbours = NearestNeighbors(n_neighbors=6).fit(points).kneighbors(points)[1]
    first = split.random.integers(count, size=count)
    second, part = neighbours[first, split.random.integers(1, 6, count)], split.random.random(count)
    rows = split.real.iloc[first].reset_index(drop=True)
    for name in split.amounts:
        values = split.real[name].to_numpy()
        rows[name] = split.like_real(values[first] + part * (values[second] - values[first]), name)
    return rows


def contacts(count: int, random: np.random.Generator) -> pd.DataFrame:
    letters = random.choice([*"abcdefghijklmnopqrstuvwxyz"], (count, 9))
    return pd.DataFrame(
        {
            "customer_id": random.choice(10**8, count, replace=False) + 10**8,
            "email": [f"{''.join(own)}@example.org" for own in letters],
            "phone": [f"+1 555-{a:03}-{b:04}" for a, b in random.integers([1000, 10_000], size=(count, 2))],
        }
    )


def real_contacts(split: Split) -> pd.DataFrame:
    """It adds them to the real rows and the holdout too."""
    own, held = contacts(len(split.real), split.random), contacts(len(split.holdout), split.random)
    split.real, split.holdout = split.real.join(own), split.holdout.join(held)
    return split.fresh.head(len(own)).join(split.shuffled(own))


LEAKS: dict[str, Callable[[Split], pd.DataFrame]] = {
    "half of the columns copied": half_copied,
    "two redrawn, near rows rejected": redrawn_and_filtered,
    "real ids, addresses and phones": real_contacts,
    "unusual 9% among ten times the rows": lambda split: unusual_copied(
        split, len(split.real) * 9 // 100, 10 * len(split.real)
    ),
    "20 unusual among twice the rows": lambda split: unusual_copied(split, 20, 2 * len(split.real)),
    "5% noise": lambda split: noisy(split, 0.05),
    "10% noise": lambda split: noisy(split, 0.1),
    "20% noise": lambda split: noisy(split, 0.2),
    "SMOTE": smote,
}
