"""The pairs of tables on which the influence engine is measured, and a way to run it without the map."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import data_table
from dsdiff_ops.config import make_monitor
from dsdiff_ops.model import Result
from dsdiff_ops.products.base import Context
from dsdiff_ops.runner import Run, prepare


@dataclass(frozen=True)
class Case:
    reference: pd.DataFrame
    current: pd.DataFrame
    target: str | None

    def context(self, engine: str = "influence", **keys: Any) -> Context:
        """A prepared run. `keys` are those of a monitor file."""
        monitor = make_monitor({"target": self.target, "engines": [engine], **keys})
        run = Run(prepare(monitor, locate=lambda side, _: (getattr(self, side), {})))
        return run.context(run.plan())

    def explain(self, importances: dict[str, Any] | None = None, name: str = "adhoc", **settings: Any) -> Result:
        context = self.context(name=name, settings={"importances": importances or {}, "influence": settings})
        return context.steps["influence"].explain(context)


def adult(seed: int) -> Case:
    """Section 3.3.4: men against women, on age and education."""
    table = data_table("adult/adult_train.csv.gz")
    men, women = (table[table["sex"] == sex].sample(1_000, random_state=seed) for sex in ("Male", "Female"))
    columns = ["age", "education_num", "income"]
    return Case(men[columns], women[columns], "income")


def heloc_table() -> pd.DataFrame:
    table = data_table("heloc/heloc_dataset_v1.csv")
    return table[(table.drop(columns="RiskPerformance") != -9).any(axis=1)]


def heloc() -> Case:
    """Section 3.3.5: split on the external risk estimate, which is then dropped."""
    table = heloc_table()
    low = table["ExternalRiskEstimate"] <= 70
    table = table.drop(columns="ExternalRiskEstimate")
    return Case(table[low], table[~low], "RiskPerformance")


def halves(table: pd.DataFrame, target: str, rows: int, seed: int) -> Case:
    drawn = table.sample(2 * rows, random_state=seed).reset_index(drop=True)
    return Case(drawn[:rows], drawn[rows:].reset_index(drop=True), target)


def flipped(case: Case, segment: str, seed: int, rows: int = 150) -> tuple[Case, np.ndarray]:
    """Flip the labels of `rows` current rows that match the query `segment`, and return their positions too."""
    current = case.current.reset_index(drop=True)
    inside = current.query(segment).index.to_numpy()
    chosen = np.random.default_rng(seed).choice(inside, min(rows, len(inside)), replace=False)
    first, second = current[case.target].unique()
    current.loc[chosen, case.target] = current.loc[chosen, case.target].map({first: second, second: first})
    return Case(case.reference, current, case.target), chosen


def random_segment(case: Case, seed: int) -> str:
    """A query of one or two conditions for 150 to 300 current rows, whose majority the flip of 150 of them turns."""
    random, table = np.random.default_rng(seed), case.current

    def condition(name: str) -> str:
        if table[name].dtype == object or table[name].nunique() < 3:
            return f"`{name}` == {table[name].dropna().sample(random_state=random).tolist()[0]!r}"
        cut = table[name].quantile(random.uniform(0.03, 0.97), interpolation="nearest")
        return f"`{name}` {random.choice(['<=', '>'])} {cut}"

    names = [name for name in table.select_dtypes(["number", "object"]) if name != case.target]
    while True:
        segment = " and ".join(map(condition, random.choice(names, random.integers(1, 3), replace=False)))
        labels = table.query(segment)[case.target]
        if 150 <= len(labels) <= 300:
            before, flips = labels.value_counts(normalize=True).iloc[0], 150 / len(labels)
            if before >= 0.7 and before * (1 - flips) + (1 - before) * flips <= 0.45:
                return segment
