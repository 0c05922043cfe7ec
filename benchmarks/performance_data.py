"""Real models on five real tables, each with the rows that it has not seen."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mean_absolute_error, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import data_table
from benchmarks.stream_data import STREAMS

NAMES = ("adult", "heloc", "elec2", "beijing_air", "groceries")


@dataclass
class Case:
    rows: pd.DataFrame  # in time order, or shuffled where there is no time
    target: str
    model: object
    trained_on: int  # the first rows
    reference_rows: int  # the next ones
    window: int | str  # rows, or a length of time
    time: str | None = None
    apart: tuple[str, ...] = ()  # columns that the model does not see

    def __post_init__(self) -> None:
        self.features = [name for name in self.rows if name not in (self.target, self.time, *self.apart)]
        texts = [name for name in self.features if self.rows[name].dtype == object]
        self._types = {name: pd.CategoricalDtype(self.rows[name].value_counts().index[:200]) for name in texts}
        training, rest = self.rows[: self.trained_on], self.rows[self.trained_on :]
        self.model.fit(training[self.features].astype(self._types), training[self.target])
        self.rows = self.scored(rest).reset_index(drop=True)
        self.is_amount = not hasattr(self.model, "classes_")
        self.metric = "mae" if self.is_amount else "roc_auc"
        self.reference, self.later = self.rows[: self.reference_rows], self.rows[self.reference_rows :]

    def scored(self, rows: pd.DataFrame) -> pd.DataFrame:
        inputs = rows[self.features].astype(self._types)
        has_chances = hasattr(self.model, "classes_")
        return rows.assign(score=self.model.predict_proba(inputs)[:, 1] if has_chances else self.model.predict(inputs))

    def truth(self, rows: pd.DataFrame) -> float:
        return float((mean_absolute_error if self.is_amount else roc_auc_score)(rows[self.target], rows["score"]))

    def windows(self, most: int) -> list[pd.DataFrame]:
        """Spread over the later rows. A table without time has few, so its windows are drawn from them."""
        if self.time is None:
            return [self.later.sample(self.window, random_state=seed) for seed in range(most)]
        whole = [rows for _, rows in self.later.groupby(self.later[self.time].dt.to_period(self.window))][1:-1]
        return [whole[round(place)] for place in np.linspace(0, len(whole) - 1, min(most, len(whole)))]

    def past_of(self, window: pd.DataFrame, count: int = 28) -> pd.DataFrame:
        """What a monitor would have by then."""
        if self.time is None:
            return self.reference
        periods, own = self.rows[self.time].dt.to_period(self.window), window[self.time].iloc[0].to_period(self.window)
        return self.rows[(periods < own) & (periods >= own - count)]

    def mixed(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A reference and other rows at random, without time, so that only what is done to them differs."""
        rows = self.rows.drop(columns=self.time or []).sample(min(len(self.rows), 80_000), random_state=0)
        size = min(self.reference_rows, len(rows) // 2, 30_000)
        return rows[:size], rows[size:]

    def segments(self, rows: pd.DataFrame, low: float, high: float, seed: int) -> Iterator[tuple[str, pd.Series]]:
        """Random conditions on one feature that hold this share of the rows."""
        random = np.random.default_rng(seed)
        for _ in range(5_000):
            cells = rows[name := random.choice(self.features)]
            if cells.dtype == object or cells.nunique() < 10:
                inside = cells == random.choice(cells.dropna().unique())
            else:
                share = random.uniform(low, high)
                inside = cells <= cells.quantile(share) if random.random() < 0.5 else cells > cells.quantile(1 - share)
            if low <= inside.mean() <= high:
                yield name, inside


@cache
def case(name: str) -> Case:
    trees = {"categorical_features": "from_dtype", "random_state": 0}
    if name == "adult":
        rows = pd.concat([data_table(f"adult/adult_{part}.csv.gz") for part in ("train", "test")])
        return Case(
            rows.sample(frac=1, random_state=0),
            "income",
            HistGradientBoostingClassifier(**trees),
            12_000,
            12_000,
            2_000,
        )
    if name == "heloc":
        rows = data_table("heloc/heloc_dataset_v1.csv").query("ExternalRiskEstimate > 0").sample(frac=1, random_state=0)
        model = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression())
        return Case(rows, "RiskPerformance", model, 2_000, 3_500, 1_500)
    rows = STREAMS[name].table
    rows = rows.sort_values(time := STREAMS[name].time, kind="stable")
    if name == "elec2":  # three of its columns are constant before this
        return Case(rows[17_424:], "class", HistGradientBoostingClassifier(**trees), 6_048, 8_736, "W", time)
    if name == "beijing_air":
        rows = rows.dropna(subset="PM2.5").drop(columns="PM10")
        return Case(rows, "PM2.5", HistGradientBoostingRegressor(**trees), 75_000, 52_000, "W", time)
    kept = [time, "basket_id", "department", "brand", "quantity", "sales_value", "retail_disc"]
    rows = rows[kept].assign(coupon=rows["coupon_disc"] > 0, hour=rows[time].dt.hour)
    return Case(rows, "coupon", HistGradientBoostingClassifier(**trees), 100_000, 65_000, "D", time, ("basket_id",))
