"""A named monitor over a series: a `source`, a rolling reference, and runs without dates."""

import json
import sqlite3

import numpy as np
import pandas as pd
import pytest

from demo.data import orders
from dsdiff_ops import InputError, audit, backtest
from dsdiff_ops.cli import main
from tests.helpers import judge, titles
from tests.streams import changed, day_of, in_leipzig, sound_orders

SOUND = sound_orders(30)
BROKEN = changed(SOUND, "amount", in_leipzig(SOUND) & day_of(SOUND).isin([26, 27]), np.nan)
DAYS = ["2026-02-28", "2026-03-01", "2026-03-02", "2026-03-03", "2026-03-04"]


@pytest.fixture
def monitor(tmp_path, receiver):
    def written(table=BROKEN, channel=None, **keys):
        table.to_csv(tmp_path / "orders.csv", index=False)
        keys = {
            "source": "orders.csv",
            "engines": ["segments"],
            "alerts": [{"url": receiver.url} | (channel or {})],
        } | keys
        (tmp_path / "orders.yaml").write_text(json.dumps(keys))
        return tmp_path / "orders.yaml"

    return written


def run(config, day):
    return audit(config=config, at=day)


def test_a_source_learns_from_its_past_and_agrees_with_its_backtest(monitor, receiver):
    config = monitor()
    reports = [run(config, day) for day in DAYS]
    assert [one.verdict for one in reports] == ["no_drift", "drift", "drift", "no_drift", "no_drift"]
    assert ("25 other days" in reports[0].summary, "29 other days" in reports[-1].summary) == (True, True)
    assert titles(receiver) == ["Drift", "Resolved"]
    assert "where warehouse is Leipzig" in receiver.alerts[0]["message"]
    replayed = backtest(config=config, since=DAYS[0]).windows
    assert [[one.text for one in own.findings] for own in replayed] == [
        [one.text for one in own.findings] for own in reports
    ]


def test_a_source_in_a_database(monitor, tmp_path):
    with sqlite3.connect(tmp_path / "shop.sqlite") as database:
        BROKEN.to_sql("orders", database, index=False)
    report = run(monitor(source={"uri": "shop.sqlite", "table": "orders"}), DAYS[1])
    assert report.datasets["current"].rows == (day_of(BROKEN) == 26).sum()
    assert [one.kind for one in report.deciding] == ["missing"]


def test_a_channel_can_do_without_resolved_messages(monitor, receiver):
    config = monitor(channel={"resolved": False})
    assert [len(run(config, day).resolved) for day in DAYS[2:4]] == [0, 1]
    assert titles(receiver) == ["Drift"]


def test_an_incident_stays_open_while_its_source_is_silent(monitor):
    config = monitor(BROKEN[~(in_leipzig(BROKEN) & (day_of(BROKEN) == 27))])
    first, silent = (run(config, day) for day in DAYS[1:3])
    assert ([one.id for one in silent.still_open], silent.resolved) == ([first.deciding[0].id], [])


def test_accepted_data_is_the_new_normal(monitor):
    config = monitor(changed(SOUND, "amount", day_of(SOUND) >= 25, SOUND.amount * 100))
    assert [run(config, day).verdict for day in DAYS[:2]] == ["drift", "drift"]
    assert main(["review", "orders", "--accept"]) == 0
    assert [run(config, day).deciding for day in DAYS[2:]] == [[], [], []]


def test_a_column_in_a_new_unit_may_wander_as_before_once_it_is_accepted(monitor):
    weather = 1000 + np.random.default_rng(0).normal(0, 2, 30).cumsum()[day_of(SOUND)] + SOUND.age / SOUND.age.std()
    config = monitor(SOUND.assign(pressure=weather * np.where(day_of(SOUND) >= 25, 100, 1)))
    assert (run(config, DAYS[0]).verdict, main(["review", "orders", "--accept"])) == ("drift", 0)
    assert [[one.text for one in run(config, day).deciding] for day in DAYS[1:3]] == [[], []]


def test_days_without_rows_are_late_data_once(monitor, receiver):
    for day in ("2026-03-05", "2026-03-06"):
        with pytest.raises(InputError, match="no rows"):
            run(monitor(), day)
    assert titles(receiver) == ["Late data"]


def test_init_writes_a_monitor_of_one_table_and_suggests_a_backtest(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SOUND.to_csv("orders.csv", index=False)
    assert main(["init", "orders.csv", "--name", "orders"]) == 0
    assert "dsdiff backtest" in capsys.readouterr().out
    assert main(["validate", "orders.yaml"]) == 0


def test_a_rolling_reference_rolls_and_stores_each_window_once(tmp_path, home):
    days = dict(list(SOUND.groupby(day_of(SOUND))))
    pd.concat(days[day] for day in range(10)).to_parquet(tmp_path / "start.parquet")
    keys = {"reference": {"rolling": 3, "start": "start.parquet"}, "engines": ["segments"]}
    (tmp_path / "orders.yaml").write_text(json.dumps(keys))
    reports = [audit(None, days[day], config=tmp_path / "orders.yaml") for day in range(10, 17)]
    assert {one.verdict for one in reports} == {"no_drift"}
    assert reports[-1].reference.endswith("from 2026-02-16 to 2026-02-18")
    assert "16 other days" in reports[-1].summary
    stored = sum(len(pd.read_parquet(file)) for file in home.glob("snapshots/*/data.parquet"))
    assert stored == (day_of(SOUND) < 17).sum()
    assert (
        max(
            file.stat().st_size
            for file in sorted(home.rglob("history/**/*.npz"), key=lambda one: one.stat().st_mtime)[-5:]
        )
        < 20_000
    )


def test_rows_of_another_day_are_stale():
    days, past = dict(list(SOUND.groupby(day_of(SOUND)))), SOUND[day_of(SOUND) < 25]
    reports = [judge(past, days[own], name="orders", at=day) for own, day in zip([25, 26, 26, 28], DAYS, strict=False)]
    assert [[one.kind for one in report.deciding] for report in reports] == [[], [], ["stale"], []]


def test_without_dates_the_runs_are_the_series():
    def day(number):  # each day has its own mix, by more than chance
        table = orders(1500, number)
        return table.assign(age=table.age + [0, 4, -3, 2, -4, 3, -2][number % 7] + number % 2)

    def audited(number, current):
        return judge(orders(3000, 99), current, name="orders", at=f"2026-03-{number + 1:02}")

    verdicts = [audited(number, day(number)).verdict for number in range(16)]
    assert ("drift" in verdicts[:7], verdicts[-6:]) == (True, ["no_drift"] * 6)
    (finding,) = audited(16, changed(day(16), "amount", day(16).region == "west", np.nan)).deciding
    assert "where region is west" in finding.text
