"""Whole streams, replayed: silence on ordinary days, and one incident for one cause."""

import json
import logging

import numpy as np
import pandas as pd
import pytest

from dsdiff_ops import InputError, backtest
from dsdiff_ops.cli import main
from tests.helpers import shared_file
from tests.media import encoded, pictures
from tests.streams import changed, day_of, events, in_leipzig, invoices, readings, sound_orders

ORDERS = sound_orders(36)  # from 28 January
DAY = day_of(ORDERS)


def incidents(result):
    return {one.id: one for window in result.windows for one in window.findings if one.decides}


@pytest.mark.parametrize("table", [ORDERS, readings(45), invoices()], ids=["orders", "readings", "invoices"])
def test_ordinary_days_alert_nobody(table):
    result = backtest(table, every="1d")
    assert events(result) == []
    assert {one.verdict for one in result.windows[7:]} == {"no_drift"}


def test_an_outage_is_one_incident_until_its_rows_are_sound():
    depth = DAY.map({25: 0.9, 26: 1.0, 27: 0.6, 28: 1.0}).fillna(0)
    result = backtest(changed(ORDERS, "amount", in_leipzig(ORDERS) & (ORDERS.index % 20 < 20 * depth), np.nan))
    assert events(result) == [("2026-02-22", "new"), ("2026-02-26", "resolved")]
    assert len(incidents(result)) == 1


@pytest.mark.parametrize("breaking", [lambda rows: ORDERS[~rows], lambda rows: changed(ORDERS, "age", rows, np.nan)])
def test_a_second_outage_is_an_incident_of_its_own(breaking):
    rows = (in_leipzig(ORDERS) & (DAY >= 28)) | ((ORDERS.warehouse == "Bremen") & DAY.between(30, 32))
    result = backtest(breaking(rows), since="2026-02-24")
    assert events(result) == [("2026-02-25", "new"), ("2026-02-27", "new"), ("2026-03-02", "resolved")]
    assert [len({one.id for one in window.findings if one.decides}) for window in result.windows[3:7]] == [2, 2, 2, 1]


def test_rows_that_move_from_one_value_to_another_are_one_incident():
    moved = changed(ORDERS, "channel", (ORDERS.channel == "web") & (DAY >= 31) & (ORDERS.index % 4 > 0), "store")
    result = backtest(moved, since="2026-02-27")
    assert events(result) == [("2026-02-28", "new")]
    assert "store gained what they lost" in str(result)


def test_a_feed_that_thinned_is_worse_when_it_stops():
    lost = (ORDERS.warehouse == "Bremen") & (((DAY >= 31) & (ORDERS.index % 12 > 0)) | (DAY >= 34))
    assert events(backtest(ORDERS[~lost], since="2026-02-27")) == [("2026-02-28", "new"), ("2026-03-03", "worse")]


