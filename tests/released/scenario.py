"""The made-up data behind the frozen home. Change nothing here: the home was written from it."""

import json

import numpy as np
import pandas as pd

from dsdiff_ops import audit, gate
from tests.media import QUICK, signals, waves
from tests.texts import DISCLAIMER, tickets, with_ending

SEGMENTS = {"engines": ["segments"]}
MONITORS = {
    "orders": {"reference": "baseline.parquet", "alerts": [{"env": "FROZEN_ALERT_URL"}]},
    "rolling": {"reference": {"rolling": 2}},
    "accepted": {"reference": "baseline.parquet"},
    "private": {"reference": "baseline.parquet", "redact": ["amount"]},
}


def sales(rows, seed):
    random = np.random.default_rng(seed)
    items = random.poisson(1.6, rows) + 1
    return pd.DataFrame(
        {
            "order_id": [f"{seed}-{number:05}" for number in range(rows)],
            "age": random.integers(18, 80, rows),
            "channel": random.choice(["web", "mobile", "store"], rows, p=[0.5, 0.3, 0.2]),
            "items": items,
            "amount": (items * random.lognormal(3.1, 0.3, rows)).round(2),
            "price": random.lognormal(8, 0.5, rows).round(2),
            "returned": random.random(rows) < np.where(items > 3, 0.7, 0.08),
        }
    )


def some(frame, every, first=0):
    return frame.index % every == first


FAULTS = {
    "gaps": lambda f: f.assign(amount=f.amount.mask(some(f, 4))),
    "kiosk": lambda f: f.assign(channel=f.channel.mask(some(f, 7, 1), "kiosk")),
    "stuck": lambda f: f.assign(price=f.price.mask(some(f, 5, 2), 19999.99)),
    "cents": lambda f: f.assign(amount=f.amount * 100),
    "segment": lambda f: f[~((f.age <= 45) & (f.channel == "web"))],
    "twice": lambda f: pd.concat([f, f.head(len(f) // 3)], ignore_index=True),
    "flipped": lambda f: f.assign(returned=f.returned ^ (f.channel == "store")),
    "shuffled": lambda f: f.assign(amount=f.amount.to_numpy()[::-1]),
    "dropped": lambda f: f.drop(columns="age"),
    "few": lambda f: f.head(39),
}


def faulty(seed, *faults, rows=1000):
    frame = sales(rows, seed)
    for fault in faults:
        frame = FAULTS[fault](frame)
    return frame


def write_monitors(folder):
    sales(1500, 100).to_parquet(folder / "baseline.parquet")
    for name, keys in MONITORS.items():
        (folder / f"{name}.yaml").write_text(json.dumps({"current": "today.parquet"} | SEGMENTS | keys))


def run_day(folder, monitor, day, *faults):
    faulty(day, *faults).to_parquet(folder / "today.parquet")
    return audit(None, None, config=folder / f"{monitor}.yaml", at=f"2026-03-{day:02}")


def table_case(*faults, **options):
    return lambda name: audit(sales(1500, 100), faulty(50, *faults), name=name, **SEGMENTS | options)


def texts_case(name):
    sides = tickets(200, 1), with_ending(tickets(200, 2), DISCLAIMER, 0.3)
    options = {"engines": ["segments", "attributes"], "settings": {"text_embeddings": {"model": None}}}
    return audit(*(pd.DataFrame({"text": texts}) for texts in sides), name=name, **options)


def signals_case(name):
    sides = signals(waves(150, 1)[0]), signals(3 * waves(150, 2)[0])
    return audit(*sides, column="signal", name=name, engines=["segments", "summary"], settings=QUICK)


def gate_case(name):
    real, fresh = sales(600, 1), sales(600, 2)
    synthetic = pd.concat([real.head(150), FAULTS["gaps"](fresh.tail(450))], ignore_index=True)
    return gate(real, synthetic, sales(300, 3), name=name, engines=["neighbourhoods"], warn=["marginal"])


SUITE = {"expectations": [{"type": "expect_column_values_to_not_be_null", "kwargs": {"column": "amount"}}]}
CASES = {
    "calm": table_case(),
    **{fault: table_case(fault) for fault in FAULTS if fault != "flipped"},
    "flipped": table_case("flipped", target="returned"),
    "suite": table_case("gaps", engines=["segments", "checks"], settings={"checks": {"suite": SUITE}}),
    "every_engine": table_case("flipped", "kiosk", target="returned", engines=None),
    "redacted": table_case("stuck", "kiosk", engines=["segments", "neighbourhoods", "cases"], redact=["price"]),
    "texts": texts_case,
    "signals": signals_case,
    "gate": gate_case,
}
