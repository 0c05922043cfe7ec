"""Made-up customers, and a model of which of them leave."""

import numpy as np
import pandas as pd
from scipy.special import expit

from dsdiff_ops import audit

FEATURES = ["tenure", "calls", "bill", "plan", "region", "shoe_size"]


def log_odds(rows, offset=-1.0):
    return offset - (rows["tenure"] - 30) / 12 + 0.8 * (rows["calls"] - 2) + (rows["plan"] == "basic")


def scored(rows, offset=-1.0):
    """As a model that fills gaps with a usual value."""
    return rows.assign(score=expit(log_odds(rows.fillna({"tenure": 30, "calls": 2}), offset)))


def customers(count, seed, offset=-1.0):
    """`bill` goes with `tenure`, and neither it nor `shoe_size` matters. `churned` sorts before `stayed`."""
    random = np.random.default_rng(seed)
    tenure = random.gamma(4, 7.5, count)
    rows = pd.DataFrame(
        {
            "customer_id": [f"{seed}-{number}" for number in range(count)],
            "tenure": tenure.round(1),
            "calls": random.poisson(2, count),
            "bill": (tenure + random.normal(40, 8, count)).round(2),
            "plan": random.choice(["basic", "plus", "max"], count),
            "region": random.choice([*"ABCDEFGHIJ"], count),
            "shoe_size": random.normal(41, 3, count).round(1),
        }
    )
    left = random.random(count) < expit(log_odds(rows, offset))
    return scored(rows.assign(status=np.where(left, "churned", "stayed")), offset)


def flipped(rows, where):
    return rows.assign(
        status=rows["status"].mask(where, rows["status"].map({"churned": "stayed", "stayed": "churned"}))
    )


def days(count, rows=400):
    parts = (
        customers(rows, 100 + day).assign(day=pd.Timestamp("2026-03-01") + pd.Timedelta(days=day))
        for day in range(count)
    )
    return pd.concat(parts, ignore_index=True)


def watch(reference, current, **keys):
    return audit(reference, current, **{"target": "status", "prediction": "score", "engines": ["segments"]} | keys)


def of_kind(report, kind):
    return [finding for finding in report.deciding if finding.kind == kind]