def test_a_camera_that_went_dark_is_named_in_one_incident(tiny):
    table = sound_orders(13, 100)[["placed", "channel"]].rename(columns={"channel": "camera"})
    is_dark = (day_of(table) >= 10) & (table.camera == "mobile")
    images = [encoded(one // 5 if dark else one) for one, dark in zip(pictures(len(table), 0), is_dark, strict=True)]
    options = {"column": "image", "modality": "image", "settings": {"embeddings": {"model": tiny("dinov2")}}}
    result = backtest(table.assign(image=images), since="2026-03-01", **options)
    assert events(result) == [("2026-03-02", "new")]
    (finding,) = incidents(result).values()
    assert ("where camera is mobile" in finding.text, "unit" in finding.text) == (True, False)


def test_versions_that_roll_out_are_no_news_and_one_that_stops_is():
    release = (DAY - np.random.default_rng(0).exponential(3, len(ORDERS))) // 12
    table = ORDERS.assign(app_version=[f"v{one + 9:.0f}" for one in release])
    result = backtest(table[(DAY < 33) | (release != 2)], every="1d")
    assert events(result) == [("2026-03-02", "new")]
    assert "there are no rows where app_version is v11" in str(result)


def test_a_monthly_table_is_replayed_by_month():
    months = pd.Series(pd.date_range("2023-01-01", periods=36, freq="MS"))
    result = backtest(ORDERS.assign(placed=DAY.map(months)), until="2023-05-01")
    assert (result.window, len(result.windows)) == ("month", 5)


def test_a_fault_that_comes_and_goes_does_not_flap():
    result = backtest(changed(ORDERS, "amount", in_leipzig(ORDERS) & DAY.isin([20, 22, 24, 26, 28]), np.nan))
    assert (len(incidents(result)), len(events(result)) <= 4) == (1, True)


def test_a_long_fault_does_not_become_normal():
    result = backtest(changed(ORDERS, "amount", in_leipzig(ORDERS) & (DAY >= 12), ORDERS.amount * 100))
    assert events(result) == [("2026-02-09", "new")]
    assert {one.verdict for one in result.windows[12:]} == {"drift"}


def test_a_creep_is_found_with_the_day_it_began():
    table = sound_orders(70)  # from 25 December
    result = backtest(table.assign(amount=table.amount * 1.008 ** (day_of(table) - 30).clip(0)))
    (finding,) = incidents(result).values()
    began = pd.Timestamp(finding.text.partition("crept since about ")[2][:10])
    assert abs(began - pd.Timestamp("2026-01-24")).days <= 7
    assert result.windows[-1].verdict == "drift"


def test_a_creep_in_one_source_is_one_incident():
    table = sound_orders(70)
    crept = changed(table, "age", table.warehouse == "Cologne", table.age + 0.3 * (day_of(table) - 30).clip(0))
    result = backtest(crept.round({"age": 0}), since="2026-01-20")
    (finding,) = incidents(result).values()
    assert ("Cologne" in finding.text, "resolved" in str(events(result))) == (True, False)


def test_growth_and_month_ends_are_learned():
    table = sound_orders(130, 700, "2026-05-05")
    kept = np.where(table.placed.dt.is_month_end, 1, 0.4) * 1.006 ** (day_of(table) - 130)
    table = table[np.random.default_rng(0).random(len(table)) < kept]
    assert events(backtest(table, since="2026-02-15")) == []


def test_the_hours_of_a_day_are_learned():
    table = sound_orders(12, 4_000)
    table = table[table.placed.dt.hour.between(5, 22)]
    result = backtest(
        table[~table.placed.between("2026-03-04 14:15", "2026-03-04 15:00")], every="1h", since="2026-03-03"
    )
    assert events(result) == [("2026-03-04 14:00:00", "new"), ("2026-03-04 15:00:00", "resolved")]


def test_windows_of_thirty_rows_are_judged():
    table = sound_orders(50, 26)
    result = backtest(changed(table, "amount", day_of(table) == 49, table.amount * 100))
    assert {one.verdict for one in result.windows[7:-1]} == {"no_drift"}
    assert "amount looks multiplied by 100" in result.windows[-1].findings[0].text


def test_a_day_without_rows_is_late_unless_it_never_has_any():
    assert events(backtest(ORDERS[(ORDERS.placed.dt.dayofweek != 6) & (DAY != 29)])) == [("2026-02-26",)]


def test_a_dead_table_is_late_once_a_week_and_never_becomes_a_day_off():
    table = sound_orders(50, 100)  # from 14 January
    result = backtest(table[~day_of(table).between(10, 48)], since="2026-01-24")
    assert [day[5:] for (day,) in events(result)] == ["01-24", "01-31", "02-07", "02-14", "02-21", "02-28"]
    assert {one.verdict for one in result.windows[:-1]} == {"inconclusive"}


def test_it_plants_the_usual_incidents_and_says_which_are_caught():
    result = backtest(ORDERS, plant=1)
    assert (len(result.planted), [one.kind for one in result.planted if not one.found or one.named is False]) == (
        11,
        [],
    )
    blind = backtest(sound_orders(20, 40), plant=1)
    assert not all(one.found for one in blind.planted)
    assert "; missed in " in str(blind)


def test_the_command_shows_progress_and_sends_and_records_nothing(tmp_path, home, receiver, capsys, caplog):
    changed(ORDERS, "amount", in_leipzig(ORDERS) & (DAY == 35), np.nan).to_csv(tmp_path / "orders.csv", index=False)
    (tmp_path / "orders.yaml").write_text(json.dumps({"source": "orders.csv", "alerts": [{"url": receiver.url}]}))
    with caplog.at_level(logging.INFO, "dsdiff_ops"):
        assert main(["backtest", "--config", str(tmp_path / "orders.yaml"), "--since", "2026-03-01", "--json"]) == 0
    printed = capsys.readouterr()
    windows = json.loads(printed.out)["windows"]
    assert [(one["at"][:10], one["verdict"], one["alerts"]) for one in windows[-2:]] == [
        ("2026-03-03", "no_drift", 0),
        ("2026-03-04", "drift", 1),
    ]
    assert (len(windows), bool(windows[-1]["findings"][0]["id"])) == (4, True)
    assert "Replaying 4 days" in printed.err + caplog.text
    assert (home.exists(), receiver.alerts) == (False, [])


@pytest.mark.parametrize(
    ("table", "options", "said"),
    [
        (ORDERS.drop(columns="placed"), {}, "no column of dates"),
        (ORDERS, {"every": "fortnight"}, "`every` is 'fortnight'"),
        (ORDERS, {"every": "1y"}, "a backtest takes 3 to"),
        (ORDERS, {"since": "2030-01-01"}, "after the table's last row"),
        (ORDERS, {"time": False}, "no `time=False`"),
    ],
)
def test_what_cannot_be_replayed_is_refused_with_its_cause(table, options, said):
    with pytest.raises(InputError, match=said):
        backtest(table, **options)


@pytest.mark.slow
def test_the_wind_the_first_frost_and_a_still_day_are_no_faults():
    result = backtest(shared_file("beijing_air/beijing_air.parquet"), since="2016-10-20", until="2016-11-25")
    assert {one.kind for one in incidents(result).values() if "O3" not in one.columns} == {"missing"}


@pytest.mark.slow
def test_each_outage_in_beijing_is_one_incident_that_names_its_station():
    result = backtest(
        shared_file("beijing_air/beijing_air.parquet"), every="1w", since="2016-05-02", until="2016-10-16"
    )
    weeks = {window.label[5:]: [one for one in window.findings if one.decides] for window in result.windows}
    for station, column, own in [
        ("Wanshouxigong", "PM2.5", ["06-20"]),
        ("Dingling", "O3", ["06-27", "07-04", "07-11"]),
        ("Shunyi", "O3", ["09-05", "09-12", "09-19"]),
        ("Dingling", "PM2.5", ["10-10"]),
    ]:
        ids = [one.id for week in own for one in weeks[week] if station in one.text and column in one.columns]
        assert ids == ids[:1] * len(own) != []
