"""Made-up dated tables that tests share."""

from datetime import date

import numpy as np
import pandas as pd

from demo.data import stream

LAST_DAY = date(2026, 3, 4)  # a Wednesday


def sound_orders(days=29, rows=600, last_day=LAST_DAY):
    return stream(last_day, days, rows, breaks=False)


def day_of(table):
    """Each row's day, from 0."""
    return (table["placed"].dt.normalize() - table["placed"].min().normalize()).dt.days


def past_and_today(table):
    is_today = day_of(table) == day_of(table).max()
    return table[~is_today].reset_index(drop=True), table[is_today].reset_index(drop=True)


def changed(table, column, rows, values):
    return table.assign(**{column: table[column].mask(rows, values)})


def in_leipzig(table):
    return table["warehouse"] == "Leipzig"


def readings(days=60, seed=0):
    """Eight stations under one sky, each quarter of an hour. The weather wanders, so no two days are alike."""
    random, times = np.random.default_rng(seed), pd.date_range("2026-01-01", periods=96 * days, freq="15min")
    smog = pd.Series(random.normal(size=len(times))).ewm(halflife=150).mean().to_numpy() * 14
    table = pd.MultiIndex.from_product([times, [*"ABCDEFGH"]], names=["placed", "station"]).to_frame(index=False)
    fine = np.exp(3 + smog.repeat(8) + random.normal(0, 0.15, len(table)))
    return table.assign(fine=fine.round(1), coarse=(fine * random.uniform(1.2, 2.2, len(table))).round(1))


def invoices(days=40, seed=0):
    """An invoice has up to hundreds of lines, which share its customer's kind and its prices. Products come and go."""
    random, parts = np.random.default_rng(seed), []
    for day in range(days):
        lines = random.lognormal(1.8, 1.3, 50).astype(int).clip(1, 400)
        heads = {
            "invoice_id": [f"I{day:03}{number:03}" for number in range(50)],
            "placed": pd.Timestamp("2026-01-01")
            + pd.to_timedelta(day * 86_400 + np.sort(random.integers(86_400, size=50)), "s"),
            "payment": random.choice(["card", "cash", "account"], 50),
            "price": random.normal(1, 0.6, 50),
        }
        part = pd.DataFrame(heads).loc[lambda own, lines=lines: own.index.repeat(lines)]
        part["price"] = random.lognormal(part["price"], 0.3).round(2)
        parts.append(part.assign(product=[f"P-{one}" for one in random.integers(3 * day, 3 * day + 80, len(part))]))
    return pd.concat(parts, ignore_index=True)


def events(result):
    """Of a backtest: per window with an alert, its day and what was said."""
    return [(window.label, *window.events.values()) for window in result.windows if window.alerts]
