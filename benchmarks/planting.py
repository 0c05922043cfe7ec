"""Seeded changes planted in one half of a table, and whether a report names them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from benchmarks.common import data_table
from dsdiff_ops import Report
from dsdiff_ops.model import Condition, matches
from dsdiff_ops.stats.subgroups.bins import jaccard


def sparse_table(rows: int = 5_800, columns: int = 85) -> pd.DataFrame:
    """Made up, like a survey of customers: correlated small counts, half of the columns nearly always zero."""
    random = np.random.default_rng(0)
    factors = random.normal(size=(rows, 12))
    latent = 0.85 * factors[:, random.integers(12, size=columns)] + 0.5 * random.normal(size=(rows, columns))
    zero_below = np.where(np.arange(columns) % 2, random.uniform(0.8, 2.5, columns), random.uniform(-1.5, 0, columns))
    table = pd.DataFrame(np.ceil(3 * (latent - zero_below).clip(0)).astype(int)).add_prefix("c")
    return table.assign(bought=(factors[:, 0] + factors[:, 1] + 2 * random.normal(size=rows) > 3.5).astype(int))


# name: (how to load it, its target, columns that are no features)
TABLES: dict[str, tuple[Callable[[], pd.DataFrame], str, list[str]]] = {
    "adult": (lambda: data_table("adult/adult_train.csv.gz"), "income", []),
    "bike_sharing": (lambda: data_table("bike_sharing/hour.csv"), "cnt", ["instant", "dteday"]),
    "elec2": (lambda: data_table("elec2/electricity.csv.gz"), "class", ["date"]),
    "heloc": (lambda: data_table("heloc/heloc_dataset_v1.csv"), "RiskPerformance", []),
    "sparse (made up)": (sparse_table, "bought", []),
}


@dataclass
class Planted:
    kind: str
    column: str | None = None
    where: list[Condition] = field(default_factory=list)


@dataclass
class Pair:
    reference: pd.DataFrame
    current: pd.DataFrame
    target: str
    free: list[str]  # columns that no change has used yet
    random: np.random.Generator
    planted: list[Planted] = field(default_factory=list)

    @classmethod
    def halves(cls, table: pd.DataFrame, target: str, unused: list[str], seed: int, rows: int | None = None) -> "Pair":
        random = np.random.default_rng(seed)
        mixed = table.iloc[random.permutation(len(table))[:rows]].reset_index(drop=True)
        features = [name for name in table if name not in (target, *unused)]
        return cls(mixed[: len(mixed) // 2], mixed[len(mixed) // 2 :].copy(), target, features, random)

    def plant(self, kind: str) -> None:
        CHANGES[kind](self, kind)

    def _condition(self, name: str) -> Condition:
        values = self.reference[name]
        if values.dtype == object:
            return Condition(column=name, op="in", value=[values.iloc[self.random.integers(len(values))]])
        cut = values.quantile(self.random.uniform(0.15, 0.85), interpolation="nearest")
        return Condition(column=name, op=self.random.choice(["<=", ">"]), value=cut)

    def segment(self, kind: str, conditions: int = 2, share: float = 0.1) -> np.ndarray:
        """Draw rules until one has the share, and each of its conditions at least halves its rows."""
        for _ in range(20_000):
            where = [self._condition(str(name)) for name in self.random.choice(self.free, conditions, replace=False)]
            found = matches(self.reference, where).mean()
            if abs(found / share - 1) < 0.15 and all(
                matches(self.reference, where[:i] + where[i + 1 :]).mean() > 1.7 * found for i in range(conditions)
            ):
                self.free = [name for name in self.free if name not in {test.column for test in where}]
                self.planted.append(Planted(kind, where=where))
                return matches(self.current, where)
        raise LookupError("no such segment in this table")

    def column(self, kind: str, choices: list[str]) -> str:
        if not choices:
            raise LookupError("no such column in this table")
        name = str(self.random.choice(choices))
        self.free.remove(name)
        self.planted.append(Planted(kind, column=name))
        return name

    def some_rows(self, share: float) -> np.ndarray:
        return self.random.random(len(self.current)) < share

    def is_named(self, planted: Planted, report: Report, top: int | None = None) -> bool:
        """A column must be named by the top finding; rows by one of the top three."""
        if planted.column is not None:
            return any(planted.column in finding.columns for finding in report.deciding[: top or 1])
        both = pd.concat([self.reference, self.current])
        truth = matches(both, planted.where)
        return any(jaccard(truth, matches(both, finding.where)) >= 0.7 for finding in report.deciding[: top or 3])


def _grows(pair: Pair, kind: str) -> None:
    """To twice its share, by thinning the other rows."""
    pair.current = pair.current[pair.segment(kind) | pair.some_rows(4 / 9)].copy()


def _copied(pair: Pair, kind: str) -> None:
    extra = pair.current[pair.segment(kind)].sample(frac=1.5, replace=True, random_state=pair.random)
    pair.current = pd.concat([pair.current, extra], ignore_index=True)


def _vanishes(pair: Pair, kind: str) -> None:
    pair.current = pair.current[~pair.segment(kind)].copy()


def _halved(pair: Pair, kind: str) -> None:
    pair.current = pair.current[~(pair.segment(kind, 3, 0.03) & pair.some_rows(0.5))].copy()


def _flipped(pair: Pair, kind: str) -> None:
    """Each label becomes the one at the mirrored rank."""
    inside, labels = pair.segment(kind), pair.current[pair.target]
    ordered = np.sort(labels.unique() if labels.nunique() <= 10 else labels)
    pair.current.loc[inside, pair.target] = ordered[::-1][np.searchsorted(ordered, labels[inside])]


def _numbers(pair: Pair) -> list[str]:
    return [name for name in pair.free if pair.reference[name].dtype != object]


def _missing(pair: Pair, kind: str) -> None:
    name = pair.column(kind, pair.free)
    pair.current[name] = pair.current[name].mask(pair.some_rows(0.08))


def _scaled(pair: Pair, kind: str) -> None:
    """Zeros stay zeros, so the column must have other values in most rows."""
    name = pair.column(kind, [name for name in _numbers(pair) if (pair.reference[name] != 0).mean() > 0.5])
    pair.current[name] = pair.current[name].mask(pair.some_rows(0.08), pair.current[name] * 100)


def _new_category(pair: Pair, kind: str) -> None:
    name = pair.column(kind, [name for name in pair.free if pair.reference[name].nunique() <= 45])
    values = pair.current[name]
    new = "unheard of" if values.dtype == object else max(values.max(), pair.reference[name].max()) + 1
    pair.current[name] = values.mask(pair.some_rows(0.04), new)


def _shuffled(pair: Pair, kind: str) -> None:
    strengths = pair.reference[_numbers(pair)].corr().abs()
    partnered = (strengths > 0.4).sum() > 1
    name = pair.column(kind, partnered.index[partnered].tolist())
    pair.current[name] = pair.random.permutation(pair.current[name].to_numpy())


CHANGES: dict[str, Callable[[Pair, str], None]] = {
    "segment grows": _grows,
    "segment grows by copies": _copied,
    "segment vanishes": _vanishes,
    "labels flipped": _flipped,
    "8% missing": _missing,
    "8% times 100": _scaled,
    "new category": _new_category,
    "column shuffled": _shuffled,
    "3% segment halved": _halved,
}


def period_pair(name: str, days: int, seed: int) -> tuple[Pair, str]:
    """A stretch of a table in time order against the rest of it, and the name of the time column."""
    load, target, unused = TABLES[name]
    table, random = load(), np.random.default_rng(seed)
    time, rows = ("dteday", 24 * days) if name == "bike_sharing" else ("date", 48 * days)
    if name == "elec2":  # its own date steps backwards at times; the order of the rows is the true time
        table[time] = np.arange(len(table))
    inside = table.index[(start := random.integers(len(table) - rows)) : start + rows]
    features = [column for column in table if column not in (target, *unused)]
    return Pair(table.drop(inside), table.loc[inside], target, features, random), time
