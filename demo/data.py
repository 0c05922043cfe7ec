"""Made-up orders. On the bad day, a campaign brings young mobile customers and the warehouse loses some weights."""

import numpy as np
import pandas as pd


def orders(rows: int, seed: int, *, bad_day: bool = False) -> pd.DataFrame:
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
