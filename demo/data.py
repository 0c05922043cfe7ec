"""Made-up orders: as two samples, and as a dated stream."""

import sys
from datetime import date

import numpy as np
import pandas as pd


def orders(rows: int, seed: int, *, bad_day: bool = False) -> pd.DataFrame:
    """On the bad day, a campaign brings young mobile customers and some weights are lost."""
    random = np.random.default_rng(seed)
    age = random.gamma(7, 3.4, rows).round() + 18
    channel = random.choice(["web", "mobile", "store"], rows, p=[0.5, 0.3, 0.2])
    if bad_day:
        campaign = random.random(rows) < 0.14
        age[campaign] = random.integers(18, 31, campaign.sum())
        channel[campaign] = "mobile"
    items = random.poisson(1.6, rows) + 1
    weight = (items * random.lognormal(-0.4, 0.4, rows)).round(2)
    if bad_day:
        weight[random.random(rows) < 0.06] = np.nan
    return pd.DataFrame(
        {
            "order_id": [f"{seed}-{number:06}" for number in range(rows)],
            "age": age.astype(int),
            "channel": channel,
            "region": random.choice(["north", "south", "east", "west"], rows, p=[0.3, 0.3, 0.25, 0.15]),
            "items": items,
            "amount": (items * random.lognormal(3.1, 0.45, rows)).round(2),
            "weight_kg": weight,
            "returned": random.random(rows) < np.where((items > 3) & (channel != "store"), 0.7, 0.08),
        }
    )


def with_return_risk(table: pd.DataFrame) -> pd.DataFrame:
    """The chance of a return, from a model that was trained on other orders and goes by the parcel's weight."""
    from sklearn.linear_model import LogisticRegression

    def inputs(rows: pd.DataFrame) -> np.ndarray:
        is_sent = rows["channel"] != "store"
        return np.column_stack([is_sent, is_sent * rows["weight_kg"], is_sent * rows["amount"] / 50])

    model = LogisticRegression().fit(inputs(past := orders(10_000, seed=7)), past["returned"])
    return table.assign(return_risk=model.predict_proba(inputs(table))[:, 1].round(4))


def stream(last_day: date, days: int = 56, rows: int = 2_000, *, breaks: bool = True) -> pd.DataFrame:
    """Weekends bring more, younger and more mobile customers. On the last day, Leipzig sends its weights in grams."""
    random, parts = np.random.default_rng(0), []
    for number, day in enumerate(pd.date_range(end=last_day, periods=days)):
        count = round(rows * [1, 0.95, 0.95, 1, 1.15, 1.6, 1.4][day.dayofweek] * random.lognormal(0.002 * number, 0.04))
        part = orders(count, 1_000 + number).drop(columns="region")
        at_leisure = random.random(count) < 0.25 * (day.dayofweek >= 5)
        part.loc[at_leisure, "channel"] = "mobile"
        part.loc[at_leisure, "age"] = random.integers(18, 36, at_leisure.sum())
        part.insert(1, "placed", day + pd.to_timedelta(np.sort(random.beta(3, 2, count) * 86_399).round(), "s"))
        sites = ["Hamburg", "Cologne", "Munich", "Leipzig", "Bremen"]
        part.insert(2, "warehouse", random.choice(sites, count, p=[0.35, 0.3, 0.2, 0.08, 0.07]))
        parts.append(part)
    if breaks:
        part.loc[part["warehouse"] == "Leipzig", "weight_kg"] *= 1_000
    return pd.concat(parts, ignore_index=True).round({"weight_kg": 2})


if __name__ == "__main__":  # for the tutorial
    stream(date(2026, 3, 1), 28, 1_000).to_parquet(sys.argv[1], index=False)
