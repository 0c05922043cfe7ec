"""A monitor's days are those of its zone, also when the clocks change."""

import json
import sqlite3
from datetime import date, timedelta

import pandas as pd
import pytest

from demo.data import orders
from dsdiff_ops import audit, backtest
from dsdiff_ops.data.periods import window_holding
from dsdiff_ops.runner import Run
from tests.helpers import judge


def half_hours(zone, last, days=24):
    """Ten orders in each, up to the end of the day after `last`."""
    ends = (pd.Timestamp(last + timedelta(days=shift), tz=zone) for shift in (-days, 2))
    times = pd.date_range(*ends, freq="30min", inclusive="left").repeat(10)
    return orders(len(times), 1).drop(columns="order_id").assign(placed=times)


def monitor(folder, zone, **keys):
    (file := folder / "orders.yaml").write_text(json.dumps({"engines": ["segments"], "timezone": zone} | keys))
    return file


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("Europe/London", date(2026, 3, 29), 23),
        ("Europe/London", date(2026, 10, 25), 25),
        ("Pacific/Auckland", date(2026, 3, 1), 24),
    ],
)
def test_a_source_is_cut_at_the_zones_midnight(tmp_path, zone, day, hours):
    half_hours(zone, day).to_parquet(tmp_path / "t.parquet")
    config = monitor(tmp_path, zone, source="t.parquet")
    report = audit(config=config, at=day)
    assert (report.datasets["current"].rows, Run(report.run_uri).entry().interval.label) == (20 * hours, str(day))
    assert report.verdict == "no_drift", report.summary
    own, after = backtest(config=config, since=day).windows
    assert (own.at[:19], own.rows, after.rows) == (f"{day}T00:00:00", 20 * hours, 480)
    assert (own.verdict, after.verdict) == ("no_drift", "no_drift")


@pytest.mark.parametrize("zone", ["America/New_York", "Pacific/Auckland"])
def test_plain_dates_are_the_same_days_in_any_zone(tmp_path, zone):
    days = pd.date_range("2026-02-15", "2026-03-10").strftime("%Y-%m-%d")
    table = pd.concat(orders(300 + number, number).assign(day=day) for number, day in enumerate(days))
    with sqlite3.connect(tmp_path / "shop.sqlite") as database:
        table.drop(columns="order_id").to_sql("orders", database, index=False)
    config = monitor(tmp_path, zone, source={"uri": "shop.sqlite", "table": "orders"})
    reports = [audit(config=config, at="2026-03-09"), audit(config=config)]
    assert [(one.datasets["current"].rows, one.verdict) for one in reports] == [(322, "no_drift"), (323, "no_drift")]
    assert [Run(one.run_uri).entry().interval.label for one in reports] == ["2026-03-09", "2026-03-10"]


def test_a_query_gets_the_zones_day(tmp_path):
    table = half_hours("Europe/Berlin", date(2026, 3, 29), days=2)
    with sqlite3.connect(tmp_path / "shop.sqlite") as database:
        utc = table.placed.dt.tz_convert("UTC").dt.tz_localize(None)
        table.assign(placed=utc, day=table.placed.dt.strftime("%Y-%m-%d")).to_sql("orders", database, index=False)
    query = "select * from orders where placed >= :data_interval_start and placed < :data_interval_end and day = :ds"
    config = monitor(tmp_path, "Europe/Berlin", current={"uri": "shop.sqlite", "query": query}, time=False)
    assert judge(orders(500, 2), None, config=config, at="2026-03-29").datasets["current"].rows == 460


def test_a_date_finds_the_monitors_own_week_and_old_dates_keep_their_label(tmp_path):
    days = pd.date_range("1980-01-06", "1980-03-29").repeat(30)
    orders(len(days), 1).assign(day=days).to_parquet(tmp_path / "t.parquet")
    config = monitor(tmp_path, "UTC", source="t.parquet", schedule="@weekly")
    scheduled, again = (
        Run(audit(config=config, at=at).run_uri).entry() for at in ("1980-03-23/1980-03-30", "1980-03-23")
    )
    assert (again.interval, again.interval.label) == (scheduled.interval, "1980-03-23")


@pytest.mark.parametrize("day", ["2026-03-29", "2026-10-25"])
def test_windows_of_some_hours_neither_skip_nor_overlap(day):
    starts = (pd.Timestamp(f"{day} {hour}:00", tz="Europe/Berlin").timestamp() for hour in (0, 6))
    night, morning = (window_holding(start, 6 * 3600, "Europe/Berlin") for start in starts)
    assert (night.end, morning.label) == (morning.start, f"{day} 06:00")
